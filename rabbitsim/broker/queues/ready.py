"""The order in which a queue's ready messages leave, and where a requeued one goes."""

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import chain
from typing import Protocol

from rabbitsim.broker.message import Entry


class Ready(Protocol):
    def __iter__(self) -> Iterator[Entry]: ...
    def append(self, entry: Entry) -> None: ...
    def head(self) -> Entry: ...
    def pop(self) -> Entry: ...

    def restore(self, entry: Entry) -> None:
        """Put a requeued message back, ahead of those that were never delivered."""


class ArrivalOrder:
    """A classic queue: a requeued message goes back to its old place, ahead of all newer ones."""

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

    def head(self) -> Entry:
        return self.requeued[0][1] if self.requeued else self.fresh[0]

    def pop(self) -> Entry:
        return heappop(self.requeued)[1] if self.requeued else self.fresh.popleft()


class Priorities:
    """A classic queue with x-max-priority: a line for each priority, the highest served first."""

    def __init__(self, highest: int) -> None:
        self.lines = [ArrivalOrder() for _ in range(highest + 1)]

    def _line_of(self, entry: Entry) -> ArrivalOrder:
        return self.lines[min(entry.message.properties.priority or 0, len(self.lines) - 1)]

    def _next(self) -> ArrivalOrder:
        return next(filter(None, reversed(self.lines)))

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(reversed(self.lines))

    def append(self, entry: Entry) -> None:
        self._line_of(entry).append(entry)

    def restore(self, entry: Entry) -> None:
        self._line_of(entry).restore(entry)

    def head(self) -> Entry:
        return self._next().head()

    def pop(self) -> Entry:
        return self._next().pop()


class TwoToOne:
    """A quorum queue: requeued messages first, as they came back, then two of high priority to one of normal."""

    def __init__(self) -> None:
        self.requeued, self.high, self.normal = deque[Entry](), deque[Entry](), deque[Entry]()
        self.arrivals = 0  # the queue counts them, as some go straight to a consumer

    def _next(self) -> deque[Entry]:
        if self.requeued:
            return self.requeued
        departures = self.arrivals - len(self.high) - len(self.normal)
        if departures % 3 == 2 and self.high and self.normal and self.normal[0].position < self.high[0].position:
            return self.normal
        return self.high or self.normal

    def __iter__(self) -> Iterator[Entry]:
        return chain(self.requeued, self.high, self.normal)

    def append(self, entry: Entry) -> None:
        (self.high if (entry.message.properties.priority or 0) > 4 else self.normal).append(entry)

    def restore(self, entry: Entry) -> None:
        self.requeued.append(entry)

    def head(self) -> Entry:
        return self._next()[0]

    def pop(self) -> Entry:
        return self._next().popleft()
