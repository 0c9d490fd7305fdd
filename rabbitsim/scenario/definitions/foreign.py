"""Parses the JSON or YAML of another tool, and follows its `$ref` references. No message quotes the file's text."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from rabbitsim.errors import InputError
from rabbitsim.scenario import document
from rabbitsim.scenario.definitions.json_file import parse_json
from rabbitsim.scenario.definitions.source import line_of, value_at
from rabbitsim.scenario.document import LARGEST_YAML
from rabbitsim.scenario.input_file import InputFile, read_input
from rabbitsim.scenario.recognition import JSON_START

MAX_REFERENCED_FILES = 1000
MAX_STEPS = 500_000  # values that are looked up. References can make a small file stand for very many
REMOTE = re.compile(r"[A-Za-z][\w+.-]+:|[/\\]{2}")  # a URL or a network share


def parse_foreign(file: InputFile) -> Any:
    if JSON_START.match(file.content) or (file.path.suffix.lower() == ".json" and b"\n{" in file.content):
        return parse_json(file)
    if len(file.content) > LARGEST_YAML:
        raise InputError(f"is past the limit of {LARGEST_YAML >> 20} MiB for YAML. Convert it to JSON.", file.path)
    return document.parse_foreign(file.text(), file.path)


class Document(NamedTuple):
    top: Any
    file: Path | None
    folder: Path | None  # None if the document may refer to no other file


class References:
    """Follows references only where a value is asked for. So a message's schema is never expanded."""

    def __init__(self, top: Any, file: InputFile | None) -> None:
        first = Document(top, file.path, file.folder) if file else Document(top, None, Path())
        self.root = Part(top, first, None, self)
        self.documents = {file.path.resolve(): first} if file else {}
        self.files: list[Path] = []
        self.steps = self.yaml_size = 0

    def follow(self, part: "Part", under_way: tuple[int, ...] = ()) -> "Part":
        if (steps := self.steps + 1) > MAX_STEPS:
            raise self.root.error(f"with its references expanded, this is past the limit of {MAX_STEPS:,} values.")
        self.steps = steps
        if not isinstance(reference := value_at(part.value, "$ref"), str):
            return part
        part = part._replace(line=line_of(part.value, "$ref") or part.line)
        if id(part.value) in under_way or len(under_way) > 50:
            raise part.error("this $ref leads back to itself, or through more than 50 others. End it at a value.")
        if REMOTE.match(reference):
            raise part.error("this $ref points to the network, which rabbitsim never reads. Refer to a local copy.")
        under_way += (id(part.value),)
        name, _, pointer = reference.partition("#")
        held_by = self.document(unquote(name), part) if name else part.document
        target = Part(held_by.top, held_by, None, self)
        for step in filter(None, pointer.split("/")):
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if not target.has(key):
                target = self.follow(target, under_way)
            keys = {str(n): n for n in range(len(target.value))} if isinstance(target.value, list) else {}
            if not (key in keys or target.has(key)):
                raise part.error(
                    f"this $ref leads nowhere: {held_by.file or 'the document'} has no '{key[:80]}' there."
                )
            target = target.child(keys.get(key, key))
        return self.follow(target, under_way)

    def document(self, name: str, asker: "Part") -> Document:
        if asker.document.folder is None:
            raise asker.error("this $ref names another file, and the playground reads none. Bundle the files first.")
        path = Path(os.path.normpath(asker.document.folder / name.replace("\0", "")))
        if not os.path.isfile(path):
            raise asker.error(f"this $ref leads nowhere: there is no file {path}. It is relative to this file.")
        if path.resolve() not in self.documents:
            file = read_input(path)
            self.yaml_size += 0 if JSON_START.match(file.content) else len(file.content)
            if len(self.files) >= MAX_REFERENCED_FILES or self.yaml_size > LARGEST_YAML:
                limits = f"{MAX_REFERENCED_FILES:,} files or {LARGEST_YAML >> 20} MiB of YAML"
                raise self.root.error(f"its references are past the limit of {limits}.")
            self.files.append(path)
            if not isinstance(top := parse_foreign(file), Mapping | list):  # any text is YAML, even a password file
                raise asker.error(f"this $ref names {path}, which is no JSON or YAML document.")
            self.documents[path.resolve()] = Document(top, path, file.folder)
        return self.documents[path.resolve()]


class Part(NamedTuple):
    """A value in a document. Its methods follow references, and take a missing value for an empty one."""

    value: Any
    document: Document
    line: int | None
    references: References

    def has(self, key: str) -> bool:
        return isinstance(self.value, Mapping) and key in self.value

    def child(self, key: Any) -> "Part":
        return self._replace(value=self.value[key], line=line_of(self.value, key) or self.line)

    def at(self, *path: str) -> "Part":
        part = self
        for key in path:
            part = self.references.follow(part.child(key)) if part.has(key) else part._replace(value=None)
        return part

    def names(self) -> list[str]:
        return list(self.value) if isinstance(self.value, Mapping) else []

    def items(self) -> list["Part"]:
        """Return the items of a list. A single value counts as a list of one."""
        if isinstance(self.value, list):
            return [self.references.follow(self.child(index)) for index in range(len(self.value))]
        return [] if self.value is None else [self]

    @property
    def text(self) -> str | None:
        return str(self.value) if isinstance(self.value, str | int | float) else None

    def error(self, problem: str) -> InputError:
        return InputError(problem, self.document.file, self.line)
