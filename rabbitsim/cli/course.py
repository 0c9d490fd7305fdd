"""`rabbitsim course`."""

import json
import os
import shlex
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from rabbitsim import files
from rabbitsim.cli.output import tell
from rabbitsim.errors import InputError

START_PAGE = "00-start.ipynb"
RELEASE = "0.2.0"  # in which the lessons last changed. A learner's copy carries it in its metadata


def course(
    folder: Annotated[Path, typer.Argument(help="Where your copy goes.", metavar="DIR")] = Path("rabbitsim-course"),
    open_lab: Annotated[bool, typer.Option("--open/--no-open", help="Start JupyterLab there.")] = True,
    answers: Annotated[
        bool, typer.Option("--answers", help="Keep the saved outputs and unfold the explanations, as for handouts.")
    ] = False,
) -> None:
    """Copy the lessons and scenarios to a folder, never over a file that is there, and open JupyterLab."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and the course needs a folder. Give another name.", folder)
    contents = _contents(answers)
    missing = {name: content for name, content in contents.items() if not os.path.lexists(folder / name)}
    files.write_all(folder, missing)
    tell(f"Copied {len(missing)} of the course's {len(contents)} files to {folder}")
    if earlier := [name for name in contents if name not in missing and _is_from_another_release(folder / name)]:
        fresh = shlex.quote(f"{folder.resolve()}-{RELEASE}")
        tell(
            f"{len(earlier)} of the notebooks there are from another release of rabbitsim. They stay as they are, with "
            f"your work, but some of their cells may fail. For the lessons of {RELEASE}, name a new folder:\n"
            f"  rabbitsim course {fresh}"
        )
    elif len(missing) < len(contents):
        tell(
            "The others are there already, and stay as they are. For a fresh copy of one, delete it and run this again."
        )
    if open_lab:
        raise typer.Exit(_jupyter_lab(folder))


def _contents(answers: bool) -> dict[str, bytes | str]:
    contents: dict[str, bytes | str] = {}
    for path in sorted(files.bundled("notebooks").iterdir()):
        if path.suffix == ".ipynb":
            contents[path.name] = _copy(path.read_bytes(), answers)
        elif path.suffix == ".json":
            contents[path.name] = path.read_bytes()
    for path in sorted(files.bundled("scenarios").glob("*.yaml")):
        contents[f"scenarios/{path.name}"] = path.read_bytes()
    return contents


def _is_from_another_release(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["metadata"].get("rabbitsim") != RELEASE)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # it is not a notebook
        return False


def _copy(saved: bytes, answers: bool) -> str:
    """Without `answers`, outputs are cleared and explanations folded, so that the learner can predict them."""
    notebook = json.loads(saved)
    notebook["metadata"]["rabbitsim"] = RELEASE
    for cell in [] if answers else notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        else:
            cell["source"] = [line.replace("<details open>", "<details>") for line in cell["source"]]
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _jupyter_lab(folder: Path) -> int:
    if not find_spec("jupyterlab"):
        raise InputError(
            "JupyterLab is not installed. It comes with the extra 'course': in rabbitsim's source folder, run "
            'pip install ".[course]" (or add [course] to the name of the wheel file). Then run this again.'
        )
    # This Python, so that the notebooks find this rabbitsim.
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", START_PAGE], cwd=folder) as lab:
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for JupyterLab, which asks before it stops
        try:
            return lab.wait()
        finally:
            signal.signal(signal.SIGINT, before)
