"""Which rows of a finished run a player holds, and how it says so."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Rows
from rabbitsim.errors import InputError
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MICROSECOND, SECOND, Fact
from rabbitsim.render.player.chapters import MOST_CHAPTERS, Chapter, Chapters
from rabbitsim.render.player.moves import Json, Moves
from rabbitsim.text import CODE, printable

MOST_IN_PAGE, MOST_IN_NOTEBOOK = 400_000, 80_000  # rows
FACT_COST = 15  # a fact takes the room of this many rows
GAP_PIECES = 200  # what is left out is summed over this many pieces of the run, for the timeline
MOST_FOLLOWED = 30  # rows of a followed message that are sure to be held


class Part(NamedTuple):
    first: int  # rows
    stop: int
    start: int  # nanoseconds
    end: int


def seconds(nanoseconds: int) -> str:
    return f"{nanoseconds / SECOND:,.4f}".rstrip("0").removesuffix(".") + " s"


def choose(rows: Rows, start: float | None, end: float | None) -> Part:
    length = rows.run.end
    for name, value in (("start", start), ("end", end)):
        if value is not None and not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
            raise InputError(f"the player's {name} is a number of seconds from 0, such as 2.5, not {value!r}.")
    begins, ends = round((start or 0) * SECOND), length if end is None else min(round(end * SECOND), length)
    if begins > length:
        raise InputError(f"the player cannot start at {start:g} s: the run ends at {seconds(length)}.")
    if ends < begins:
        raise InputError(f"the player's end, {end:g} s, is before its start, {start:g} s.")
    first = max(_after_setup(rows), int(np.searchsorted(rows.times, begins)))
    return Part(first, max(first, int(np.searchsorted(rows.times, ends, "right"))), begins, ends)


def _after_setup(rows: Rows) -> int:
    """A scenario's topology and backlog are simply there. So are the exchanges that every broker has."""
    open_early = rows.run.clients

    def is_setup(fact: Fact) -> bool:
        return fact.kind in (Kind.DECLARED, Kind.ENQUEUED) or (fact.kind is Kind.OPENED and fact.client in open_early)

    setup = rows.lookup(is_setup, bool, np.arange(np.searchsorted(rows.times, 0, "right")))
    return len(setup) if setup.all() else int(setup.argmin())


def chapters_of(rows: Rows, findings: Sequence[Finding]) -> list[Chapter]:
    quiet_until = rows.run.end // 50 if rows.run.clients else -1
    chapters = Chapters(rows.trace, rows.run.replicas, quiet_until).between(0, len(rows.times))
    for number, finding in enumerate(findings[:MOST_CHAPTERS], 1):
        if finding.time is None and not finding.message:
            continue
        row, message = _row_of(finding, rows), finding.message or 0
        chapter = Chapter(row, finding.code.replace("-", " "), "", True)
        # A finding takes over the chapter of its event. The end of a message that was routed is in the next row.
        for each in chapters:
            if each.trouble and not each.finding and each.row - row in (0, 1) and rows.number_at(each.row) == message:
                chapters.remove(chapter := each)
                break
        chapters.append(chapter._replace(message=message, finding=number, why=CODE.sub(r"\1", printable(finding.text))))
    return sorted(chapters)


def _row_of(finding: Finding, rows: Rows) -> int:
    """Its event, or else the next in the life of its message."""
    row = int(np.searchsorted(rows.times, finding.time or 0)) if finding.row is None else finding.row
    row = max(_after_setup(rows), row)
    life = rows.of_message(finding.message) if finding.message else np.empty(0)
    return min(int(next(iter(life[life >= row]), row)), len(rows.times) - 1)


def recording(rows: Rows, part: Part, chapters: Sequence[Chapter], follow: int | None, most: int) -> Json:
    """The part as one batch of moves. Of over `most` rows, it holds those around the ends and the chapters."""
    most = most * len(rows.times) // (len(rows.times) + FACT_COST * max(0, len(rows.facts) - 1000) + 1) + 1
    anchors = [chapter.row for chapter in chapters]
    for message in {follow, *(chapter.message for chapter in chapters)}:
        life = rows.of_message(message).tolist() if message else []
        anchors += [*life[:MOST_FOLLOWED], *life[-1:]]
    # From the rows just before the part, the player knows the numbers of the messages that it opens with.
    moves, lead_in, reached = Moves(rows.trace, rows.replies), max(0, part.first - most // 4), 0
    for first, stop in [*((row, row + 1) for row in sorted(set(anchors)) if row < lead_in), (lead_in, part.first)]:
        moves.skip(reached, first, steps=False)
        moves.add(first, stop, steps=False)
        reached = stop
    cuts = np.searchsorted(rows.times, np.linspace(part.start, part.end, GAP_PIECES)).tolist()
    held = 0
    for first, stop in _held(part, anchors, most):
        for piece in pairwise([reached, *(cut for cut in cuts if reached < cut < first), first]):
            moves.skip(*piece)
        moves.add(first, stop, chapters)
        reached, held = stop, held + stop - first
    whole = (part.start, part.end) == (0, rows.run.end)
    note = f"From {seconds(part.start)} to {seconds(part.end)} of a run of {seconds(rows.run.end)}."
    note = "The whole run." if whole else note
    if left_out := part.stop - part.first - held:
        note += f" Of its {held + left_out:,} events, {left_out:,} between the chapters are left out (hatched)."
        note += " The counts include them."
    span = {"start": part.start // MICROSECOND, "end": part.end // MICROSECOND}
    return moves.batch() | span | {"note": note, "timed": rows.run.shows(Place.IN_FLIGHT) and part.end > part.start}


def _held(part: Part, anchors: list[int], most: int) -> list[tuple[int, int]]:
    """Ranges of rows, in order."""
    if part.stop - part.first <= most:
        return [(part.first, part.stop)]
    anchors = sorted({part.first, part.stop, *(row for row in anchors if part.first <= row < part.stop)})
    share = max(4, most // len(anchors))
    ranges: list[tuple[int, int]] = []
    for row in anchors:
        first, stop = max(part.first, row - share // 4), min(part.stop, row + share * 3 // 4)
        if ranges and first <= ranges[-1][1]:
            first = ranges.pop()[0]
        ranges.append((first, stop))
    return ranges
