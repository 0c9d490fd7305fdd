"""Writes a web page for each notebook: as a handout that works offline, or as a lesson whose cells run in a browser."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from urllib.parse import quote

from rabbitsim.course.cells import cells_html, exercise_of, source_of
from rabbitsim.course.outputs import Json

START, INDEX, PLAYGROUND = "00-start.ipynb", "index.html", "playground.html"
SCRIPTS = files(__package__) / "js"
# A handout is a single file, so these modules are joined. Each comes after the modules that it imports.
HANDOUT_MODULES = ("store.js", "reading.js")
# The browser itself refuses any request to another server. A player brings its script with it, as in Jupyter.
POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'none'"
)
SITE_STATUS = '<span id="status" role="status"></span><button id="stop" hidden>Stop</button>'
HANDOUT_STATUS = '<span id="status">A handout: its cells have been run for you.</span>'
SITE_COMMANDS = """
<button id="save">Save my progress…<small>A small file to give to your trainer</small></button>
<button id="add">Add a file…<small>Such as your broker's definitions. It stays in this browser tab</small></button>
<button id="restart">Restart<small>Forget the variables, and keep your edits</small></button>"""
# A browser loads no module into a page that was opened as a file.
OPENED_AS_FILE = """<p id="as-file" hidden>This page was opened as a file, so its cells cannot run. Put its folder on a
web server. Or run <code>python -m http.server --bind 127.0.0.1</code> in the folder, and open the address that it
prints.</p><script>document.getElementById("as-file").hidden = location.protocol !== "file:"</script>"""
SITE_DIALOG = """<dialog id="saving"><form method="dialog"><h2>Save my progress</h2>
<p>The file says which exercises you tried and solved. It does not hold your code, and nothing is sent anywhere.</p>
<label>Your name, or a nickname <input id="learner" required maxlength="60" pattern=".*[^ ].*"></label>
<p><button class="main" value="save">Save the file</button> <button formnovalidate>Cancel</button></p>
</form></dialog><input id="files" type="file" multiple hidden>"""


@dataclass(frozen=True)
class Runtime:
    """What the site's pages need to run their cells."""

    root: str  # the folder of the playground's scripts. The lessons' scripts import them, so they go there too
    downloads: Mapping[str, int]  # the size of each of Pyodide's files
    own_files: Mapping[str, Mapping[str, bytes]]  # for each notebook: the trainer's files that its cells use


def page_name(notebook: str) -> str:
    return INDEX if notebook == START else f"{notebook.removesuffix('.ipynb')}.html"


def handouts(notebooks: Mapping[str, Json], playground: str | None, answers: bool) -> dict[str, bytes | str]:
    """Return the pages by file name. Each page links to the others, and to the `playground` URL."""
    script = re.sub(r"(?m)^import .*\n|^export ", "", "".join(map(_read, HANDOUT_MODULES)))
    head = f'<script type="module">{script}</script>'
    return _pages(notebooks, head, playground, answers, None)


def site_pages(notebooks: Mapping[str, Json], runtime: Runtime, answers: bool) -> dict[str, bytes | str]:
    """Return the pages and their scripts, by file name."""
    folder = f"{runtime.root}/course/js"
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        f'<script type="module" src="{folder}/lesson.js"></script>'
    )
    scripts = {f"{folder}/{each.name}": each.read_bytes() for each in SCRIPTS.iterdir() if each.name.endswith(".js")}
    return _pages(notebooks, head, PLAYGROUND, answers, runtime) | scripts


def _pages(
    notebooks: Mapping[str, Json], head: str, playground: str | None, answers: bool, runtime: Runtime | None
) -> dict[str, bytes | str]:
    names = {name: page_name(name) for name in notebooks}
    pages: dict[str, bytes | str] = {}
    style = _read("lesson.css")  # it is inside the page, so that the text waits for no other file
    for name, notebook in notebooks.items():
        cells = "\n".join(cells_html(notebook, names, can_run=bool(runtime), answers=answers))
        data = f' data-runtime="{escape(_runtime_json(runtime, name))}"' if runtime else ""
        pages[names[name]] = f"""<!doctype html>
<html lang="en" data-lesson="{escape(name)}"{data}>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(_title(name, notebook))}</title>
<style>{style}</style>
{head}
<noscript><style>[data-hidden-by], [data-hidden-by] .outputs {{ display: block !important }}</style></noscript>
{_menu(notebooks, name, playground, bool(runtime))}
<main>
{OPENED_AS_FILE if runtime else ""}
{cells}
</main>
{SITE_DIALOG if runtime else ""}
</html>
"""
    # Trainers have given out links to the start page under the name of its notebook.
    forward = f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={INDEX}">\n<a href="{INDEX}">Start</a>\n'
    return pages | {START.replace(".ipynb", ".html"): forward}


def _menu(notebooks: Mapping[str, Json], current: str, playground: str | None, can_run: bool) -> str:
    def item(name: str, notebook: Json) -> str:
        exercises = escape(json.dumps([*filter(None, map(exercise_of, notebook["cells"]))]))
        marks = f' data-lesson="{escape(name)}" data-exercises="{exercises}"'
        if name == current:
            marks += ' aria-current="page"'
        return f'<a href="{quote(page_name(name))}"{marks}>{escape(_title(name, notebook))}</a>'

    items = "".join(item(name, notebook) for name, notebook in notebooks.items())
    link = f'<a href="{escape(playground)}" target="playground">Playground</a>' if playground else ""
    forgets = "your edits, predictions, attempts and solved exercises" if can_run else "your predictions"
    return f"""<nav>
<details name="menu"><summary>Lessons</summary><div id="lessons">{items}</div></details>{link}
{SITE_STATUS if can_run else HANDOUT_STATUS}
<details name="menu"><summary>Menu</summary><div id="commands">{SITE_COMMANDS if can_run else ""}
<button id="reset">Reset this lesson…<small>Forget {forgets} in this lesson</small></button>
<button id="theme">Light or dark</button></div></details>
</nav>"""


def _runtime_json(runtime: Runtime, name: str) -> str:
    own = {path: base64.b64encode(content).decode() for path, content in runtime.own_files.get(name, {}).items()}
    return json.dumps({"downloads": runtime.downloads, "files": own})


def _title(name: str, notebook: Json) -> str:
    texts = (source_of(cell) for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    heading = re.match(r"\s*# +(.+)", next(texts, ""))
    return heading[1] if heading else name.removesuffix(".ipynb")


def _read(name: str) -> str:
    return (SCRIPTS / name).read_text("utf-8")
