"""`rabbitsim course`."""

import json
import os
import shlex
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from rabbitsim import files
from rabbitsim.cli.output import tell
from rabbitsim.errors import InputError
from rabbitsim.text import plural

START_PAGE = "00-start.ipynb"
RELEASE = "0.4.0"  # in which the lessons last changed. A learner's copy carries it in its metadata

Notebook = dict[str, Any]


def course(
    folder: Annotated[Path, typer.Argument(help="Where your copy goes.", metavar="DIR")] = Path("rabbitsim-course"),
    open_lab: Annotated[bool, typer.Option("--open/--no-open", help="Start JupyterLab there.")] = True,
    answers: Annotated[
        bool, typer.Option("--answers", help="Keep the saved outputs, and unfold the explanations.")
    ] = False,
    html: Annotated[bool, typer.Option("--html", help="Only write handouts: a web page for each lesson.")] = False,
    playground: Annotated[
        str | None, typer.Option(help="Link each handout to the playground at this address.", metavar="URL")
    ] = None,
) -> None:
    """Copy the lessons and scenarios to a folder, never over a file that is there, and open JupyterLab."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and the course needs a folder. Give another name.", folder)
    if playground and not html:
        raise InputError("--playground is a link in the handouts, so add --html.")
    if html:
        _write_handouts(folder, playground)
        return
    contents = _contents(answers)
    missing = {name: content for name, content in contents.items() if not os.path.lexists(folder / name)}
    files.write_all(folder, missing)
    tell(f"Copied {len(missing)} of the course's {len(contents)} files to {folder}")
    theirs = [_read(folder / name) for name in contents if name.endswith(".ipynb") and name not in missing]
    if earlier := [each for each in theirs if each and not _is_of_this_release(each)]:
        is_unmarked = any("rabbitsim" not in each["metadata"] for each in earlier)  # as the copies of 0.1.0 are
        failing = " In a lesson from 0.1.0, some cells will fail." if is_unmarked else ""
        tell(
            f"The folder holds {plural(len(earlier), 'lesson')} from another release of rabbitsim. Your work there "
            f"stays as it is.{failing} For the lessons of {RELEASE}, name a new folder:"
        )
        tell(f"  rabbitsim course {shlex.quote(f'{folder.resolve()}-{RELEASE}')}")
    elif len(missing) < len(contents):
        tell(
            "The others are there already, and stay as they are. For a fresh copy of one, delete it and run this again."
        )
    if open_lab:
        raise typer.Exit(_jupyter_lab(folder))


def _read(path: Path) -> Notebook | None:
    """None for a file that is no notebook."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) and {"cells", "metadata"} <= found.keys() else None


def _lessons() -> dict[str, Notebook]:
    return {path.name: json.loads(path.read_bytes()) for path in sorted(files.bundled("notebooks").glob("*.ipynb"))}


def _is_of_this_release(notebook: Notebook) -> bool:
    return bool(notebook["metadata"].get("rabbitsim") == RELEASE)


def _contents(answers: bool) -> dict[str, bytes | str]:
    contents: dict[str, bytes | str] = {}
    for name, notebook in _lessons().items():
        notebook["metadata"]["rabbitsim"] = RELEASE
        if not answers:
            _hide_answers(notebook)
        contents[name] = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
    for path in sorted(files.bundled("notebooks").glob("*.json")):
        contents[path.name] = path.read_bytes()
    for path in sorted(files.bundled("scenarios").glob("*.yaml")):
        contents[f"scenarios/{path.name}"] = path.read_bytes()
    return contents


def _hide_answers(notebook: Notebook) -> None:
    """Clear the outputs and fold the explanations, so that the learner can predict them."""
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        else:
            cell["source"] = [line.replace("<details open>", "<details>") for line in cell["source"]]


def _write_handouts(folder: Path, playground: str | None) -> None:
    """Of the course's lessons and the trainer's own. A copy that was run to its end stands in for its original."""
    from rabbitsim.course.handouts import handouts

    notebooks = _lessons()
    for path in sorted(folder.glob("*.ipynb")):
        if (theirs := _read(path)) is None:
            tell(f"Warning: {path} is not a notebook that can be read, and is left out.")
        elif path.name not in notebooks or (_is_of_this_release(theirs) and _was_run(theirs)):
            notebooks[path.name] = theirs
            tell(f"Taking {path} as it was saved.")
    pages = handouts(notebooks, playground)
    files.write_all(folder, pages)
    tell(f"Wrote {len(pages)} handouts. Begin with {(folder / START_PAGE).with_suffix('.html')}")


def _was_run(notebook: Notebook) -> bool:
    return all(cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code" and cell["source"])


def _jupyter_lab(folder: Path) -> int:
    if not find_spec("jupyterlab"):
        raise InputError(
            "JupyterLab is not installed. It comes with the extra 'course': in rabbitsim's source folder, run "
            'pip install ".[course]" (or add [course] to the name of the wheel file). Then run this again.'
        )
    # This Python, so that the notebooks find this rabbitsim. Its log would push our own lines off the screen.
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", START_PAGE, "--log-level=WARN"], cwd=folder) as lab:
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for JupyterLab, which asks before it stops
        try:
            return lab.wait()
        finally:
            signal.signal(signal.SIGINT, before)
