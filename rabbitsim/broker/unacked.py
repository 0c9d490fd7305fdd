"""A channel's unacked deliveries, by delivery tag."""

from collections.abc import Iterable, Iterator

from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import precondition_failed


class Unacked:
    def __init__(self) -> None:
        self.by_tag: dict[int, Entry] = {}  # oldest first
        self.last_tag = 0
        self._settled_through = 0  # no tag up to this one is unacked

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.by_tag.values())

    def take(self, tag: int, multiple: bool) -> list[Entry]:
        """Remove and return a delivery. `multiple` includes all earlier deliveries, and tag 0 then means all."""
        if multiple and tag == 0:
            return self.take_all()
        if tag not in self.by_tag:
            raise precondition_failed(f"unknown delivery tag {tag}")
        if not multiple:
            return [self.by_tag.pop(tag)]
        tags, self._settled_through = range(self._settled_through + 1, tag + 1), tag
        return [self.by_tag.pop(each) for each in tags if each in self.by_tag]

    def take_all(self) -> list[Entry]:
        entries, self.by_tag, self._settled_through = list(self), {}, self.last_tag
        return entries

    def put_back(self, entries: Iterable[Entry]) -> None:
        """Make deliveries unacked again, because the transaction that settled them was rolled back."""
        if restored := {entry.delivery_tag: entry for entry in entries}:
            self.by_tag = dict(sorted((self.by_tag | restored).items()))
            self._settled_through = min(self._settled_through, min(restored) - 1)
