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


def key(*purpose: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest())


def uniform(key: int, sequence: Any, attempt: int = 0) -> Any:
    """Strictly between 0 and 1, by SplitMix64. `sequence` is a number, or an array of them."""
    x = (sequence * 0x9E3779B97F4A7C15 + (key + attempt * 0xD1B54A32D192ED03 & BITS if attempt else key)) & BITS
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & BITS
    x = (x ^ x >> 27) * 0x94D049BB133111EB & BITS
    return (((x ^ x >> 31) >> 12) + 0.5) * 2.0**-52


def poisson_times(key: int, start: int, mean_gap: float) -> Iterator[int]:
    """Drawn in blocks, since arrivals are needed in order."""
    for first in itertools.count(0, 128):
        gaps = -mean_gap * np.log(uniform(key, np.arange(first, first + 128, dtype=np.uint64)))
        for gap in gaps.astype(np.int64).tolist():
            start += gap
            yield start


def work_time(work: Work) -> Callable[[int, int, int], int]:
    """A function from key, sequence number and attempt to nanoseconds."""
    times = work.times
    if work.distribution == "list":
        return lambda key, sequence, attempt: times[sequence % len(times)]
    if work.distribution == "exponential":
        return lambda key, sequence, attempt: int(-times[0] * math.log(uniform(key, sequence, attempt)))
    if work.distribution == "uniform":
        return lambda key, sequence, attempt: int(times[0] + (times[1] - times[0]) * uniform(key, sequence, attempt))
    variance = math.log(1 + (times[1] / times[0]) ** 2)
    mu, sigma, quantile = math.log(times[0]) - variance / 2, math.sqrt(variance), NormalDist().inv_cdf
    return lambda key, sequence, attempt: int(math.exp(mu + sigma * quantile(uniform(key, sequence, attempt))))
