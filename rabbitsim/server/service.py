"""The listening socket, and the broker behind it with its clock kept at wall time."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import Any, cast

from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.broker.node import Node
from rabbitsim.model.environment import advance_to
from rabbitsim.model.run import Run
from rabbitsim.model.trace import SECOND
from rabbitsim.model.versions import DEFAULT_VERSION, Version
from rabbitsim.server.limits import MOST_FACTS, BoundedTrace, Memory
from rabbitsim.server.log import LiveLog
from rabbitsim.server.port import listen, port_of
from rabbitsim.server.session import Session

TICK_SECONDS = 0.25
ALARM_ENDS_AT = 0.9  # of the memory limit
NUMBERED_APART = 20
LONGEST_NAME = 60
LIBRARIES = {"pika python client library": "pika", "rabbitmq": "client"}


class Server:
    def __init__(self, show: Callable[[str], None], version: Version = DEFAULT_VERSION) -> None:
        """`show` takes the lines of the live log."""
        self.node = Node(new_trace=BoundedTrace, version=version)
        self.node.started = datetime.now(UTC)
        self.trace = cast(BoundedTrace, self.node.trace)
        self.memory = Memory()
        self.log = LiveLog(self.node, show)
        self.recording: Run | None = None  # once it is full
        self.sessions: set[Session] = set()
        self.unflushed: set[Session] = set()
        self._started = time.perf_counter_ns()  # on Windows, monotonic_ns moves in steps of 16 ms
        self._unnamed = Counter[str]()
        self._listeners: list[asyncio.Server] = []
        self._timer: asyncio.TimerHandle | None = None

    async def listen(self, port: int) -> int:
        """On loopback only. Returns the port, which the system picks if `port` is 0."""
        self._listeners = await listen(port, lambda: Session(self))
        self._ticker = asyncio.create_task(self._tick())
        return port_of(self._listeners[0])

    def run_so_far(self) -> Run:
        return self.recording or self.node.run_so_far()

    async def stop(self) -> Run:
        """Returns the recording as it stood before the clients were sent away."""
        self._ticker.cancel()
        for listener in self._listeners:
            listener.close()
        self._wake()
        self.log.finish()
        run = self.run_so_far()
        for session in list(self.sessions):
            session.close(AmqpError(Code.CONNECTION_FORCED, "broker forced connection closure with reason 'shutdown'"))
            session.flush()
        await asyncio.sleep(0.1)  # for their goodbyes
        for session in list(self.sessions):
            session.transport.abort()
        await asyncio.sleep(0)
        if self._timer:
            self._timer.cancel()
        return run

    @contextmanager
    def turn(self, session: Session | None = None) -> Iterator[None]:
        """Around all use of the broker: first its clock catches up, and afterwards what it has to say is sent."""
        env = self.node.env
        advance_to(env, max(env.now, time.perf_counter_ns() - self._started))
        yield
        if session:
            self.unflushed.add(session)
        self.between_frames()
        while self.unflushed:
            self.unflushed.pop().flush()
        self.log.catch_up()
        if self._timer:
            self._timer.cancel()
        if (wait := (env.peek() - env.now) / SECOND) < TICK_SECONDS * 2:
            self._timer = asyncio.get_running_loop().call_later(wait, self._wake)

    def _wake(self) -> None:
        with self.turn():
            pass

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            with self.turn():
                for session in list(self.sessions):
                    session.tick()

    def between_frames(self) -> None:
        """Here no method of the broker is under way, so every message is accounted for."""
        self.trace.pause()
        if self.memory.used > self.memory.limit and not self.node.alarms:
            self.node.raise_alarm("memory")
            self.log.say(f"Memory alarm: over {self.memory.limit / 2**20:g} MiB of messages. Publishers wait.", True)
        elif self.node.alarms and self.memory.used <= ALARM_ENDS_AT * self.memory.limit:
            self.node.clear_alarm("memory")
        if self.recording:
            for kept in (self.node.reply_queues, self.node.findings):
                kept.clear()
        elif self.trace.is_full() or len(self.node.reply_queues) >= MOST_FACTS:
            why = f"The recording was full after {len(self.trace.due) - 1:,} messages, and leaves out what came later."
            self.recording, self.trace.is_recording = replace(self.node.run_so_far(), stopped=why), False
            self.log.say("The recording is full. The broker goes on, but this log and the report end here.", True)

    def name_for(self, client: Mapping[str, Any]) -> str:
        """Its connection name, or else its library and a number. No two open connections share a name."""
        taken = {connection.name for connection in self.node.connections}
        if name := str(client.get("connection_name") or "")[:LONGEST_NAME]:
            if name not in taken:
                return name
            first = 2
        else:
            product = str(client.get("product") or "client").lower()[:LONGEST_NAME]
            name = LIBRARIES.get(product, product)
            # Later ones reuse free numbers, or a client that connects for each message would fill the diagram.
            first = self._unnamed[name] = min(self._unnamed[name], NUMBERED_APART) + 1
        return next(each for number in count(first) if (each := f"{name}-{number}") not in taken)
