"""Parses YAML into mappings and lists that know their line numbers, and scalars that know if they were quoted."""

import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import ComposerError, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from rabbitsim.errors import InputError
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.text import capitalized

MAX_BYTES = 2**20
LARGEST_YAML = 2 * 2**20  # how much YAML of another tool is parsed for one source
MAX_DEPTH = 20
MAX_FOREIGN_DEPTH = 100  # in the files of other tools, where a message's schema can be deep
MAX_VALUES = 200_000  # with aliases expanded

QUOTE_IT = 'In YAML, # starts a comment and * an alias: quote the value, as in "#" or "*.error".'
COMMENT_IN_BRACKETS = r"[\[,{]\s*#|[\[{][^\]}]*:\s+#"
NO_TAGS = "YAML tags are not supported. Quote a value that starts with !."
NO_BREAK_SPACE = "there is a no-break space here, as pasted text often has. Type an ordinary space."

MAY_HOLD_A_SECRET = re.compile(r"(pass(word)?|secret|token|cookie)\w{0,9}[\"']?:|://", re.IGNORECASE)

UNTAGGED, TEXT_TAG = "?", "tag:yaml.org,2002:str"

Place = int | str | None  # a line number, or the text of the override that set a value


class Bare(str):
    """An unquoted scalar. It stays text until its type is known, so that the key 1.10 is not read as the number 1.1."""


class Map(dict[str, Any]):
    def __init__(self) -> None:
        self.places: dict[Any, Place] = {}


class Seq(list[Any]):
    def __init__(self) -> None:
        self.places: dict[Any, Place] = {}


def read(file: InputFile) -> Any:
    check_size(file)
    return parse(file.text(), file.path)


def check_size(file: InputFile) -> None:
    if len(file.content) > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB for a scenario.", file.path)


def unify_line_ends(text: str) -> str:
    """YAML also ends a line at a carriage return. The code that finds a line by its number knows only line feeds."""
    return re.sub(r"\r\n?", "\n", text)


def parse(text: str, file: object) -> Any:
    text = unify_line_ends(text)
    try:
        return _parse(text, file)
    except InputError as error:
        if not MAY_HOLD_A_SECRET.search([*text.split("\n"), ""][(error.line or 0) - 1]):
            raise
        raise _without_quoting(text, file, (error.line or 1) - 1) from None


def _parse(text: str, file: object) -> Any:
    try:
        return _only_document(text, file)
    except ComposerError as error:  # its only cause is an alias with no anchor
        alias = re.split(r"[\s,\]}]", text[error.problem_mark.index :], maxsplit=1)[0]
        raise InputError(f"{alias} is not a known alias. {QUOTE_IT}", file, error.problem_mark.line + 1) from None
    except MarkedYAMLError as error:
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        lines = text.split("\n")
        for line in marks:
            if hint := _hint(lines[line] if line < len(lines) else ""):
                raise InputError(hint, file, line + 1) from None
        # The parser reports an unrecognised key or an unclosed bracket one line late, so check the line above too.
        above = "\n".join(lines[: marks[0]]).rstrip("\n")
        if re.search(COMMENT_IN_BRACKETS, above.rpartition("\n")[2]):
            raise InputError(QUOTE_IT, file, above.count("\n") + 1) from None
        if ":\u00a0" in above.rpartition("\n")[2]:
            raise InputError(NO_BREAK_SPACE, file, above.count("\n") + 1) from None
        advice = "Check the indentation, and that quotes and brackets are closed"
        if len(set(marks)) > 1:
            advice += f" (this part begins on line {marks[1] + 1})"
        raise InputError(f"this is not valid YAML: {error.problem}. {advice}.", file, marks[0] + 1) from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError("there is a control character here. Save the file as UTF-8 text.", file, line) from None


def parse_foreign(text: str, file: object) -> Any:
    """Parse the YAML of another tool, which may have tags and repeated keys. It may hold secrets, so none is quoted."""
    text = unify_line_ends(text)
    try:
        return _only_document(text, file, is_foreign=True)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        raise _without_quoting(text, file, line) from None


def _without_quoting(text: str, file: object, index: int) -> InputError:
    advice = "Check the indentation, that quotes and brackets are closed, and that no key is repeated."
    lines = [*text.split("\n"), ""]
    # The parser reports an unrecognised key one line late.
    hint = _hint(lines[index]) or (NO_BREAK_SPACE if ":\u00a0" in lines[index - 1] else advice)
    return InputError(f"this is not valid YAML. {capitalized(hint)}", file, index + 1)


def _hint(line: str) -> str | None:
    if line.lstrip().startswith("```"):
        return "this is a Markdown code fence. Delete the lines with ```."
    if re.search(rf"{COMMENT_IN_BRACKETS}|(^|[\[,{{:-])\s*\*", line):
        return QUOTE_IT
    if re.search(r"[\[,{:-]\s*!", line):
        return NO_TAGS
    if "\u00a0" in line:
        return NO_BREAK_SPACE
    return "YAML does not allow a tab here. Indent with spaces." if "\t" in line else None


