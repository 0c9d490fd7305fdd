"""One message's life in sentences, with the reason for each wait, and the trace as plain rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rabbitsim.analysis.consumers import Span
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.loops import loops_in
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.sentences import sentence, subject, whereabouts
from rabbitsim.analysis.waits import Reasons, Stay
from rabbitsim.model.handshake import RoundTrip
from rabbitsim.model.life import ENDS, Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Refusal
from rabbitsim.text import printable

MAX_STEPS = 80
MAX_OPEN_STAYS = 4  # reasons are given for at most this many waits that have not ended
INDENT = " " * 14

# For each kind of row that ends a wait: the words for that wait.
WAITS = {
    Kind.DELIVERED: ", after {} in the queue.",
    Kind.DUE: ", after a delay of {}.",
    Kind.LET_THROUGH: ", after a wait of {}.",
    Kind.STARTED: ", after {} in its buffer.",
    Kind.COMPLETED: ", after {} of work.",
}


class Story(str):
    """Text that a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(rows: Rows, ledger: Ledger, number: int) -> Story:
    life: list[int] = rows.of_message(number).tolist()
    label = rows.trace.labels.get(number)
    title = f"Message {number}" + (f" ({label!r})" if label else "")
    if not life:
        return Story(f"{title} is part of a framework's control traffic, which is left out.")
    facts = [rows.fact_at(row) for row in life]
    if facts[0].kind is Kind.ENQUEUED:
        title += ", part of the backlog"
    elif (delay := rows.times[life[0]] - rows.due[number]) >= MILLISECOND:
        title += f", sent {span(delay)} behind schedule"

    reasons, (stays, open_stays) = Reasons(rows), _stays(rows, life)
    steps, lines = _folded(facts), _indented(reasons.of_handshake(number))
    hidden = range(MAX_STEPS - 20, len(steps) - 19) if len(steps) > MAX_STEPS else range(0)
    for position, (index, repeats) in enumerate(steps):
        row = life[index]
        if position in hidden:
            if position == hidden.start:
                lines.append(f"{INDENT}... {len(hidden):,} more steps ...")
        elif repeats:
            text = f"... the last {repeats[0]} steps repeat {repeats[1]:,} more times, until here."
            lines.append(_timed(rows, row, text))
        else:
            lines.append(_timed(rows, row, _step(rows, row, stays.get(row))))
            waits = reasons.of_stay(stays[row]) if row in stays else ()
            lines += _indented([*waits, *reasons.of_step(row)])

    left = ledger.unfinished[ledger.copies.numbers[ledger.unfinished] == number].tolist()
    if places := [whereabouts(ledger.copies.place(each), rows.facts[ledger.copies.arrived[each]]) for each in left]:
        lines.append(printable(f"At the end it is still {' and '.join(dict.fromkeys(places))}."))
    lines += _indented(why for stay in open_stays[:MAX_OPEN_STAYS] for why in reasons.of_stay(stay))
    return Story("\n".join([f"{title}:", *lines]))


def reasons_by_row(rows: Rows, numbers: Iterable[int], most_rows: int) -> dict[int, tuple[str, ...]]:
    """Return the reasons that `explain` gives for these messages' first rows. A step's own reason comes first."""
    reasons, found = Reasons(rows), {}
    for number in numbers:
        life = rows.of_message(number)[:most_rows].tolist()
        stays, _ = _stays(rows, life)
        for row in life:
            waits = reasons.of_stay(stays[row]) if row in stays else ()
            found[row] = tuple(dict.fromkeys([*reasons.of_step(row), *waits]))
    return found


def _step(rows: Rows, row: int, stay: Stay | None) -> str:
    fact = rows.fact_at(row)
    text = sentence(fact, subject(fact, rows.replies[rows.copies[row]]))
    wait = rows.times[row] - rows.times[stay.span.start] if stay else 0
    if wait and fact.kind in WAITS:
        return text.removesuffix(".") + WAITS[fact.kind].format(span(wait))
    has_waited = wait and (fact.leaves(Place.READY) or fact.leaves(Place.HELD))
    return f"{text} It had waited {span(wait)}." if has_waited else text


def _timed(rows: Rows, row: int, text: str) -> str:
    return f"{rows.times[row] / SECOND:10.4f} s  " + printable(text).replace("; no match", f";\n{INDENT}no match")


def _indented(reasons: Iterable[str]) -> list[str]:
    return [f"{INDENT}  {printable(each)}" for each in dict.fromkeys(reasons)]


def _stays(rows: Rows, life: list[int]) -> tuple[dict[int, Stay], list[Stay]]:
    """Return the stays that have ended, by the row that ends each, and the stays that are still open."""
    since: dict[tuple[int, Place], int] = {}
    ended = {}
    for row, copy in zip(life, rows.copies[life].tolist(), strict=True):
        fact = rows.fact_at(row)
        if not fact.moves:
            continue
        place = fact.moves[0].source
        if fact.kind is Kind.DELIVERED and fact.begins_copy:  # the log's copy waited, and it stays in the log
            place, came = Place.READY, since.get((int(rows.parents[copy]), Place.READY))
        else:
            came = since.pop((int(rows.parents[copy]) if fact.renews else copy, place), None)
        if came is not None:
            ended[row] = Stay(place, Span(came, row))
        since.update({(copy, move.target): row for move in fact.moves if move.target not in ENDS})
    return ended, [Stay(place, Span(came, len(rows.times))) for (_, place), came in since.items()]


def _folded(facts: list[Fact]) -> list[tuple[int, tuple[int, int] | None]]:
    """Return the indexes of the facts to show, with each loop shown once.

    A loop's last index comes with (rows per turn, further turns). Every other index comes with None.
    """
    shape = [(fact.kind, fact.queue) for fact in facts]  # no client, because workers may take turns in one loop
    steps: list[tuple[int, tuple[int, int] | None]] = []
    for first, turns in loops_in(shape, fewest_turns=3):
        steps += [(index, None) for index in first]
        if turns > 1:
            steps.append((first.start + turns * len(first) - 1, (len(first), turns - 1)))
    return steps


def events(rows: Rows, number: int | None = None) -> list[dict[str, Any]]:
    """Return the trace as flat rows that `pandas.DataFrame` accepts."""
    selected = np.arange(len(rows.times)) if number is None else rows.of_message(number)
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
    copies = rows.copies[selected]
    columns = rows.times[selected], rows.numbers[copies], copies, rows.parents[copies], rows.fact_ids[selected]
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
    if isinstance(fact.detail, RoundTrip):
        return fact.detail.name
    return str(fact.detail) if isinstance(fact.detail, str) else None
