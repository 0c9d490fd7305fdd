"""How many messages a queue is offered, how many its consumers can handle, and so whether its backlog grows.

The capacity follows from the handlers, the prefetch, the round trip and the mean work. It is an upper limit: a pool, a
link or a retry loop can take more away. So a backlog that rises steadily shows an overload too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.consumers import Consumers, Period
from rabbitsim.analysis.outages import Outages
from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.analysis.series import Level, levels
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import SECOND, Fact

WAITING = (Place.READY, Place.IN_FLIGHT, Place.BUFFERED, Place.INBOX)
PARTS = 40  # the time of publishing is divided into this many parts
HALF, LAST_PARTS = PARTS // 2, PARTS // 10
CLEAR_RISE = 2.5  # a backlog grows if it rises this many times its swing. A random walk does so once in 200 runs
LONGER_WAIT = SECOND // 10  # the broker falls behind only if the wait to be read grows by this much
CHANCE = 2  # arrivals can exceed the capacity by this many standard deviations, by chance alone


class MeanWork(NamedTuple):
    """The mean of a consumer's `work`. A single run can have much more or less, if a few tasks are very long."""

    time: float
    is_all: bool  # nothing else takes the handler's time, such as a pool or a slowdown


class Load(NamedTuple):
    """The load on a queue, or on one reader of a stream, over the second half of scheduled publishing."""

    queue: str
    working: list[Subscription]  # the consumers that share the work at the end
    offered: float  # messages a second, like the next two
    capacity: float | None
    growth: float  # above 0 if it is overloaded
    row: int  # the last scheduled publish


class _Line(NamedTuple):
    """Two counts for each part of the time."""

    arrivals: Array
    rises: Array  # of the number of waiting messages


def loads(consumers: Consumers, mean_work: Mapping[str, MeanWork]) -> list[Load]:
    """Only publishers with a rate count, because the others are meant to build a backlog."""
    rows = consumers.rows
    sent, edges = _scheduled_publishing(rows)
    if not len(edges):
        return []
    seconds, held_back, found = int(edges[-1] - edges[HALF]) / SECOND, _held_back(rows), []
    for (queue, reader), line in _lines(rows, edges).items():
        periods = [each for each in consumers.periods.get(queue, ()) if reader in ("", each.subscription.client)]
        working, is_staffed = _staff(rows, periods, edges)
        if queue in rows.queues and not rows.queues[queue].shares_work:
            working = working[:1]
        offered = int(line.arrivals[HALF:].sum()) / seconds * held_back.get(queue, 1)
        capacity, this_run = _capacities(consumers, working, mean_work)
        excess = 0 if capacity is None else offered - capacity
        # Messages that find a free handler do not wait, however quickly they come.
        allowance = sum(rows.run.handlers.get(each.client, 1) for each in working)
        allowance += CHANCE * float(line.arrivals[HALF:].std()) * HALF**0.5
        is_bad_luck = excess < 0 and this_run < offered  # this run's work happened to be longer than its mean
        growth = 0 if is_bad_luck else _steady_rise(line.rises, is_staffed) * HALF / seconds
        if not growth and is_staffed[HALF:].all() and excess * seconds > allowance:
            growth = excess
        found.append(Load(queue, working, offered, capacity, growth, int(sent[-1])))
    return found


def unread_growth(rows: Rows, outages: Outages) -> float:
    """Return how many more messages are published each second than the broker reads from its sockets."""
    _, edges = _scheduled_publishing(rows)
    if not len(edges):
        return 0
    unread = dict(levels(rows, Place.OUTBOUND, lambda fact: ""))[""].at(edges)
    is_reading = np.ones(PARTS, bool)  # an alarm or an outage is no overload
    for fault in (each for each in outages.faults if each.name not in (*rows.run.clients, *rows.run.pools)):
        is_reading &= (edges[1:] < fault.start) | (fault.end < edges[:-1])
    if not (rise := _steady_rise(np.diff(unread), is_reading)):
        return 0
    # A rising rate also puts more and more messages on the network, but no message waits longer for that reason.
    reads = rows.grouped(lambda f: f.client if f.kind is Kind.ROUTED and f.client in rows.run.scheduled else None)
    waits_longer = any(np.ptp(rows.latencies(own)) >= LONGER_WAIT for _, own in reads)
    return rise * HALF * SECOND / int(edges[-1] - edges[HALF]) if waits_longer else 0


def _scheduled_publishing(rows: Rows) -> tuple[Array, Array]:
    """Return the publishes of publishers with a rate, and the edges that divide the time of publishing into PARTS.

    There are no edges if that time is too short to divide.
    """
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in rows.run.scheduled)
    first, last = rows.times[sent[[0, -1]]] if len(sent) else (0, 0)
    return sent, np.linspace(first, last, PARTS + 1).round().astype(np.int64) if last - first >= PARTS else NO_ROWS


