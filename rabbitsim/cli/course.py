"""The command `rabbitsim course`."""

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
from rabbitsim.cli.output import print_note
from rabbitsim.errors import InputError
from rabbitsim.text import plural

START_PAGE = "00-start.ipynb"
RELEASE = "0.4.0"  # the release in which the lessons last changed. It is stored in the metadata of each copy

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
    force: Annotated[bool, typer.Option("--force", help="With --html: replace handouts that someone changed.")] = False,
) -> None:
    """Copy the lessons and scenarios to a folder, never over a file that is there, and open JupyterLab."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and the course needs a folder. Give another name.", folder)
    if playground and not html:
        raise InputError("--playground is a link in the handouts, so add --html.")
    if force and not html:
        raise InputError(
            "--force replaces only handouts, so add --html. For a fresh copy of a lesson, delete its file."
        )
    if html:
        _write_handouts(folder, playground, force)
        return
    contents = _course_files(answers)
    missing = {name: content for name, content in contents.items() if not os.path.lexists(folder / name)}
    files.create_all(folder, missing)
    print_note(f"Copied {len(missing)} of the course's {len(contents)} files to {folder}")
    existing = [_read_notebook(folder / name) for name in contents if name.endswith(".ipynb") and name not in missing]
    if outdated := [each for each in existing if each and not _is_of_this_release(each)]:
        is_unmarked = any("rabbitsim" not in each["metadata"] for each in outdated)  # copies from 0.1.0 have no mark
        failing = " In a lesson from 0.1.0, some cells will fail." if is_unmarked else ""
        print_note(
            f"The folder holds {plural(len(outdated), 'lesson')} from another release of rabbitsim. Your work there "
            f"stays as it is.{failing} For the lessons of {RELEASE}, name a new folder:"
        )
        print_note(f"  rabbitsim course {shlex.quote(f'{folder.resolve()}-{RELEASE}')}")
    elif len(missing) < len(contents):
        print_note(
            "The others are there already, and stay as they are. For a fresh copy of one, delete it and run this again."
        )
    if open_lab:
        raise typer.Exit(_run_jupyter_lab(folder))


def _read_notebook(path: Path) -> Notebook | None:
    """Return the notebook in a file, or None if the file is not a readable notebook."""
    try:
        notebook = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return notebook if isinstance(notebook, dict) and {"cells", "metadata"} <= notebook.keys() else None


def _lessons() -> dict[str, Notebook]:
    return {path.name: json.loads(path.read_bytes()) for path in sorted(files.bundled("notebooks").glob("*.ipynb"))}


def _is_of_this_release(notebook: Notebook) -> bool:
    return bool(notebook["metadata"].get("rabbitsim") == RELEASE)


def _course_files(answers: bool) -> dict[str, bytes | str]:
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
    """Clear the outputs and fold the explanations, so that the learner can predict the results."""
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        else:
            cell["source"] = [line.replace("<details open>", "<details>") for line in cell["source"]]


def _write_handouts(folder: Path, playground: str | None, force: bool) -> None:
    """Write a handout for each lesson and each notebook in `folder`. A fully run copy replaces its original lesson."""
    from rabbitsim.course.handouts import handouts

    notebooks = _lessons()
    for path in sorted(folder.glob("*.ipynb")):
        if (saved := _read_notebook(path)) is None:
            print_note(f"Warning: {path} is not a notebook that can be read, and is left out.")
        elif path.name not in notebooks or (_is_of_this_release(saved) and _was_run(saved)):
            notebooks[path.name] = saved
            print_note(f"Taking {path} as it was saved.")
    pages = handouts(notebooks, playground)
    files.write_all(folder, pages, force=force)
    print_note(f"Wrote {len(pages)} handouts. Begin with {(folder / START_PAGE).with_suffix('.html')}")


def _was_run(notebook: Notebook) -> bool:
    return all(cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code" and cell["source"])


def _run_jupyter_lab(folder: Path) -> int:
    if not find_spec("jupyterlab"):
        raise InputError(
            "JupyterLab is not installed. It comes with the extra 'course': in rabbitsim's source folder, run "
            'pip install ".[course]" (or add [course] to the name of the wheel file). Then run this again.'
        )
    # Use this Python, so that the notebooks import this rabbitsim. A full log would push our lines off the screen.
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", START_PAGE, "--log-level=WARN"], cwd=folder) as lab:
        previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # JupyterLab handles Ctrl-C, and asks first
        try:
            return lab.wait()
        finally:
            signal.signal(signal.SIGINT, previous_handler)
