"""Why a message waited where it did, and why it went to that consumer. Each reason is a sentence for `explain`."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis import handshakes, order
from rabbitsim.analysis.consumers import Consumers, Span
from rabbitsim.analysis.decisions import MAX_NAMED, SURPRISES, Decisions
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.outages import UNANNOUNCED, VERBS, Outages, Period
from rabbitsim.analysis.queue_stays import Stays, has_priorities, priority_rule, stays_in
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import IN_QUEUES, Cause, Kind, Place, Reason
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Unavailable
from rabbitsim.model.versions import VERSIONS
from rabbitsim.text import plural

TIMEOUTS = (Cause.ACK_TIMEOUT, Cause.CONSUMER_TIMEOUT)
NO_ROOM: dict[int, str] = {
    **SURPRISES,
    Reason.PREFETCH_FULL: "{client} had reached its prefetch limit: it had {held}, with {window}.",
    Reason.SHARED_PREFETCH_FULL: (
        "{client} had reached its prefetch limit: its channel had {on_channel}, with a shared prefetch of {shared:,}."
    ),
    Reason.HANDING_OVER: "{client} had to ack all its messages before a consumer of higher priority could take over.",
}
UNAVAILABLE: dict[object, str] = {
    Unavailable.NO_LEADER: "waited for the election of a leader",
    Unavailable.NO_MAJORITY: "lacked a majority of its members",
    Unavailable.HOME_DOWN: "was down, because its node was down",
}


def window_of(subscription: Subscription) -> str:
    """Return the limit on a consumer's deliveries, as words that complete "it has ..."."""
    if subscription.auto_ack:
        return "auto-ack (so no prefetch limit)"
    if subscription.prefetch:
        return f"prefetch {subscription.prefetch:,}"
    if subscription.limit:
        return f"prefetch 0 (which a quorum queue treats as {subscription.limit:,})"
    if subscription.shared_prefetch:
        return f"a shared prefetch of {subscription.shared_prefetch:,}"
    return "no prefetch limit"


def callers(rows: Rows) -> dict[int, str]:
    """Return the client that sent the request, by the message number of each reply of a real client."""
    calls, askers, found = rows.trace.calls, defaultdict[int, deque[str]](deque), {}
    for row in rows.where(lambda fact: fact.kind is Kind.ROUTED).tolist():
        fact, number = rows.fact_at(row), rows.number_at(row)
        if fact.client and (call := calls.get(number)):
            if fact.route.exchange or fact.route.key not in rows.run.reply_queues:
                askers[call].append(fact.client)
            elif askers[call]:
                found[number] = askers[call].popleft()
    return found


class Stay(NamedTuple):
    place: Place
    span: Span  # from the row in which the copy arrived to the row in which it left


