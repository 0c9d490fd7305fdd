"""The command `rabbitsim course`."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from rabbitsim import checksums, files
from rabbitsim.analysis.formatting import listing
from rabbitsim.cli.output import print_tables, warn
from rabbitsim.errors import InputError
from rabbitsim.scenario.input_file import LARGEST_FILE
from rabbitsim.text import plural, print_note

START_PAGE = "00-start.ipynb"
DEFAULT_FOLDER = Path("rabbitsim-course")
# A file's name in quotes, or as a value in YAML.
FILE_NAME = re.compile(r"""(?:["']|: )(?:\./)?(\w[\w/ .-]{0,99}?\.\w+)(?=["'\r\n,}]|\Z)""")

Notebook = dict[str, Any]


def course(
    folder: Annotated[
        Path | None, typer.Argument(help="Where your copy goes.", metavar="DIR", show_default=str(DEFAULT_FOLDER))
    ] = None,
    more_files: Annotated[
        list[Path] | None, typer.Argument(help="With --progress: more files or folders.", metavar="[FILE]...")
    ] = None,
    open_lab: Annotated[bool, typer.Option("--open/--no-open", help="Start JupyterLab there.")] = True,
    answers: Annotated[
        bool, typer.Option("--answers", help="Show the saved outputs at once, and unfold the explanations.")
    ] = False,
    site: Annotated[
        bool, typer.Option("--site", help="Only write a static site, whose cells run in a browser. This needs npm.")
    ] = False,
    html: Annotated[bool, typer.Option("--html", help="Only write handouts: a web page for each lesson.")] = False,
    playground: Annotated[
        str | None, typer.Option(help="Link each handout to the playground at this address.", metavar="URL")
    ] = None,
    progress: Annotated[
        bool, typer.Option("--progress", help="Show who solved what, from the learners' files or a folder of them.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --site or --html: replace pages that someone changed.")
    ] = False,
) -> None:
    """Open the course, or write it as a web site.

    The lessons and scenarios are copied to a folder, and JupyterLab opens. A file that exists is never replaced.
    """
    if site + html + progress > 1:
        raise InputError("choose only one of --site, --html and --progress.")
    if playground and not html:
        raise InputError("--playground is a link in the handouts, so add --html. A --site has its own playground.")
    if force and not (html or site):
        raise InputError(
            "--force replaces only web pages, so add --site or --html. For a fresh copy of a lesson, delete its file."
        )
    if progress:
        _print_progress([folder, *(more_files or [])] if folder else [])
        return
    if more_files:
        raise InputError("name only one folder. If these are progress files, add --progress.")
    folder = folder or DEFAULT_FOLDER
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and the course needs a folder. Give another name.", folder)
    if site:
        _write_site(folder, answers, force)
    elif html:
        _write_handouts(folder, playground, answers, force)
    else:
        _copy_lessons(folder, answers)
        if open_lab:
            raise typer.Exit(_run_jupyter_lab(folder))


def _print_progress(sources: list[Path]) -> None:
    from rabbitsim.course.classroom import class_progress

    progress = class_progress(*sources)
    print_tables(progress.headline(), progress.tables())
    warn(progress.warnings)


def _copy_lessons(folder: Path, answers: bool) -> None:
    contents = _course_files(answers)
    missing = {name: content for name, content in contents.items() if not os.path.lexists(folder / name)}
    files.create_all(folder, missing)
    print_note(f"Copied {len(missing)} of the course's {len(contents)} files to {folder}")
    copies = ((_read_notebook(folder / name), lesson) for name, lesson in _lessons().items() if name not in missing)
    if outdated := sum(not _is_copy_of(lesson, copy) for copy, lesson in copies if copy):
        from importlib.metadata import version

        release = version("rabbitsim")
        print_note(
            f"The folder holds {plural(outdated, 'notebook')} from another release of rabbitsim. Your work there stays "
            f"as it is, but some cells may fail. For the lessons of {release}, name a new folder:"
        )
        print_note(f"  rabbitsim course {shlex.quote(f'{folder.resolve()}-{release}')}")
    elif len(missing) < len(contents):
        print_note(
            "The others are there already, and stay as they are. For a fresh copy of one, delete it and run this again."
        )


def _read_notebook(path: Path) -> Notebook | None:
    """Return the notebook in a file, or None if the file is not a readable notebook."""
    try:
        notebook = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return notebook if isinstance(notebook, dict) and {"cells", "metadata"} <= notebook.keys() else None


def _lessons() -> dict[str, Notebook]:
    return {path.name: json.loads(path.read_bytes()) for path in sorted(files.bundled("notebooks").glob("*.ipynb"))}


def _mark(lesson: Notebook) -> str:
    """Return the checksum of a lesson's text and code. A copy keeps this checksum, whatever the learner edits."""
    return checksums.checksum(json.dumps([cell["source"] for cell in lesson["cells"]]).encode())


def _is_copy_of(lesson: Notebook, copy: Notebook) -> bool:
    return bool(copy["metadata"].get("rabbitsim") == _mark(lesson))


def _course_files(answers: bool) -> dict[str, bytes | str]:
    contents: dict[str, bytes | str] = {}
    for name, notebook in _lessons().items():
        notebook["metadata"]["rabbitsim"] = _mark(notebook)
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


def _write_handouts(folder: Path, playground: str | None, answers: bool, force: bool) -> None:
    from rabbitsim.course.pages import INDEX, handouts

    notebooks = _notebooks_to_publish(folder)
    files.write_all(folder, handouts(notebooks, playground, answers), force=force)
    print_note(f"Wrote {len(notebooks)} handouts. Begin with {folder / INDEX}")


def _write_site(folder: Path, answers: bool, force: bool) -> None:
    from rabbitsim.course.pages import INDEX, PLAYGROUND, Runtime, page_name, site_pages
    from rabbitsim.playground.page import ROOT
    from rabbitsim.playground.scenario_text import open_by_name
    from rabbitsim.playground.site import site_files

    notebooks = _notebooks_to_publish(folder)
    own_files = {name: _files_used_by(name, notebook, folder) for name, notebook in notebooks.items()}
    files.check_all(folder, [*map(page_name, notebooks), PLAYGROUND], force=force)  # before the slow downloads
    playground = site_files(open_by_name(None, None), print_note)
    playground[PLAYGROUND] = playground.pop(INDEX)
    runtime = Runtime(ROOT, json.loads(playground[f"{ROOT}/start.json"])["downloads"], own_files)
    contents = {**playground, **site_pages(notebooks, runtime, answers)}
    files.write_all(folder, contents, force=force)
    size = sum(map(len, contents.values()))
    typer.echo(f"Wrote the course and the playground to {folder} ({size / 1e6:.1f} MB). Put it on any web server.")
    typer.echo(f'To try it here: python -m http.server --bind 127.0.0.1 --directory "{folder}"')


def _notebooks_to_publish(folder: Path) -> dict[str, Notebook]:
    """Return the lessons and the notebooks in `folder`. A copy that was run to its end replaces its original lesson."""
    notebooks, outdated = _lessons(), []
    for path in sorted(folder.glob("*.ipynb")):
        if path.stem.lower() in ("index", "playground"):
            raise InputError(f"the course has its own {path.stem}.html. Give this notebook another name.", path)
        if (saved := _read_notebook(path)) is None:
            print_note(f"Warning: {path} is not a notebook that can be read, and is left out.")
        elif path.name in notebooks and not _is_copy_of(notebooks[path.name], saved):
            outdated.append(path.name)
        elif path.name not in notebooks or (_was_run(saved) and saved["cells"] != notebooks[path.name]["cells"]):
            notebooks[path.name] = saved
            print_note(f"Taking {path} as it was saved.")
            code = [cell for cell in saved["cells"] if cell["cell_type"] == "code"]
            if code and not any(cell.get("outputs") for cell in code):
                print_note(f"Warning: {path} has no saved outputs, so its page shows no results. Run it and save it.")
    if outdated:
        print_note(
            f"Warning: the current lessons are published in place of these copies from another release: "
            f"{listing(outdated)}. To publish such a copy too, rename the copy."
        )
    return dict(sorted(notebooks.items()))


def _files_used_by(name: str, notebook: Notebook, folder: Path) -> dict[str, bytes]:
    """Return the files in `folder` that a notebook imports or names in quotes, and the files that those files name.

    No other file goes into a page, because a trainer's folder may also hold exports and learners' progress files.
    """
    found: dict[str, bytes] = {}
    texts = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    for text in texts:  # the list grows while it is read
        modules = re.findall(r"(?m)^\s*(?:import|from) +([\w, ]+?)(?: import | as |\s*$)", text)
        imported = [f"{module.strip()}.py" for line in modules for module in line.split(",")]
        for used in [*imported, *FILE_NAME.findall(text)]:
            if used not in found and ".." not in used and os.path.isfile(path := folder / used):
                if path.stat().st_size > LARGEST_FILE:
                    raise InputError(f"{name} uses this file, but a page can hold only files up to 20 MiB.", path)
                found[used] = path.read_bytes()
                texts.append(found[used].decode(errors="replace"))
                print_note(f"Putting {path} into the page of {name}. Everyone who opens the site can read it.")
    return found


def _was_run(notebook: Notebook) -> bool:
    return all(cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code" and cell["source"])


def _run_jupyter_lab(folder: Path) -> int:
    if not find_spec("jupyterlab"):
        raise InputError(
            "JupyterLab is not installed. It comes with the extra 'course': in rabbitsim's source folder, run "
            'pip install ".[course]" (or add [course] to the name of the wheel file). Then run this again.'
        )
    # Use this Python, so that the notebooks import this rabbitsim. A full log would push our lines off the screen.
    command = [sys.executable, "-m", "jupyterlab", START_PAGE, "--log-level=WARN"]
    command.append("--allow-root")  # in Docker the user is root. JupyterLab still asks for its token, on loopback only
    with subprocess.Popen(command, cwd=folder) as lab:
        previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # JupyterLab handles Ctrl-C, and asks first
        try:
            return lab.wait()
        finally:
            signal.signal(signal.SIGINT, previous_handler)
