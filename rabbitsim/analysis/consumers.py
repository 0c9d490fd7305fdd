"""When each consumer was subscribed, and when each delivery reached each stage. For the findings and `explain`."""

import math
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Kind, Place, Reason
from rabbitsim.model.settings import LARGEST_PREFETCH
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import MICROSECOND, SECOND, Fault, SharedPrefetch

SAMPLE = 10_007  # a prime, so that the sample does not follow a repeating pattern of work
MIN_WORK = 100 * MICROSECOND  # the shortest work time assumed. With 0, a handler would need an infinite prefetch
IDLE_ENOUGH = 0.1  # the share of its time that a handler may idle before a larger prefetch is worth it


class Span(NamedTuple):
    """A range of rows. A span that is still open has `stop == len(rows.times)`."""

    start: int
    stop: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.stop and other.start < self.stop


class Period(NamedTuple):
    subscription: Subscription
    span: Span


class Deliveries(NamedTuple):
    """For each delivery, the row in which it reached each stage, or `Consumers.never` if it did not."""

    ready: Array
    delivered: Array
    received: Array
    started: Array
    ended: Array  # the handler finished, failed or was interrupted
    settled: Array  # the message stopped being unacked

    def sample(self) -> "Deliveries":
        """Return at most SAMPLE deliveries, evenly spread. The last delivery is always included."""
        if len(self.delivered) <= SAMPLE:
            return self
        chosen = np.linspace(0, len(self.delivered) - 1, SAMPLE).astype(np.int64)
        return Deliveries(*(column[chosen] for column in self))


class Pace(NamedTuple):
    """How fast a simulated consumer works. Times are in nanoseconds."""

    handlers: int
    work: float
    round_trip: float  # the time in which a message is unacked but not at its consumer
    batch_size: int = 1

    @property
    def prefetch(self) -> int:
        """The smallest prefetch that keeps the handlers busy."""
        needed = math.ceil(self.handlers * (1 + max(0, self.round_trip / self.work - IDLE_ENOUGH)))
        needed += -needed % self.batch_size  # round up to whole batches, because a partial batch cannot start
        return min(needed, LARGEST_PREFETCH)

    def rate(self, limit: int) -> float:
        """Return the most messages a second that one replica can handle. A `limit` of 0 means no prefetch limit."""
        by_handlers = self.handlers * SECOND / self.work if self.work else math.inf
        return min(by_handlers, limit * SECOND / max(1, self.work + self.round_trip)) if limit else by_handlers


