"""Helpers for text that is shown in a terminal or a picture."""

import re
import sys
import unicodedata
from contextlib import suppress

# Inline code, as in Markdown. It must begin a word, so that a backtick inside a name is seldom mistaken for code.
CODE = re.compile(r"(?<![^\s(])`([^`]+)`")
# Emoji and scripts such as Persian need zero-width joiners. Beside an ASCII character, a joiner is a mistake to show.
JOINER = re.compile(r"(?<=[^\x00-\x7f])[\u200c\u200d](?=[^\x00-\x7f])")


def printable(text: str) -> str:
    """Return the text with its control characters escaped: XML cannot hold them, and a terminal would obey them."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    joiners = {found.start() for found in JOINER.finditer(text)}
    return "".join(
        c.encode("unicode_escape").decode() if unicodedata.category(c) in hidden and index not in joiners else c
        for index, c in enumerate(text)
    )


def print_note(text: str) -> None:
    """Print a line on stderr. A closed terminal must not prevent a result, or the clean-up of `verify`."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def plural(count: int, noun: str) -> str:
    """Return a count with its noun: "1 queue", "1,200 queues"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
