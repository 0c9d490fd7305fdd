"""Helpers for text that is shown in a terminal or a picture."""

import re
import sys
import unicodedata
from collections.abc import Iterable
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


def capitalized(text: str) -> str:
    """Return the text with a capital first letter. `str.capitalize` would change the other letters too."""
    return text[:1].upper() + text[1:]


def without_middle(text: str, length: int) -> str:
    """Shorten a text to `length` characters. Similar names mostly differ at one of their ends."""
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def packed(pieces: Iterable[str], width: int, separator: str = "") -> list[str]:
    """Join the pieces into lines of at most `width` characters. A longer piece gets a line of its own."""
    lines: list[str] = []
    for piece in pieces:
        if lines and len(lines[-1] + separator + piece) <= width:
            lines[-1] += separator + piece
        else:
            lines.append(piece)
    return lines


def natural(text: str) -> tuple[list[str | int], str]:
    """Return a key for natural sorting: shard-2 comes before shard-10, and case is ignored."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
