"""A consumer: deliveries arrive, wait in its buffer, are handled, and are acked. `handler` is what the work does."""

from collections import deque

from rabbitsim.broker.clock import Call
from rabbitsim.broker.events import Cancel, Event
from rabbitsim.broker.message import Entry
from rabbitsim.broker.methods import AmqpChannel
from rabbitsim.model.trace import SECOND, Kind
from rabbitsim.preflight.clients import own_queue
from rabbitsim.scenario.schema import ConsumerSpec
from rabbitsim.simulation.clients.client import OPENING, Client, Steps
from rabbitsim.simulation.clients.handler import Handler
from rabbitsim.simulation.world import World

FLUSH_AFTER = SECOND  # idle for this long, a consumer acks a batch that is not full


class Consumer(Client):
    def __init__(self, world: World, name: str, group: str, spec: ConsumerSpec) -> None:
        super().__init__(world, name, group, spec)
        self.spec = spec
        self.handler = Handler(self)
        self.buffer: deque[Entry] = deque()
        self.handling: dict[Entry, None] = {}
        self.to_ack: list[Entry] = []
        self.held_bytes = 0
        self.channel: AmqpChannel | None = None  # while it believes it open
        self._latest: Entry | None = None  # to be started
        self._facts: dict[str, tuple[int, int, int]] = {}  # by queue, which for a subscriber changes as it reconnects
        # Read on every message, and a pydantic model's attributes are slower than these.
        self.concurrency, self.auto_ack, self.memory_limit = spec.concurrency, spec.auto_ack, spec.memory_limit
        self.ack_every, self.write = spec.ack_every, spec.inbox.write if spec.inbox else None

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
        self._facts[queue] = (
            self.trace.fact(Kind.RECEIVED, queue, self.name),
            self.trace.fact(Kind.STARTED, queue, self.name),
            self.trace.fact(Kind.COMPLETED, queue, self.name),
        )

        def consume() -> None:
            if not first or queue not in channel.vhost.queues:
                self.world.redeclare()
            if queue in channel.vhost.queues and channel.vhost.queues[queue].definition.type == "quorum":
                link.turnaround += self.costs.quorum
            if first:  # it misses nothing that is published from its start on, but hears nothing before consume-ok
                link.hold_until(self.clock.now + self.rtt + link.turnaround)
            channel.subscribe(queue, spec.auto_ack, spec.exclusive, arguments=spec.arguments)

        yield from self.ask(consume, already_done=first)

    def has_plans(self) -> bool:
        return any(not self.world.watchdog.is_hopeless(entry) for entry in self.handling)

    def notify(self, event: Event) -> None:
        if isinstance(event, Cancel):
            self.disconnected(self.link)

    # A delivery's way.

    def deliver(self, entry: Entry) -> None:
        self.trace.record(self._facts[entry.consumer.queue.name][0], entry.number)
        if self.auto_ack:
            self.world.cpu.charge(self.world.delivery_cost)
        if len(self.handling) < self.concurrency:
            self._start(entry)
        else:
            self.buffer.append(entry)
        if self.memory_limit is not None:
            self.held_bytes += entry.message.size
            if self.held_bytes > self.memory_limit:
                self.crash("out of memory")

    def _start(self, entry: Entry) -> None:
        self.trace.record(self._facts[entry.consumer.queue.name][1], entry.number)
        self.handling[entry] = None
        self._latest = entry
        self.clock.call(
            self.clock.now + (self.handler.work_time(entry) if self.write is None else self.write), self._finish, entry
        )

    def _finish(self, call: Call) -> None:
        entry = call.load
        if entry not in self.handling:  # it crashed meanwhile
            return
        del self.handling[entry]
        if self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        if self.handler.is_plain and not entry.message.source.poison and not entry.message.properties.reply_to:
            self.trace.record(self._facts[entry.consumer.queue.name][2], entry.number)
            self.ack(entry)
        else:
            self.handler.conclude(entry)
        if self.buffer:
            self._start(self.buffer.popleft())
        elif self.to_ack:
            self.clock.call(self.clock.now + FLUSH_AFTER + 2 * self.rtt, self._flush_if_idle, self._latest)

    def ack(self, entry: Entry) -> None:
        if self.auto_ack or entry.consumer.channel is not self.channel:  # a tag means nothing on another channel
            return
        if self.ack_every == 1:
            self.link.send(self._ack, entry)
            return
        self.to_ack.append(entry)
        if len(self.to_ack) == self.ack_every:
            self._flush()

    def nack(self, entry: Entry, requeue: bool) -> None:
        if entry.consumer.channel is self.channel:
            self.link.send(self._nack, (entry, requeue))

    def _flush_if_idle(self, call: Call) -> None:
        if self.to_ack and not self.handling and self._latest is call.load:
            self._flush()

    def _flush(self) -> None:
        self.link.send(lambda batch: sum(map(self._ack, batch)), self.to_ack)
        self.to_ack = []

    # These two run at the broker, when the frame arrives. Only then is the prefetch slot free.

    def _ack(self, entry: Entry) -> int:
        channel = entry.consumer.channel
        if channel.is_open:
            channel.ack(entry)
        return self.world.delivery_cost

    def _nack(self, load: tuple[Entry, bool]) -> int:
        entry, requeue = load
        if entry.consumer.channel.is_open:
            entry.consumer.channel.basic_nack(entry.delivery_tag, requeue=requeue)
        return self.world.delivery_cost

    # When things go wrong.

    def abandon(self, entry: Entry, where: str) -> None:
        queue = entry.consumer.queue.name
        self.trace.note(Kind.ABANDONED, entry.number, queue, self.name, where)
        if where != "in flight" and self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        if self.auto_ack:  # the broker forgot it when it sent it
            cause = "auto-ack crash" if self.crashed or self.world.node.running else "restart"
            self.trace.note(Kind.LOST, entry.number, queue, self.name, cause)

    def forget(self, crashed: bool) -> None:
        """With only the connection lost, handlers run on, though their acks will go nowhere."""
        if self._latest and self.channel and self.channel.closed_because == "ack timeout":
            self.handler.overran(list(self.handling) or [self._latest])
        self.to_ack, self.channel = [], None
        if crashed or not self.auto_ack:
            while self.buffer:
                self.abandon(self.buffer.popleft(), "buffered")
        if crashed:
            for entry in self.handling:
                self.abandon(entry, "handling")
            self.handling.clear()
