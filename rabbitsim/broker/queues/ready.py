"""The order in which a queue's ready messages leave, and where a requeued message goes."""

from collections import deque
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import chain
from typing import Protocol

from rabbitsim.broker.entry import Entry


class Ready(Protocol):
    def __iter__(self) -> Iterator[Entry]: ...
    def append(self, entry: Entry) -> None: ...
    def remove(self, head: Entry) -> None: ...

    def heads(self) -> Sequence[Entry]:
        """Return the messages that are checked for expiry. The first of them is the next to leave."""

    def restore(self, entry: Entry) -> None:
        """Put a requeued message back, ahead of the messages that were never delivered."""


class ArrivalOrder:
    """A classic queue: a requeued message goes back to its old place, ahead of all newer messages."""

    def __init__(self) -> None:
        self.requeued: list[tuple[int, Entry]] = []  # a heap, by position
        self.fresh = deque[Entry]()

    def __bool__(self) -> bool:
        return bool(self.requeued or self.fresh)

    def __iter__(self) -> Iterator[Entry]:
        return chain((entry for _, entry in sorted(self.requeued)), self.fresh)

    def append(self, entry: Entry) -> None:
        self.fresh.append(entry)

    def restore(self, entry: Entry) -> None:
        heappush(self.requeued, (entry.position, entry))

    def heads(self) -> Sequence[Entry]:
        return (self.requeued[0][1] if self.requeued else self.fresh[0],)

    def remove(self, head: Entry) -> None:
        if self.requeued:
            heappop(self.requeued)
        else:
            self.fresh.popleft()


class Priorities:
    """A classic queue with x-max-priority: a line for each priority, the highest served first."""

    def __init__(self, highest: int) -> None:
        self.lines = [ArrivalOrder() for _ in range(highest + 1)]

    def _line_of(self, entry: Entry) -> ArrivalOrder:
        return self.lines[min(entry.message.properties.priority or 0, len(self.lines) - 1)]

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(reversed(self.lines))

    def append(self, entry: Entry) -> None:
        self._line_of(entry).append(entry)

    def restore(self, entry: Entry) -> None:
        self._line_of(entry).restore(entry)

    def heads(self) -> Sequence[Entry]:
        return next(filter(None, reversed(self.lines))).heads()

    def remove(self, head: Entry) -> None:
        self._line_of(head).remove(head)


class StrictPriorities:
    """A quorum queue: requeued messages first, in the order of their return. Then 32 priorities, highest first."""

    USUAL, HIGHEST, REQUEUED = 4, 31, 32

    def __init__(self) -> None:
        self.lines: dict[int, deque[Entry]] = {}  # by level, highest first. Empty lines are removed

    def _level_of(self, entry: Entry) -> int:
        if entry.acquired_count:
            return self.REQUEUED
        priority = entry.message.properties.priority
        return self.USUAL if priority is None else min(priority, self.HIGHEST)

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(self.lines.values())

    def append(self, entry: Entry) -> None:
        if (level := self._level_of(entry)) not in self.lines:
            self.lines = dict(sorted([*self.lines.items(), (level, deque())], reverse=True))
        self.lines[level].append(entry)

    restore = append

    def heads(self) -> Sequence[Entry]:
        return [line[0] for line in self.lines.values()]

    def remove(self, head: Entry) -> None:
        line = self.lines[level := self._level_of(head)]
        line.popleft()
        if not line:
            del self.lines[level]


class TwoToOne:
    """A quorum queue before 4.3: requeued messages first, then two high-priority messages for each normal one."""

    def __init__(self) -> None:
        self.requeued, self.high, self.normal = deque[Entry](), deque[Entry](), deque[Entry]()
        self.departures = 0

    def _next(self) -> deque[Entry]:
        if self.requeued:
            return self.requeued
        if self.departures % 3 == 2 and self.high and self.normal and self.normal[0].position < self.high[0].position:
            return self.normal
        return self.high or self.normal

    def __iter__(self) -> Iterator[Entry]:
        return chain(self.requeued, self.high, self.normal)

    def append(self, entry: Entry) -> None:
        (self.high if (entry.message.properties.priority or 0) > 4 else self.normal).append(entry)

    def restore(self, entry: Entry) -> None:
        self.requeued.append(entry)

    def heads(self) -> Sequence[Entry]:
        return (self._next()[0],)

    def remove(self, head: Entry) -> None:
        line = self._next()
        line.popleft()
        if line is not self.requeued:
            self.departures += 1
