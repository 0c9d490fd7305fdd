"""The player as one self-contained HTML custom element."""

import base64
import gzip
import hashlib
import json
import re
from functools import cache
from html import escape
from importlib.resources import files

from rabbitsim.render.player.moves import Json

# Each module comes after the modules that it imports. The DRAWING modules need no browser.
DRAWING = (
    *("format", "levels", "tape", "stage", "sprites", "gauges", "action", "picture"),
    *("wiring", "wires", "crossing"),
    *("cluster", "members", "nodes"),
    "views",
)
PAGE = ("timeline", "viewport", "life", "page", "transport", "tour", "caption", "keys", "player", "element")


def bundle(*modules: str) -> str:
    """Join modules into one plain script, because a notebook or a single file has no URL to import from."""
    source = "\n".join(_read(f"{name}.js") for name in modules)
    return re.sub(r"^/\*\*.*?\*/\s?|^//.*?\n|^import .*?;\n|^export ", "", source, flags=re.MULTILINE | re.DOTALL)


def _read(name: str) -> str:
    return "\n".join(map(str.strip, (files(__package__) / "js" / name).read_text("utf-8").splitlines()))


@cache
def script() -> tuple[str, str]:
    """Return the element's tag and script. A page can define a tag only once, so each version has its own tag."""
    code, style = bundle(*DRAWING, *PAGE), _read("player.css") + _read("tour.css")
    tag = f"rabbitsim-player-{hashlib.sha256((code + style).encode()).hexdigest()[:8]}"
    return tag, f'(() => {{"use strict";\n{code}\ndefinePlayer("{tag}", {json.dumps(style)});\n}})()'


def embedded(inside: str = "", **data: str) -> str:
    """Return the element and its script. `inside` shows until the script runs. `data` becomes data- attributes."""
    tag, code = script()
    attributes = "".join(f' data-{name}="{escape(value)}"' for name, value in data.items())
    return (
        f'<{tag} class="rabbitsim-player" style="display:block"{attributes}>{inside}</{tag}>\n<script>{code}</script>'
    )


def packed(show: Json) -> str:
    return base64.b64encode(gzip.compress(json.dumps(show, separators=(",", ":")).encode(), 5, mtime=0)).decode()
