"""Updates a scenario's text to hold new values. Everything else stays as typed: comments, order, quotes and aliases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events

from rabbitsim.scenario.document import scalar_of
from rabbitsim.scenario.writing import inline, key_text, section

MERGE = "<<"
COLON = re.compile(r"\s*:")


@dataclass
class Span:
    """The position of a value in the text."""

    kind: type[Any]  # dict, list, or str for a scalar or an alias
    start: int
    end: int
    value: Any = None  # only for a scalar
    anchor: str | None = None  # the anchor that this value defines, or that this alias refers to
    is_alias: bool = False
    is_flow: bool = False
    items: list["Item"] = field(default_factory=list)


class Item(NamedTuple):
    start: int  # the position of the key, or of the dash in a block list
    key: Span | None
    value: Span

    @property
    def end(self) -> int:
        return max(self.value.end, self.key.end if self.key else 0)


class Entry(NamedTuple):
    """One entry that a collection should hold. `item` is the existing item to reuse, or None for a new entry."""

    item: Item | None
    key: str | None
    value: Any


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """Return `text` changed to hold `wanted`. `text` must be valid YAML: a mapping, or only comments."""
    if text and not text.endswith("\n"):
        text += "\n"
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    first = next((event for event in stream if isinstance(event, events.MappingStartEvent)), None)
    if first is None:
        return text + as_text(wanted)
    rewriter = _Rewriter(text, _parse_span(first, stream, text))
    rewriter.change(rewriter.root, wanted, None)
    return rewriter.result()


def as_text(values: dict[str, Any]) -> str:
    return "".join(section(key, value) for key, value in values.items())


def _parse_span(event: Any, stream: Iterator[Any], text: str) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, events.AliasEvent):
        return Span(str, start, end, anchor=event.anchor, is_alias=True)
    if isinstance(event, events.ScalarEvent):
        is_bare = not event.style and event.tag is None
        return Span(str, start, start + len(text[start:end].rstrip()), scalar_of(event.value, is_bare), event.anchor)
    kind = dict if isinstance(event, events.MappingStartEvent) else list
    span = Span(kind, start, start, anchor=event.anchor, is_flow=bool(event.flow_style))
    while not isinstance(event := next(stream), events.CollectionEndEvent):
        first = _parse_span(event, stream, text)
        if kind is dict:
            value = _parse_span(next(stream), stream, text)
            if value.start == value.end:  # the parser places an empty value at the next token
                value.start = value.end = colon.end() if (colon := COLON.match(text, first.end)) else first.end
            span.items.append(Item(first.start, first, value))
        else:
            item_start = first.start if span.is_flow else _find_dash(text, span.end, first.start)
            span.items.append(Item(item_start, None, first))
        span.end = span.items[-1].end
    if span.is_flow:
        span.end = event.end_mark.index
    return span


def _find_dash(text: str, start: int, value: int) -> int:
    """Return the position of the last dash before a value, ignoring dashes in comments."""
    for line in reversed(text[start:value].split("\n")):
        value -= len(line)
        if (dash := line.partition("#")[0].rfind("-")) >= 0:
            return value + dash
        value -= 1
    return start


class _Rewriter:
    def __init__(self, text: str, root: Span) -> None:
        self.text, self.root = text, root
        self.splices: list[tuple[int, int, str]] = []
        self.anchors: dict[str | None, Any] = {}  # the new value of each anchor that stays in the text

    def result(self) -> str:
        pieces, reached = [], 0
        for start, end, replacement in sorted(self.splices, key=lambda splice: splice[:2]):
            pieces += [self.text[reached:start], replacement]
            reached = max(reached, end)
        return "".join(pieces) + self.text[reached:]

    def change(self, span: Span, wanted: Any, key: Span | None) -> None:
        if span.kind is str:
            current = self.anchors.get(span.anchor, ...) if span.is_alias else span.value
            if current is ... or _differ(current, wanted):
                return self.replace(span, wanted, key)
        elif not isinstance(wanted, span.kind) or not (wanted or span.is_flow or span is self.root):
            return self.replace(span, wanted, key)
        else:
            entries = self.plan_mapping(span, wanted) if isinstance(wanted, dict) else self.plan_list(span, wanted)
            if span.is_flow and not any(entry.item for entry in entries):
                return self.replace(span, wanted, key) if span.items or wanted else self.record_anchor(span, wanted)
            if self.follows_dash(span) and entries[0].item is not span.items[0]:
                return self.replace(span, wanted, key)
            (self.change_flow if span.is_flow else self.change_block)(span, entries)
        self.record_anchor(span, wanted)

    def record_anchor(self, span: Span, wanted: Any) -> None:
        if span.anchor:
            self.anchors[span.anchor] = wanted

    def replace(self, span: Span, wanted: Any, key: Span | None) -> None:
        is_empty = span.start == span.end
        if key and (is_empty or not (span.kind is str or span.is_flow)):  # write the value on its key's line
            self.splices.append((key.end, max(span.end, key.end), f": {inline(wanted)}"))
        else:
            self.splices.append((span.start, span.end, f" {inline(wanted)}" if is_empty else inline(wanted)))

    def plan_mapping(self, span: Span, wanted: dict[str, Any]) -> list[Entry]:
        items = {item.key.value: item for item in span.items if item.key}
        merge = items.pop(MERGE, None)
        inherited = self.inherited(merge.value) if merge else None
        if inherited is None or not inherited.keys() <= wanted.keys():
            merge, inherited = None, {}
        keys = [key for key in wanted if key in items or key not in inherited or _differ(inherited[key], wanted[key])]
        if len(keys) == len(items):  # a new key at the position of a removed key counts as a rename
            renamed = zip(keys, items.items(), strict=True)
            items |= {key: item for key, (old, item) in renamed if key not in items and old not in wanted}
        entries = [Entry(items.get(key), key, wanted[key]) for key in keys]
        return [Entry(merge, MERGE, None), *entries] if merge else entries

    def inherited(self, merged: Span) -> dict[str, Any] | None:
        """Return the values that a merge key (<<) brings in, or None if the merge key cannot be kept."""
        sources = [item.value for item in merged.items] if merged.kind is list else [merged]
        if not all(source.is_alias and isinstance(self.anchors.get(source.anchor), dict) for source in sources):
            return None
        return {key: value for source in reversed(sources) for key, value in self.anchors[source.anchor].items()}

    def plan_list(self, span: Span, wanted: list[Any]) -> list[Entry]:
        items: list[Item | None] = [None] * len(wanted)
        current = [inline(_value(item.value)) for item in span.items]
        matcher = SequenceMatcher(None, current, list(map(inline, wanted)), autojunk=False)
        for _, first, stop, start, end in matcher.get_opcodes():
            count = min(stop - first, end - start)
            items[start : start + count] = span.items[first : first + count]
        return [Entry(item, None, value) for item, value in zip(items, wanted, strict=True)]

    def change_item(self, item: Item, entry: Entry) -> None:
        if item.key and entry.key is not None and item.key.value != entry.key:
            self.splices.append((item.key.start, item.key.end, key_text(entry.key)))
        if entry.key != MERGE:
            self.change(item.value, entry.value, item.key)

    def change_flow(self, span: Span, entries: list[Entry]) -> None:
        """Update a {...} or [...] collection. New items go to the end of a mapping, or to their position in a list."""
        if span.kind is dict:
            entries = sorted(entries, key=lambda entry: entry.item.start if entry.item else span.end)
        kept = {entry.item.start for entry in entries if entry.item}
        for index, item in enumerate(span.items):
            if item.start < min(kept):
                self.splices.append((item.start, span.items[index + 1].start, ""))
            elif item.start not in kept:
                self.splices.append((span.items[index - 1].end, item.end, ""))
        last: Item | None = None
        for entry in entries:
            if entry.item:
                self.change_item(last := entry.item, entry)
            elif last:
                self.splices.append((last.end, last.end, f", {_item_text(entry)}"))
            else:
                self.splices.append((min(kept), min(kept), f"{_item_text(entry)}, "))

    def change_block(self, span: Span, entries: list[Entry]) -> None:
        first = span.items[0]
        indent = " " * (first.start - self.line_start(first.start))
        kept = {entry.item.start for entry in entries if entry.item}
        for item in (each for each in span.items if each.start not in kept):
            start = self.line_start(item.start)
            if span is self.root and self.text.endswith("\n\n", 0, start):
                start -= 1
            self.splices.append((start, self.next_line(item.end), ""))
        at = self.line_start(first.start)
        for entry in entries:
            if entry.item:
                self.change_item(entry.item, entry)
                at = self.next_line(entry.item.end)
            elif entry.key is not None and span is self.root and not indent:
                self.splices.append((at, at, section(entry.key, entry.value)))
            else:
                self.splices.append((at, at, f"{indent}{'- ' if entry.key is None else ''}{_item_text(entry)}\n"))

    def follows_dash(self, span: Span) -> bool:
        """Return whether a block starts on the line of a dash. Its first item then cannot be removed line by line."""
        return not span.is_flow and bool(self.text[self.line_start(span.items[0].start) : span.items[0].start].strip())

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def next_line(self, at: int) -> int:
        return self.text.index("\n", at) + 1


def _differ(one: Any, other: Any) -> bool:
    """Compare as YAML text. A bare 1 and a quoted "1" are equal strings here, but differ for a headers exchange."""
    return inline(one) != inline(other)


def _item_text(entry: Entry) -> str:
    return inline(entry.value) if entry.key is None else f"{key_text(entry.key)}: {inline(entry.value)}"


def _value(span: Span) -> Any:
    """Return a span's value, for recognising a list item. An alias counts as null, which is close enough for that."""
    if span.kind is dict:
        return {str(item.key.value): _value(item.value) for item in span.items if item.key}
    return [_value(item.value) for item in span.items] if span.kind is list else span.value
