"""A policy's pattern, matched as RabbitMQ matches it: by PCRE, on bytes, anywhere in the name.

PCRE counts its steps, so a pattern that backtracks without end is stopped at the same point on every machine.
"""

import re
import sys
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from rabbitsim.errors import InputError

# PCRE's limit holds for each position in the name at which it tries the pattern, and it does not say how many steps it
# took. So each limit is tried only if the one before was too low. At the last, RabbitMQ gives up and says "no match".
QUICK_LIMIT = 100
HIGHER_LIMITS = (300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)
MAX_STEPS = 30_000_000  # for all slow matches of a virtual host: about half a second
SLOW_STEPS = 15_000  # a match that takes more is slow


class Verdict(NamedTuple):
    matches: bool
    steps: int = 0  # beyond the quick limit, rounded up. Past MAX_STEPS, the search was left unfinished


def problem_with_pattern(pattern: str) -> str | None:
    if sys.platform == "emscripten":
        _without_pcre(pattern)
        return None
    import pcre2  # only a topology with policies needs this extension

    try:
        _compiled(pattern, QUICK_LIMIT)
    except pcre2.PatternError as error:
        return str(pcre2.LibraryError(error.code))  # without the position, which counts what `_compiled` adds
    return None


def search(pattern: str, name: str) -> Verdict:
    if sys.platform == "emscripten":
        return Verdict(bool(_without_pcre(pattern).search(name.encode())))
    matches = _attempt(_compiled(pattern, QUICK_LIMIT).search, name, 0)
    return _search_and_count(pattern, name) if matches is None else Verdict(matches)


@lru_cache(maxsize=4096)  # a scenario is declared for its rehearsal and again for each run
def _search_and_count(pattern: str, name: str) -> Verdict:
    steps = 0
    for position in range(len(name.encode()) + 1):
        for limit in (QUICK_LIMIT, *HIGHER_LIMITS):
            if limit > QUICK_LIMIT:
                steps += limit
            if (matches := _attempt(_compiled(pattern, limit).match, name, position)) is not None:
                break
        if matches is not False or steps > MAX_STEPS:
            break
    return Verdict(bool(matches), steps)


def _attempt(find: Callable[[bytes, int], object], name: str, position: int) -> bool | None:
    """None if PCRE gave up."""
    import pcre2

    try:
        return find(name.encode(), position) is not None
    except pcre2.LibraryError:
        return None


@lru_cache(maxsize=2**16)
def _compiled(pattern: str, limit: int) -> Any:
    import pcre2

    # Of several limits the last counts, so a pattern's own is dropped.
    pattern = re.sub(r"\(\*LIMIT_MATCH=\d+\)", "", _with_hyphens_escaped(pattern))
    return pcre2.compile(f"(*LIMIT_MATCH={limit}){pattern}".encode(), jit=False)  # the JIT counts other steps


def _with_hyphens_escaped(pattern: str) -> str:
    """In [\\w-.], RabbitMQ's older PCRE takes the hyphen as itself, where PCRE2 and Python need it escaped."""
    return re.sub(r"(\\[dswDSW])-|\\.", lambda found: rf"{found[1]}\-" if found[1] else found[0], pattern)


def _without_pcre(pattern: str) -> re.Pattern[bytes]:
    """For the exported playground. Python reads usual patterns as PCRE does, and objects to the others."""
    with warnings.catch_warnings(action="error"):  # it only warns of [[:alpha:]]
        try:
            return re.compile(_with_hyphens_escaped(pattern).encode())
        except (re.error, FutureWarning, OverflowError) as error:
            raise InputError(
                f"the exported playground has no PCRE, and cannot read the pattern '{pattern}': {error}. "
                "Write it more plainly, or use `rabbitsim playground`."
            ) from None
