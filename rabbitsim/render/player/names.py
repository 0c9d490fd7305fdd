"""Shortens long names for small boxes. A short name keeps whole words, and two names never get the same short name."""

import math
import re
from collections import Counter
from collections.abc import Collection
from itertools import accumulate

from rabbitsim.text import packed, without_middle

WORD = re.compile(r"[^ ._:/-]*[ ._:/-]|[^ ._:/-]+")  # with the separator that follows it
MIN_PREFIX = 6  # characters. Dropping a shorter prefix saves too little


def short_names(names: Collection[str], width: int, lines: int) -> dict[str, str]:
    """Return a name of about `lines` lines of `width` characters for each name.

    If some names are too long, they first lose the prefix that most long names share, such as "com.example.".
    """
    length = width * lines
    long = {name for name in names if len(name) > width}
    prefix = _common_prefix(long) if any(len(name) > length for name in long) else ""
    short = {name: name for name in names}
    for name in long:
        short[name] = elided(f"…{name.removeprefix(prefix)}" if prefix and name.startswith(prefix) else name, length)
    uses = Counter(short.values())
    return {name: each if uses[each] == 1 else name for name, each in short.items()}


def elided(text: str, length: int) -> str:
    """Return the text without its middle if it is too long. Whole words are left out, if that is enough."""
    words, shortened = WORD.findall(text), text
    while len(shortened) > length and len(words) > 2:
        del words[middle := len(words) // 2]
        shortened = "".join([*words[:middle], "…", *words[middle:]])
    return shortened if len(shortened) <= length else without_middle(text, length)


def broken(name: str, width: int) -> list[str]:
    """Return a name as lines of nearly equal length, so that its box is no wider than it has to be."""
    words = [word[at : at + width] for word in WORD.findall(name) for at in range(0, len(word), width)]
    count = math.ceil(len(name) / width) or 1
    attempts = (packed(words, limit) for limit in range(math.ceil(len(name) / count), len(name) + 1))
    return next(lines for lines in attempts if len(lines) <= count) or [""]


def _common_prefix(names: set[str]) -> str:
    """Return the prefix of whole words that saves the most characters, of those that at least two names share."""
    counts = Counter(prefix for name in sorted(names) for prefix in accumulate(WORD.findall(name)[:-1]))
    shared = (prefix for prefix, count in counts.items() if count > 1 and len(prefix) >= MIN_PREFIX)
    return max(shared, key=lambda prefix: len(prefix) * counts[prefix], default="")
