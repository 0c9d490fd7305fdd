"""The broker as a whole: its clock, its connections, restarts and alarms."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from rabbitsim.broker.clock import Clock
from rabbitsim.broker.dead_letter import is_cycle
from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.broker.events import Close
from rabbitsim.broker.message import Message
from rabbitsim.broker.vhost import VirtualHost
from rabbitsim.model.trace import SECOND, Kind, Trace

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection


class Node:
    def __init__(self, vhost: str = "/", new_trace: Callable[[Clock], Trace] = Trace) -> None:
        self.env = Clock()
        self.trace = new_trace(self.env)
        self.running = True
        self.connections: dict[Connection, None] = {}  # a set that keeps its order
        self.alarms: list[str] = []
        self.consumer_timeout = 30 * 60 * SECOND
        self.started = datetime(2025, 1, 1, tzinfo=UTC)  # the date at time 0, fixed so that runs repeat
        self._names = Counter[str]()
        self.vhost = VirtualHost(self, vhost)

    def date(self, time: int | None = None) -> datetime:
        """In whole seconds, as AMQP timestamps are."""
        return self.started + timedelta(seconds=(self.env.now if time is None else time) // SECOND)

    def new_name(self, prefix: str) -> str:
        """RabbitMQ makes random names. These count, so that runs repeat and pictures stay readable."""
        self._names[prefix] += 1
        return f"{prefix}{self._names[prefix]}"

    def republish(self, message: Message, number: int, from_queue: str) -> None:
        """Route a dead letter. Nobody is told if it has nowhere to go."""
        route = self.vhost.router.route(message)
        self.trace.note(Kind.ROUTED, number, from_queue, detail=route)
        if not route.queues:
            self.trace.note(Kind.LOST, number, detail="unroutable dead letter")
        for name in route.queues:
            if is_cycle(message, name):
                self.trace.note(Kind.LOST, number, detail="dead-letter cycle")
            else:
                self.vhost.queues[name].enqueue(message, number)

    def stop(self) -> None:
        if not self.running:
            return
        self.running = False
        self.trace.note(Kind.FAULT, detail="restart")
        error = AmqpError(Code.CONNECTION_FORCED, "broker forced connection closure with reason 'shutdown'")
        for connection in list(self.connections):
            connection.outbox(Close(None, error))
            connection.close("restart")
        self.vhost.forget_transient()

    def start(self) -> None:
        if self.running:
            return
        self.running = True
        self.trace.note(Kind.RECOVERED, detail="restart")
        for queue in list(self.vhost.queues.values()):
            queue.recover()

    def raise_alarm(self, resource: str) -> None:
        """`resource` is "memory" or "disk". Until the alarm clears, a connection is blocked when it publishes."""
        self.alarms.append(resource)
        self.trace.note(Kind.FAULT, detail=f"{resource} alarm")

    def clear_alarm(self, resource: str) -> None:
        self.alarms.remove(resource)
        self.trace.note(Kind.RECOVERED, detail=f"{resource} alarm")
        if not self.alarms:
            for connection in list(self.connections):
                connection.unblock()
