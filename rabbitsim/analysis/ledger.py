"""Sorts the jobs into three groups: completed, unfinished (a copy still exists), and lost for some cause.

A completed job never also counts as lost or unfinished, whatever happened to its ack and to its other copies.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.copies import CODES, Copies, copies_of
from rabbitsim.analysis.jobs import jobs_of
from rabbitsim.analysis.rows import NO_ROWS, Array, Rows, last_by
from rabbitsim.model.life import ENDS, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Fact


class Ledger(NamedTuple):
    copies: Copies
    jobs: Array  # by copy: the first copy of its job
    duplicates: int  # completions of a job beyond the first
    unfinished: Array  # the newest remaining copy of each unfinished job
    lost: dict[str, Array]  # by cause: the newest copy of each lost job

    def numbers(self, copies: Array) -> list[int]:
        """Return the message numbers of these copies, without repeats."""
        return list(np.unique(self.copies.numbers[copies]).tolist())

    def returned(self) -> dict[str, int]:
        """Return for each cause how many lost messages were returned to a publisher that had set `mandatory`."""
        is_return = np.array([fact.is_return for fact in self.copies.facts])
        return {cause: int(is_return[self.copies.arrived[copies]].sum()) for cause, copies in self.lost.items()}

    def lost_silently(self, rows: Rows) -> int:
        """Return how many jobs were lost without their publisher knowing.

        A publisher knows if the message is returned, or if it uses confirms and gets a nack or no answer.
        """
        if not self.lost:
            return 0
        is_known = np.zeros(len(rows.due), bool)  # by message
        for client in rows.tally(lambda fact: fact.client if fact.kind in (Kind.CONFIRMED, Kind.NACKED) else None):
            is_known[rows.numbers_at(rows.published.get(client, NO_ROWS))] = True
        is_known[rows.numbers_at(rows.where(lambda fact: fact.kind is Kind.CONFIRMED))] = False
        is_known[rows.numbers_at(rows.where(lambda fact: fact.kind is Kind.RETURNED))] = True
        return sum(int((~is_known[self.copies.numbers[copies]]).sum()) for copies in self.lost.values())

    def parked(self, rows: Rows) -> Array:
        """Return the unfinished copies that a queue or consumer gave up on, and that nothing will move again."""
        copies, consumed = self.copies, {f.detail.queue for f in rows.facts if isinstance(f.detail, Subscription)}
        ends = {name for name, queue in rows.queues.items() if "dead-letter-exchange" not in queue.settings} - consumed
        in_dead_end = np.array([fact.queue in ends for fact in copies.facts])
        stuck = self.unfinished[in_dead_end[copies.began[self.unfinished]]]
        entered, is_renewal = stuck.copy(), copies.began_as(Kind.REQUEUED, Kind.DELAYED)
        while (again := is_renewal[entered]).any():  # a client fetched the message and requeued it
            entered[again] = copies.parents[entered[again]]
        sent = copies.parents[entered]
        is_given_up = copies.began_as(Kind.FORWARDED)[sent] & ~copies.at(Place.DONE)[copies.parents[sent]]
        is_dead_letter = np.array([f.kind in (Kind.ROUTED, Kind.HELD) and bool(f.queue) for f in copies.facts])
        in_table = self.unfinished[copies.at(Place.DEAD_LETTERS_TABLE)[self.unfinished]]
        return np.union1d(stuck[is_dead_letter[copies.began[sent]] | is_given_up], in_table)


def ledger(rows: Rows) -> Ledger:
    copies = _with_unread(rows, copies_of(rows))
    jobs = jobs_of(copies)
    counted = np.ones(len(jobs.ids), bool)
    counted[: len(rows.replies)] = ~rows.replies  # a simulated reply is not work. A lost reply shows as a timeout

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


def lost_rows(rows: Rows) -> Array:
    """Return the rows in which jobs were lost. Losing a copy loses no job if another copy carries on."""
    if not len(ends := rows.where(lambda fact: fact.enters(Place.LOST))):
        return ends
    book = ledger(rows)
    lost = np.concatenate([np.zeros(0, np.uint32), *book.lost.values()])
    # A stream reader's job is lost in the row that drops the log's copy, which is its parent.
    lost = np.where(np.isin(lost, rows.copies[ends]), lost, book.copies.parents[lost])
    return np.sort(rows.row_by_copy(lambda fact: fact.enters(Place.LOST))[lost])


def _newest(jobs: Array, mask: Array) -> Array:
    """Return the newest copy of each job, among the copies in the mask."""
    masked = np.flatnonzero(mask).astype(np.uint32)
    return last_by(jobs[masked], masked)


def _with_unread(rows: Rows, copies: Copies) -> Copies:
    """Return the copies, plus a copy for each message that a stream's reader has not read since it began.

    An added copy has the place of the log's copy, and so does a copy that its reader did not finish. The log's copy
    itself counts only if no reader has to read it.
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
    # For each copy: the copy from which it takes its place.
    stand_ins = np.append(np.arange(len(copies.parents)), all_parents[len(copies.parents) :])
    left = np.flatnonzero(copies.at(Place.LEFT_IN_LOG))
    stand_ins[left] = copies.parents[left]
    places = copies.places[stand_ins]
    for log in owed:
        places[log] = CODES[Place.PASSED_ON]
    columns = {"numbers": copies.numbers[stand_ins], "arrived": copies.arrived[stand_ins], "places": places}
    return replace(copies, facts=facts, parents=all_parents, began=np.concatenate(began), **columns)
