"""What an exercise is made of."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Exercise(NamedTuple):
    kind: type  # of the answer
    hint_for: Callable[[Any], str | None]  # None once it is solved
    praise: str
