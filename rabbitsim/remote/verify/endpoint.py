"""A real broker as a scenario's clients reach it. This class also makes the stand-ins, and removes them again."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import simpy

from rabbitsim.clients.client import Client
from rabbitsim.clients.publisher import Publisher
from rabbitsim.errors import InputError
from rabbitsim.model.environment import call_at
from rabbitsim.model.topology import Binding, Exchange, Queue
from rabbitsim.model.trace import MILLISECOND, Trace
from rabbitsim.remote.verify.admin import Admin, close_all, declaring
from rabbitsim.remote.verify.clock import Clock
from rabbitsim.remote.verify.connection import Connection, Dialler, Then
from rabbitsim.remote.verify.link import RealLink, RealProxyLink
from rabbitsim.remote.verify.load import Meter
from rabbitsim.remote.verify.messages import Messages
from rabbitsim.remote.verify.mirror import Mirror
from rabbitsim.remote.verify.plan import Plan
from rabbitsim.simulation.wire import Wire

BLOCKED = "The run was stopped at once, because the broker blocked verify's publishers: {reason}."


class Halted(Exception):
    """The run must end before it has begun."""


class RealEndpoint:
    down_until: int | None = None

    def __init__(self, plan: Plan, expires: int) -> None:
        """`expires` is the time after which an unused queue deletes itself."""
        self.plan, self.stand_ins, self.round_trips = plan, plan.stand_ins, plan.found.round_trips
        self.shortest_publish, self._expires_ms = plan.model.shortest_publish, expires // MILLISECOND
        self.diallers = [Dialler(each) for each in plan.addresses]
        self.clock = Clock(self.fail)
        self.env, self.trace = self.clock.env, Trace(self.clock.env, sees_clients=True)
        self.meter = Meter(plan.caps, lambda: self.env.now, self.stop)
        self.mirror = Mirror(self.trace, plan.model.node.vhost, self.meter.count)
        self.queue_names = dict(self.stand_ins.queues)  # the real name of each queue, the clients' own queues included
        self.messages = Messages(self.stand_ins, self.mirror, self.queue_names)
        self.arrived = Counter[str]()  # by queue: the deliveries that were read, even if SimPy has not seen them yet
        self.closings: dict[str, None] = {}  # the reasons for which the broker has closed a client's channel
        self.admins: list[Admin] = []  # by node
        self.connections: set[Connection] = set()  # all others
        self.error: BaseException | None = None
        self.stopped: str | None = None
        self.is_blocked = False
        self.ended = asyncio.Event()
        self._made: dict[str, Exchange | Queue] = {}  # all that may exist on the broker, by name
        self._own_queue_numbers = count(1)
        self._tasks: set[asyncio.Task[None]] = set()

    # Ending the run. The first reason counts.

    def stop(self, reason: str | None = None) -> None:
        if not self.ended.is_set():
            self.stopped = reason
            self.clock.stop()
            self.ended.set()

    def fail(self, error: BaseException) -> None:
        if not self.ended.is_set():
            self.error = error
            self.stop()

    def check(self) -> None:
        if self.ended.is_set():
            raise Halted

    # What clients ask for. See `clients.channel.Endpoint`.

    def new_channel(self, client: Client[Any]) -> RealLink:
        has_proxy = isinstance(client, Publisher) and client.spec.proxy
        node = self.plan.model.first_hosts[client.name].index % len(self.diallers)
        return (RealProxyLink if has_proxy else RealLink)(self, client, node)

    def has_exchange(self, name: str) -> bool:
        return self.plan.model.has_exchange(name)

    def declare_missing(self) -> None:
        self.declare_again(filter(self.stand_ins.may_vanish, self.stand_ins.queues))

    def messages_in(self, queues: Sequence[str], with_unacked: bool) -> int:
        return sum(self.mirror.ready[name] + with_unacked * self.mirror.unacked[name] for name in queues)

    # What links ask for.

    def wires_of(self, client: Client[Any]) -> tuple[Wire, Wire]:
        """The real link is slowed only if the scenario asks for a bandwidth."""
        if client.spec.bandwidth or "bandwidth" in self.plan.scenario.model_fields_set:
            return self.plan.model.wires[client.name]
        return Wire(math.inf), Wire(math.inf)

    def connect(self, link: RealLink, heartbeat_seconds: int, on_open: Then) -> Connection:
        def on_close(error: BaseException) -> None:
            self.connections.discard(connection)
            link.on_close(error)

        def on_failure(error: InputError) -> None:
            self.connections.discard(connection)
            if link.is_listening:  # otherwise the client has crashed while it connected
                self.fail(error)

        name = f"{self.stand_ins.prefix}{link.client.name}"
        connection = self.diallers[link.node].connect(name, heartbeat_seconds, on_open, on_failure, on_close)
        return self.watch(connection)

    def watch(self, connection: Connection) -> Connection:
        def on_blocked(_: object, frame: Any) -> None:
            self.is_blocked = True
            self.stop(BLOCKED.format(reason=frame.method.reason))

        connection.add_on_connection_blocked_callback(on_blocked)
        self.connections.add(connection)
        return connection

    def hang_up(self, connection: Connection, is_crash: bool) -> None:
        """What a client wrote before it crashed is in the kernel's hands, and still goes out."""
        if connection.is_open and not is_crash:
            connection.close()
        elif connection.unsent_bytes:
            call_at(self.env, self.env.now + MILLISECOND // 10, lambda: self.hang_up(connection, is_crash))
        elif not connection.is_closing:
            connection.abort()

    def add_own_queue(self, begins: str, stand_in: str, takes_replies: bool) -> str:
        """Return the name that the queue has in the trace."""
        name = f"{begins}{next(self._own_queue_numbers)}"
        self.queue_names[name] = stand_in
        self.mirror.add_queue(Queue(name, durable=False, exclusive=True))
        if takes_replies:
            self.mirror.reply_queues.add(name)
        return name

    def declare_again(self, queues: Iterable[str]) -> simpy.Event:
        done = self.env.event()
        self.in_task(self._declare_queues(list(queues))).add_done_callback(lambda _: self.clock.happen(done.succeed))
        return done

    def in_task(self, work: Awaitable[None]) -> asyncio.Task[None]:
        """Do some work beside the run. The clean-up waits for that work."""

        async def guarded() -> None:
            try:
                await work
            except (InputError, Halted) as error:
                self.fail(error)

        self._tasks.add(task := asyncio.create_task(guarded()))
        task.add_done_callback(self._tasks.discard)
        return task

    # Making the stand-ins, and removing them.

    async def set_up(self) -> None:
        stand_ins = self.stand_ins
        for dialler in self.diallers:
            self.admins.append(await Admin(dialler, self.fail).open(f"{stand_ins.prefix}admin"))
        anchors = {each.source: each for each in stand_ins.anchors()}
        await self._declare(stand_ins.exclusive_queue(stand_ins.anchor))
        for exchange in stand_ins.all_exchanges():
            await self._declare(exchange)
            # Bind it at once, because auto-delete does not remove an exchange that was never bound.
            if exchange.name in anchors:
                await self._declare(anchors[exchange.name])
        await self._declare_queues(stand_ins.queues)
        for name in stand_ins.exchanges:
            for binding in stand_ins.bindings_to(name, to_exchange=True):
                await self._declare(binding)

    async def _declare_queues(self, names: Iterable[str]) -> None:
        for name in names:
            leader = self.plan.model.node.vhost.queues[name].placement.leader
            queue = self.stand_ins.queue(name, self._expires_ms)
            await self._declare(queue, leader.index % len(self.admins) if leader else 0)
            for binding in self.stand_ins.bindings_to(name, to_exchange=False):
                await self._declare(binding)

    async def _declare(self, value: Exchange | Queue | Binding, node: int = 0) -> None:
        """A request that is under way is never abandoned. Otherwise its queue could appear after the clean-up."""
        self.check()
        if not isinstance(value, Binding):
            self._made[value.name] = value
        await self.admins[node].call(declaring(value))

    async def clean_up(self) -> list[str]:
        """Close every connection and delete every stand-in. Return the names that could not be deleted."""
        self.stop()
        await asyncio.gather(*self._tasks)
        await close_all(list(self.connections), patience=0 if self.is_blocked else 2)
        self._made.pop(self.stand_ins.anchor, None)  # it is exclusive, and goes with its connection
        for admin in self.admins:
            await self._delete_all(admin)
        for dialler in self.diallers:  # a new connection may work where an old connection was lost
            with suppress(InputError):
                if self._made:
                    self.admins.append(await Admin(dialler).open(f"{self.stand_ins.prefix}clean-up"))
                    await self._delete_all(self.admins[-1])
        for admin in self.admins:
            await admin.close()
        return list(self._made)

    async def _delete_all(self, admin: Admin) -> None:
        for value in reversed(list(self._made.values())):
            with suppress(InputError):
                await admin.delete(value)
                del self._made[value.name]
