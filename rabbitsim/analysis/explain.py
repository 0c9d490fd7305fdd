"""One message's life in sentences, and the trace as plain rows."""

from typing import Any

import numpy as np

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.sentences import sentence, subject, whereabouts
from rabbitsim.analysis.words import span
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Refusal
from rabbitsim.text import printable

LONGEST_LOOP = 40  # rows
MOST_LINES = 80

# The rows that end a wait, and what the wait was.
WAITS = {
    Kind.DELIVERED: ", after {} in the queue.",
    Kind.DUE: ", after a delay of {}.",
    Kind.STARTED: ", after {} in its buffer.",
    Kind.COMPLETED: ", after {} of work.",
}


class Story(str):
    """Text that a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(rows: Rows, ledger: Ledger, number: int) -> Story:
    own = rows.of_message(number)
    facts: list[Fact] = [rows.facts[index] for index in rows.fact_ids[own]]
    times: list[int] = rows.times[own].tolist()
    copies: list[int] = rows.copies[own].tolist()
    label = rows.trace.labels.get(number)
    title = f"Message {number}" + (f" ({label!r})" if label else "")
    if facts[0].kind is Kind.ENQUEUED:
        title += ", part of the backlog"
    elif times[0] - rows.due[number] >= MILLISECOND:
        title += f", sent {span(times[0] - rows.due[number])} behind schedule"

    stays = _stays(rows, facts, times, copies)
    lines = []
    for index, repeats in _folded(facts):
        fact, stay = facts[index], stays[index]
        text = sentence(fact, subject(fact, rows.replies[copies[index]]))
        if repeats:
            text = f"... the last {repeats[0]} steps repeat {repeats[1]:,} more times, until here."
        elif stay and fact.kind in WAITS:
            text = text.removesuffix(".") + WAITS[fact.kind].format(span(stay))
        elif stay and fact.leaves(Place.READY):
            text += f" It had waited {span(stay)}."
        lines.append(
            f"{times[index] / SECOND:10.4f} s  " + printable(text).replace("; no match", f";\n{'':14}no match")
        )
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 20 : -19] = [f"{'':14}... {len(lines) - MOST_LINES + 1:,} more steps ..."]
    left = ledger.unfinished[ledger.copies.numbers[ledger.unfinished] == number].tolist()
    if places := [whereabouts(ledger.copies.place(each), rows.facts[ledger.copies.arrived[each]]) for each in left]:
        lines.append(printable(f"At the end it is still {' and '.join(dict.fromkeys(places))}."))
    return Story("\n".join([f"{title}:", *lines]))


def _stays(rows: Rows, facts: list[Fact], times: list[int], copies: list[int]) -> list[int]:
    """For each row, how long its copy had been in the place that it leaves."""
    since: dict[tuple[int, Place], int] = {}
    stays = []
    for fact, time, copy in zip(facts, times, copies, strict=True):
        came_from = copy, fact.moves[0].source if fact.moves else Place.NOWHERE
        if fact.kind is Kind.DELIVERED and fact.begins_copy:  # it is the log's copy that waited
            came_from = int(rows.parents[copy]), Place.READY
        stays.append(time - since.get(came_from, time))
        since.update({(copy, move.target): time for move in fact.moves})
    return stays


def _folded(facts: list[Fact]) -> list[tuple[int, tuple[int, int] | None]]:
    """The rows to tell. A loop is told once, and its last row stands for the rest: (rows per turn, further turns)."""
    shape = [(fact.kind, fact.queue) for fact in facts]  # it is the same loop whichever worker takes the turn
    told: list[tuple[int, tuple[int, int] | None]] = []
    index = 0
    while index < len(shape):
        for length in range(1, LONGEST_LOOP):
            turn, turns = shape[index : index + length], 1
            while shape[index + turns * length : index + (turns + 1) * length] == turn:
                turns += 1
            if turns >= 3 and length > 1:
                told += [(each, None) for each in range(index, index + length)]
                index += turns * length
                told.append((index - 1, (length, turns - 1)))
                break
        else:
            told.append((index, None))
            index += 1
    return told


def events(rows: Rows, number: int | None = None) -> list[dict[str, Any]]:
    """Flat rows that `pandas.DataFrame` takes as they are."""
    own = np.arange(len(rows.times)) if number is None else rows.of_message(number)
    described = [
        {
            "event": fact.kind.value,
            "queue": fact.queue or None,
            "client": fact.client or None,
            "detail": _detail(fact),
            "text": sentence(fact),
        }
        for fact in rows.facts
    ]
    copies = rows.copies[own]
    columns = rows.times[own], rows.numbers[copies], copies, rows.parents[copies], rows.fact_ids[own]
    return [
        {"time_s": time / SECOND, "message": message or None, **described[fact]}
        | {"copy": copy or None, "parent": parent or None}
        for time, message, copy, parent, fact in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _detail(fact: Fact) -> str | None:
    if fact.kind is Kind.ABANDONED:
        return str(fact.moves[0].source)
    if isinstance(fact.detail, Refusal):
        return f"{fact.detail.code} {fact.detail.text}"
    return str(fact.detail) if isinstance(fact.detail, str) else None
