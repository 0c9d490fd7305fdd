"""The history of one statistic. The broker keeps a sample every five seconds."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import fmean, median, variance
from typing import Any

INTERVAL = 5  # seconds
RECENT = 60 // INTERVAL  # a rate is the average of this many intervals
BUSY = 5  # with this many messages in an interval, an interval with none is a pause and not chance


@dataclass(frozen=True)
class Series:
    samples: dict[int, float] = field(default_factory=dict)  # by their time in seconds, the oldest first
    latest_rate: float = 0  # the broker's own figure, for the last interval alone

    @classmethod
    def parse(cls, details: Any) -> "Series":
        try:
            samples = sorted((each["timestamp"] // 1000, float(each["sample"])) for each in details.get("samples", ()))
            return cls(dict(samples), float(details.get("rate", 0)))
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError("not a series") from error

    @cached_property
    def increases(self) -> dict[int, float]:
        """By how much a counter rose in each interval since its traffic began, by the time of the interval's end.

        The broker pads the time before a counter existed with zeros, and repeats a sample until the next one comes.
        """
        steps = [(time, max(0, new - old), old) for (_, old), (time, new) in pairwise(self.samples.items())]
        increases = [(time, step) for time, step, old in steps if old]
        if len(increases) > 1 and not increases[-1][1] and increases[-2][1] >= BUSY:
            increases.pop()
        pause = max((index for index, (_, step) in enumerate(increases) if not step), default=None)
        if pause is not None and (since := increases[pause + 2 :]) and fmean(step for _, step in since) >= BUSY:
            increases = since  # the first interval after a pause is left out too, as it is only partly busy
        return dict(increases)

    @cached_property
    def recent(self) -> dict[int, float]:
        """The increases of the last minute."""
        return dict(list(self.increases.items())[-RECENT:])

    @cached_property
    def rate(self) -> float:
        """Per second, over the last minute."""
        if self.recent:
            return fmean(self.recent.values()) / INTERVAL
        return 0 if self.samples else max(0, self.latest_rate)

    @property
    def is_steady(self) -> bool:
        """Whether the counts vary much less than those of random arrivals, whose variance equals their mean."""
        counts = self.recent.values()
        return len(counts) > 2 and variance(counts) < 0.3 * fmean(counts)

    def at(self, times: Iterable[int]) -> list[float]:
        return [self.samples[time] for time in times if time in self.samples]

    def growth_during(self, traffic: "Series") -> float:
        """Return by how much a level, such as a queue's length, rose per second while `traffic.rate` was measured."""
        ends = list(traffic.recent)
        levels = self.at([ends[0] - INTERVAL, *ends] if ends else [])
        return (levels[-1] - levels[0]) / (len(levels) - 1) / INTERVAL if len(levels) > 1 else 0

    def distance(self, other: "Series") -> float:
        """Return by how many messages two counters typically differ, apart from a difference that never changes."""
        times = [time for time in self.recent if time in other.increases]
        times = [times[0] - INTERVAL, *times] if times else []
        if len(gaps := [a - b for a, b in zip(self.at(times), other.at(times), strict=False)]) < 3:
            return math.inf
        offset = median(gaps)
        return fmean(abs(each - offset) for each in gaps)


def total(parts: Iterable[Series]) -> Series:
    """Add counters up. Their increases are added too, as each counter has its own beginning."""
    parts = [each for each in parts if each.rate]
    samples, increases = Counter[int](), Counter[int]()
    for each in parts:
        samples.update(each.samples)
        increases.update(each.increases)
    result = Series(dict(sorted(samples.items())))
    shared = {time: increases[time] for time in sorted(increases) if all(time in each.increases for each in parts)}
    vars(result).update(increases=shared, rate=sum(each.rate for each in parts))
    return result
