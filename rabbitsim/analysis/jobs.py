"""Which copies stand for the same piece of work, so that it is counted once.

A **job** is what one queue is owed of one publish, or one reader of a stream. Getting a publish to the broker is a
job too. So a fanout to three queues makes three, and two services that each forward a message to one queue make two.

A copy that only repeats another belongs to the same job: one that is resent, requeued, dead-lettered or parked, and
what a consumer forwards when it does the same job twice. The exception is a dead letter or a parked copy that is
routed to several queues. In a queue that the publish itself reached it repeats that queue's job, as when a retry fans
out again. In any other it is a new job.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.copies import Copies
from rabbitsim.analysis.rows import Array, chunks
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import Fact

# A message that has no copy which began in one of these ways has as many jobs as copies.
MAY_REPEAT = (Kind.RESENT, Kind.REQUEUED, Kind.DELAYED, Kind.ROUTED, Kind.FORWARDED, Kind.DELIVERED, Kind.SKIPPED)


class Jobs(NamedTuple):
    """Columns by copy."""

    ids: Array  # each job is known by its first copy
    is_publish: Array  # whether the job is to get a publish to the broker


class _Known(NamedTuple):
    job: int
    publish: int  # the job of the publish that it comes from
    is_done: bool
    is_spare: bool  # a copy that it repeats was completed


def jobs_of(copies: Copies) -> Jobs:
    jobs = Jobs(np.arange(len(copies.numbers), dtype=np.uint32), copies.began_as(Kind.PUBLISHED))
    eventful = np.zeros(copies.numbers.max() + 1, bool)
    eventful[copies.numbers[copies.began_as(*MAY_REPEAT)]] = True
    wanted = np.flatnonzero(eventful[copies.numbers])

    family = _Family()
    for number, copy, parent, fact, is_done, siblings in _by_message(copies, wanted):
        if number != family.number:
            family = _Family(number)
        known = family.add(copy, parent, copies.facts[fact], is_done, siblings > 1)
        jobs.ids[copy], jobs.is_publish[copy] = known.job, known.job == known.publish
    return jobs


def _by_message(copies: Copies, wanted: Array) -> Iterator[tuple[int, int, int, int, bool, int]]:
    """Each message's copies together, parents first."""
    done, children = copies.at(Place.DONE), np.bincount(copies.parents[wanted])
    for part in chunks(wanted[np.argsort(copies.numbers[wanted], kind="stable")]):
        parents = copies.parents[part]
        columns = copies.numbers[part], part, parents, copies.began[part], done[part], children[parents]
        yield from zip(*(column.tolist() for column in columns), strict=True)


class _Family:
    """The copies of one message."""

    def __init__(self, number: int = 0) -> None:
        self.number = number
        self.known: dict[int, _Known] = {}
        self.named: dict[Hashable, int] = {}  # the jobs that can come again, by what made them

    def add(self, copy: int, parent: int, began: Fact, is_done: bool, has_siblings: bool) -> _Known:
        if not parent:  # a publish, or a message of a backlog, which no publish came before
            publish = copy if began.kind is Kind.PUBLISHED else 0
            job, is_spare = self.named.setdefault((publish, began.queue), copy), False
        else:
            before = self.known[parent]
            job, publish, is_spare = before.job, before.publish, before.is_done or before.is_spare
            if began.kind is Kind.REPLIED or (began.kind is Kind.FORWARDED and (before.is_done or began.detail)):
                job = publish = self.named.setdefault((job, began.kind, began.detail), copy)
                is_spare = False
            elif began.kind in (Kind.DELIVERED, Kind.SKIPPED):
                job = self.named.setdefault((job, began.queue, began.client), copy)
                self.named[job, began.queue, began.client] = job  # the reader may park it in the same stream
            elif began.kind in (Kind.ENQUEUED, Kind.LOST) and job == publish:
                job = self.named.setdefault((publish, began.queue), copy)
            elif began.kind in (Kind.ENQUEUED, Kind.LOST) and has_siblings:
                job = self.named.get((publish, began.queue), job if is_spare else copy)
        known = self.known[copy] = _Known(job, publish, is_done, is_spare)
        return known