class _UntypedResolver(VersionedResolver):
    """Gives values no type. By default, YAML would read 1.10 as a number and 2024-01-01 as a date."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Tag:
        return Tag(suffix=UNTAGGED)


def _only_document(text: str, file: object, is_foreign: bool = False) -> Any:
    max_depth = MAX_FOREIGN_DEPTH if is_foreign else MAX_DEPTH
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.max_depth = _UntypedResolver, max_depth + 1
    yaml.composer.warn_double_anchors = False
    converter, document = _Converter(text, file, is_foreign), None
    try:
        for node in yaml.compose_all(text):
            if (value := converter.value(node)) is not None:
                if document is not None:
                    what = "document" if is_foreign else "scenario"
                    raise converter.error(f"a second document starts here. Keep each {what} in its own file.", node)
                document = value
    except MaxDepthExceededError as error:
        problem = f"values are nested deeper than the limit of {max_depth} levels."
        raise InputError(problem, file, error.problem_mark.line + 1) from None
    return copy(document, file, max_depth)


def scalar_of(text: str, is_bare: bool) -> str | None:
    if is_bare:
        return None if text in ("", "~", "null") else Bare(text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")  # ruamel does not join JSON's surrogate pairs


class _Converter:
    """Converts ruamel's nodes to values. An alias shares its anchor's node, which is converted only once."""

    def __init__(self, text: str, file: object, is_foreign: bool) -> None:
        self.text, self.file, self.is_foreign = text, file, is_foreign
        self.converted: dict[Any, Any] = {}

    def error(self, problem: str, node: Any) -> InputError:
        return InputError(problem, self.file, _line(node))

    def value(self, node: Any) -> Any:
        if node in self.converted:
            return self.converted[node]
        has_empty_tag = self.text.startswith("! ", node.start_mark.index)  # ruamel drops a tag that is only "!"
        if (node.tag not in (UNTAGGED, TEXT_TAG) or has_empty_tag) and not self.is_foreign:
            raise self.error(NO_TAGS, node)
        if isinstance(node, ScalarNode):
            return self.scalar(node)
        return self.sequence(node) if isinstance(node, SequenceNode) else self.mapping(node)

    def scalar(self, node: ScalarNode) -> str | None:
        try:
            return scalar_of(node.value, is_bare=not node.style and node.tag == UNTAGGED)
        except UnicodeDecodeError:
            raise self.error("there is half of a \\u pair here. Type the character itself.", node) from None

    def sequence(self, node: SequenceNode) -> Seq:
        self.converted[node] = result = Seq()
        result.extend([self.value(item) for item in node.value])
        result.places = dict(enumerate(map(_line, node.value)))
        return result

    def mapping(self, node: MappingNode) -> Map:
        self.converted[node] = result = Map()
        merged: list[Map] = []
        for key_node, value_node in node.value:
            key, value = self.value(key_node), self.value(value_node)
            if self.is_foreign and not isinstance(key, str):  # Helm's {{ placeholder }} is a mapping with such a key
                continue
            if not isinstance(key, str):
                raise self.error("a key must be plain text. Quote it.", key_node)
            if key in result and not self.is_foreign:
                raise self.error(f"duplicate key '{key}', first on line {result.places[key]}. Remove one.", key_node)
            sources = value if isinstance(value, Seq) else [value]
            if key == "<<" and all(isinstance(source, Map) for source in sources):
                merged += sources
            else:
                result[str(key)], result.places[key] = value, _line(key_node)
        for source in merged:
            for key in [key for key in source if key not in result]:
                result[key], result.places[key] = source[key], source.places[key]
        return result


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def copy(data: Any, file: object, max_depth: int = MAX_DEPTH, *, keep_lines: bool = True) -> Any:
    """Return a deep copy of parsed YAML or Python values. Aliases are expanded, so an override changes one place."""
    values_left = iter(range(MAX_VALUES))

    def walk(value: Any, depth: int, section: str) -> Any:
        if depth > max_depth or next(values_left, None) is None:
            line = getattr(data, "places", {}).get(section)
            limits = f"{MAX_VALUES:,} values and {max_depth} levels"
            raise InputError(f"{section}: with aliases expanded, this is past the limit of {limits}.", file, line)
        result: Map | Seq
        if isinstance(value, Mapping):
            result = Map()
            result.update({str(key): walk(item, depth + 1, section or str(key)) for key, item in value.items()})
        elif isinstance(value, list | tuple):
            result = Seq()
            result.extend(walk(item, depth + 1, section) for item in value)
        else:
            return value
        result.places = dict(getattr(value, "places", {})) if keep_lines else {}
        return result

    return walk(data, 0, "")
