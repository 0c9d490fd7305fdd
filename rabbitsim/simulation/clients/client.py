"""What publishers and consumers share: connecting, losing the connection, stopping, crashing and coming back."""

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
    # CPython reads attributes quickly only while an object's dict has at most 30, so these are kept out of it.
    __slots__ = (
        *("world", "clock", "trace", "costs", "name", "group", "rtt", "upload", "download", "reconnect", "grace"),
        *("faults", "is_wanted", "stopping", "uptimes", "online", "session_number", "back_at", "overran", "process"),
        "link",
    )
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
        self.grace = spec.grace
        self.faults: list[Fault] = []  # what has taken it down, until it is started again
        self.is_wanted = True  # an autoscaler's spare replica is not
        self.stopping: simpy.Event | None = None  # while it finishes its work. It fires when the client is down
        self.uptimes: list[int] = []  # when its process came up, went down, came up, ...
        self.online = False  # whether it has a link, as far as it knows
        self.session_number = 0
        self.back_at = 0  # when it will next try to connect
        self.overran = False  # its last session was ended for taking too long over a message
        self.process: simpy.Process | None = None

    @abstractmethod
    def session(self, first: bool) -> Steps:
        """Connect and work. In the `first` session the connection is already open."""

    @abstractmethod
    def deliver(self, entry: Entry) -> None: ...

    @abstractmethod
    def has_plans(self) -> bool:
        """Whether it will do something new even if no message reaches it."""

    @abstractmethod
    def is_busy(self) -> bool:
        """Whether it has begun something that it would finish before it stops."""

    def wind_down(self) -> None:  # noqa: B027
        """It is told to stop, and so takes on nothing new."""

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

    def forget(self, is_gone: bool) -> None:  # noqa: B027
        """Let go of what belonged to the connection or, when the process is gone, to that."""

    # Its life.

    @property
    def running(self) -> bool:
        return len(self.uptimes) % 2 == 1

    @running.setter
    def running(self, running: bool) -> None:
        if running != self.running:
            self.uptimes.append(self.clock.now)

    def boot(self) -> None:
        if self.is_wanted and not self.running and not self.faults:
            self.running = True
            self._begin(first=True)

    def start(self) -> None:
        if self.stopping:
            self.stopping.callbacks.append(lambda _: self.start())
        elif self.is_wanted and not self.running:
            for fault in self.faults:
                self.trace.note(Kind.RECOVERED, client=self.name, detail=fault)
            self.running, self.faults = True, []
            self._begin(first=False)

    def crash(self, fault: Fault = Fault.CRASH) -> None:
        self._note_fault(fault)
        self._go_down(Cause.CONNECTION_LOST)

    def stop(self, fault: Fault | None = None) -> simpy.Event:
        """Finish what is begun, within the grace, and close. To be scaled down is no fault."""
        if fault:
            self._note_fault(fault)
        if self.stopping:
            return self.stopping
        stopped = self.stopping = self.clock.event()
        self.clock.call(self.clock.now + self.grace, self._end_grace, stopped)
        self.wind_down()
        self.stop_if_done()
        return stopped

    def stop_if_done(self) -> None:
        if self.stopping and not self.is_busy():
            self._go_down(Cause.CONNECTION_CLOSED)

    def _end_grace(self, stopped: simpy.Event) -> None:
        if self.stopping is stopped:
            self.kill()

    def kill(self) -> None:
        self.trace.note(Kind.KILLED, client=self.name)
        self._go_down(Cause.CONNECTION_LOST)

    def _note_fault(self, fault: Fault) -> None:
        """Nothing more can happen to one that is down already."""
        if fault not in self.faults and (self.running or (self.is_wanted and not self.faults)):
            self.trace.note(Kind.FAULT, client=self.name, detail=fault)
            self.faults.append(fault)

    def _go_down(self, cause: Cause) -> None:
        self.running = False
        self._end(cause)
        self.forget(is_gone=True)
        if self.stopping:
            self.stopping.succeed()
            self.stopping = None

    def disconnected(self, link: Link) -> None:
        if self.online and link is self.link:
            self._end(Cause.CONNECTION_LOST)
            self.forget(is_gone=False)
            if self.stopping:
                self.stop_if_done()
            else:
                self._begin(first=False, failed=True)

    def _begin(self, first: bool, failed: bool = False) -> None:
        self.follow(self._live(first, failed))

    def follow(self, steps: Steps) -> None:
        """Go through steps that take time, as a SimPy process that a crash or a lost connection interrupts."""

        def process() -> Steps:
            with suppress(simpy.Interrupt):
                yield from steps

        self.process = self.clock.process(process())

    def _end(self, cause: Cause) -> None:
        self.session_number += 1
        if self.online:
            self.online = False
            self.link.drop(cause)
        self.interrupt()

    def interrupt(self) -> None:
        if self.process and self.process.is_alive and self.process is not self.clock.active_process:
            self.process.interrupt()
        self.process = None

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
