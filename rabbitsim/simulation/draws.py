"""Random numbers that depend on what they are for, and not on the order in which they are drawn.

Message 17 gets the same work time whichever consumer takes it, and when. So two compared settings see the same
traffic, and any difference between them is due to the setting.
"""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from rabbitsim.scenario.values import Work

BITS = 2**64 - 1
BLOCK = 256


def key(*purpose: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest())


def uniform(key: int, sequence: Any, attempt: int = 0) -> Any:
    """Strictly between 0 and 1, by SplitMix64. `sequence` is a number, or an array of them."""
    x = (sequence * 0x9E3779B97F4A7C15 + (key + attempt * 0xD1B54A32D192ED03 & BITS if attempt else key)) & BITS
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & BITS
    x = (x ^ x >> 27) * 0x94D049BB133111EB & BITS
    return (((x ^ x >> 31) >> 12) + 0.5) * 2.0**-52


def _uniforms(key: int, first: int) -> Any:
    return uniform(key, np.arange(first, first + BLOCK, dtype=np.uint64))


def poisson_times(key: int, start: int, mean_gap: float) -> Iterator[int]:
    """The times of Poisson arrivals, one after another."""
    for first in itertools.count(0, BLOCK):
        gaps = -mean_gap * np.log(_uniforms(key, first))
        for gap in gaps.astype(np.int64).tolist():
            start += gap
            yield start


class WorkTimes:
    """How long one stage works on each message of one origin, in nanoseconds."""

    def __init__(self, work: Work, key: int) -> None:
        self.key, self.quantile = key, _quantile(work)
        self.fixed = work.times if work.distribution == "list" else None
        self._first = self._last_missed = -BLOCK
        self._block: list[float] = []

    def of(self, sequence: int, attempt: int) -> int:
        if self.fixed:
            return self.fixed[sequence % len(self.fixed)]
        if not attempt and 0 <= sequence - self._first < len(self._block):
            return self.quantile(self._block[sequence - self._first])
        # A block of draws costs as much as 30 single ones, so it pays only where many messages come in a row.
        if not attempt and sequence >= BLOCK and 0 < sequence - self._last_missed < 4:
            self._first, self._block = sequence, _uniforms(self.key, sequence).tolist()
        self._last_missed = sequence
        return self.quantile(uniform(self.key, sequence, attempt))


def _quantile(work: Work) -> Callable[[float], int]:
    """From a uniform draw to a time."""
    times = work.times
    if work.distribution == "exponential":
        return lambda draw: int(-times[0] * math.log(draw))
    if work.distribution == "lognormal":
        variance = math.log(1 + (times[1] / times[0]) ** 2)
        mu, sigma, normal = math.log(times[0]) - variance / 2, math.sqrt(variance), NormalDist().inv_cdf
        return lambda draw: int(math.exp(mu + sigma * normal(draw)))
    return lambda draw: int(times[0] + (times[-1] - times[0]) * draw)
