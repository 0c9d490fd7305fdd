"""One message's life in sentences, and the trace as plain rows."""

from typing import Any

import numpy as np

from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.sentences import is_about_reply, sentence
from rabbitsim.analysis.series import change
from rabbitsim.analysis.words import span
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Kind
from rabbitsim.text import printable

LONGEST_LOOP = 40  # rows
MOST_LINES = 80

# A row that ends a wait, and what the wait was. It began with the previous row about the same queue.
WAITS = {
    Kind.DELIVERED: "after {} in the queue",
    Kind.STARTED: "after {} in its buffer",
    Kind.COMPLETED: "after {} of work",
}
WHEREABOUTS = {
    Kind.ENQUEUED: "in queue '{queue}'",
    Kind.REQUEUED: "in queue '{queue}'",
    Kind.DELIVERED: "with {client}",
    Kind.RECEIVED: "in the buffer of {client}",
    Kind.STARTED: "being handled by {client}",
    Kind.FAILED: "with {client}",
    Kind.DEFERRED: "in the inbox table",
    Kind.STORED: "in the inbox table",
}


class Story(str):
    """Text that a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(rows: Rows, number: int, unfinished: bool) -> Story:
    own = np.flatnonzero(rows.messages == number)
    facts: list[Fact] = [rows.facts[index] for index in rows.fact_ids[own]]
    times: list[int] = rows.times[own].tolist()
    label = rows.trace.labels.get(number)
    title = f"Message {number}" + (f" ({label!r})" if label else "")
    if facts[0].kind is Kind.ENQUEUED:
        title += ", part of the backlog"
    elif times[0] - rows.due[number] >= MILLISECOND:
        title += f", sent {span(times[0] - rows.due[number])} behind schedule"

    previous: dict[str, int] = {}
    lines = []
    for index, repeats in _folded(facts):
        fact, time = facts[index], times[index]
        if repeats:
            text = f"... the last {repeats[0]} steps repeat {repeats[1]:,} more times, until here."
        else:
            text = sentence(fact, "the reply" if is_about_reply(fact, rows.trace) else "it")
            if fact.kind in WAITS and (waited := time - previous.get(fact.queue, time)):
                text = f"{text[:-1]}, {WAITS[fact.kind].format(span(waited))}."
            elif change("ready", fact, rows.streams) < 0 and (waited := time - previous.get(fact.queue, time)):
                text += f" It had waited {span(waited)}."
        previous[fact.queue] = time
        lines.append(f"{time / SECOND:10.4f} s  " + printable(text).replace("; no match", f";\n{'':14}no match"))
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 20 : -19] = [f"{'':14}... {len(lines) - MOST_LINES + 1:,} more steps ..."]
    if unfinished:
        lines.append(printable(f"At the end it is still {_whereabouts(facts, rows.streams)}."))
    return Story("\n".join([f"{title}:", *lines]))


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


def _whereabouts(facts: list[Fact], streams: set[str]) -> str:
    last = {fact.queue: fact for fact in facts if fact.queue and fact.kind not in (Kind.ACKED, Kind.ABANDONED)}
    last |= {name: Fact(Kind.ENQUEUED, name) for name in last if name in streams}
    places = [
        "in the dead_letters table" if fact.kind is Kind.GAVE_UP else WHEREABOUTS[fact.kind].format(**fact._asdict())
        for fact in last.values()
        if fact.kind in WHEREABOUTS or (fact.kind is Kind.GAVE_UP and fact.detail)
    ]
    if not places and facts[-1].kind is Kind.ABANDONED:
        return f"with {facts[-1].client}, which has not resent it"
    return " and ".join(places) or "on its way to the broker, which has not read it"


def events(rows: Rows, number: int | None = None) -> list[dict[str, Any]]:
    """Flat rows that `pandas.DataFrame` takes as they are."""
    own = slice(None) if number is None else rows.messages == number
    described = [
        {
            "event": fact.kind.value,
            "queue": fact.queue or None,
            "client": fact.client or None,
            "detail": fact.detail if isinstance(fact.detail, str) else None,
            "text": sentence(fact),
        }
        for fact in rows.facts
    ]
    columns = rows.times[own].tolist(), rows.messages[own].tolist(), rows.fact_ids[own].tolist()
    return [
        {"time_s": time / SECOND, "message": message or None, **described[fact]}
        for time, message, fact in zip(*columns, strict=True)
    ]
