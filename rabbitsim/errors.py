"""How bad input is reported: one message with file, line, cause and mend."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    # Of a mistake in a scenario: the keys that lead to it, and the problem without them, to be shown at its field.
    path: Sequence[str | int] = ()
    cause = ""

    def __init__(self, problem: str, file: object = None, line: int | None = None) -> None:
        super().__init__(problem, file, line)
        self.problem, self.file, self.line = problem, file, line

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.problem}" if place else self.problem

    def _render_traceback_(self) -> list[str]:
        """IPython shows this instead of a traceback through our source."""
        return [f"InputError: {self}"]


def suggest(name: str, known: Iterable[str]) -> str:
    """The mend for a name that does not exist, as a sentence."""
    known = list(known)
    folded = {each.casefold(): each for each in known}
    if close := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:25])}{', ...' if len(known) > 25 else '.'}"
