"""YAML text as mappings and lists that remember their lines, and scalars that remember how they were typed."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rabbitsim.errors import InputError

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases expanded

QUOTE_IT = 'In YAML, # starts a comment and * an alias: quote the value, as in "#" or "*.error".'

Place = int | str | None  # a line, or the override that set a value


class Bare(str):
    """An unquoted scalar. It stays text, so that the key 1.10 is not the number 1.1, until a type is asked for."""

    def typed(self) -> Any:
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,18})", self):
            return int(self)
        return float(self) if re.fullmatch(r"[-+]?[0-9]+\.[0-9]+", self) else str(self)


class Map(dict[str, Any]):
    def __init__(self) -> None:
        self.places: dict[Any, Place] = {}


class Seq(list[Any]):
    def __init__(self) -> None:
        self.places: dict[Any, Place] = {}


def read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB for a scenario.", path)
        return parse(content.decode("utf-8-sig"), path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.", path, line) from None


def parse(text: str, file: object) -> Any:
    try:
        return copy(_Builder(text, file).document(), file)
    except MarkedYAMLError as error:
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        lines = text.split("\n")
        for line in marks:
            if hint := _hint(lines[line] if line < len(lines) else ""):
                raise InputError(hint, file, line + 1) from None
        mend = "Check the indentation, and that quotes and brackets are closed"
        if len(set(marks)) > 1:
            mend += f" (this part begins on line {marks[1] + 1})"
        raise InputError(f"this is not valid YAML: {error.problem}. {mend}.", file, marks[0] + 1) from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError("there is a control character here. Save the file as UTF-8 text.", file, line) from None


def _hint(line: str) -> str | None:
    if line.lstrip().startswith("```"):
        return "this is a Markdown code fence. Delete the lines with ```."
    if re.search(r"[\[,{]\s*#|[\[{][^\]}]*:\s+#|(^|[\[,{:-])\s*\*", line):
        return QUOTE_IT
    if "\u00a0" in line:
        return "there is a no-break space here, as pasted text often has. Type an ordinary space."
    return "YAML does not allow a tab here. Indent with spaces." if "\t" in line else None


class _Builder:
    """Works on the parser's events, so that it can stop at a limit before the rest is parsed."""

    def __init__(self, text: str, file: object) -> None:
        self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self.file = file
        self.anchors: dict[str, Any] = {}

    def document(self) -> Any:
        values: list[Any] = []
        for event in self.events:
            if isinstance(event, events.NodeEvent) and (value := self.value(event, 0)) is not None:
                if values:
                    raise self.error("a second document starts here. Keep one scenario to a file.", event)
                values.append(value)
        return values[0] if values else None

    def error(self, problem: str, event: Any) -> InputError:
        return InputError(problem, self.file, event.start_mark.line + 1)

    def value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self.error(f"values are nested deeper than the limit of {MAX_DEPTH} levels.", event)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(f"*{event.anchor} is not a known alias. {QUOTE_IT}", event)
            return self.anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.error("YAML tags are not supported. Quote a value that starts with !.", event)
        value: Any
        if isinstance(event, events.ScalarEvent):
            quoted = event.style or event.tag
            value = event.value if quoted else None if event.value in ("", "~", "null") else Bare(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            value = Seq()
            while not isinstance(item := next(self.events), events.SequenceEndEvent):
                value.places[len(value)] = item.start_mark.line + 1
                value.append(self.value(item, depth + 1))
        else:
            value = self.mapping(depth)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def mapping(self, depth: int) -> Map:
        result, merged = Map(), []
        while not isinstance(event := next(self.events), events.MappingEndEvent):
            key, value = self.value(event, depth + 1), self.value(next(self.events), depth + 1)
            if not isinstance(key, str):
                raise self.error("a key must be plain text. Quote it.", event)
            if key in result:
                raise self.error(f"duplicate key '{key}', first on line {result.places[key]}. Remove one.", event)
            sources = value if isinstance(value, Seq) else [value]
            if key == "<<" and all(isinstance(source, Map) for source in sources):
                merged += sources
            else:
                result[str(key)], result.places[key] = value, event.start_mark.line + 1
        for source in merged:
            for key in source.keys() - result.keys():
                result.places[key] = source.places[key]
            result.update({key: value for key, value in source.items() if key not in result})
        return result


def copy(data: Any, file: object) -> Any:
    """A document of its own, from parsed YAML or Python values: an override must not reach through an alias."""
    budget = iter(range(MAX_VALUES))

    def walk(value: Any, depth: int, top: str) -> Any:
        if depth > MAX_DEPTH or next(budget, None) is None:
            line = getattr(data, "places", {}).get(top)
            limits = f"{MAX_VALUES:,} values and {MAX_DEPTH} levels"
            raise InputError(f"{top}: with aliases expanded, this is past the limit of {limits}.", file, line)
        result: Map | Seq
        if isinstance(value, Mapping):
            result = Map()
            result.update({str(key): walk(item, depth + 1, top or str(key)) for key, item in value.items()})
        elif isinstance(value, list | tuple):
            result = Seq()
            result.extend(walk(item, depth + 1, top) for item in value)
        else:
            return value
        result.places = dict(getattr(value, "places", {}))
        return result

    return walk(data, 0, "")
