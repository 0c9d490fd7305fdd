"""A publisher: when it sends, what it waits for, and what it opens and closes on the way."""

import itertools
import math
from bisect import bisect
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import simpy

from rabbitsim.broker.events import Confirm, Event, Return
from rabbitsim.broker.message import Entry, Message
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MICROSECOND, MILLISECOND, SECOND
from rabbitsim.scenario.rates import RateCurve, messages_between
from rabbitsim.scenario.schema import PublisherSpec
from rabbitsim.simulation import draws
from rabbitsim.simulation.clients.client import OPENING, Client, Steps
from rabbitsim.simulation.cpu import QUEUEING, RECEIVING
from rabbitsim.simulation.world import Origin, World

SOCKET_BUFFERS = 2_500_000  # bytes that both ends' kernels take before a write blocks
FRAMING = 100  # bytes around each body
NEVER = 2**128  # no count or time reaches it, and it is quicker to compare than a float
HANDSHAKE_TRIPS = 4  # round trips to open a connection


class Publisher(Client):
    def __init__(
        self, world: World, name: str, group: str, spec: PublisherSpec, replica: int, messages: list[Message]
    ) -> None:
        super().__init__(world, name, group, spec)
        self.spec, self.mandatory = spec, spec.mandatory
        # Keyed by replica number, not name, so that adding replicas leaves the first one's traffic as it was.
        key = draws.key(world.scenario.seed, "publisher", group, replica)
        self.origin = Origin(key, spec.poison, spec.ids, group)
        self.messages = [replace(each, attachment=self.origin) for each in messages]
        self.published = self.trace.fact(Kind.PUBLISHED, client=name)
        self.unconfirmed: dict[int, Message] = {}  # by copy
        self.to_resend = deque[tuple[int, Message]]()
        self._all_confirmed: simpy.Event | None = None
        self._is_sending = False
        if spec.confirm:
            self.confirm_delay = self.costs.message + self.costs.disk * self._writes_to_disk()

        # A proxy saves the connection and not the channel: it opens one at the broker for each of its client's.
        is_pooled = spec.proxy and spec.lifecycle == "connection-per-message"
        self.lifecycle = "channel-per-message" if is_pooled else spec.lifecycle
        self.rtt += spec.proxy.rtt if spec.proxy else 0
        self.batch = spec.confirm if spec.lifecycle == "long-lived" else min(spec.confirm, 1)
        self.room = max(1, SOCKET_BUFFERS // (spec.size + FRAMING))  # for messages that the broker has not read
        self.buffer_time = round(SOCKET_BUFFERS * SECOND / self.upload.bandwidth)  # for the wire to empty them
        # Whether a publish can keep it waiting even when nothing is congested.
        self.waits = spec.lifecycle != "long-lived" or bool(spec.confirm or spec.rpc) or spec.size > SOCKET_BUFFERS

        self.sequence = 0
        self.count = NEVER if spec.count is None else spec.count
        self.end = NEVER if spec.end is None else spec.end
        self.rate = spec.rate
        self._keys = self.origin.key ^ draws.key("routing key")
        self._weights = (
            list(itertools.accumulate(spec.routing_key.values())) if isinstance(spec.routing_key, dict) else None
        )
        self._schedule = self._due_times(replica)
        self.due = next(self._schedule)

    def _due_times(self, replica: int) -> Iterator[int]:
        """When each message should go. With a rate, the schedule does not slip when the publisher does."""
        spec, rate, key = self.spec, self.rate, self.origin.key ^ draws.key("gap")
        offset = replica / spec.replicas  # replicas take turns within the interval, not all at one instant
        if isinstance(rate, RateCurve):
            counts = draws.poisson_counts(key) if spec.arrivals == "poisson" else itertools.count(offset)
            before = rate.count_until(spec.start)
            return (max(spec.start, rate.time_of(before + count)) for count in counts)
        if rate:
            interval = SECOND / rate
            if spec.arrivals == "poisson":
                return draws.poisson_times(key, spec.start, interval)
            return (spec.start + round((sequence + offset) * interval) for sequence in itertools.count())
        pace = max(MICROSECOND, round(self.costs.message * (RECEIVING + QUEUEING)))  # what the broker can take in
        return itertools.chain([spec.start], iter(lambda: self.clock.now + pace, None))

    def has_more(self) -> bool:
        return self.sequence < self.count and self.due < self.end

    def has_plans(self) -> bool:
        return self.running and self.has_more() and self.clock.now <= self.due

    def is_busy(self) -> bool:
        return self._is_sending or bool(self.unconfirmed)

    def wind_down(self) -> None:
        self.session_number += 1  # so the turn that it awaits does not come

    def overdue(self, now: int) -> int:
        """How many messages were due well before `now`, and are unsent."""
        until = min(now, self.end)
        late = until - self.due - 20 * self.rtt - 100 * MILLISECOND
        if late <= 0 or not self.rate:
            return 0
        return min(self.count - self.sequence, math.ceil(messages_between(self.rate, self.due, until)))

    def stranded(self) -> str | None:
        """Why it never sent all that it should have, in a run that ended for lack of work."""
        if not self.has_more():
            return None
        if not self.running:
            return "it crashed and was not started again" if self.faults else "it does not reconnect"
        return "an alarm that never clears blocks it" if self.world.node.alarms else None

    def session(self, first: bool) -> Steps:
        if not first:
            self.world.redeclare()
        if self.lifecycle != "connection-per-message":
            yield from self.connect(already_open=first)
        if self.lifecycle == "long-lived":
            yield from self.prepare_channel(already_open=first)

        self._await_turn()

    def _await_turn(self) -> None:
        """Wait until the next message is due. What has to be resent is due at once."""
        now = self.clock.now
        if self.stopping:
            self.stop_if_done()
        elif self.to_resend:
            self.clock.call(now, self._take_turn, self.session_number)
        elif self.has_more() and now < self.end:
            self.clock.call(self.due if self.due > now else now, self._take_turn, self.session_number)

    def _take_turn(self, session_number: int) -> None:
        if session_number != self.session_number:  # it has crashed or lost its connection meanwhile
            return
        now = self.clock.now
        due = self.due if self.rate else now
        if self.waits or len(self.link.unread) >= self.room or self.upload.through_at - now > self.buffer_time:
            self._is_sending = True
            self.follow(self._send_in_steps(due))
        else:
            message, copy = self._next_message(due)
            self.link.send_message(message, copy)
            self._await_turn()

    def _send_in_steps(self, due: int) -> Steps:
        began, world = self.clock.now, self.world
        yield from self.before()
        while len(self.link.unread) >= self.room:
            self.link.drained = self.clock.event()
            yield self.link.drained
        message, copy = self._next_resend() if self.to_resend else self._next_message(due)
        send = len(world.send_times)
        world.send_numbers.append(self.trace.numbers[copy])
        world.send_times.append(-1)
        self.send(message, copy)
        # A write returns when what the wire has not carried yet fits into the buffers.
        if (blocked := self.upload.through_at - self.buffer_time - self.clock.now) > 0:
            yield self.clock.timeout(blocked)
        yield from self.after(copy)
        world.send_times[send] = self.clock.now - began
        self._is_sending = False
        self._await_turn()

    def _writes_to_disk(self) -> bool:
        vhost = self.world.node.vhost
        queues = (vhost.queues[name] for each in self.messages for name in vhost.router.route(each).queues)
        return self.spec.persistent or any(queue.definition.type != "classic" for queue in queues)

    def _next_message(self, due: int) -> tuple[Message, int]:
        sequence = self.sequence
        if self._weights:
            message = self.messages[bisect(self._weights, draws.uniform(self._keys, sequence) * self._weights[-1])]
        else:
            message = self.messages[sequence % len(self.messages)]
        copy = self.world.new_message(due, sequence)
        self.trace.record(self.published, copy)
        self.sequence += 1
        self.due = next(self._schedule)
        return message, copy

    def _next_resend(self) -> tuple[Message, int]:
        unconfirmed, message = self.to_resend.popleft()
        copy = self.trace.new_copy(unconfirmed)
        self.trace.note(Kind.RESENT, copy, client=self.name)
        return message, copy

    def prepare_channel(self, already_open: bool = False) -> Steps:
        link = self.link
        if self.spec.proxy and not already_open:  # the proxy answers at once, and does not wait for the broker
            yield self.clock.timeout(self.spec.proxy.rtt)
            link.round_trip(link.open_channel, self.costs.channel * OPENING)
        else:
            yield from self.open_channel(already_open)
        if self.spec.confirm:
            yield from self.ask(lambda: link.channel.confirm_select(), already_done=already_open)

    def before(self) -> Steps:
        if self.lifecycle == "connection-per-message":
            yield from self.connect()
        elif self.spec.proxy and self.spec.lifecycle == "connection-per-message":
            yield self.clock.timeout(HANDSHAKE_TRIPS * self.spec.proxy.rtt)
        if self.lifecycle != "long-lived":
            yield from self.prepare_channel()

    def send(self, message: Message, copy: int) -> None:
        self.link.send_message(message, copy)
        if self.batch:
            self.unconfirmed[copy] = message

    def after(self, copy: int) -> Steps:
        """Wait for whatever this publisher waits for, and close what it opened for the message."""
        if self.batch and len(self.unconfirmed) >= self.batch:
            self._all_confirmed = self.clock.event()
            yield self._all_confirmed
        if self.lifecycle != "long-lived":
            link = self.link
            yield from self.ask(lambda: link.channel.close(), self.costs.channel * (1 - OPENING))
        if self.lifecycle == "connection-per-message":
            yield from self.ask(self.link.channel.connection.close, self.costs.connection * (1 - OPENING))
            self.online = False
        elif self.spec.proxy and self.spec.lifecycle == "connection-per-message":
            yield self.clock.timeout(self.spec.proxy.rtt)

    def notify(self, event: Event) -> None:
        super().notify(event)
        if isinstance(event, Confirm | Return):
            self.trace.note(event.kind, event.copy, client=self.name)
        if isinstance(event, Confirm):
            self.unconfirmed.pop(event.copy, None)
            if not self.unconfirmed and self._all_confirmed:
                self._all_confirmed.succeed()
                self._all_confirmed = None
            self.stop_if_done()

    def deliver(self, entry: Entry) -> None:
        """Only an RPC client consumes."""

    def undelivered(self, copy: int) -> None:
        if self.spec.resend and self.reconnect is not None:
            self.trace.note(Kind.ABANDONED, copy, client=self.name, at=Place.OUTBOUND)
        else:
            super().undelivered(copy)

    def forget(self, is_gone: bool) -> None:
        self._all_confirmed, self._is_sending = None, False
        if self.spec.resend:
            self.to_resend.extendleft(reversed(self.unconfirmed.items()))
        self.unconfirmed = {}
