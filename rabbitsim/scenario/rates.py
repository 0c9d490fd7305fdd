"""A publisher's rate: constant, or changing in steps or along ramps."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Any

from rabbitsim.scenario import values

MAX_POINTS = 10_000
SECOND = values.NANOSECONDS["s"]


@dataclass(frozen=True)
class RateCurve:
    """A rate that changes over time. It is 0 before the first point, and stays constant after the last point."""

    times: tuple[int, ...]
    rates: tuple[float, ...]  # messages per second
    is_ramp: bool  # if True, the rate changes linearly between points. Otherwise it jumps at each point

    def __mul__(self, factor: float) -> "RateCurve":
        return replace(self, rates=tuple(rate * factor for rate in self.rates))

    @property
    def end(self) -> int | None:
        """The time at which the rate falls to 0 permanently, or None if it never does."""
        return None if self.rates[-1] else self.times[-1]

    def count_until(self, time: int) -> float:
        """Return how many messages are due by this time, which is the area under the curve."""
        point = bisect_right(self.times, time) - 1
        return self._counts[point] + self._area(point, time) if point >= 0 else 0

    def time_of(self, count: float) -> int:
        """Return the time at which `count` messages are due, or the curve's end if it never reaches that count."""
        point = bisect_right(self._counts, count) - 1
        rate, rest = self.rates[point], count - self._counts[point]
        final_rate = math.sqrt(max(0, rate**2 + 2 * self._slope(point) * rest))
        mean_rate = (rate + final_rate) / 2
        return self.times[point] + (round(rest / mean_rate * SECOND) if mean_rate else 0)

    @cached_property
    def _counts(self) -> list[float]:
        """The area up to each point. It is rounded, so that 0.1 s at 30/s gives three messages and not four."""
        areas = (self._area(point, time) for point, time in enumerate(self.times[1:]))
        return [round(count, 6) for count in accumulate(areas, initial=0.0)]

    def _area(self, point: int, until: int) -> float:
        seconds = (until - self.times[point]) / SECOND
        return (self.rates[point] + self._slope(point) * seconds / 2) * seconds

    def _slope(self, point: int) -> float:
        if not self.is_ramp or point + 1 == len(self.times):
            return 0
        return (self.rates[point + 1] - self.rates[point]) * SECOND / (self.times[point + 1] - self.times[point])


def messages_between(rate: float | RateCurve, start: int, end: int) -> float:
    if isinstance(rate, RateCurve):
        return max(0, rate.count_until(end) - rate.count_until(start))
    return rate * max(0, end - start) / SECOND


def rate(value: Any) -> float | RateCurve | None:
    """Parse a constant rate or a curve. Return None for "unlimited"."""
    match values.lower_keys(value):
        case {"steps": dict(points), **rest} if not rest:
            return _curve(points, is_ramp=False)
        case {"ramp": dict(points), **rest} if not rest:
            return _curve(points, is_ramp=True)
        case dict() | list():
            raise ValueError("write 200/s, {steps: {0s: 30/s, 60s: 300/s}} or {ramp: {0s: 0/s, 60s: 300/s}}.")
    return None if str(value).lower() == "unlimited" else values.per_second(value)


def _curve(given: dict[str, Any], is_ramp: bool) -> RateCurve:
    if len(given) > MAX_POINTS:
        raise ValueError(f"{len(given):,} points are past the limit of {MAX_POINTS:,}.")
    times = tuple(map(values.duration, given))
    rates = tuple(values.per_second(each, may_be_zero=True) for each in given.values())
    for (before, time), name in zip(pairwise(times), list(given)[1:], strict=True):
        if time <= before:
            raise ValueError(f"{name} is not later than the point before it. Times count from the start of the run.")
    if not any(rates):
        raise ValueError("needs a rate above 0.")
    return RateCurve(times, rates, is_ramp)


_CURVE = {"type": "object", "properties": {name: {"type": "object"} for name in ("steps", "ramp")}}
Rate = Annotated[float | RateCurve | None, *values.kind(rate, {"anyOf": [values.like("200/s", "unlimited"), _CURVE]})]