class Reasons:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.consumers = rows, Consumers(rows)
        self._stays: dict[str, Stays] = {}
        self._decisions, self._outages = Decisions(rows.trace), Outages(rows)

    def of_stay(self, stayed: Stay) -> Iterator[str]:
        """Yield the reasons for a wait, unless the wait is too short to matter."""
        rows, (place, stay) = self.rows, stayed
        if self.consumers.duration(stay) < MILLISECOND and stay.stop < self.consumers.never:
            # In a notebook the clock may stand still, so any wait from one call to the next matters there.
            pauses = np.searchsorted(rows.trace.pauses, stay, "right")
            if rows.run.shows(Place.HANDLING) or pauses[0] == pauses[1]:
                return
        arrival = rows.fact_at(stay.start)
        yield from self._in_outage(arrival, stayed)
        if place is Place.OUTBOUND:
            yield from self._blocked(arrival.client, stay, "the broker stopped reading from it")
        elif place is Place.READY and arrival.queue in rows.queues and arrival.queue not in rows.streams:
            yield from self._in_queue(arrival.queue, stay)
        elif place is Place.READY and arrival.queue in rows.streams and self._is_read_from_stream(stay):
            yield from self._in_stream(arrival.queue, stay)
        elif place is Place.BUFFERED:
            yield from self._in_buffer(arrival, stay)
        elif place is Place.UNACKED:
            yield from self._unacked(arrival, stay)

    def of_step(self, row: int) -> Iterator[str]:
        fact = self.rows.fact_at(row)
        if row < self._decisions.row:
            self._decisions = Decisions(self.rows.trace)
        yield from self._decisions.between(row, row + 1).get(row, ())
        if fact.kind is Kind.DELIVERED and fact.queue in self.rows.run.reply_queues:
            yield from self._wrong_caller(fact, row)
        elif fact.enters(Place.DONE) and row in self._out_of_order:
            later = order.overtakers(self.rows, row)
            about = "about the same entity" if self._has_entity(row) else "from the same publisher"
            noun, verb = ("messages", "are") if len(later) > 1 else ("message", "is")
            yield f"It finished after {noun} {listing([str(each) for each in later])}, which {verb} newer and {about}."

    def of_handshake(self, number: int) -> Iterator[str]:
        """Say what a flapping publisher had to do before it could publish the message."""
        trips = handshakes.of_message(self.rows, number)
        if len(before := trips[trips < self.rows.of_message(number)[0]]):
            names = ", ".join(self.rows.fact_at(row).round_trip.name for row in before)
            client = self.rows.fact_at(before[0]).client
            yield f"{client} first waited for {plural(len(before), 'round trip')}: {names}."

    @cached_property
    def _out_of_order(self) -> set[int]:
        return set(order.out_of_order(self.rows).tolist())

    def _has_entity(self, row: int) -> bool:
        rows = self.rows
        return rows.fact_at(rows.of_message(rows.number_at(row))[0]).client in rows.run.ids

    # In the broker.

    def _in_outage(self, arrival: Fact, stayed: Stay) -> Iterator[str]:
        """Say whether the message's queue was unavailable meanwhile, and whether its client's node had failed."""
        rows, outages, (place, stay) = self.rows, self._outages, stayed
        start, end = int(rows.times[stay.start]), int(rows.time_of(np.array(stay.stop)))

        def overlap(period: Period) -> int:
            return min(end, period.end) - max(start, period.start)

        for period in outages.of_queues.get(arrival.queue, ()) if place in IN_QUEUES else ():
            if overlap(period) > 0:
                why = "was on a node that was cut off" if period.is_cut_off else UNAVAILABLE[period.why]
                yield f"For {span(overlap(period))}, the queue {why}."
        if place not in (Place.OUTBOUND, Place.IN_FLIGHT, Place.UNACKED, Place.HELD) or not outages.of_nodes:
            return
        client = arrival.client
        if arrival.kind is Kind.KEPT:  # the row that routed the message names its publisher
            routed = rows.of_message(rows.number_at(stay.start))
            client = next((f.client for f in rows.facts_in(routed[routed < stay.start]) if f.kind is Kind.ROUTED), "")
        for period in outages.of_nodes:
            if period.why in UNANNOUNCED and overlap(period) > 0 and period.name == outages.node_of(client, stay.start):
                yield f"{client} was connected to {period.name}, which {VERBS[period.why]} at {span(period.start)}."

    def _in_queue(self, queue: str, stay: Span) -> Iterator[str]:
        stays, index = self._stay(queue, stay.start)
        if stays.ttls[index] >= 0 and (late := self._behind_head(stays, index)):
            yield late
            return
        yield from self._without_consumer(queue, stay)
        if len(ahead := stays.ahead_of(index, stay.start)):
            yield f"{plural(len(ahead), 'message')} {'was' if len(ahead) == 1 else 'were'} ahead of it."
        if passed := int(((stays.came > stay.start) & (stays.left < stay.stop)).sum()):
            yield (
                f"{plural(passed, 'message')} arrived later but went first, because of a higher priority or a requeue."
            )
        priority = stays.priorities[index]
        if priority > 0 and ((stays.priorities[ahead] < priority) & (stays.left[ahead] < stay.stop)).any():
            rule = priority_rule(self.rows.queues[queue], VERSIONS[self.rows.run.version])
            yield f"Its priority of {priority} did not put it first. {rule}"
        yield from self._passed_over(queue, stay)

    def _stay(self, queue: str, came: int) -> tuple[Stays, int]:
        if queue not in self._stays:
            self._stays.update(stays_in(self.rows, {queue}))
        return self._stays[queue], int(np.searchsorted(self._stays[queue].came, came))

    def _behind_head(self, stays: Stays, index: int) -> str | None:
        deadline, head = stays.ttl_blocker(self.rows, index)
        if head is None or self.rows.time_of(stays.left[index]) <= deadline:
            return None
        return (
            f"Its TTL of {span(stays.ttls[index] * MILLISECOND)} ended at {deadline / SECOND:.4g} s, but message "
            f"{head} was ahead of it, and only the message at the head of a queue can expire."
        )

    def _without_consumer(self, queue: str, stay: Span) -> Iterator[str]:
        gaps, covered = [], stay.start
        for _, period in self.consumers.periods.get(queue, ()):
            if period.overlaps(stay):
                if period.start > covered:
                    gaps.append(Span(covered, period.start))
                covered = max(covered, period.stop)
        if covered < stay.stop:
            gaps.append(Span(covered, stay.stop))
        total, whole = sum(map(self.consumers.duration, gaps)), self.consumers.duration(stay)
        if gaps and total == whole:
            yield "The queue had no consumer."
        elif total:
            yield f"For {span(total)} of that time, the queue had no consumer."

    def _passed_over(self, queue: str, stay: Span) -> Iterator[str]:
        """Say why no consumer could take the message, at the last moment before it left the queue."""
        rows, consumers = self.rows, self.consumers
        row = stay.stop - 1
        if stay.stop < consumers.never:
            row = max(stay.start, int(np.searchsorted(rows.times, rows.times[stay.stop])) - 1)
        reasons = {each: consumers.reason(each, row) for each in consumers.subscribed(queue, row)}
        passed_over = [each for each, reason in reasons.items() if reason not in (Reason.HAS_ROOM, Reason.STANDBY)]
        for each in passed_over[:MAX_NAMED]:
            yield self._no_room(each, reasons[each], row)
            yield from self._blocked(each.connection, Span(row, row + 1), "the broker did not read its acks")
        if len(passed_over) > MAX_NAMED:
            yield f"{plural(len(passed_over) - MAX_NAMED, 'other consumer')} had no room either."
        if passed_over and Reason.STANDBY in reasons.values():
            yield "The queue has a single active consumer, so the others were on standby."

    def _no_room(self, subscription: Subscription, reason: Reason, row: int) -> str:
        consumers, channel = self.consumers, (subscription.connection, subscription.channel)
        every = (each for queue in consumers.periods for each in consumers.subscribed(queue, row))
        sharers = {(each.queue, each.client) for each in every if (each.connection, each.channel) == channel}
        return NO_ROOM[reason].format(
            client=subscription.client,
            held=plural(consumers.held(subscription.queue, subscription.client, row), "unacked message"),
            on_channel=plural(sum(consumers.held(*each, row) for each in sharers), "unacked message"),
            window=window_of(subscription),
            shared=consumers.shared_prefetch(subscription, row),
        )

    def _is_read_from_stream(self, stay: Span) -> bool:
        return stay.stop < self.consumers.never and self.rows.fact_at(stay.stop).kind is Kind.DELIVERED

    def _in_stream(self, queue: str, stay: Span) -> Iterator[str]:
        reader = self.rows.fact_at(stay.stop).client
        periods = [each for each in self.consumers.periods[queue] if each.subscription.client == reader]
        subscription, period = next(each for each in reversed(periods) if each.span.start < stay.stop)
        if period.start > stay.start:
            gap = self.consumers.duration(Span(stay.start, period.start))
            yield f"{reader} began to read {span(gap)} after the message arrived."
        if self.rows.times[stay.stop] > self.rows.times[period.start]:
            yield f"{reader} had older messages to read first, with {window_of(subscription)}."

    def _wrong_caller(self, delivery: Fact, row: int) -> Iterator[str]:
        subscribed = self.consumers.subscribed(delivery.queue, row)
        chosen = next((each for each in subscribed if each.client == delivery.client), None)
        if chosen and len(subscribed) > 1:
            caller = callers(self.rows).get(self.rows.number_at(row))
            if caller not in (None, chosen.connection):
                yield f"It answers a request of {caller}, but the broker ignores correlation ids."

    def _blocked(self, connection: str, stay: Span, effect: str) -> Iterator[str]:
        if any(block.overlaps(stay) for block in self.consumers.blocks.get(connection, ())):
            yield f"{connection} had published, so an alarm blocked its connection, and {effect}."

    # At the consumer.

    def _in_buffer(self, arrival: Fact, stay: Span) -> Iterator[str]:
        rows, consumers, client = self.rows, self.consumers, arrival.client
        steps = rows.where(lambda f: f.client == client and (f.change(Place.BUFFERED) or f.change(Place.HANDLING)))
        steps = steps[steps < stay.start]
        ahead = int(rows.lookup(lambda f: f.change(Place.BUFFERED) + f.change(Place.HANDLING), int, steps).sum())
        subscription = consumers.subscriptions[arrival.queue, rows.group_of(client)]
        if batch := rows.run.batches.get(client):
            when = "only when it is full" if batch.timeout is None else "when it is full, or at its timeout"
            yield f"{client} works in batches of {batch.size:,}. A batch starts {when}."
            return
        yield f"{client} had {plural(ahead, 'message')} to handle first. {client} has {window_of(subscription)}."

        row = stay.stop - 1
        if rows.queues[arrival.queue].shares_work:
            rivals = [each.client for each in consumers.subscribed(arrival.queue, row) if not each.auto_ack]
            if idle := [name for name in rivals if name != client and not consumers.held(arrival.queue, name, row)]:
                yield f"{listing(idle, MAX_NAMED)} had nothing to do, but the broker never moves a delivered message."
        yield from self._priority_in_buffer(arrival.queue, int(rows.copies[stay.start]), steps, ahead)

    def _priority_in_buffer(self, queue: str, copy: int, steps: Array, ahead: int) -> Iterator[str]:
        rows = self.rows
        priorities = dict(rows.priority_and_ttl[:, :2].tolist())
        received = steps[rows.lookup(lambda fact: fact.enters(Place.BUFFERED), bool, steps)]
        before = rows.copies[received[len(received) - ahead :]].tolist()
        if (priority := priorities.get(copy, 0)) > 0 and any(priorities.get(each, 0) < priority for each in before):
            rule = "Prefetched messages are not reordered."
            if not has_priorities(rows.queues[queue]):
                rule = priority_rule(rows.queues[queue], VERSIONS[rows.run.version])
            yield f"Its priority of {priority} did not put it first. {rule}"

    def _unacked(self, delivery: Fact, stay: Span) -> Iterator[str]:
        rows, consumers = self.rows, self.consumers
        yield from self._blocked(delivery.client, stay, "the broker did not read its acks")
        subscription = consumers.subscriptions.get((delivery.queue, rows.group_of(delivery.client)))
        has_timed_out = stay.stop < consumers.never and rows.fact_at(stay.stop).detail in TIMEOUTS
        if has_timed_out and subscription and subscription.timeout:
            yield (
                f"The timeout of {span(subscription.timeout)} starts at the delivery, so it includes the wait in the "
                "buffer."
            )
