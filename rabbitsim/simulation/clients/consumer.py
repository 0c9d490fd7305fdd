"""A consumer: deliveries arrive, wait in its buffer, are handled, and are acked. `handler` is what the work does."""

from collections import deque
from functools import partial

from rabbitsim.broker import consumer as at_broker
from rabbitsim.broker.channel import Channel
from rabbitsim.broker.events import Cancel, Event
from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND, Fault
from rabbitsim.preflight.clients import own_queue
from rabbitsim.scenario.schema import ConsumerSpec
from rabbitsim.simulation.clients.client import OPENING, Client, Steps
from rabbitsim.simulation.clients.handler import Handler
from rabbitsim.simulation.network import Link
from rabbitsim.simulation.world import World

FLUSH_AFTER = SECOND  # idle for this long, a consumer acks a batch that is not full


class Consumer(Client):
    def __init__(self, world: World, name: str, group: str, spec: ConsumerSpec) -> None:
        super().__init__(world, name, group, spec)
        self.spec = spec
        # These are read for every message, and a pydantic model's attributes are slow.
        self.concurrency, self.auto_ack = spec.concurrency, spec.auto_ack
        self.ack_every, self.memory_limit = spec.ack_every, spec.memory_limit
        self.inbox_write = spec.inbox.write if spec.inbox else None  # with an inbox, the poller does the work
        self.handlers: dict[str, Handler] = {}  # by queue: a subscriber has a new one after each reconnect
        self.subscriptions: list[at_broker.Consumer] = []  # of its latest channel
        self.channel: Channel | None = None  # for as long as the consumer believes it open
        self.buffer = deque[Entry]()
        self.handling: dict[Entry, Handler] = {}
        self.to_ack: list[Entry] = []
        self.held_bytes = 0
        self._ignored_a_failure = False  # on this channel
        self._last_started: Entry | None = None

    def session(self, first: bool) -> Steps:
        spec = self.spec
        yield from self.connect(already_open=first)
        yield from self.open_channel(already_open=first)
        channel = self.channel = self.link.channel
        self.subscriptions = []
        yield from self.ask(lambda: channel.basic_qos(prefetch_count=spec.prefetch), already_done=first)
        queues = spec.queue
        if spec.subscribe:
            self.world.redeclare()
            queues = ((yield from self.ask(lambda: own_queue(channel, spec), self.costs.queue * OPENING, first)),)
        for queue in queues:
            if queue not in self.handlers:
                self.handlers[queue] = Handler(self, queue)
            yield from self.ask(partial(self._consume, self.link, queue, first), already_done=first)

    def _consume(self, link: Link, queue: str, first: bool) -> None:
        """This runs at the broker."""
        channel, spec, costs = link.channel, self.spec, self.costs
        if not first or queue not in channel.vhost.queues:
            self.world.redeclare()
        if queue in channel.vhost.queues and channel.vhost.queues[queue].definition.type == "quorum":
            link.turnaround = costs.turnaround + costs.message + costs.quorum
        if first:  # it misses nothing that is published from its start on, but hears nothing before consume-ok
            link.hold_until(self.clock.now + self.rtt + link.turnaround)
        tag = channel.basic_consume(queue, spec.auto_ack, spec.exclusive, arguments=spec.arguments)
        self.subscriptions.append(channel.consumers[tag])

    def has_plans(self) -> bool:
        return any(not self.world.watchdog.is_hopeless(entry) for entry in self.handling)

    def notify(self, event: Event) -> None:
        if isinstance(event, Cancel):  # its queue is gone, or it has timed out. Either way it starts afresh
            self.disconnected(self.link)
        else:
            super().notify(event)

    # A delivery's way.

    def deliver(self, entry: Entry) -> None:
        self.trace.record(self.handlers[entry.consumer.queue.name].received, entry.copy)
        if self.auto_ack:
            self.world.cpu.charge(self.world.delivery_cost)
        if len(self.handling) < self.concurrency and not self.stopping:
            self.start_work(entry)
        else:
            self.buffer.append(entry)
        if self.memory_limit is not None:
            self.held_bytes += entry.message.size
            if self.held_bytes > self.memory_limit:
                self.crash(Fault.OUT_OF_MEMORY)

    def start_work(self, entry: Entry) -> None:
        handler = self.handling[entry] = self.handlers[entry.consumer.queue.name]
        self.trace.record(handler.started, entry.copy)
        self._last_started = entry
        if self.inbox_write is None:
            handler.work.begin(entry, self.finish_work)
        else:
            self.clock.call(self.clock.now + self.inbox_write, self.finish_work, entry)

    def finish_work(self, entry: Entry) -> None:
        handler = self.handling.pop(entry, None)
        if not handler:  # the consumer has crashed meanwhile
            return
        if self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        handler.conclude(entry)
        if self.stopping:
            self._flush()
            self.stop_if_done()
        elif self.buffer:
            self.start_work(self.buffer.popleft())
        elif self.to_ack:
            self.clock.call(self.clock.now + FLUSH_AFTER + 2 * self.rtt, self._flush_if_idle, self._last_started)

    def ack(self, entry: Entry) -> None:
        if self.auto_ack or entry.consumer.channel is not self.channel:  # a tag means nothing on another channel
            return
        self.to_ack.append(entry)
        if len(self.to_ack) == self.ack_every:
            self._flush()

    def turn_down(self, entry: Entry) -> None:
        if self.spec.on_failure == "ignore":
            self._ignored_a_failure = True
        elif entry.consumer.channel is self.channel:
            self.link.send(self._turn_down, entry)

    def _flush_if_idle(self, last_started: Entry) -> None:
        if not self.handling and self._last_started is last_started:
            self._flush()

    def _flush(self) -> None:
        if self.to_ack:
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

    # Stopping. What it has not begun goes back to the queue when it closes.

    def is_busy(self) -> bool:
        return bool(self.handling)

    def wind_down(self) -> None:
        self.interrupt()  # it may be connecting or subscribing
        self._flush()
        if self.channel:
            self.link.send(self._cancel, self.channel)

    def _cancel(self, channel: Channel) -> int:
        for tag in list(channel.consumers):
            channel.basic_cancel(tag)
        return 0

    def kill(self) -> None:
        if not self.is_wanted:  # its autoscaler will see the message again, and start a replica for it
            self._blame("each replica is scaled down and killed before it is done. Use `count: all`, or raise `grace`.")
        super().kill()
        self.overran = not self.is_wanted

    # When things go wrong.

    def abandon(self, entry: Entry, at: Place) -> None:
        super().abandon(entry, at)
        if at is not Place.IN_FLIGHT and self.memory_limit is not None:
            self.held_bytes -= entry.message.size
        if self.auto_ack:  # the broker forgot it when it sent it
            cause = Cause.AUTO_ACK_CRASH if not self.running or self.world.node.running else Cause.RESTART
            self.note(Kind.LOST, entry, cause, Place.LET_GO)

    def forget(self, is_gone: bool) -> None:
        """With only the connection lost, handlers run on, though their acks will go nowhere."""
        self.overran = False
        if self.channel:
            self._watch_for_loop(self.channel)
        self.to_ack, self.channel, self._ignored_a_failure = [], None, False
        if is_gone or not self.auto_ack:
            while self.buffer:
                self.abandon(self.buffer.popleft(), Place.BUFFERED)
        if is_gone:
            for entry, handler in reversed(self.handling.items()):  # last first, or one gets what another lets go
                handler.work.let_go(entry)
            for entry in self.handling:
                self.abandon(entry, Place.HANDLING)
            self.handling.clear()

    def _watch_for_loop(self, channel: Channel) -> None:
        """If the broker has ended this session for taking too long, it may do so again and again."""
        is_silent = channel.closed_because is Cause.MISSED_HEARTBEATS
        is_late = channel.closed_because is Cause.ACK_TIMEOUT or any(each.timed_out for each in self.subscriptions)
        self.overran = is_silent or is_late
        if is_silent:
            mend = "Work on another thread (`blocking: false`), or raise `heartbeat`"
            self._blame(f"its handler keeps the heartbeats from going out, so the broker drops the connection. {mend}.")
        elif is_late and not self._ignored_a_failure:  # then the failure is the cause, and the watchdog knows of it
            mend = "End the alarm" if self.world.node.alarms else "Shorten the work, or raise `broker.consumer_timeout`"
            self._blame(f"its ack keeps coming too late. {mend}.")

    def _blame(self, cause: str) -> None:
        for entry in list(self.handling) or filter(None, [self._last_started]):
            self.handlers[entry.consumer.queue.name].retries.overran(entry, cause)
