"""Rows gathered into steps, and the words for them. A step is what a viewer sees as one thing happening."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.sentences import message_name, sentence, subject
from rabbitsim.analysis.words import listing
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import Fact, Flag
from rabbitsim.render.player.window import MOST_ROWS, Window
from rabbitsim.text import printable

LONGEST_LIFE, LONGEST_SENTENCE = 60, 400  # rows, characters

# Within one instant and for one message, what belongs to the step that the row before it is in.
SEQUELS = {
    Kind.DEAD_LETTERED: (Kind.ROUTED, Kind.LOST),
    Kind.ROUTED: (Kind.LOST,),
    Kind.RECEIVED: (Kind.STARTED,),
    Kind.ABANDONED: (Kind.LOST,),
    Kind.FAILED: (Kind.GAVE_UP, Kind.LOST),
    Kind.DEFERRED: (Kind.GAVE_UP,),
    Kind.GAVE_UP: (Kind.LOST,),
}


class Row(NamedTuple):
    number: int
    time: int
    message: int
    fact: Fact
    copy: int


Step = list[Row]


def gather(rows: Rows, window: Window) -> tuple[list[Step], bool]:
    """The steps, and whether they reach the end of the window."""
    part = slice(window.first, min(window.stop, window.first + MOST_ROWS))
    facts = map(rows.facts.__getitem__, rows.fact_ids[part].tolist())
    columns = range(part.start, part.stop), rows.times[part].tolist(), rows.messages[part].tolist(), facts
    steps: list[Step] = []
    for row, *copies in _with_copies(list(map(Row, *columns, rows.copies[part].tolist()))):
        if steps and _continues(steps[-1], row):
            steps[-1] += [row, *copies]
        elif len(steps) == window.steps:
            return steps, False
        else:
            steps.append([row, *copies])
    return steps, part.stop == window.stop


def _with_copies(rows: list[Row]) -> Iterator[list[Row]]:
    """A routed message joins all its queues at once, though the first may deliver it before the second has it."""
    taken = set()
    for index, row in enumerate(rows):
        if row.number in taken:
            continue
        group = [row]
        queues = len(row.fact.route.queues) if row.fact.kind is Kind.ROUTED else 0
        for later in rows[index + 1 : index + 1 + 8 * queues]:
            own = later.message == row.message
            if later.time != row.time or len(group) > queues or (own and later.fact.kind is Kind.ROUTED):
                break
            if own and later.fact.kind is Kind.ENQUEUED and later.number not in taken:
                group.append(later)
                taken.add(later.number)
        yield group


def _continues(step: Step, row: Row) -> bool:
    last, kind = step[-1], row.fact.kind
    if row.time != last.time:
        return False
    if not row.message:
        return kind in (Kind.OPENED, Kind.CLOSED) and row.fact[:3] == last.fact[:3]
    if row.message == last.message:
        auto_ack = row.fact.detail is Flag.AUTO_ACK and last.fact.kind is Kind.DELIVERED
        return auto_ack or kind in SEQUELS.get(last.fact.kind, ())
    return row.fact == step[0].fact and kind not in (Kind.ROUTED, Kind.RECEIVED)  # the same, to many messages


def caption(step: Step, rows: Rows) -> tuple[str, str]:
    """The step's sentence, and in smaller type what came with it."""
    main = step[-1].fact if step[-1].fact.kind is Kind.STARTED else step[0].fact
    numbers = list(dict.fromkeys(row.message for row in step))
    if len(numbers) == 1:
        about = message_name(numbers[0], rows.trace.labels.get(numbers[0]))
    elif len(numbers) <= 3:
        about = f"each of messages {listing([str(number) for number in numbers])}"
    else:
        about = f"each of {len(numbers):,} messages"
    obvious = (Kind.ENQUEUED, Kind.RECEIVED)
    others = dict.fromkeys(row.fact for row in step if row.fact != main and row.fact.kind not in obvious)
    aside = " ".join(sentence(fact, "each" if len(numbers) > 1 else "it") for fact in list(others)[:3])
    return _short(sentence(main, subject(main, rows.replies[step[0].copy], about))), _short(aside)


def _short(text: str) -> str:
    return printable(text if len(text) <= LONGEST_SENTENCE else f"{text[:LONGEST_SENTENCE]}…")


def lives(rows: Rows, messages: Sequence[int], first: int) -> Iterator[tuple[int, list[tuple[int, int | None, str]]]]:
    """Each message's rows as (row, time, sentence), from all of the run. Of a long life, the part near row `first`."""
    wanted = np.zeros(len(rows.due), bool)
    wanted[list(messages)] = True
    own = np.flatnonzero(wanted[rows.messages])
    own = own[np.argsort(rows.messages[own], kind="stable")]
    told: dict[tuple[int, bool], str] = {}
    for life in np.split(own, np.flatnonzero(np.diff(rows.messages[own])) + 1) if len(own) else ():
        skipped = max(0, min(int(np.searchsorted(life, first)) - LONGEST_LIFE // 4, len(life) - LONGEST_LIFE))
        part = life[skipped : skipped + LONGEST_LIFE]
        lines: list[tuple[int, int | None, str]] = [(0, None, f"… {skipped:,} earlier steps")] if skipped else []
        columns = part, rows.times[part], rows.fact_ids[part], rows.replies[rows.copies[part]]
        for row, time, index, is_reply in zip(*(column.tolist() for column in columns), strict=True):
            if (index, is_reply) not in told:
                told[index, is_reply] = _short(sentence(rows.facts[index], subject(rows.facts[index], is_reply)))
            lines.append((row, time, told[index, is_reply]))
        if rest := len(life) - skipped - len(part):
            lines.append((0, None, f"… {rest:,} later steps"))
        yield int(rows.messages[life[0]]), lines
