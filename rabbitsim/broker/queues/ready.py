"""The order in which a queue's ready messages leave, and where a requeued one goes."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import Protocol

from rabbitsim.broker.message import Entry


class Ready(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Entry]: ...
    def append(self, entry: Entry, /) -> None: ...
    def head(self) -> Entry: ...
    def popleft(self) -> Entry: ...
    def restore(self, entries: list[Entry]) -> None: ...


class Fifo(deque[Entry]):
    """A classic queue: requeued messages go back to their old places, ahead of all newer ones."""

    def head(self) -> Entry:
        return self[0]

    def restore(self, entries: list[Entry]) -> None:
        front, newest = list(entries), max(entry.position for entry in entries)
        while self and self[0].position < newest:
            front.append(self.popleft())
        self.extendleft(sorted(front, key=attrgetter("position"), reverse=True))


class Priorities:
    """A classic queue with x-max-priority: a FIFO for each priority, the highest served first."""

    def __init__(self, highest: int) -> None:
        self.levels = [Fifo() for _ in range(highest + 1)]

    def _level(self, entry: Entry) -> int:
        return min(entry.message.properties.priority or 0, len(self.levels) - 1)

    def _next(self) -> Fifo:
        return next(filter(None, reversed(self.levels)))

    def __len__(self) -> int:
        return sum(map(len, self.levels))

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(reversed(self.levels))

    def append(self, entry: Entry, /) -> None:
        self.levels[self._level(entry)].append(entry)

    def head(self) -> Entry:
        return self._next()[0]

    def popleft(self) -> Entry:
        return self._next().popleft()

    def restore(self, entries: list[Entry]) -> None:
        by_level = defaultdict(list)
        for entry in entries:
            by_level[self._level(entry)].append(entry)
        for level, group in by_level.items():
            self.levels[level].restore(group)


class TwoToOne:
    """A quorum queue: requeued messages first, as they came back, then two high priorities to one normal."""

    def __init__(self) -> None:
        self.returned, self.high, self.normal = deque[Entry](), deque[Entry](), deque[Entry]()
        self.arrived = 0  # counted by the queue, with those that went straight to a consumer

    def _next(self) -> deque[Entry]:
        if self.returned:
            return self.returned
        normals_turn = (self.arrived - len(self.high) - len(self.normal)) % 3 == 2
        if normals_turn and self.high and self.normal and self.normal[0].position < self.high[0].position:
            return self.normal
        return self.high or self.normal

    def __len__(self) -> int:
        return len(self.returned) + len(self.high) + len(self.normal)

    def __iter__(self) -> Iterator[Entry]:
        return chain(self.returned, self.high, self.normal)

    def append(self, entry: Entry, /) -> None:
        (self.high if (entry.message.properties.priority or 0) > 4 else self.normal).append(entry)

    def head(self) -> Entry:
        return self._next()[0]

    def popleft(self) -> Entry:
        return self._next().popleft()

    def restore(self, entries: list[Entry]) -> None:
        self.returned.extend(entries)
