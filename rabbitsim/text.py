"""Text on its way to a terminal or a picture."""

import re
import unicodedata

# Code in a sentence, as in Markdown. It follows a space, which a backtick in a quoted name seldom does.
CODE = re.compile(r"(?<![^\s(])`([^`]+)`")


def printable(text: str) -> str:
    """Control characters as escapes: XML cannot hold them, and a terminal would obey them."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(c.encode("unicode_escape").decode() if unicodedata.category(c) in hidden else c for c in text)


def plural(count: int, noun: str) -> str:
    """A count with its noun: "1 queue", "1,200 queues"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
