"""Changes a scenario's text so that it holds new values. All else stays as typed: comments, order, quotes, aliases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events

from rabbitsim.playground.editing.writing import inline, key_text, section
from rabbitsim.scenario.document import scalar_of

MERGE = "<<"
COLON = re.compile(r"\s*:")


@dataclass
class Span:
    """Where a value stands in the text."""

    kind: type[Any]  # dict, list, or str for a scalar or an alias
    start: int
    end: int
    value: Any = None  # of a scalar
    anchor: str | None = None  # its own, or the one that an alias names
    is_alias: bool = False
    is_flow: bool = False
    items: list["Item"] = field(default_factory=list)


class Item(NamedTuple):
    start: int  # of its key, or in a block of its dash
    key: Span | None
    value: Span

    @property
    def end(self) -> int:
        return max(self.value.end, self.key.end if self.key else 0)


class Line(NamedTuple):
    """What a collection is to hold at one place: an item that stays, or else a new one."""

    item: Item | None
    key: str | None
    value: Any


def rewritten(text: str, wanted: dict[str, Any]) -> str:
    """`text` is valid YAML: a mapping, or nothing but comments."""
    if text and not text.endswith("\n"):
        text += "\n"
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    first = next((event for event in stream if isinstance(event, events.MappingStartEvent)), None)
    if first is None:
        return text + "".join(section(*entry) for entry in wanted.items())
    rewriter = _Rewriter(text, _span(first, stream, text))
    rewriter.change(rewriter.top, wanted, None)
    return rewriter.result()


def _span(event: Any, stream: Iterator[Any], text: str) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, events.AliasEvent):
        return Span(str, start, end, anchor=event.anchor, is_alias=True)
    if isinstance(event, events.ScalarEvent):
        is_bare = not event.style and event.tag is None
        return Span(str, start, start + len(text[start:end].rstrip()), scalar_of(event.value, is_bare), event.anchor)
    kind = dict if isinstance(event, events.MappingStartEvent) else list
    span = Span(kind, start, start, anchor=event.anchor, is_flow=bool(event.flow_style))
    while not isinstance(event := next(stream), events.CollectionEndEvent):
        first = _span(event, stream, text)
        if kind is dict:
            value = _span(next(stream), stream, text)
            if value.start == value.end:  # the parser puts a missing value at whatever comes next
                value.start = value.end = colon.end() if (colon := COLON.match(text, first.end)) else first.end
            span.items.append(Item(first.start, first, value))
        else:
            span.items.append(Item(first.start if span.is_flow else _dash(text, span.end, first.start), None, first))
        span.end = span.items[-1].end
    if span.is_flow:
        span.end = event.end_mark.index
    return span


def _dash(text: str, start: int, value: int) -> int:
    """The last dash before a value that is in no comment."""
    for line in reversed(text[start:value].split("\n")):
        value -= len(line)
        if (dash := line.partition("#")[0].rfind("-")) >= 0:
            return value + dash
        value -= 1
    return start


class _Rewriter:
    def __init__(self, text: str, top: Span) -> None:
        self.text, self.top = text, top
        self.splices: list[tuple[int, int, str]] = []
        self.anchors: dict[str | None, Any] = {}  # what each one that stays will hold

    def result(self) -> str:
        pieces, reached = [], 0
        for start, end, new in sorted(self.splices, key=lambda splice: splice[:2]):
            pieces += [self.text[reached:start], new]
            reached = max(reached, end)
        return "".join(pieces) + self.text[reached:]

    def change(self, span: Span, wanted: Any, key: Span | None) -> None:
        if span.kind is str:
            held = self.anchors.get(span.anchor, ...) if span.is_alias else span.value
            if held is ... or _differ(held, wanted):
                return self.replace(span, wanted, key)
        elif not isinstance(wanted, span.kind) or not (wanted or span.is_flow or span is self.top):
            return self.replace(span, wanted, key)
        else:
            lines = self.of_mapping(span, wanted) if isinstance(wanted, dict) else self.of_list(span, wanted)
            if span.is_flow and not any(line.item for line in lines):
                return self.replace(span, wanted, key) if span.items or wanted else self.keep(span, wanted)
            if self.follows_dash(span) and lines[0].item is not span.items[0]:
                return self.replace(span, wanted, key)
            (self.change_flow if span.is_flow else self.change_block)(span, lines)
        self.keep(span, wanted)

    def keep(self, span: Span, wanted: Any) -> None:
        if span.anchor:
            self.anchors[span.anchor] = wanted

    def replace(self, span: Span, wanted: Any, key: Span | None) -> None:
        is_empty = span.start == span.end
        if key and (is_empty or not (span.kind is str or span.is_flow)):  # it joins its key's line
            self.splices.append((key.end, max(span.end, key.end), f": {inline(wanted)}"))
        else:
            self.splices.append((span.start, span.end, f" {inline(wanted)}" if is_empty else inline(wanted)))

    def of_mapping(self, span: Span, wanted: dict[str, Any]) -> list[Line]:
        own = {item.key.value: item for item in span.items if item.key}
        merge = own.pop(MERGE, None)
        inherited = self.inherited(merge.value) if merge else None
        if inherited is None or not inherited.keys() <= wanted.keys():
            merge, inherited = None, {}
        keys = [key for key in wanted if key in own or key not in inherited or _differ(inherited[key], wanted[key])]
        if len(keys) == len(own):  # a new key in the place of one that is gone is its new name
            renamed = zip(keys, own.items(), strict=True)
            own |= {key: item for key, (old, item) in renamed if key not in own and old not in wanted}
        lines = [Line(own.get(key), key, wanted[key]) for key in keys]
        return [Line(merge, MERGE, None), *lines] if merge else lines

    def inherited(self, merged: Span) -> dict[str, Any] | None:
        """None if the merge cannot stay."""
        sources = [item.value for item in merged.items] if merged.kind is list else [merged]
        if not all(source.is_alias and isinstance(self.anchors.get(source.anchor), dict) for source in sources):
            return None
        return {key: value for source in reversed(sources) for key, value in self.anchors[source.anchor].items()}

    def of_list(self, span: Span, wanted: list[Any]) -> list[Line]:
        items: list[Item | None] = [None] * len(wanted)
        held = [inline(_value(item.value)) for item in span.items]
        for _, first, stop, start, end in SequenceMatcher(None, held, list(map(inline, wanted)), False).get_opcodes():
            count = min(stop - first, end - start)
            items[start : start + count] = span.items[first : first + count]
        return [Line(item, None, value) for item, value in zip(items, wanted, strict=True)]

    def change_item(self, item: Item, line: Line) -> None:
        if item.key and line.key is not None and item.key.value != line.key:
            self.splices.append((item.key.start, item.key.end, key_text(line.key)))
        if line.key != MERGE:
            self.change(item.value, line.value, item.key)

    def change_flow(self, span: Span, lines: list[Line]) -> None:
        """New items go to the end of a mapping, and to their place in a list."""
        if span.kind is dict:
            lines = sorted(lines, key=lambda line: line.item.start if line.item else span.end)
        kept = {line.item.start for line in lines if line.item}
        for index, item in enumerate(span.items):
            if item.start < min(kept):
                self.splices.append((item.start, span.items[index + 1].start, ""))
            elif item.start not in kept:
                self.splices.append((span.items[index - 1].end, item.end, ""))
        last: Item | None = None
        for line in lines:
            if line.item:
                self.change_item(last := line.item, line)
            elif last:
                self.splices.append((last.end, last.end, f", {_entry(line)}"))
            else:
                self.splices.append((min(kept), min(kept), f"{_entry(line)}, "))

    def change_block(self, span: Span, lines: list[Line]) -> None:
        first = span.items[0]
        indent = " " * (first.start - self.line_start(first.start))
        kept = {line.item.start for line in lines if line.item}
        for item in (each for each in span.items if each.start not in kept):
            start = self.line_start(item.start)
            if span is self.top and self.text.endswith("\n\n", 0, start):
                start -= 1
            self.splices.append((start, self.next_line(item.end), ""))
        at = self.line_start(first.start)
        for line in lines:
            if line.item:
                self.change_item(line.item, line)
                at = self.next_line(line.item.end)
            elif line.key is not None and span is self.top and not indent:
                self.splices.append((at, at, section(line.key, line.value)))
            else:
                self.splices.append((at, at, f"{indent}{'- ' if line.key is None else ''}{_entry(line)}\n"))

    def follows_dash(self, span: Span) -> bool:
        """Whether a block's first item shares its line with a dash, so that it cannot go with its line."""
        return not span.is_flow and bool(self.text[self.line_start(span.items[0].start) : span.items[0].start].strip())

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def next_line(self, at: int) -> int:
        return self.text.index("\n", at) + 1


def _differ(one: Any, other: Any) -> bool:
    """As text, because 1 and "1" are equal to Python here, and not to a headers exchange."""
    return inline(one) != inline(other)


def _entry(line: Line) -> str:
    return inline(line.value) if line.key is None else f"{key_text(line.key)}: {inline(line.value)}"


def _value(span: Span) -> Any:
    """Good enough to know an item again: an alias counts as null."""
    if span.kind is dict:
        return {str(item.key.value): _value(item.value) for item in span.items if item.key}
    return [_value(item.value) for item in span.items] if span.kind is list else span.value
