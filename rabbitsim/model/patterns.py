"""A policy's pattern, matched as RabbitMQ matches it: by PCRE, on bytes, anywhere in the name.

PCRE counts its steps, so a pattern that backtracks without end is stopped at the same point on every machine.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

# Each limit is tried only if the one before was too low. At the last one RabbitMQ gives up too, and says "no match".
QUICK_STEPS = 10_000
SLOW_STEPS = (30_000, 100_000, 1_000_000, 10_000_000)


class Verdict(NamedTuple):
    matches: bool
    slow_steps: int = 0  # the most that it can have cost, unless it was quick


def problem_with_pattern(pattern: str) -> str | None:
    import pcre2  # only a topology with policies needs this extension

    try:
        _compiled(pattern, QUICK_STEPS)
    except pcre2.PatternError as error:
        return str(pcre2.LibraryError(error.code))  # without the position, which counts what `_compiled` adds
    return None


def search(pattern: str, name: str) -> Verdict:
    matches = _search(pattern, name, QUICK_STEPS)
    return _search_slowly(pattern, name) if matches is None else Verdict(matches)


@lru_cache(maxsize=4096)  # a scenario is declared for its rehearsal and again for each run
def _search_slowly(pattern: str, name: str) -> Verdict:
    spent = 0
    for steps in SLOW_STEPS:
        spent += steps
        if (matches := _search(pattern, name, steps)) is not None:
            return Verdict(matches, spent)
    return Verdict(False, spent)


def _search(pattern: str, name: str, steps: int) -> bool | None:
    """None if PCRE gave up."""
    import pcre2

    try:
        return _compiled(pattern, steps).search(name.encode()) is not None
    except pcre2.LibraryError:
        return None


@lru_cache(maxsize=2**16)
def _compiled(pattern: str, steps: int) -> Any:
    import pcre2

    # In [\w-.], RabbitMQ's older PCRE takes the hyphen as itself, where PCRE2 needs it escaped.
    pattern = re.sub(r"(\\[dswDSW])-|\\.", lambda found: rf"{found[1]}\-" if found[1] else found[0], pattern)
    # Of several limits the last counts, so a pattern's own is dropped.
    pattern = re.sub(r"\(\*LIMIT_MATCH=\d+\)", "", pattern)
    return pcre2.compile(f"(*LIMIT_MATCH={steps}){pattern}".encode(), jit=False)  # the JIT counts other steps