def _held_back(rows: Rows) -> dict[str, float]:
    """Return by queue how many calls were due for each call that was made.

    A caller waits for each reply. So if its server is too slow, the backlog is inside the caller.
    """
    callers = rows.callers & rows.run.scheduled
    lags = defaultdict[str, list[float]](list)
    for client, queues in rows.tally(
        lambda f: (f.client, f.route.queues) if f.kind is Kind.ROUTED and f.client in callers else None
    ):
        calls = rows.published[client]
        if due_for := int(np.ptp(rows.due[rows.numbers_at(calls)])):
            for queue in queues:
                lags[queue].append(int(np.ptp(rows.times[calls])) / due_for)
    return {queue: fmean(each) for queue, each in lags.items()}


def _lines(rows: Rows, edges: Array) -> dict[tuple[str, str], _Line]:
    """Return the counts for each queue with a consumer, and for each reader of a stream."""
    bounds = np.searchsorted(rows.times, edges, "right")
    parts = [np.bincount(part, minlength=len(rows.facts)) for part in np.split(rows.fact_ids, bounds)[1:-1]]
    lines: dict[str, dict[str, _Line]] = {}  # by queue, and for a stream by reader
    for queue, reader in rows.tally(lambda fact: (fact.queue, fact.client) if fact.kind is Kind.RECEIVED else None):
        lines.setdefault(queue, {})[reader if queue in rows.streams else ""] = _Line(*np.zeros((2, PARTS), np.int64))
    for fact, counts in zip(rows.facts, np.transpose(parts), strict=True):
        arrives = fact.kind is Kind.ENQUEUED or (fact.kind is Kind.LOST and fact.detail is Cause.OVERFLOW)
        if fact.queue in lines and (step := _step(fact, fact.queue in rows.streams)):
            for reader, (arrivals, rises) in lines[fact.queue].items():
                if not reader or fact.client in ("", reader):
                    arrivals += arrives * counts
                    rises += step * counts
    return {(queue, reader): line for queue, by_reader in lines.items() for reader, line in by_reader.items()}


def _step(fact: Fact, in_stream: bool) -> int:
    """Return how a row changes the number of waiting messages."""
    if fact.detail in (Cause.OVERFLOW, Cause.EXPIRED):  # dropping messages hides an overload but does not end it
        return 1 if fact.kind is Kind.LOST else 0
    taken_from_log = in_stream and fact.begins_copy and bool(fact.client)
    return sum(fact.change(place) for place in WAITING) - taken_from_log


def _staff(rows: Rows, periods: Sequence[Period], edges: Array) -> tuple[list[Subscription], Array]:
    """Return the consumers at the end, and for each part whether it had as many. An outage is no overload.

    The end is the best of the last few parts, so that a consumer that is just reconnecting still counts.
    """
    starts, stops = (rows.time_of(np.array([each.span[side] for each in periods], np.int64)) for side in (0, 1))
    times = np.sort(np.concatenate([starts, stops]))
    counts = np.searchsorted(np.sort(starts), times, "right") - np.searchsorted(np.sort(stops), times, "right")
    means = Level(times, counts).mean(edges)
    last = PARTS - LAST_PARTS + int(means[-LAST_PARTS:].argmax())
    middle = (edges[last] + edges[last + 1]) // 2
    working = [periods[index].subscription for index in np.flatnonzero((starts <= middle) & (middle < stops)).tolist()]
    return working, means > len(working) - 0.01


def _capacities(
    consumers: Consumers, working: Sequence[Subscription], mean_work: Mapping[str, MeanWork]
) -> tuple[float | None, float]:
    """Return the capacity with the mean work, and with the work that this run happened to have."""
    expected = this_run = 0.0
    for each in working:
        group = consumers.rows.group_of(each.client)
        if group not in mean_work or not (pace := consumers.pace(each.queue, group)):
            return None, np.inf
        expected += pace._replace(work=mean_work[group].time).rate(each.limit)
        this_run += pace.rate(each.limit) if mean_work[group].is_all else np.inf
    return expected if working else None, this_run


def _steady_rise(rises: Array, is_staffed: Array) -> float:
    """Return by how much a backlog rises in one part of the second half, or 0 if it does not rise steadily."""
    late = rises[HALF:][is_staffed[HALF:]]
    if len(late) < LAST_PARTS or not any(map(_is_growing, (rises, rises[HALF:]))):
        return 0
    return max(0, float(late.mean())) if any(map(_is_growing, (rises[is_staffed], late))) else 0


def _is_growing(rises: Array) -> bool:
    """Return whether a backlog rises by much more than it swings around the line from its start to its end.

    That is false for a backlog that varies by chance, and for a backlog that jumped once and is now shrinking.
    """
    swing = np.ptp(np.cumsum(rises - rises.mean()))
    return bool(rises.sum() > CLEAR_RISE * max(1, swing))
