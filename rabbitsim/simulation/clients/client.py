"""What publishers and consumers share: a life of connecting, losing the connection, crashing and coming back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import simpy

from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.events import Close, Event
from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import Detail, Fault
from rabbitsim.scenario.schema import ClientSpec
from rabbitsim.simulation.network import Link
from rabbitsim.simulation.wire import Wire
from rabbitsim.simulation.world import World

Steps = Generator[simpy.Event, Any, None]

OPENING = 0.8  # of the cost of a connection, channel or queue; the rest is for closing it


class Client(ABC):
    link: Link
    mandatory = False
    confirm_delay = 0

    def __init__(self, world: World, name: str, group: str, spec: ClientSpec) -> None:
        self.world, self.clock, self.trace, self.costs = world, world.clock, world.trace, world.costs
        self.name, self.group = name, group
        self.rtt = world.scenario.rtt if spec.rtt is None else spec.rtt
        bandwidth = spec.bandwidth or world.scenario.bandwidth
        self.upload, self.download = Wire(bandwidth), Wire(bandwidth)
        self.reconnect = spec.reconnect
        self.crashed = False
        self.uptimes: list[int] = []  # when its process came up, went down, came up, ...
        self.online = False  # whether it has a link, as far as it knows
        self.session_number = 0
        self.back_at = 0  # when it will next try to connect
        self.timed_out = False  # its last channel was closed by the ack timeout
        self._process: simpy.Process | None = None

    @abstractmethod
    def session(self, first: bool) -> Steps:
        """Connect and work. In the `first` session the connection is already open."""

    @abstractmethod
    def deliver(self, entry: Entry) -> None: ...

    @abstractmethod
    def has_plans(self) -> bool:
        """Whether it will do something new even if no message reaches it."""

    def note(self, kind: Kind, entry: Entry, detail: Detail = None, at: Place | None = None) -> None:
        """Record what this client does with a delivery."""
        self.trace.note(kind, entry.copy, entry.consumer.queue.name, self.name, detail, at)

    def notify(self, event: Event) -> None:
        """Anything but a delivery has come from the broker."""
        if isinstance(event, Close):
            self.disconnected(self.link)

    def abandon(self, entry: Entry, at: Place) -> None:
        """A delivery will never be handled."""
        self.note(Kind.ABANDONED, entry, at=at)

    def undelivered(self, copy: int) -> None:
        """A publish met a closed connection."""
        self.trace.note(Kind.LOST, copy, client=self.name, detail=Cause.CONNECTION_LOST)

    def forget(self, crashed: bool) -> None:  # noqa: B027
        """Let go of what belonged to the connection or, after a crash, to the process."""

    # Its life.

    @property
    def running(self) -> bool:
        return len(self.uptimes) % 2 == 1

    @running.setter
    def running(self, running: bool) -> None:
        if running != self.running:
            self.uptimes.append(self.clock.now)

    def boot(self) -> None:
        if not self.running and not self.crashed:
            self.running = True
            self._begin(first=True)

    def crash(self, fault: Fault = Fault.CRASH) -> None:
        if not self.crashed:
            self.trace.note(Kind.FAULT, client=self.name, detail=fault)
            self.running, self.crashed, self._fault = False, True, fault
            self._end()
            self.forget(crashed=True)

    def start(self) -> None:
        if self.crashed:
            self.trace.note(Kind.RECOVERED, client=self.name, detail=self._fault)
        if not self.running:
            self.running, self.crashed = True, False
            self._begin(first=False)

    def disconnected(self, link: Link) -> None:
        if self.online and link is self.link:
            self._end()
            self.forget(crashed=False)
            self._begin(first=False, failed=True)

    def _begin(self, first: bool, failed: bool = False) -> None:
        self.follow(self._live(first, failed))

    def follow(self, steps: Steps) -> None:
        """Go through steps that take time, as a SimPy process that a crash or a lost connection interrupts."""

        def process() -> Steps:
            with suppress(simpy.Interrupt):
                yield from steps

        self._process = self.clock.process(process())

    def _end(self) -> None:
        self.session_number += 1
        if self.online:
            self.online = False
            self.link.drop()
        if self._process and self._process.is_alive:
            self._process.interrupt()
        self._process = None

    def _live(self, first: bool, failed: bool) -> Steps:
        while failed or not self.world.node.running:
            if self.reconnect is None:
                self.running = False
                return
            # It tries at every interval, and only the first try after the downtime matters.
            tries = math.ceil((self.world.back_at - self.clock.now) / self.reconnect)
            wait = self.reconnect * max(1, tries)
            self.back_at = self.clock.now + wait
            yield self.clock.timeout(wait)
            first = failed = False
        yield from self.session(first)

    # Its steps.

    def connect(self, already_open: bool = False) -> Steps:
        self.link, self.online = Link(self, self.rtt), True
        if already_open:
            self.link.connect()
            return
        step = self.costs.connection * OPENING / 3
        yield self.link.round_trip()  # TCP's handshake
        yield self.link.round_trip(cost=step)  # the protocol header, and connection.start
        yield self.link.round_trip(cost=step)  # start-ok, and tune
        yield self.link.round_trip(self.link.connect, step)  # open, and open-ok

    def ask(self, action: Any, cost: float = 0, already_done: bool = False) -> Generator[simpy.Event, Any, Any]:
        """Call a method and wait for its reply. One that was `already_done` before the client's start takes no time."""
        if already_done:
            try:
                return action()
            except AmqpError as error:
                self.link.outbox(Close(self.link.channel, error))
                yield self.clock.event()  # until that word arrives, and ends this session
        return (yield self.link.round_trip(action, cost))

    def open_channel(self, already_open: bool = False) -> Steps:
        yield from self.ask(self.link.open_channel, self.costs.channel * OPENING, already_open)
