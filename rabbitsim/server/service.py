"""The server: a listening socket, and behind it a broker whose clock follows real time."""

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
from rabbitsim.server.limits import MAX_FACTS, BoundedTrace, Memory
from rabbitsim.server.log import LiveLog
from rabbitsim.server.port import listen, port_of
from rabbitsim.server.session import Session

TICK_SECONDS = 0.25
ALARM_ENDS_AT = 0.9  # a fraction of the memory limit
MAX_UNIQUE_NUMBER = 20  # this many unnamed clients of one library get a number that is never reused
MAX_NAME_LENGTH = 60
LIBRARIES = {"pika python client library": "pika", "rabbitmq": "client"}


class Server:
    def __init__(self, show: Callable[[str], None], version: Version = DEFAULT_VERSION) -> None:
        """`show` is called with each line of the live log."""
        self.node = Node(new_trace=BoundedTrace, version=version)
        self.node.started = datetime.now(UTC)
        self.trace = cast(BoundedTrace, self.node.trace)
        self.memory = Memory()
        self.log = LiveLog(self.node, show)
        self.recording: Run | None = None  # set when the trace is full
        self.sessions: set[Session] = set()
        self.unflushed: set[Session] = set()
        self._started = time.perf_counter_ns()  # on Windows, monotonic_ns moves in steps of 16 ms
        self._unnamed = Counter[str]()
        self._listeners: list[asyncio.Server] = []
        self._timer: asyncio.TimerHandle | None = None

    async def listen(self, port: int) -> int:
        """Listen on loopback only, and return the port. If `port` is 0, the system picks a free port."""
        self._listeners = await listen(port, lambda: Session(self))
        self._ticker = asyncio.create_task(self._tick())
        return port_of(self._listeners[0])

    def run_so_far(self) -> Run:
        return self.recording or self.node.run_so_far()

    async def stop(self) -> Run:
        """Stop the server, and return the recording as it was before the clients were disconnected."""
        self._ticker.cancel()
        for listener in self._listeners:
            listener.close()
        self._wake()
        self.log.finish()
        run = self.run_so_far()
        for session in list(self.sessions):
            session.close(AmqpError(Code.CONNECTION_FORCED, "broker forced connection closure with reason 'shutdown'"))
            session.flush()
        await asyncio.sleep(0.1)  # give the clients time to answer with connection.close-ok
        for session in list(self.sessions):
            session.transport.abort()
        await asyncio.sleep(0)
        if self._timer:
            self._timer.cancel()
        return run

    @contextmanager
    def using_broker(self, session: Session | None = None) -> Iterator[None]:
        """Wrap every use of the broker: advance its clock first, and send its output to the clients afterwards."""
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
        with self.using_broker():
            pass

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            with self.using_broker():
                for session in list(self.sessions):
                    session.tick()

    def between_frames(self) -> None:
        """Check the limits. No broker method is running at this point, so every message is accounted for."""
        self.trace.pause()
        if self.memory.used > self.memory.limit and not self.node.alarms:
            self.node.raise_alarm("memory")
            self.log.write(f"Memory alarm: over {self.memory.limit / 2**20:g} MiB of messages. Publishers wait.", True)
        elif self.node.alarms and self.memory.used <= ALARM_ENDS_AT * self.memory.limit:
            self.node.clear_alarm("memory")
        if self.recording:
            for items in (self.node.reply_queues, self.node.findings):
                items.clear()
        elif self.trace.is_full() or len(self.node.reply_queues) >= MAX_FACTS:
            messages = len(self.trace.due) - 1
            reason = f"The recording was full after {messages:,} messages, and leaves out what came later."
            self.recording, self.trace.is_recording = replace(self.node.run_so_far(), stopped=reason), False
            self.log.write("The recording is full. The broker goes on, but this log and the report end here.", True)

    def connection_name(self, client: Mapping[str, Any]) -> str:
        """Return the name that the client gave, or else its library and a number. Open connections get unique names."""
        taken = {connection.name for connection in self.node.connections}
        if name := str(client.get("connection_name") or "")[:MAX_NAME_LENGTH]:
            if name not in taken:
                return name
            first = 2
        else:
            product = str(client.get("product") or "client").lower()[:MAX_NAME_LENGTH]
            name = LIBRARIES.get(product, product)
            # Later clients reuse free numbers. Otherwise, one connection per message would fill the diagram.
            first = self._unnamed[name] = min(self._unnamed[name], MAX_UNIQUE_NUMBER) + 1
        return next(each for number in count(first) if (each := f"{name}-{number}") not in taken)
