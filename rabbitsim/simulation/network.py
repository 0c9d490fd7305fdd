"""One TCP connection: a delay each way, in order and pipelined, and the broker process that reads it.

What a client sends is an operation. It runs at the broker when it has arrived, the one before it is done and a core
is free, and it returns the CPU time that it took.
"""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import simpy

from rabbitsim.broker.clock import Call
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import AmqpError, WrongState
from rabbitsim.broker.events import Blocked, Close, Confirm, Event
from rabbitsim.broker.message import PERSISTENT, Entry, Message
from rabbitsim.broker.methods import AmqpChannel
from rabbitsim.model.topology import Route
from rabbitsim.simulation.cpu import TIME_SLICE, publish_cost

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.client import Client

Operation = Callable[[Any], int | None]  # None: the broker is not reading, so try again later


class Link:
    channel: AmqpChannel

    def __init__(self, client: "Client", rtt: int) -> None:
        world = client.world
        self.client, self.world, self.clock, self.cpu = client, world, world.clock, world.cpu
        self.up, self.down = rtt // 2, rtt - rtt // 2
        self.turnaround = world.costs.turnaround + world.costs.message
        self.connection: Connection | None = None
        self.listening = True  # until the client crashes or the broker goes down
        self.inbox: deque[tuple[Operation, Any]] = deque()  # arrived, and not yet read
        self.drained: simpy.Event | None = None  # for a client whose socket buffer is full
        self._busy_until = 0
        self._paused = False
        self._batch: list[Event] = []
        self._batch_arrives = -1
        self._costs: dict[Route, int] = {}

    # From the client.

    def send(self, operation: Operation, load: Any) -> None:
        self.clock.call(self.clock.now + self.up, self._arrive, (operation, load))

    def round_trip(self, action: Callable[[], object] | None = None, cost: float = 0) -> simpy.Event:
        """Ask the broker something. The event fires with what `action` returns, when the answer is back."""
        answer = self.clock.event()
        remaining = round(cost)

        def work(_: None) -> int:
            nonlocal remaining
            if self._broken:
                self.clock.at(self.clock.now + self.down, lambda: self.client.disconnected(self))
                return 0
            step = min(remaining, TIME_SLICE)
            remaining -= step
            if remaining:
                self.inbox.appendleft((work, None))
                return step
            try:
                result = action() if action else None
                delay = step + self.world.costs.turnaround * bool(cost)  # real work is handed to another process
                self.clock.at(self.clock.now + delay + self.down, lambda: self.listening and answer.succeed(result))
            except AmqpError as error:
                self.outbox(Close(self.channel, error))
            except WrongState:
                pass  # the channel is closed, and word of that is on its way
            return step

        self.send(work, None)
        return answer

    def drop(self) -> None:
        """The client's socket closes. The broker first reads what was written before."""
        self.listening = False
        self.send(self._hang_up, None)

    # At the broker.

    @property
    def _broken(self) -> bool:
        return not (self.connection.is_open if self.connection else self.world.node.running and self.listening)

    def connect(self) -> None:
        self.connection = Connection(self.world.node, self.client.name, self.outbox)

    def open_channel(self) -> None:
        assert self.connection
        self.channel = AmqpChannel(self.connection)

    def _hang_up(self, _: None) -> int:
        if self.connection:
            self.connection.close("connection lost")
        return 0

    def publish(self, load: tuple[Message, int]) -> int | None:
        message, number = load
        channel = self.channel
        if self.world.node.alarms and channel.is_open and not channel.connection.may_publish():
            return None
        if channel.is_open and (message.properties.reply_to or message.exchange not in channel.vhost.exchanges):
            try:  # anything else was accepted once and for all, before the run
                message = channel.accept(message)
            except AmqpError as error:
                channel.fail(error)
                self.outbox(Close(channel, error))
        if not channel.is_open:
            self.client.undelivered(number)
            return 0
        route = channel.publish(message, number, self.client.mandatory)
        if route not in self._costs:
            self._costs[route] = publish_cost(
                self.world.costs, route, message.properties.delivery_mode == PERSISTENT, channel.confirming
            )
        return self._costs[route]

    def _arrive(self, call: Call) -> None:
        now, cpu = self.clock.now, self.cpu
        if self.inbox or cpu.waiting or now < self._busy_until or now < cpu.free_at[0]:
            self.inbox.append(call.load)
            if len(self.inbox) == 1:
                self._wait_for_core()
            return
        operation, load = call.load
        cost = operation(load)
        if cost is None or self.inbox:
            self._finish(now, cost, call.load)
        else:
            self._busy_until = cpu.spend(now, cost)

    def _wait_for_core(self, _: object = None) -> None:
        if self.clock.now < self._busy_until:
            self.clock.call(self._busy_until, self._wait_for_core)
        else:
            self.cpu.request(self._read)

    def _read(self) -> None:
        operation, load = item = self.inbox.popleft()
        self._finish(self.clock.now, operation(load), item)
        if self.drained and not self._paused:
            self.drained.succeed()
            self.drained = None

    def _finish(self, now: int, cost: int | None, item: tuple[Operation, Any]) -> None:
        if cost is None:
            self.inbox.appendleft(item)
            self._paused = True
            return
        self._busy_until = self.cpu.spend(now, cost)
        if self.inbox:
            self.clock.call(self._busy_until, self._wait_for_core)

    # From the broker.

    def hold_until(self, time: int) -> None:
        """Nothing reaches the client sooner."""
        self._batch, self._batch_arrives = [], time
        self.clock.call(time, self._receive, self._batch)

    def outbox(self, event: Event) -> None:
        arrives = self.clock.now + self.down
        if isinstance(event, Entry):
            arrives += self.turnaround
        elif isinstance(event, Confirm):
            arrives += self.client.confirm_delay
        else:
            self._follow_broker(event)
        if arrives <= self._batch_arrives:
            self._batch.append(event)  # it cannot overtake, and a million deliveries at once need only one timer
        else:
            self._batch, self._batch_arrives = [event], arrives
            self.clock.call(arrives, self._receive, self._batch)

    def _follow_broker(self, event: Event) -> None:
        """A shutdown cuts the link. It, or the end of an alarm, lets held operations through."""
        going_down = isinstance(event, Close) and not self.world.node.running
        if going_down:
            self.listening = False  # what is on the wire is lost with the connection
            self.clock.at(self.clock.now + self.down, lambda: self.client.disconnected(self))
        if self._paused and (going_down or event == Blocked(None)):
            self._paused = False
            self.clock.call(self.clock.now, self._wait_for_core)

    def _receive(self, call: Call) -> None:
        events: list[Event] = call.load
        if events is self._batch:
            self._batch, self._batch_arrives = [], -1
        for event in events:
            if not self.listening:
                if isinstance(event, Entry):
                    self.client.abandon(event, "in flight")
            elif isinstance(event, Entry):
                self.client.deliver(event)
            elif isinstance(event, Close):
                self.world.trace.warn(f"The broker closed the channel of {self.client.name}: {event.error.reply_text}")
                self.client.disconnected(self)
            else:
                self.client.notify(event)
