"""Random numbers that depend on what they are for, and not on the order in which they are drawn.

Message 17 gets the same work time whichever consumer takes it, and when. So two compared settings see the same
traffic, and any difference between them is due to the setting.
"""

import hashlib
import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rabbitsim.scenario.values import Work

BLOCK = 256


@lru_cache(4096)
def _block(key: int, index: int, attempt: int) -> list[float]:
    """SplitMix64 over a block of counters. numpy's own generators may change their streams between versions."""
    start = (key + attempt * 0xD1B54A32D192ED03 + index * BLOCK * 0x9E3779B97F4A7C15) % 2**64
    x = np.arange(BLOCK, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(start)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    uniform: list[float] = (((x >> np.uint64(12)) + 0.5) / 2**52).tolist()
    return uniform


def key(*purpose: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest())


def uniform(key: int, sequence: int, attempt: int = 0) -> float:
    """Strictly between 0 and 1."""
    return _block(key, sequence // BLOCK, attempt)[sequence % BLOCK]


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
