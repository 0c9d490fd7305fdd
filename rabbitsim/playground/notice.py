"""The NOTICE.txt of an exported site: each part that other people made, with its source and its licence."""

import json
import re
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from email import message_from_bytes
from pathlib import Path, PurePosixPath
from typing import NamedTuple

LICENCES = Path(__file__).parent / "licences"
INTRODUCTION = """\
This site holds other people's software. This file lists each part, where to get its source code, and its licence. The
texts of the licences follow the list. Where a standard text has a blank for the copyright, the part's entry fills it.
Keep this file with the site when you publish or copy it.

The Python libraries are in parts/packages.zip. They are compiled to bytecode, without their docstrings, their tests and
some unused modules.
"""


class Component(NamedTuple):
    name: str
    about: str
    source: str
    licences: dict[str, str]  # the texts, by title


def notice(wheels: Iterable[Path]) -> str:
    listed = tomllib.loads((LICENCES / "parts.toml").read_text("utf-8"))
    components = [
        Component(name, part.get("about", ""), part["source"], _standard_texts(part["licences"]))
        for name, part in listed.items()
    ]
    components += [component for wheel in wheels for component in _in_wheel(wheel)]
    texts = {title: text for component in components for title, text in component.licences.items()}
    sections = [f"{'=' * 100}\n{title}\n{'=' * 100}\n\n{text.strip()}\n" for title, text in texts.items()]
    return "\n".join([INTRODUCTION, *map(_entry, components), *sections])


def _entry(component: Component) -> str:
    lines = [*component.about.splitlines(), f"Source: {component.source}"]
    lines += [f"Licence: {title}" for title in component.licences]
    return f"{component.name}\n" + "".join(f"    {line}\n" for line in lines)


def _standard_texts(names: Iterable[str]) -> dict[str, str]:
    return {name: (LICENCES / f"{name}.txt").read_text("utf-8") for name in names}


def _in_wheel(wheel: Path) -> Iterator[Component]:
    """Yield a library with its own licence files, and then whatever its bill of materials says is compiled into it."""
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if re.search(r"\.dist-info/.*[^/]$", name)}
    metadata = message_from_bytes(next(files[name] for name in files if PurePosixPath(name).name == "METADATA"))
    name, version = metadata["Name"], metadata["Version"]
    texts = {path: content.decode(errors="replace") for path, content in files.items() if "/licenses/" in path}
    assert texts, f"{wheel.name} has no licence file"
    yield Component(f"{name} {version}", "", f"https://pypi.org/project/{name}/{version}/#files", texts)
    for bill in (json.loads(files[path]) for path in files if path.endswith(".cyclonedx.json")):
        for part in (each for each in bill["components"] if each.get("scope") != "excluded"):
            terms = " AND ".join(each["expression"] for each in part["licenses"])
            authors = part.get("author") or f"the authors of {part['name']}"
            yield Component(
                f"{part['name']} {part['version']}, in {name}",
                f"Copyright (c) {authors}\nTerms: {terms}",
                f"https://crates.io/crates/{part['name']}/{part['version']}",
                _standard_texts(word for word in re.findall(r"[\w.-]+", terms) if word not in ("AND", "OR", "WITH")),
            )
