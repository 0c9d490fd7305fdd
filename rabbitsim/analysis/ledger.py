"""Accounts for every job: it was completed, a copy of it is still somewhere, or it was lost for a cause.

A job that was completed is never lost or unfinished too, whatever became of its ack and of its other copies.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.copies import CODES, Copies, copies_of
from rabbitsim.analysis.jobs import jobs_of
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import ENDS, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Fact


class Ledger(NamedTuple):
    copies: Copies
    jobs: Array  # by copy: the first copy of its job
    duplicates: int  # completions of a job beyond the first
    unfinished: Array  # for each job, its newest copy that is still somewhere
    lost: dict[str, Array]  # by cause: for each job, its newest copy

    def numbers(self, copies: Array) -> list[int]:
        """The messages of these copies, each once."""
        return list(np.unique(self.copies.numbers[copies]).tolist())

    def returned(self) -> dict[str, int]:
        """By cause: how many of the lost went back to a publisher that had set `mandatory`."""
        is_return = np.array([fact.is_return for fact in self.copies.facts])
        return {cause: int(is_return[self.copies.arrived[copies]].sum()) for cause, copies in self.lost.items()}

    def parked(self, rows: Rows) -> Array:
        """The unfinished copies that a queue or a consumer gave up on, and that lie where nothing takes them on."""
        copies, consumed = self.copies, {f.detail.queue for f in rows.facts if isinstance(f.detail, Subscription)}
        ends = {name for name, queue in rows.queues.items() if "dead-letter-exchange" not in queue.settings} - consumed
        in_dead_end = np.array([fact.queue in ends for fact in copies.facts])
        stuck = self.unfinished[in_dead_end[copies.began[self.unfinished]]]
        entered, is_renewal = stuck.copy(), copies.began_as(Kind.REQUEUED, Kind.DELAYED)
        while (again := is_renewal[entered]).any():  # somebody got it, had a look and put it back
            entered[again] = copies.parents[entered[again]]
        sent = copies.parents[entered]
        is_given_up = copies.began_as(Kind.FORWARDED)[sent] & ~copies.at(Place.DONE)[copies.parents[sent]]
        in_table = self.unfinished[copies.at(Place.DEAD_LETTERS_TABLE)[self.unfinished]]
        return np.union1d(stuck[copies.began_as(Kind.ROUTED)[sent] | is_given_up], in_table)


def ledger(rows: Rows) -> Ledger:
    copies = _with_unread(rows, copies_of(rows))
    jobs = jobs_of(copies)
    counted = np.ones(len(jobs.ids), bool)
    counted[: len(rows.replies)] = ~rows.replies  # a simulated reply is no work, and its caller's timeout tells of it

    done = copies.at(Place.DONE)
    settled = np.zeros(len(jobs.ids), bool)  # by job
    settled[jobs.ids[done]] = True
    duplicates = int(done.sum() - settled.sum())
    settled[jobs.ids[jobs.is_publish & copies.at(Place.ROUTED)]] = True
    counted &= ~settled[jobs.ids]

    unfinished = _newest(jobs.ids, counted & ~copies.at(Place.NOWHERE, *ENDS))
    settled[jobs.ids[unfinished]] = True
    ended = _newest(jobs.ids, counted & ~settled[jobs.ids])
    lost = ended[copies.at(Place.LOST)[ended]]
    causes = np.array([str(fact.detail) if fact.enters(Place.LOST) else "" for fact in copies.facts], object)
    causes = causes[copies.arrived[lost]]
    by_cause = {cause: lost[causes == cause] for cause in sorted(set(causes))}
    return Ledger(copies, jobs.ids, duplicates, unfinished, by_cause)


def _newest(jobs: Array, mask: Array) -> Array:
    """Of the copies in the mask, the newest of each job."""
    masked = np.flatnonzero(mask).astype(np.uint32)
    newest = np.zeros(len(jobs), np.uint32)
    newest[jobs[masked]] = masked
    return newest[newest > 0]


def _with_unread(rows: Rows, copies: Copies) -> Copies:
    """A stream owes each reader all from where it began, so what a reader has not read is added as a copy for it.

    Such a copy, like one that its reader did not finish, is wherever the log's copy is. The log's copy itself counts
    only if no reader is owed it.
    """
    if not rows.streams:
        return copies
    logs = dict(rows.grouped(lambda f: f.queue if f.kind is Kind.ENQUEUED and f.queue in rows.streams else None))
    readers = rows.grouped(lambda f: (f.queue, f.client) if f.kind in (Kind.DELIVERED, Kind.SKIPPED) else None)
    facts, parents, began, owed = list(copies.facts), [copies.parents], [copies.began], []
    for (stream, reader), reads in readers:
        if stream in logs:
            log, read = rows.copies[logs[stream]], copies.parents[rows.copies[reads]]
            owed.append(log[log >= read.min()])
            parents.append(np.setdiff1d(owed[-1], read))
            began.append(np.full(len(parents[-1]), len(facts), np.uint32))
            facts.append(Fact(Kind.DELIVERED, stream, reader))

    all_parents = np.concatenate(parents)
    # For each copy, the one whose place it has.
    stand_ins = np.append(np.arange(len(copies.parents)), all_parents[len(copies.parents) :])
    left = np.flatnonzero(copies.at(Place.LEFT_IN_LOG))
    stand_ins[left] = copies.parents[left]
    places = copies.places[stand_ins]
    for log in owed:
        places[log] = CODES[Place.PASSED_ON]
    columns = {"numbers": copies.numbers[stand_ins], "arrived": copies.arrived[stand_ins], "places": places}
    return replace(copies, facts=facts, parents=all_parents, began=np.concatenate(began), **columns)
