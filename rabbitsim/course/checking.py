"""Defining an exercise, and telling a learner whether it is solved."""

import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.api.route import RouteResult
from rabbitsim.errors import InputError, suggest
from rabbitsim.render import palette, report

Trial = TypeVar("Trial", bound=Callable[..., str])

EXERCISES: dict[str, Callable[..., str]] = {}
LIBRARIES = {"rabbitsim", "pydantic", *sys.stdlib_module_names}  # no line of these is a learner's


class NotYet(Exception):
    """Raised by an exercise, with the hint for the learner."""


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
        # The class keeps Jupyter from reading $x$ as mathematics.
        return f'<div class="mathjax_ignore" style="{style}"><b>{word}</b> {report.prose(self.text)}</div>'


def exercise(name: str) -> Callable[[Trial], Trial]:
    """Make a function the exercise `name`. It tries an answer out, and returns praise or raises `NotYet`.

    Its parameters are all that a learner can change, and `check` holds an answer to their annotations.
    """
    if not isinstance(name, str):
        raise InputError('an exercise needs a name in quotes, as in @exercise("invoices").')

    def define(trial: Trial) -> Trial:
        EXERCISES[name] = trial
        return trial

    return define


def check(name: str, /, *answer: object, **settings: object) -> Verdict:
    """Try out the answer to an exercise, as in `check("5a", "order.*")` or `check("2b", prefetch=1)`."""
    if name not in EXERCISES:
        raise InputError(f"there is no exercise '{name}'. {suggest(str(name), EXERCISES)}")
    trial = EXERCISES[name]
    try:
        _require_form(trial, answer, settings)
        praise = trial(*answer, **settings)
    except NotYet as hint:
        return Verdict(False, str(hint))
    except Exception as error:  # the answer is a beginner's code, which may fail in any way
        return Verdict(False, _one_line(error))
    if not isinstance(praise, str):
        raise InputError(f"exercise '{name}' must return its praise as a str, or raise NotYet.")
    return Verdict(True, praise)


def _require_form(trial: Callable[..., str], answer: tuple[object, ...], settings: dict[str, object]) -> None:
    signature = inspect.signature(trial, eval_str=True)
    try:
        given = signature.bind(*answer, **settings).arguments
    except TypeError:
        raise NotYet(f"Give this check {', '.join(signature.parameters)}, and nothing else.{_old(answer)}") from None
    for name, value in given.items():
        kind: Any = signature.parameters[name].annotation
        if kind is not inspect.Parameter.empty:
            try:
                TypeAdapter(kind, config={"arbitrary_types_allowed": True}).validate_python(value, strict=True)
            except ValidationError as error:
                raise NotYet(_misfit(name, value, kind, error) + _old(answer)) from None


def _misfit(name: str, value: object, kind: Any, error: ValidationError) -> str:
    """What the value should be. Where the fault lies inside a list or a dict, the first such item is named."""
    if get_origin(kind) is Annotated and isinstance(words := get_args(kind)[-1], str):
        return f"{name} must be {words}, and it is {value!r:.60}."
    wrong = error.errors()[0]["input"]
    kinds = (each["msg"].removeprefix("Input should be ") for each in error.errors() if each["input"] is wrong)
    subject = name if wrong is value else f"An item of {name}"
    return f"{subject} must be {' or '.join(dict.fromkeys(kinds))}, and it is {wrong!r:.60}."


def _old(answer: tuple[object, ...]) -> str:
    """The lessons of release 0.1.0 handed in a finished broker or run."""
    if any(isinstance(each, Broker | Result | RouteResult) for each in answer):
        return " If this lesson is from an earlier release, get the new ones: rabbitsim course NEW-FOLDER"
    return ""


def _one_line(error: Exception) -> str:
    """The error, with the last line of the learner's that led to it."""
    problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, AttributeError) and error.name and error.obj is not None:  # such as Java's queueBind
        problem += f". {suggest(error.name, (each for each in dir(error.obj) if not each.startswith('_')))}"
    steps = traceback.walk_tb(error.__traceback__)
    theirs = [each for each in steps if each[0].f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES]
    if theirs and (line := traceback.StackSummary.extract(iter(theirs))[-1].line):
        return f"The line `{line}` failed. {problem}"
    return f"It could not be tried out. {problem}"
