"""A consumer: deliveries arrive, wait in its buffer, are handled, and are acked. `handler` is what the work does."""

from collections import deque
from typing import NamedTuple

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.events import Cancel, Event
from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND, Fault
from rabbitsim.preflight.clients import own_queue
from rabbitsim.scenario.schema import ConsumerSpec
from rabbitsim.simulation.clients.client import OPENING, Client, Steps
from rabbitsim.simulation.clients.handler import Handler
from rabbitsim.simulation.world import World

FLUSH_AFTER = SECOND  # idle for this long, a consumer acks a batch that is not full


class UsualFacts(NamedTuple):
    """The facts that a consumer records for every message of a queue, looked up once."""

    received: int
    started: int
    completed: int


class Consumer(Client):
    def __init__(self, world: World, name: str, group: str, spec: ConsumerSpec) -> None:
        super().__init__(world, name, group, spec)
        self.spec = spec
        # These are read for every message, and a pydantic model's attributes are slow.
        self.concurrency, self.auto_ack = spec.concurrency, spec.auto_ack
        self.ack_every, self.memory_limit = spec.ack_every, spec.memory_limit
        self.inbox_write = spec.inbox.write if spec.inbox else None  # with an inbox, the poller does the work
        self.handler = Handler(self)
        self.channel: Channel | None = None  # for as long as the consumer believes it open
        self.buffer = deque[Entry]()
        self.handling: dict[Entry, None] = {}
        self.to_ack: list[Entry] = []
        self.held_bytes = 0
        self.facts: dict[str, UsualFacts] = {}  # by queue: a subscriber has a new one after each reconnect
        self._last_started: Entry | None = None

    def session(self, first: bool) -> Steps:
        spec = self.spec
        yield from self.connect(already_open=first)
        yield from self.open_channel(already_open=first)
        link = self.link
        channel = self.channel = link.channel
        yield from self.ask(lambda: channel.basic_qos(prefetch_count=spec.prefetch), already_done=first)
        queue = spec.queue or ""
        if spec.subscribe:
            self.world.redeclare()
            queue = yield from self.ask(lambda: own_queue(channel, spec), self.costs.queue * OPENING, first)
        kinds = Kind.RECEIVED, Kind.STARTED, Kind.COMPLETED
        self.facts[queue] = UsualFacts(*(self.trace.fact(kind, queue, self.name) for kind in kinds))

        def consume() -> None:
            if not first or queue not in channel.vhost.queues:
                self.world.redeclare()
            if queue in channel.vhost.queues and channel.vhost.queues[queue].definition.type == "quorum":
                link.turnaround += self.costs.quorum
            if first:  # it misses nothing that is published from its start on, but hears nothing before consume-ok
                link.hold_until(self.clock.now + self.rtt + link.turnaround)
            channel.basic_consume(queue, spec.auto_ack, spec.exclusive, arguments=spec.arguments)

        yield from self.ask(consume, already_done=first)

    def has_plans(self) -> bool:
        return any(not self.world.watchdog.is_hopeless(entry) for entry in self.handling)

    def notify(self, event: Event) -> None:
        if isinstance(event, Cancel):  # its queue is gone, or it has timed out. Either way it starts afresh
            self.disconnected(self.link)
        else:
            super().notify(event)

    # A delivery's way.

    def deliver(self, entry: Entry) -> None:
        self.trace.record(self.facts[entry.consumer.queue.name].received, entry.copy)
        if self.auto_ack:
            self.world.cpu.charge(self.world.delivery_cost)
        if len(self.handling) < self.concurrency:
            self._start(entry)
        else:
            self.buffer.append(entry)
        if self.memory_limit is not None:
            self.held_bytes += entry.message.size
            if self.held_bytes > self.memory_limit:
                self.crash(Fault.OUT_OF_MEMORY)

    def _start(self, entry: Entry) -> None:
        self.trace.record(self.facts[entry.consumer.queue.name].started, entry.copy)
        self.handling[entry] = None
        self._last_started = entry
        if self.inbox_write is None:
            self.handler.work(entry, self._finish)
        else:
            self.clock.call(self.clock.now + self.inbox_write, self._finish, entry)

    def _finish(self, entry: Entry) -> None:
        if entry not in self.handling:  # the consumer has crashed meanwhile
            return
        del self.handling[entry]
        if self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        self.handler.conclude(entry)
        if self.buffer:
            self._start(self.buffer.popleft())
        elif self.to_ack:
            self.clock.call(self.clock.now + FLUSH_AFTER + 2 * self.rtt, self._flush_if_idle, self._last_started)

    def ack(self, entry: Entry) -> None:
        if self.auto_ack or entry.consumer.channel is not self.channel:  # a tag means nothing on another channel
            return
        self.to_ack.append(entry)
        if len(self.to_ack) == self.ack_every:
            self._flush()

    def turn_down(self, entry: Entry) -> None:
        if entry.consumer.channel is self.channel:
            self.link.send(self._turn_down, entry)

    def _flush_if_idle(self, last_started: Entry) -> None:
        if self.to_ack and not self.handling and self._last_started is last_started:
            self._flush()

    def _flush(self) -> None:
        self.link.send(self._ack, self.to_ack)
        self.to_ack = []

    # These two run at the broker, when the frame arrives. Only then is the prefetch slot free.

    def _ack(self, entries: list[Entry]) -> int:
        for entry in entries:
            if entry.consumer.channel.is_open:
                entry.consumer.channel.basic_ack(entry.delivery_tag)
        return self.world.delivery_cost * len(entries)

    def _turn_down(self, entry: Entry) -> int:
        channel, on_failure = entry.consumer.channel, self.spec.on_failure
        if channel.is_open and on_failure == "requeue":
            channel.basic_nack(entry.delivery_tag, requeue=True)
        elif channel.is_open:
            channel.basic_reject(entry.delivery_tag, requeue=on_failure == "reject-and-requeue")
        return self.world.delivery_cost

    # When things go wrong.

    def abandon(self, entry: Entry, at: Place) -> None:
        super().abandon(entry, at)
        if at is not Place.IN_FLIGHT and self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        if self.auto_ack:  # the broker forgot it when it sent it
            cause = Cause.AUTO_ACK_CRASH if self.crashed or self.world.node.running else Cause.RESTART
            self.note(Kind.LOST, entry, cause, Place.LET_GO)

    def forget(self, crashed: bool) -> None:
        """With only the connection lost, handlers run on, though their acks will go nowhere."""
        self.timed_out = self.channel is not None and (
            self.channel.closed_because is Cause.ACK_TIMEOUT
            or any(consumer.timed_out for consumer in self.channel.consumers.values())
        )
        if self.timed_out and self._last_started:
            self.handler.overran(list(self.handling) or [self._last_started])
        self.to_ack, self.channel = [], None
        if crashed or not self.auto_ack:
            while self.buffer:
                self.abandon(self.buffer.popleft(), Place.BUFFERED)
        if crashed:
            for entry in reversed(self.handling):  # the last first, or one would be served what another lets go
                self.handler.let_go(entry)
            for entry in self.handling:
                self.abandon(entry, Place.HANDLING)
            self.handling.clear()
