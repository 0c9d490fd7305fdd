"""A consumer: deliveries arrive, wait in its buffer, are handled, and are acked."""

from contextlib import suppress

import simpy

from rabbitsim.clients.buffer import Buffer
from rabbitsim.clients.channel import CRASH, Channel, Delivery, Steps
from rabbitsim.clients.client import Client, interrupt
from rabbitsim.clients.handler import Handler
from rabbitsim.clients.inbox import InboxWriter
from rabbitsim.clients.offsets import Offsets
from rabbitsim.clients.user_handler import UserHandler
from rabbitsim.clients.world import World
from rabbitsim.model.environment import call_at
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND, Fault
from rabbitsim.scenario.schema import ConsumerSpec

IDLE_BEFORE_ACK = SECOND  # after this long without work, a consumer with `ack_every` acks what it has


class Consumer(Client[ConsumerSpec]):
    def __init__(self, world: World, name: str, group: str, spec: ConsumerSpec) -> None:
        super().__init__(world, name, group, spec)
        self.set_spec(spec)
        self.buffer = Buffer(self.env, spec.concurrency, self._add_handler_process)
        self.handlers: dict[str, Handler] = {}  # the application's code for each queue
        self.processes: dict[simpy.Process, None] = {}  # the loops that handle messages, and users' own processes
        self.in_hand: dict[int, Delivery] = {}  # by copy: the deliveries that handlers are working on
        self.orphans: set[int] = set()  # the copies in hand that came on a lost channel, where their tags are useless
        self.last_started: Delivery | None = None
        self.tags_to_ack: list[int] = []
        self.own_queue = ""  # a subscriber's exclusive queue
        self.offsets = Offsets() if spec.resume else None
        self.held_bytes = 0
        self.has_ignored_failure = False  # in this session
        self.worked_too_long = False  # whether the last session was ended because some work took too long
        self._is_blocked = False  # with `blocking`, a handler holds the connection's thread
        self._lost_channel: Channel | None = None  # the consumer will notice this loss when the thread is free

    def set_spec(self, spec: ConsumerSpec) -> None:
        """Every message needs these settings, and reading them from the pydantic model would be slow."""
        self.spec, self.auto_ack, self.ack_every, self.forward = spec, spec.auto_ack, spec.ack_every, spec.forward
        self.blocking, self.memory_limit = spec.blocking, spec.memory_limit

    # The life of a delivery.

    def on_delivery(self, delivery: Delivery) -> None:
        self.trace.record(self.handlers[delivery.queue].received, delivery.copy)
        self.buffer.put(delivery)
        if self.offsets:
            self.offsets.receive(delivery)
        if self.memory_limit is not None:
            self.held_bytes += delivery.message.size
            if self.held_bytes > self.memory_limit:
                self.crash(Fault.OUT_OF_MEMORY)

    def handle_messages(self) -> Steps[None]:
        """The consumer's loop. Up to `concurrency` of these processes share the buffer."""
        with suppress(simpy.Interrupt):  # a crash ends the process
            while True:
                delivery = yield from self.buffer.get()
                handler = self.start_work(delivery)
                yield from handler.work(delivery)
                self.finish_work(delivery, handler)
                self.send_acks_if_due()

    def start_work(self, delivery: Delivery) -> Handler:
        handler, copy = self.handlers[delivery.queue], delivery.copy
        self.trace.record(handler.started, copy)
        self.in_hand[copy] = self.last_started = delivery
        if self.blocking:
            self._set_blocked(True)
        return handler

    def finish_work(self, delivery: Delivery, handler: Handler) -> None:
        if self._is_blocked:
            self._set_blocked(False)
        del self.in_hand[delivery.copy]
        if self.memory_limit is not None:
            self.held_bytes -= delivery.message.size
        if self.offsets:
            self.offsets.finish(delivery)
        if failure := handler.check(delivery):
            handler.fail(delivery, failure)
        else:
            handler.complete(delivery)
            self.ack(delivery)

    def ack(self, delivery: Delivery) -> None:
        if not self.auto_ack and delivery.copy not in self.orphans:
            self.tags_to_ack.append(delivery.tag)

    def send_acks_if_due(self) -> None:
        if self.stopping:
            self.send_acks()
            self.stop_if_finished()
        elif len(self.tags_to_ack) >= self.ack_every:
            self.send_acks()
        elif self.tags_to_ack:
            last = self.last_started
            call_at(self.env, self.env.now + IDLE_BEFORE_ACK + 2 * self.rtt, lambda: self._send_acks_if_idle(last))

    def send_acks(self) -> None:
        if self.tags_to_ack:
            self.channel.basic_ack(self.tags_to_ack)
            self.tags_to_ack = []

    def _send_acks_if_idle(self, last_started: Delivery | None) -> None:
        if not self.in_hand and self.last_started is last_started:
            self.send_acks()

    def _add_handler_process(self) -> None:
        self.processes[self.env.process(self.handle_messages())] = None

    # Subscribing.

    def set_up(self) -> Steps[None]:
        spec, channel = self.spec, self.channel
        yield from channel.connection_open(spec.heartbeat)
        yield from channel.channel_open()
        yield from channel.basic_qos(spec.prefetch)
        if spec.subscribe:
            self.own_queue = yield from channel.queue_declare()
            yield from self.bind_own_queue()
        for queue in spec.queue or [self.own_queue]:
            yield from self.consume(queue)

    def bind_own_queue(self) -> Steps[None]:
        if to := self.spec.subscribe:
            for key in to.keys:
                yield from self.channel.queue_bind(self.own_queue, to.exchange, key, to.arguments)

    def consume(self, queue: str) -> Steps[None]:
        spec = self.spec
        if queue not in self.handlers:
            handler = (UserHandler if self.group in self.world.user_handlers else Handler)(self, queue)
            self.handlers[queue] = InboxWriter(self, queue, handler) if spec.inbox else handler
        arguments = spec.arguments | (self.offsets.consumer_arguments(queue) if self.offsets else {})
        yield from self.channel.basic_consume(queue, spec.auto_ack, spec.exclusive, arguments)

    def on_cancel(self, channel: Channel) -> None:
        self.on_disconnect(channel)  # the consumer starts again with a new connection

    # A blocking consumer works on its connection's thread, as with pika's BlockingConnection or php-amqplib.

    def _set_blocked(self, is_blocked: bool) -> None:
        self._is_blocked = is_blocked
        self.channel.set_silent(is_blocked)
        if self._lost_channel and not is_blocked:
            self.on_disconnect(self._lost_channel)

    def on_disconnect(self, channel: Channel) -> None:
        if not self._is_blocked:
            super().on_disconnect(channel)
        elif channel is self.channel and self.has_session:
            self._lost_channel = channel

    # Stopping. What the consumer has not begun goes back to the queue when the channel closes.

    def is_busy(self) -> bool:
        return bool(self.in_hand)

    def refuse_new_work(self) -> None:
        interrupt(self.process)  # the consumer may still be connecting
        self.buffer.is_closed = True
        self.send_acks()
        if self.has_session and self.channel.is_open:
            self.channel.basic_cancel()

    def kill(self) -> None:
        if not self.is_wanted:  # the autoscaler will see the message again, and start another replica for it
            self._count_overrun(None)
        super().kill()
        self.worked_too_long = not self.is_wanted

    def _count_overrun(self, timeout: Cause | None) -> None:
        for delivery in list(self.in_hand.values()) or filter(None, [self.last_started]):
            handler = self.handlers[delivery.queue]
            handler.count_failure(delivery)
            self.world.observer.on_overrun(handler, delivery, timeout)

    def on_lost_delivery(self, delivery: Delivery, at: Place = Place.IN_FLIGHT) -> None:
        super().on_lost_delivery(delivery, at)
        if at is not Place.IN_FLIGHT and self.memory_limit is not None:
            self.held_bytes -= delivery.message.size
        if self.auto_ack:  # the broker forgot the message when it sent it
            is_restart = self.is_up and self.world.endpoint.down_until is not None
            self.note(Kind.LOST, delivery, Cause.RESTART if is_restart else Cause.AUTO_ACK_CRASH, Place.LET_GO)

    def forget_session(self, is_down: bool) -> None:
        """If only the connection is lost, the handlers go on working, but their acks will go nowhere."""
        timeout = self.channel.timeout_cause() if self.has_session else None
        self.worked_too_long = timeout is not None
        if timeout is Cause.MISSED_HEARTBEATS or (timeout and not self.has_ignored_failure):
            self._count_overrun(timeout)
        self.tags_to_ack, self.has_ignored_failure, self._lost_channel = [], False, None
        self.orphans = set(self.in_hand)
        if is_down or not self.auto_ack:
            while self.buffer.items:
                self.on_lost_delivery(self.buffer.take(), Place.BUFFERED)
        if is_down:
            for process in self.processes:
                process.interrupt(CRASH)
            self.processes.clear()
            for delivery in self.in_hand.values():
                self.on_lost_delivery(delivery, Place.HANDLING)
            self.in_hand, self._is_blocked = {}, False
            self.buffer.forget_handlers()