class Consumers:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.never = rows, len(rows.times)
        self._paces: dict[tuple[str, str], Pace | None] = {}

    # Subscriptions.

    @cached_property
    def periods(self) -> dict[str, list[Period]]:
        """By queue: the period of each subscription, in the order in which they began."""
        rows, found = self.rows, defaultdict[str, list[Period]](list)
        current: dict[Subscription, int] = {}  # for each open subscription, its index in its queue's list
        for row in rows.where(lambda fact: isinstance(fact.detail, Subscription)).tolist():
            fact = rows.fact_at(row)
            each = fact.detail
            assert isinstance(each, Subscription)
            of_queue = found[each.queue]
            if fact.kind is Kind.DECLARED:
                current[each] = len(of_queue)
                of_queue.append(Period(each, Span(row, self.never)))
            elif (index := current.pop(each, None)) is not None:
                of_queue[index] = Period(each, Span(of_queue[index].span.start, row))
        return dict(found)

    @cached_property
    def subscriptions(self) -> dict[tuple[str, str], Subscription]:
        """By queue and consumer: the latest subscription. Replicas count as one consumer."""
        every = (period.subscription for of_queue in self.periods.values() for period in of_queue)
        return {(each.queue, self.rows.group_of(each.client)): each for each in every}

    def subscribed(self, queue: str, row: int) -> list[Subscription]:
        return [each for each, span in self.periods.get(queue, ()) if span.start <= row < span.stop]

    def clients_of(self, queue: str) -> set[str]:
        return {each.subscription.client for each in self.periods.get(queue, ())}

    def reason(self, subscription: Subscription, row: int) -> Reason:
        """Return whether the consumer had room at a row, or why not, as the broker recorded it.

        That includes an obstacle that the row itself caused, or that the broker met before the next row.
        """
        declared = self._declarations[subscription]
        since, subscriptions, reasons = self.rows.reasons.T
        is_known = (since <= row) | ((since == row + 1) & (reasons != Reason.HAS_ROOM))
        known = reasons[is_known & (subscriptions == declared)]
        return Reason(known[-1]) if len(known) else Reason.HAS_ROOM

    @cached_property
    def _declarations(self) -> dict[object, int]:
        return {fact.detail: index for index, fact in enumerate(self.rows.facts) if fact.kind is Kind.DECLARED}

    def shared_prefetch(self, subscription: Subscription, row: int) -> int:
        """Return the prefetch that the subscription's whole channel shared at a row, or 0."""
        changes = self._shared_changes.get((subscription.queue, subscription.client), np.empty(0))
        if not (before := int(np.searchsorted(changes, row, "right"))):
            return subscription.shared_prefetch
        latest = self.rows.fact_at(changes[before - 1]).detail
        assert isinstance(latest, SharedPrefetch)
        return latest

    @cached_property
    def _shared_changes(self) -> dict[tuple[str, str], Array]:
        return dict(self.rows.grouped(lambda fact: (fact.queue, fact.client) if fact.kind is Kind.LIMITED else None))

    @cached_property
    def blocks(self) -> dict[str, list[Span]]:
        """By client: the spans in which an alarm blocked its connection."""
        rows, found = self.rows, defaultdict[str, list[Span]](list)
        ends = rows.where(lambda fact: fact.kind is Kind.RECOVERED and not fact.client)
        unblocked = dict(
            rows.grouped(lambda f: f.client if f.kind is Kind.RECOVERED and f.detail is Fault.BLOCKED else None)
        )
        for row in rows.where(lambda fact: fact.kind is Kind.FAULT and fact.detail is Fault.BLOCKED).tolist():
            client = rows.fact_at(row).client
            later = (int(each) for candidates in (unblocked.get(client, ()), ends) for each in candidates if each > row)
            found[client].append(Span(row, next(later, self.never)))  # a client that disconnected is never unblocked
        return dict(found)

    def duration(self, span: Span) -> int:
        return int(self.lengths(*np.array(span)))

    # Deliveries.

    @cached_property
    def deliveries(self) -> dict[tuple[str, str], Deliveries]:
        """By queue and consumer: the deliveries, in order. Replicas count as one consumer."""
        rows = self.rows
        groups = dict(rows.grouped(lambda f: (f.queue, rows.group_of(f.client)) if f.kind is Kind.DELIVERED else None))
        if not groups:
            return {}
        delivered = np.concatenate(list(groups.values()))
        copies = rows.copies[delivered]
        ready = rows.row_by_copy(lambda fact: fact.enters(Place.READY))
        ready = np.where(ready[copies] < self.never, ready[copies], ready[rows.parents[copies]])  # a stream: the parent
        settled = rows.row_by_copy(lambda fact: fact.leaves(Place.UNACKED) and not fact.renews)
        renewals = rows.where(lambda fact: fact.renews)
        settled[rows.parents[rows.copies[renewals]]] = renewals
        columns = (
            ready,
            delivered,
            rows.row_by_copy(lambda fact: fact.enters(Place.BUFFERED))[copies],
            rows.row_by_copy(lambda fact: fact.enters(Place.HANDLING))[copies],
            rows.row_by_copy(lambda fact: fact.leaves(Place.HANDLING))[copies],
            settled[copies],
        )
        bounds = np.cumsum([len(group) for group in groups.values()])[:-1]
        parts = zip(*(np.split(column, bounds) for column in columns), strict=True)
        return {key: Deliveries(*part) for key, part in zip(groups, parts, strict=True)}

    def of_queue(self, queue: str) -> dict[str, Deliveries]:
        return self._by_queue.get(queue, {})

    @cached_property
    def _by_queue(self) -> dict[str, dict[str, Deliveries]]:
        found = defaultdict[str, dict[str, Deliveries]](dict)
        for (queue, group), stages in self.deliveries.items():
            found[queue][group] = stages
        return found

    def lengths(self, starts: Array, stops: Array) -> Array:
        """Return the time from each start row to its stop row."""
        return self.rows.time_of(stops) - self.rows.time_of(starts)

    def pace(self, queue: str, group: str) -> Pace | None:
        """Return how fast a consumer works on a queue, or None if the trace shows none of its work."""
        if (queue, group) not in self._paces:
            self._paces[queue, group] = self._measure_pace(queue, group)
        return self._paces[queue, group]

    def _measure_pace(self, queue: str, group: str) -> Pace | None:
        stages = self.deliveries.get((queue, group))
        if stages is None or not (begun := stages.started < self.never).any():
            return None
        worked = np.flatnonzero(stages.ended < self.never if (stages.ended < self.never).any() else begun)
        work = self.lengths(stages.started[worked], stages.ended[worked]).mean()
        sample = worked[:: len(worked) // SAMPLE + 1]
        down = self.lengths(stages.delivered[sample], stages.received[sample])
        up = self.lengths(stages.ended[sample], stages.settled[sample])
        # If there is no ack to measure, as with auto-ack, assume that the ack takes as long as the delivery.
        was_acked = (stages.ended[sample] < stages.settled[sample]) & (stages.settled[sample] < self.never)
        run, client = self.rows.run, self.rows.fact_at(stages.delivered[0]).client
        round_trip = float(np.median(down + np.where(was_acked, up, down)))
        batch_size = run.batches[client].size if client in run.batches else 1
        return Pace(run.handlers[client], max(float(work), MIN_WORK), round_trip, batch_size)

    def waits(self, queue: str, group: str) -> Array:
        """Return how long each of a sample of deliveries waited for a handler, in the queue and in the buffer."""
        stages = self.deliveries[queue, group].sample()
        return self.lengths(stages.ready, self.left_buffer(stages))

    def left_buffer(self, stages: Deliveries) -> Array:
        """Return the row in which each message left the buffer: when its work started, or when the channel was lost."""
        return np.where(stages.started < self.never, stages.started, np.maximum(stages.settled, stages.received))

    def held(self, queue: str, client: str, row: int) -> int:
        """Return how many messages of a queue one client had unacked just after a row."""
        stages = self.deliveries.get((queue, self.rows.group_of(client)))
        if stages is None:
            return 0
        unacked = stages.delivered[(stages.delivered <= row) & (row < stages.settled)]
        fact_ids, counts = np.unique(self.rows.fact_ids[unacked], return_counts=True)
        return int(counts[[self.rows.facts[each].client == client for each in fact_ids]].sum())
