"""Telling a learner whether an exercise is solved, and if not, what to look at."""

from dataclasses import dataclass
from html import escape

from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.api.route import RouteResult
from rabbitsim.broker.errors import BrokerError
from rabbitsim.course import operations, patterns
from rabbitsim.errors import InputError, suggest
from rabbitsim.render import palette

EXERCISES = patterns.EXERCISES | operations.EXERCISES
KINDS = {
    Broker: "the broker",
    Result: "the result of rabbitsim.run",
    RouteResult: "the result of rabbitsim.route",
    str: "text in quotes",
    dict: "a dict",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    solved: bool
    text: str

    def __bool__(self) -> bool:
        return self.solved

    def __repr__(self) -> str:
        return f"{'Solved.' if self.solved else 'Not yet.'} {self.text}"

    def _repr_html_(self) -> str:
        colour, word = (palette.GREEN, "Solved.") if self.solved else (palette.ORANGE, "Not yet.")
        style = f"border-left:4px solid {colour};background:{colour}22;padding:.5em .8em;max-width:52em"
        return f'<div style="{style}"><b>{word}</b> {escape(self.text)}</div>'


def check(exercise: str, answer: object) -> Verdict:
    """Judge the answer to an exercise, such as "4b", by what it does: any way of getting there counts."""
    if exercise not in EXERCISES:
        raise InputError(f"there is no exercise '{exercise}'. {suggest(str(exercise), EXERCISES)}")
    kind, hint_for, praise = EXERCISES[exercise]
    if not isinstance(answer, kind):
        return Verdict(False, f"This check needs {KINDS[kind]}, and it was given {type(answer).__name__}.")
    try:
        hint = hint_for(answer)
    except KeyError as name:
        hint = f"The check cannot find {name}. Keep the names that the exercise began with."
    except (InputError, BrokerError, ValueError) as error:
        hint = f"The check could not try this: {error}"
    return Verdict(hint is None, hint or praise)
