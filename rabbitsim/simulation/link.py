"""A client's channel over a simulated TCP connection: a delay and a bandwidth each way, in order and pipelined."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import simpy

from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError, MustWait, WrongState
from rabbitsim.broker.events import Blocked, Cancel, Close, Confirm, Event, Return
from rabbitsim.broker.heartbeat import Heartbeat
from rabbitsim.broker.host import Host
from rabbitsim.broker.pending import CREDIT
from rabbitsim.clients.channel import Steps
from rabbitsim.clients.client import Client
from rabbitsim.clients.rpc import RpcClient
from rabbitsim.model.environment import call_at
from rabbitsim.model.handshake import RoundTrip, connecting
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.message import Message
from rabbitsim.model.topology import DIRECT_REPLY_TO, Table
from rabbitsim.model.trace import NodeName
from rabbitsim.preflight.direct_channel import DirectChannel
from rabbitsim.simulation.cpu import TIME_SLICE
from rabbitsim.simulation.peers import Peers
from rabbitsim.simulation.reader import Operation, Reader
from rabbitsim.simulation.silence import Silence

if TYPE_CHECKING:
    from rabbitsim.simulation.network import Network

T = TypeVar("T")

SOCKET_BUFFERS = 2_500_000  # the bytes that the kernels at both ends take before a write blocks
FRAMING = 100  # the bytes around each body


class Link(DirectChannel):
    # CPython reads attributes quickly only while an object's dict has at most 30, so these are kept out of the dict.
    __slots__ = ("clock", "cluster", "host", "network", "peers", "reader", "silence")

    def __init__(self, network: "Network", client: Client[Any], host: Host) -> None:
        super().__init__(network, client)
        self.network, self.env, self.clock = network, network.env, network.clock
        self.cluster, self.host, self.reader = network.cluster, host, Reader(network.env, network.cpus[host])
        self.peers, self.silence = Peers(network, host), Silence(self)
        self.is_connecting = self.has_lost_node = False
        self.upload, self.download = network.wires[client.name]
        self.up, self.down = client.rtt // 2, client.rtt - client.rtt // 2  # the delay in each direction
        self.turnaround = network.turnaround
        self.tls_cost = network.costs.tls_message if client.spec.tls else 0  # for each message, in either direction
        self.delivery_cost = network.delivery_cost + self.tls_cost
        self.is_listening = True  # until the client drops the connection, or the broker goes down
        self._in_flight = deque[list[Event]]()  # on their way to the client. The events of one list arrive together
        self._last_arrival = -1
        self.heartbeat: Heartbeat | None = None
        self._blockage: object = None  # stands for the period in which the client sends no heartbeats

    # From the client to the broker.

    def send(self, operation: Operation, argument: Any, size: int = 0, is_for_queue: bool = True) -> int:
        """Return for how long the frame waits for the wire. Even a small frame cannot overtake a large frame."""
        leaves = self.upload.carry(now := self.clock.now, size)
        self.reader.add(now, leaves + self.up + (self.peers.hop if is_for_queue else 0), operation, argument)
        return leaves - now

    def call(self, method: str, action: Callable[[], T]) -> Steps[T]:
        if self.cluster.is_disturbed:  # the node may be down, and only a real attempt finds that out
            self.skips_delays = False
        if not self.skips_delays:
            *earlier, last = connecting(self.client.spec.tls) if method == "connection.open" else [method]
            is_recorded = self.client.is_flapping
            for name in earlier:
                yield self.round_trip(name, lambda: None, is_recorded)
            return (yield self.round_trip(last, action, is_recorded))  # type: ignore[no-any-return]
        try:
            return action()
        except AmqpError as error:
            self.send_to_client(Close(self.channel, error))
            return (yield self.env.event())  # type: ignore[no-any-return]  # the Close ends this wait, and the session

    def round_trip(self, method: str, action: Callable[[], object], is_recorded: bool) -> simpy.Event:
        """Return an event that happens when the reply is back. Its value is what `action` returned at the broker."""
        reply, cost = self.env.event(), self.network.method_costs.get(method, 0)

        def work(remaining: int) -> int | None:
            is_accepting = self.node.running and self.host.is_running and not self.host.is_drained
            if not (self.connection.is_open if self.connection else is_accepting and self.is_listening):
                self.has_lost_node |= not is_accepting
                call_at(self.env, self.env.now + self.down, lambda: self.client.on_disconnect(self))
                return 0
            if remaining > TIME_SLICE:
                self.reader.requests.insert(1, (self.env.now, work, remaining - TIME_SLICE))
                return TIME_SLICE
            if is_recorded:
                self.node.trace.note(Kind.ROUND_TRIP, client=self.client.name, detail=RoundTrip(method))
            try:
                result = action()
                handover = self.network.costs.turnaround if cost else 0  # real work is handed to another process
                back_at = self.env.now + remaining + handover + self.down
                call_at(self.env, back_at, lambda: self.is_listening and reply.succeed(result))
            except AmqpError as error:
                self.send_to_client(Close(self.channel, error))
            except MustWait:
                return self._wait_for_cluster() if self.is_listening else 0
            except WrongState:
                pass  # the broker has closed the channel, and the news is on its way to the client
            return remaining

        self.send(work, cost, is_for_queue=False)
        return reply

    def _wait_for_cluster(self) -> int | None:
        """Leave the request in the socket. Everything that the client writes later waits behind it."""
        self.cluster.at_next_change(self.reader.resume)
        return None

    def basic_publish(self, message: Message, copy: int, mandatory: bool = False) -> simpy.Event | None:
        if not self.is_open:
            self.client.on_lost_publish(copy)
            return None
        wait = self.send(self._publish, (message, copy, mandatory), message.size)
        room = SOCKET_BUFFERS // (message.size + FRAMING) or 1
        return self._until_room(room, wait) if wait or len(self.reader.requests) >= room else None

    def _until_room(self, room: int, wait: int) -> simpy.Event | None:
        """A write returns when the buffers can hold what the broker has not read, and what the wire has not carried."""
        requests = self.reader.requests
        if len(requests) >= room and requests[room - 1][0] <= self.env.now:
            self.reader.has_read = self.reader.has_read or self.env.event()
            return self.reader.has_read
        wait -= self.upload.time_for(SOCKET_BUFFERS)
        return self.env.timeout(wait) if wait > 0 else None

    def _publish(self, request: tuple[Message, int, bool]) -> int | None:
        message, copy, mandatory = request
        if not self.has_channel:  # the connection broke before a proxy's channel was open, or while its node was frozen
            self.client.on_lost_publish(copy)
            return 0
        channel = self.channel
        if self.node.alarms and channel.is_open and not channel.connection.may_publish():
            return None
        if self.cluster.is_disturbed and len(channel.pending.copies) >= CREDIT:
            return self._wait_for_cluster()
        try:
            route = channel.basic_publish(message, mandatory, copy)
        except (AmqpError, WrongState) as error:
            if isinstance(error, AmqpError):
                self.send_to_client(Close(channel, error))
            self.client.on_lost_publish(copy)
            return 0
        peers = self.peers
        if peers.changes != self.cluster.changes:
            peers.refresh()
        own_cost, others = peers.costs.get(route) or peers.add_route(route, message, channel.confirming)
        for cpu, cost in others:
            cpu.spend_for_peer(self.clock.now, cost)
        return own_cost + self.tls_cost

    def _bind(self, queue: str, exchange: str, routing_key: str, arguments: Table) -> None:
        self._recover_topology(exchange in self.node.vhost.exchanges)
        super()._bind(queue, exchange, routing_key, arguments)

    def _consume(self, queue: str, auto_ack: bool, exclusive: bool, arguments: Table | None) -> None:
        if isinstance(self.client, RpcClient):
            self.node.reply_queues.update({queue} - {DIRECT_REPLY_TO})
        else:
            self._recover_topology(queue in self.node.vhost.queues)
            if self.network.is_retrying_endless and not self._can_reach(queue):
                raise MustWait
            self.peers.add_subscription(queue)
            if queue in self.network.quorum_queues:
                self.turnaround = self.network.turnaround + self.network.costs.quorum
            if self.skips_delays:  # the consumer misses nothing from its start on, but hears nothing before consume-ok
                self._arrive_at(self.env.now, self.env.now + self.client.rtt + self.turnaround)
        super()._consume(queue, auto_ack, exclusive, arguments)

    def _can_reach(self, queue: str) -> bool:
        found = self.node.vhost.queues.get(queue)
        return not found or found.placement.delivers_to(self.host)

    def _recover_topology(self, exists: bool) -> None:
        """A consumer declares what is gone when it comes back, or when it finds that what it needs does not exist."""
        if not (self.skips_delays and exists):
            self.network.declare_missing()

    # From the broker to the client.

    def send_to_client(self, event: Event) -> None:
        if self.cluster.is_disturbed and self.silence.holds(event):
            return
        leaves, peers = (now := self.clock.now), self.peers
        if isinstance(event, Entry):
            if peers.changes != self.cluster.changes:
                peers.refresh()
            leaves += self.turnaround + peers.delivery_delay
            if self.is_listening:
                leaves = self.download.carry(leaves, event.message.size)
        elif isinstance(event, Confirm):
            leaves += self.network.confirm_delay(self.client) + peers.confirm_delay
        elif isinstance(event, Close):
            self.has_lost_node |= not event.channel
            if not (self.node.running and self.host.is_running):
                self.break_off()
            if not (self.node.running and self.host.accepts_connections):
                self.reader.resume()
        elif event == Blocked(None):
            self.reader.resume()
        self._arrive_at(now, leaves + self.down).append(event)

    def _arrive_at(self, now: int, time: int) -> list[Event]:
        """Return the list of events that arrive at this time, or later because they cannot overtake others."""
        if time > self._last_arrival or not self._in_flight:
            self._in_flight.append([])
            self._last_arrival = time
            simpy.Timeout(self.env, time - now).callbacks.append(self._receive)
        return self._in_flight[-1]

    def _receive(self, _: object = None) -> None:
        for event in self._in_flight.popleft() if self._in_flight else ():
            if not isinstance(event, Entry):
                self._notify(event)
            elif not self.is_listening:
                self.client.on_lost_delivery(self.delivery_of(event))
            else:
                if event.consumer.auto_ack:  # no ack will come to pay for this delivery
                    self.reader.cpu.charge(self.delivery_cost)
                self.client.on_delivery(self.delivery_of(event))

    def _notify(self, event: Event) -> None:
        if not self.is_listening:
            return
        if isinstance(event, Confirm | Return):
            self.node.trace.note(event.kind, event.copy, client=self.client.name)
        if isinstance(event, Confirm):
            self.client.on_confirm(event.copy)
        elif isinstance(event, Cancel):
            self.client.on_cancel(self)
        elif isinstance(event, Close):
            self.client.on_disconnect(self)

    # The end of the connection.

    def drop(self, cause: Cause) -> None:
        """The broker first reads what the client wrote before."""
        self._stop_listening()
        super().drop(cause)
        if self.cluster.is_disturbed:  # nobody wants the reply to a request that is waiting
            self.reader.resume()

    def break_off(self) -> None:
        """The broker's end is gone, and what is on the wire is lost."""
        self.has_lost_node = True
        self._stop_listening()
        call_at(self.env, self.env.now + self.down, lambda: self.client.on_disconnect(self))

    def _stop_listening(self) -> None:
        """What still waits for the wire will not be sent. It counts as lost when the rest would have arrived."""
        if self.is_listening:
            self.is_listening = False
            self.silence.release()
            self.download.clear(self.env.now)
            call_at(self.env, self.env.now + self.up + self.turnaround + self.down, self._receive_all)

    def _receive_all(self) -> None:
        while self._in_flight:
            self._receive()

    # Heartbeats. They need events only while the client is silent.

    def connection_open(self, heartbeat: int = 0) -> Steps[None]:
        if self.cluster.is_disturbed:
            yield from self._wait_for_any_node()
        self.is_connecting = True
        if self.host.is_frozen:
            self.silence.watch()
        yield from super().connection_open()
        self.is_connecting = False
        self.heartbeat = Heartbeat(heartbeat, self.env.now) if heartbeat else None
        if self.host.is_frozen:
            self.silence.watch()

    def _connect(self) -> None:
        super()._connect()
        if len(self.cluster.hosts) > 1 and not self.client.is_flapping:
            self.node.trace.note(Kind.CONNECTED, client=self.client.name, detail=NodeName(self.host.name))

    def _wait_for_any_node(self) -> Steps[None]:
        """While no node accepts connections, the client tries at every interval. Those tries need no events."""
        began, interval = self.env.now, self.client.spec.reconnect
        while interval and not any(host.accepts_connections for host in self.cluster.hosts):
            self.skips_delays = False  # the client is late now, and the broker may be down again at its next try
            self.cluster.at_next_change((change := self.env.event()).succeed)
            yield change
            yield self.env.timeout((began - self.env.now) % interval)

    def set_silent(self, is_silent: bool) -> None:
        now, heartbeat = self.env.now, self.heartbeat
        if not heartbeat or is_silent == bool(self._blockage):
            return
        self._blockage = blockage = object() if is_silent else None
        # An idle client beats twice in each interval.
        last_beat = now - (now - heartbeat.started) % (heartbeat.interval // 2) if is_silent else now
        heartbeat.hear(max(heartbeat.last_heard, last_beat))
        if is_silent:
            call_at(self.env, heartbeat.drops_at, lambda: self._check_heartbeat(blockage))

    def _check_heartbeat(self, blockage: object) -> None:
        if blockage is not self._blockage or not (self.is_open and self.heartbeat and self.connection):
            return
        if self.connection.blocked:
            self.heartbeat = Heartbeat(self.heartbeat.interval, self.env.now)
            call_at(self.env, self.heartbeat.drops_at, lambda: self._check_heartbeat(blockage))
        else:
            self._hang_up(Cause.MISSED_HEARTBEATS)
            self.break_off()
