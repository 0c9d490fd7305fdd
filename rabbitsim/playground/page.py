"""The files of the page, which are the same behind a local server and in an exported site."""

import json
from importlib.resources import files

from rabbitsim.files import bundled
from rabbitsim.playground import forms
from rabbitsim.playground.draft import Draft
from rabbitsim.playground.editing.connecting import WAYS
from rabbitsim.playground.editing.parts import get
from rabbitsim.playground.help import ABOUT, BUILT_IN
from rabbitsim.playground.opening import EMPTY
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario.input_file import LARGEST_FILE
from rabbitsim.scenario.loader import bundled_names

ROOT = "rabbitsim-playground"  # all but index.html is in this folder
SCRIPTS = ("playground/js", "render/player/js")
PATTERNS = ("simple", "worker", "pubsub", "routing", "topics", "rpc")


def page_files(first: Json, downloads: dict[str, int] | None = None) -> dict[str, bytes]:
    """`first` is what it opens on. With `downloads`, which has the sizes of Pyodide's files, it needs no server."""
    package = files("rabbitsim")
    found = {
        f"{ROOT}/{folder}/{file.name}": file.read_bytes() for folder in SCRIPTS for file in (package / folder).iterdir()
    }
    start = {
        "first": first,
        "empty": EMPTY,
        "examples": [*map(_example, dict.fromkeys([*PATTERNS, *bundled_names()]))],
        "forms": {section: {"about": about, "fields": forms.fields_of(section)} for section, about in ABOUT.items()},
        "builtIn": BUILT_IN,
        "ways": {" ".join(sections): way.verb for sections, way in WAYS.items()},
        "largestFile": LARGEST_FILE,
        "downloads": downloads,
    }
    index = (package / "playground" / "index.html").read_bytes()
    return {"index.html": index, f"{ROOT}/start.json": json.dumps(start).encode(), **found}


def _example(name: str) -> Json:
    text = (bundled("scenarios") / f"{name}.yaml").read_text("utf-8")
    return {"name": name, "text": text, "about": get(Draft(text).typed, ["description"]), "isPattern": name in PATTERNS}
