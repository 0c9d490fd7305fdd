"""Useful work: each message once, at the end of its journey, and a call only when its reply came in time."""

import numpy as np

from rabbitsim.analysis.jobs import jobs_of
from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.summary import FAILURES, Json, latency, rate
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import MILLISECOND


def useful_work(rows: Rows, ledger: Ledger) -> Json:
    callers = {fact.client for fact, _ in rows.counts if fact.kind in (Kind.ANSWERED, Kind.TIMED_OUT)}
    jobs = jobs_of(ledger.copies).ids
    firsts = rows.completions[np.sort(np.unique(jobs[rows.copies[rows.completions]], return_index=True)[1])]
    is_parked = _is_parked(rows, ledger, jobs)
    parked = _owed(rows, ledger, jobs, ledger.unfinished[is_parked])
    waiting = _owed(rows, ledger, jobs, ledger.unfinished[~is_parked])
    lost = _owed(rows, ledger, jobs, np.concatenate([np.empty(0, np.uint32), *ledger.lost.values()]))

    published = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in callers)
    not_ended = np.concatenate([waiting, parked, lost, _numbers(rows, published)])
    answers = rows.where(lambda fact: fact.kind is Kind.ANSWERED)
    ends = _last_of_each(rows, np.union1d(firsts[~np.isin(_numbers(rows, firsts), not_ended)], answers))

    by_publisher, none = rows.by_publisher(ends), np.empty(0, np.uint32)
    stored = rows.where(lambda fact: fact.client in rows.run.dependents)
    timed_out = _numbers(rows, rows.in_window(rows.where(lambda fact: fact.kind is Kind.TIMED_OUT)))
    sent = dict(rows.grouped(lambda fact: fact.client if fact.kind is Kind.PUBLISHED else None))

    def latency_of(publisher: str) -> Json:
        own = _numbers(rows, sent.get(publisher, none))
        return _latency(rows, by_publisher.get(publisher, none), _among(waiting, own), _among(timed_out, own))

    return {
        "count": len(ends),
        "waiting": len(waiting),
        "parked": len(parked),
        "per_s": rate(rows, ends),
        "latency_ms": _latency(rows, ends, waiting, timed_out),
        "publishers": {name: latency_of(name) for name in rows.publishers},
        "stored": len(np.intersect1d(firsts, stored)),
        "read_queues": sorted(_read_queues(rows)),
    }


def _latency(rows: Rows, ends: Array, waiting: Array, timed_out: Array) -> Json:
    """Each figure covers only what finished. `overdue` is the share of messages that it leaves out and that are later.

    Those are the calls that timed out, and the messages that have waited for longer than the figure.
    """
    figures = latency(rows, ends)
    ages = (rows.run.end - rows.due[np.setdiff1d(waiting, timed_out)]) / MILLISECOND
    total = max(1, len(rows.in_window(ends)) + len(ages) + len(timed_out))
    late = {name: len(timed_out) + int((ages > (value or 0)).sum()) for name, value in figures.items()}
    return figures | {"overdue": {name: count / total for name, count in late.items()}}


def _among(numbers: Array, others: Array) -> Array:
    return numbers[np.isin(numbers, others)]


def _numbers(rows: Rows, own: Array) -> Array:
    return rows.numbers[rows.copies[own]]


def _last_of_each(rows: Rows, own: Array) -> Array:
    """Of these rows, the last of each message."""
    backwards = own[::-1]
    return np.sort(backwards[np.unique(_numbers(rows, backwards), return_index=True)[1]])


def _read_queues(rows: Rows) -> set[str]:
    return {fact.queue for fact, _ in rows.counts if fact.kind is Kind.DELIVERED}


def _is_parked(rows: Rows, ledger: Ledger, jobs: Array) -> Array:
    """For each unfinished copy: whether it is parked after a handler failed on its job. One that expired was late."""
    failed = jobs[rows.copies[rows.where(lambda fact: fact.kind in FAILURES)]]
    return np.isin(ledger.unfinished, ledger.parked(rows)) & np.isin(jobs[ledger.unfinished], failed)


def _owed(rows: Rows, ledger: Ledger, jobs: Array, own: Array) -> Array:
    """The messages of these copies. A copy routed to a queue that nobody reads, as for an audit, is owed to nobody."""
    copies, unread = ledger.copies, set(rows.queues) - _read_queues(rows)
    in_unread = np.array([fact.queue in unread for fact in copies.facts])[copies.began[own]]
    return np.unique(copies.numbers[own[~(in_unread & (jobs[own] == own))]])
