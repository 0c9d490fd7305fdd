"""Computes how `slow` events stretch work. The events are known in advance, so running work needs no new timer."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

SLOWEST = 1e9  # the largest combined factor of overlapping slowdowns


class Slowdown(NamedTuple):
    target: str
    start: int
    end: float
    factor: float


class Slowdowns:
    def __init__(self, events: tuple[Slowdown, ...]) -> None:
        self.changes = sorted({0, math.inf, *(each.start for each in events), *(each.end for each in events)})
        self.factors = [
            min(SLOWEST, math.prod(each.factor for each in events if each.start <= time < each.end))
            for time in self.changes
        ]

    def stretch(self, now: int, work: float) -> int:
        """Return how long work takes if it starts now. `work` is its duration at the usual speed."""
        start: float = now
        period = bisect_right(self.changes, start) - 1
        while start + work * self.factors[period] > self.changes[period + 1]:
            work -= (self.changes[period + 1] - start) / self.factors[period]
            period += 1
            start = self.changes[period]
        return int(start) + round(work * self.factors[period]) - now


def slowdowns_of(slowdowns: Iterable[Slowdown], *targets: str | None) -> Slowdowns | None:
    matching = tuple(each for each in slowdowns if each.target in targets)
    return _shared(matching) if matching else None


_shared = lru_cache(16)(Slowdowns)  # replicas share one object
