"""Which rows of a run the player shows, and how it says so."""

import math
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Rows
from rabbitsim.errors import InputError
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import SECOND, Fact

USUAL_STEPS, MOST_STEPS = 400, 3000
MOST_ROWS = 30_000  # one step can hold many, as when a queue is purged
LEAD_IN = 30  # rows before a fault, to see what it interrupts


class Window(NamedTuple):
    first: int  # rows
    stop: int
    steps: int  # at most
    start: int  # nanoseconds
    end: int | None  # if the user chose it
    reason: str = ""
    follow: int | None = None  # a message
    squeezed: bool = False  # it has fewer steps than it might, to stay small


def choose(rows: Rows, start: float | None, end: float | None, message: int | None, usual: int = USUAL_STEPS) -> Window:
    length, total = rows.run.end, len(rows.times)
    for name, value in (("start", start), ("end", end)):
        if value is not None and not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
            raise InputError(f"the player's {name} is a number of seconds from 0, such as 2.5, not {value!r}.")
    if start is not None and round(start * SECOND) > length:
        raise InputError(f"the player cannot start at {start:g} s: the run ends at {seconds(length)}.")
    if start is not None and end is not None and end < start:
        raise InputError(f"the player's end, {end:g} s, is before its start, {start:g} s.")

    first, stop, steps, reason = _after_setup(rows), total, usual, ""
    if message is not None:
        life = rows.of_message(message)
        if not len(life):
            raise InputError(f"nothing was recorded of message {message}.")
        if start is None:
            first = max(first, int(life[0]))
        if start is None and end is None:
            stop, steps, reason = int(life[-1]) + 1, MOST_STEPS, f"for the life of message {message}"
            if life[-1] - first > MOST_STEPS and rows.facts[rows.fact_ids[life[0]]].kind is Kind.ENQUEUED:
                first = max(first, int(life[1]) - LEAD_IN)  # deep in a backlog, it only waits until then
    elif start is None and end is None:
        if usual == USUAL_STEPS:
            steps = _enough(rows, first)
        if total - first > steps and len(faults := rows.where(_is_fault)):
            first, reason = max(first, int(faults[0]) - LEAD_IN), "around the first fault"
            steps = usual
        elif total - first > steps and (earliest := int((rows.copies[first:] > 0).argmax())) > steps // 2:
            first, reason = first + earliest, "from the first message on"

    begins = int(rows.times[first]) if reason and first < total else 0
    if start is not None:
        begins = round(start * SECOND)
        first = max(first, int(np.searchsorted(rows.times, begins)))
    ends = None if end is None else min(round(end * SECOND), length)
    if ends is not None:
        stop, steps = int(np.searchsorted(rows.times, ends, "right")), MOST_STEPS
    return Window(first, max(first, stop), steps, begins, ends, reason, message and int(message))


def _enough(rows: Rows, first: int) -> int:
    """Steps to see some work get done. Outside a simulation each step is a call of the user's, and worth more."""
    near = np.arange(first, min(first + MOST_STEPS // 2, len(rows.times)))
    done = np.flatnonzero(rows.lookup(lambda fact: fact.enters(Place.DONE), bool, near))
    return max(USUAL_STEPS, int(done[20]) if rows.run.shows(Place.HANDLING) and len(done) > 20 else len(near))


def _is_fault(fact: Fact) -> bool:
    return fact.kind is Kind.FAULT


def _after_setup(rows: Rows) -> int:
    """A scenario's topology and backlog are simply there. So are the exchanges that every broker has."""

    open_early = rows.run.clients

    def is_setup(fact: Fact) -> bool:
        return fact.kind in (Kind.DECLARED, Kind.ENQUEUED) or (fact.kind is Kind.OPENED and fact.client in open_early)

    setup = rows.lookup(is_setup, bool, np.arange(np.searchsorted(rows.times, 0, "right")))
    return len(setup) if setup.all() else int(setup.argmin())


def seconds(nanoseconds: int) -> str:
    return f"{nanoseconds / SECOND:,.4f}".rstrip("0").removesuffix(".") + " s"


def describe(window: Window, rows: Rows, reached: int | None) -> str:
    """`reached` is the time of the last step, if the steps ran out before the window did."""
    if reached is None and window.stop == len(rows.times) and window.first <= _after_setup(rows):
        return "The whole run."
    if reached is not None:
        end = reached
    elif window.end is not None:
        end = window.end
    else:
        end = rows.run.end if window.stop == len(rows.times) else int(rows.times[window.stop - 1])
    text = f"From {seconds(window.start)} to {seconds(max(end, window.start))} of a run of {seconds(rows.run.end)}"
    text = text if rows.run.end else "A part of the run"
    text += f", {window.reason}." if window.reason else "."
    if reached is not None and (window.squeezed or window.steps == MOST_STEPS):
        text += " The rest has too many steps for one player."
    ways = "player(start=…, end=…) or player(message=…)" if rows.run.end else "player(message=…)"
    return f"{text} Choose another part with {ways}."
