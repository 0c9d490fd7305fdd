"""Text on its way to a terminal or a picture."""

import re
import unicodedata

# Code in a sentence, as in Markdown. It follows a space, which a backtick in a quoted name seldom does.
CODE = re.compile(r"(?<![^\s(])`([^`]+)`")
# Emoji and scripts such as Persian are spelt with these. Beside an ASCII letter, one is a stray that should be seen.
JOINER = re.compile(r"(?<=[^\x00-\x7f])[\u200c\u200d](?=[^\x00-\x7f])")


def printable(text: str) -> str:
    """Control characters as escapes: XML cannot hold them, and a terminal would obey them."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    joiners = {found.start() for found in JOINER.finditer(text)}
    return "".join(
        c.encode("unicode_escape").decode() if unicodedata.category(c) in hidden and at not in joiners else c
        for at, c in enumerate(text)
    )


def plural(count: int, noun: str) -> str:
    """A count with its noun: "1 queue", "1,200 queues"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
