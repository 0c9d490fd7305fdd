"""One TCP connection: a delay and a bandwidth each way, in order and pipelined, and the broker process that reads it.

What a client sends is a request. It runs at the broker when it has arrived, the one before it is done and a core
is free, and it returns the CPU time that it took.
"""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import simpy

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import AmqpError, WrongState
from rabbitsim.broker.events import Blocked, Close, Confirm, Event
from rabbitsim.broker.message import PERSISTENT, Entry, Message
from rabbitsim.model.life import Cause, Place
from rabbitsim.model.topology import Route
from rabbitsim.simulation.cpu import TIME_SLICE, publish_cost

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.client import Client

Operation = Callable[[Any], int | None]  # it returns None if the broker is not reading, and is tried again later
Request = tuple[Operation, Any]  # an operation and its argument


class Link:
    channel: Channel

    def __init__(self, client: "Client", rtt: int) -> None:
        world = client.world
        self.client, self.world, self.clock, self.cpu = client, world, world.clock, world.cpu
        self.up, self.down = rtt // 2, rtt - rtt // 2
        self.upload, self.download = client.upload, client.download
        self.turnaround = world.costs.turnaround + world.costs.message  # before a delivery sets out
        self.connection: Connection | None = None
        self.has_channel = False
        self.listening = True  # until the client crashes or the broker goes down
        self.unread = deque[Request]()  # they have arrived, and wait in the broker's socket
        self.drained: simpy.Event | None = None  # a client whose socket buffer is full waits for this
        self._busy_until = 0
        self._paused = False  # by an alarm
        self._batches = deque[list[Event]]()  # on their way to the client. The events of one arrive together
        self._batch_arrives = -1  # the last of them
        self._publish_costs: dict[Route, int] = {}
        self._on_arrival, self._on_receipt = self._arrive, self._receive  # bound once, as every message needs them

    # From the client.

    def send(self, operation: Operation, argument: Any) -> None:
        """A small frame, which still cannot overtake a large one."""
        now, through_at = self.clock.now, self.upload.through_at
        self.clock.call((now if now > through_at else through_at) + self.up, self._on_arrival, (operation, argument))

    def send_message(self, message: Message, copy: int) -> None:
        arrives = self.upload.carry(self.clock.now, message.size) + self.up
        self.clock.call(arrives, self._on_arrival, (self._publish, (message, copy)))

    def round_trip(self, action: Callable[[], object] | None = None, cost: float = 0) -> simpy.Event:
        """Ask the broker something. The event fires with what `action` returns, when the answer is back."""
        answer = self.clock.event()

        def work(remaining: int) -> int:
            if self._broken:
                self.clock.call(self.clock.now + self.down, self.client.disconnected, self)
                return 0
            if remaining > TIME_SLICE:
                self.unread.appendleft((work, remaining - TIME_SLICE))
                return TIME_SLICE
            try:
                result = action() if action else None
                handover = self.world.costs.turnaround if cost else 0  # real work is handed to another process
                back_at = self.clock.now + remaining + handover + self.down
                self.clock.at(back_at, lambda: self.listening and answer.succeed(result))
            except AmqpError as error:
                self.outbox(Close(self.channel, error))
            except WrongState:
                pass  # the channel is closed, and word of that is on its way
            return remaining

        self.send(work, round(cost))
        return answer

    def drop(self, cause: Cause) -> None:
        """The client's socket closes. The broker first reads what was written before."""
        self._stop_listening()
        self.send(self._hang_up, cause)

    def cut(self, cause: Cause) -> None:
        """The broker closes the socket, without a word."""
        self._hang_up(cause)
        self._break_off()

    def _break_off(self) -> None:
        """What is on the wire is lost with the connection."""
        self._stop_listening()
        self.clock.call(self.clock.now + self.down, self.client.disconnected, self)

    def _stop_listening(self) -> None:
        """What still waits for the wire will not be sent, and is given up when the rest would have arrived."""
        if self.listening:
            self.listening = False
            self.download.clear(self.clock.now)
            self.clock.call(self.clock.now + self.up + self.turnaround + self.down, self._receive_all)

    # At the broker: the operations.

    @property
    def _broken(self) -> bool:
        return not (self.connection.is_open if self.connection else self.world.node.running and self.listening)

    def connect(self) -> None:
        self.connection = Connection(self.world.node, self.client.name, self.outbox)

    def open_channel(self) -> None:
        assert self.connection
        self.channel, self.has_channel = Channel(self.connection), True

    def _hang_up(self, cause: Cause) -> int:
        if self.connection:
            self.connection.close(cause)
        return 0

    def _publish(self, sent: tuple[Message, int]) -> int | None:
        message, copy = sent
        if not self.has_channel:  # a proxy does not wait for its channel, and the link broke first
            self.client.undelivered(copy)
            return 0
        channel = self.channel
        if self.world.node.alarms and channel.is_open and not channel.connection.may_publish():
            return None
        try:
            route = channel.basic_publish(message, self.client.mandatory, copy)
        except (AmqpError, WrongState) as error:
            if isinstance(error, AmqpError):
                self.outbox(Close(channel, error))
            self.client.undelivered(copy)
            return 0
        if (cost := self._publish_costs.get(route)) is None:
            persistent = message.properties.delivery_mode == PERSISTENT
            cost = self._publish_costs[route] = publish_cost(self.world.costs, route, persistent, channel.confirming)
        return cost

    # At the broker: reading the socket.

    def _arrive(self, request: Request) -> None:
        now, cpu = self.clock.now, self.cpu
        if self.unread or now < self._busy_until or cpu.waiting or now < cpu.free_at[0]:
            self.unread.append(request)
            if len(self.unread) == 1:
                self._wait_for_core()
        else:
            self._run(request)

    def _wait_for_core(self, _: object = None) -> None:
        if self.clock.now < self._busy_until:
            self.clock.call(self._busy_until, self._wait_for_core)
        else:
            self.cpu.request(lambda: self._run(self.unread.popleft()))

    def _run(self, request: Request) -> None:
        operation, argument = request
        cost = operation(argument)
        if cost is None:
            self.unread.appendleft(request)
            self._paused = True
            return
        self._busy_until = self.cpu.spend(self.clock.now, cost)
        if self.unread:
            self.clock.call(self._busy_until, self._wait_for_core)
        if self.drained:
            self.drained.succeed()
            self.drained = None

    # From the broker.

    def hold_until(self, time: int) -> None:
        """Nothing reaches the client before this time."""
        if time > self._batch_arrives:
            self._batches.append([])
            self._batch_arrives = time
            self.clock.call(time, self._receive)

    def outbox(self, event: Event) -> None:
        leaves = self.clock.now
        if isinstance(event, Entry):
            leaves += self.turnaround
            if self.listening:
                leaves = self.download.carry(leaves, event.message.size)
        elif isinstance(event, Confirm):
            leaves += self.client.confirm_delay
        else:
            self._follow_broker(event)
        arrives = leaves + self.down
        if arrives <= self._batch_arrives and self._batches:
            self._batches[-1].append(event)  # it cannot overtake
        else:
            self._batches.append([event])
            self._batch_arrives = arrives
            self.clock.call(arrives, self._on_receipt)

    def _follow_broker(self, event: Event) -> None:
        """A shutdown cuts the link. It, or the end of an alarm, lets held requests through."""
        going_down = isinstance(event, Close) and not self.world.node.running
        if going_down:
            self._break_off()
        if self._paused and (going_down or event == Blocked(None)):
            self._paused = False
            self.clock.call(self.clock.now, self._wait_for_core)

    def _receive_all(self, _: None) -> None:
        while self._batches:
            self._receive(None)

    def _receive(self, _: None) -> None:
        if not self._batches:
            return
        for event in self._batches.popleft():
            if isinstance(event, Entry):
                if self.listening:
                    self.client.deliver(event)
                else:
                    self.client.abandon(event, Place.IN_FLIGHT)
            elif self.listening:
                self.client.notify(event)
