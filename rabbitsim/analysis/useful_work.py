"""Counts useful work. A message counts once, after its last step. An RPC counts only if its reply came in time."""

from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import NO_ROWS, Array, Rows, last_by
from rabbitsim.analysis.summary import FAILURES, Json, latency, rate
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import MILLISECOND


class Journeys(NamedTuple):
    ends: Array  # the row of each finished message's last step
    firsts: Array  # the rows of the completions that are not duplicates
    waiting: Array  # message numbers, like the next
    parked: Array
    is_open: Array


def journeys(rows: Rows, ledger: Ledger) -> Journeys:
    firsts = rows.completions
    if ledger.duplicates:
        firsts = np.sort(last_by(ledger.jobs[rows.copies[firsts]][::-1], firsts[::-1]))
    is_parked = _is_parked(rows, ledger)
    parked = _owed(rows, ledger, ledger.unfinished[is_parked])
    waiting = _owed(rows, ledger, ledger.unfinished[~is_parked])
    lost = _owed(rows, ledger, np.concatenate([NO_ROWS, *ledger.lost.values()]))

    published = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in rows.callers)
    is_open = np.zeros(len(rows.due), bool)  # by message: only a reply could still end it
    is_open[np.concatenate([waiting, parked, lost, rows.numbers_at(published)])] = True
    answers = rows.where(lambda fact: fact.kind is Kind.ANSWERED)
    ends = np.concatenate([firsts[~is_open[rows.numbers_at(firsts)]], answers])
    return Journeys(np.sort(last_by(rows.numbers_at(ends), ends)), firsts, waiting, parked, is_open)


def useful_work(rows: Rows, ledger: Ledger) -> Json:
    ends, firsts, waiting, parked, is_open = journeys(rows, ledger)
    by_publisher = rows.by_publisher(ends)
    stored = rows.where(lambda fact: fact.client in rows.run.dependents)
    timed_out = rows.numbers_at(rows.in_window(rows.where(lambda fact: fact.kind is Kind.TIMED_OUT)))

    def latency_of(publisher: str) -> Json:
        sent = rows.numbers_at(rows.published.get(publisher, NO_ROWS))
        return _latency(rows, by_publisher.get(publisher, NO_ROWS), _among(waiting, sent), _among(timed_out, sent))

    return {
        "count": len(ends),
        "of": int(is_open.sum() + (~is_open[rows.numbers_at(ends)]).sum()),
        "waiting": len(waiting),
        "parked": len(parked),
        "per_s": rate(rows, ends),
        "latency_ms": _latency(rows, ends, waiting, timed_out),
        "publishers": {name: latency_of(name) for name in rows.publishers},
        "stored": len(_among(stored, firsts)),
        "read_queues": sorted(_read_queues(rows)),
    }


def _latency(rows: Rows, ends: Array, waiting: Array, timed_out: Array) -> Json:
    """Return the latency statistics of the finished messages, and for each statistic the share that is `overdue`.

    Overdue are the calls that timed out, and the unfinished messages that have waited longer than the statistic.
    """
    figures = latency(rows, ends)
    ages = (rows.run.end - rows.due[np.setdiff1d(waiting, timed_out)]) / MILLISECOND
    total = max(1, len(rows.in_window(ends)) + len(ages) + len(timed_out))
    late = {name: len(timed_out) + int((ages > (value or 0)).sum()) for name, value in figures.items()}
    return figures | {"overdue": {name: count / total for name, count in late.items()}}


def _among(numbers: Array, others: Array) -> Array:
    return numbers[np.isin(numbers, others)] if len(numbers) else numbers


def _read_queues(rows: Rows) -> set[str]:
    return {fact.queue for fact, _ in rows.counts if fact.kind is Kind.DELIVERED}


def _is_parked(rows: Rows, ledger: Ledger) -> Array:
    """Return for each unfinished copy whether it was parked after a failure. An expired copy is only late."""
    failed = ledger.jobs[rows.copies[rows.where(lambda fact: fact.kind in FAILURES)]]
    return np.isin(ledger.unfinished, ledger.parked(rows)) & np.isin(ledger.jobs[ledger.unfinished], failed)


def _owed(rows: Rows, ledger: Ledger, selected: Array) -> Array:
    """Return the messages of these copies, except copies routed to a queue that nobody reads, such as an audit."""
    copies, unread = ledger.copies, set(rows.queues) - _read_queues(rows)
    in_unread = np.array([fact.queue in unread for fact in copies.facts])[copies.began[selected]]
    return np.unique(copies.numbers[selected[~(in_unread & (ledger.jobs[selected] == selected))]])
