"""A client's channel with no network and no delay. The simulation's link adds both to it."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import CHANNEL_MAX, Connection
from rabbitsim.broker.consumer import Consumer
from rabbitsim.broker.entry import Entry
from rabbitsim.broker.events import Event
from rabbitsim.broker.node import Node
from rabbitsim.broker.vhost import BUILT_IN_EXCHANGES
from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.client import Client
from rabbitsim.model.life import Cause
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Table, Topology
from rabbitsim.preflight.declarations import declare

T = TypeVar("T")


class DirectEndpoint:
    down_until: int | None = None
    shortest_publish = 0

    def __init__(self, node: Node, topology: Topology) -> None:
        self.node, self.env, self.trace, self.topology = node, node.env, node.trace, topology
        self.channels: dict[str, DirectChannel] = {}  # each client's latest channel
        self.sent = deque[tuple[DirectChannel, Event]]()  # events from the broker that no client has read yet

    def new_channel(self, client: Client[Any]) -> "DirectChannel":
        self.channels[client.name] = DirectChannel(self, client)
        return self.channels[client.name]

    def has_exchange(self, name: str) -> bool:
        return any(each.name == name for each in (*BUILT_IN_EXCHANGES, *self.topology.exchanges))

    def declare_missing(self) -> None:
        vhost, topology = self.node.vhost, self.topology
        has_exchanges = all(each.name in vhost.exchanges for each in topology.exchanges)
        if not (has_exchanges and all(each.name in vhost.queues for each in topology.queues)):
            declare(self.node, replace(topology, policies=()))


class DirectChannel:
    """See `clients.channel.Channel` for what each method does. A refusal by the broker is raised to the caller."""

    channel: Channel  # the broker's end

    def __init__(self, endpoint: DirectEndpoint, client: Client[Any]) -> None:
        self.endpoint, self.node, self.client = endpoint, endpoint.node, client
        self.host = self.node.cluster.hosts[0]
        self.is_open = self.has_channel = self.skips_delays = False
        self.connection: Connection | None = None
        self.subscriptions: list[Consumer] = []
        self.free_channels = CHANNEL_MAX
        self.delivery_cost = 0  # the broker's CPU time for each delivery

    def send_to_client(self, event: Event) -> None:
        self.endpoint.sent.append((self, event))

    def call(self, method: str, action: Callable[[], T]) -> Steps[T]:
        """Do an AMQP method that has a reply."""
        yield from ()
        return action()

    def send(self, operation: Callable[[T], int], argument: T) -> object:
        """Do an AMQP method that has no reply. The operation returns its CPU time, which only a link needs."""
        return operation(argument)

    def delivery_of(self, entry: Entry) -> Delivery:
        queue = entry.consumer.queue
        headers = queue.properties_of(entry).headers
        return Delivery(entry.delivery_tag, queue.name, entry.redelivered, headers, entry.message, entry.copy)

    # Opening and closing.

    def connection_open(self, heartbeat: int = 0) -> Steps[None]:
        self.connection = None
        return self.call("connection.open", self._connect)

    def _connect(self) -> None:
        self.connection = Connection(self.node, self.client.name, self.send_to_client, self.host)

    def channel_open(self) -> Steps[None]:
        yield from self.call("channel.open", self._open_channel)
        self.is_open = True
        self.free_channels -= 1

    def _open_channel(self) -> None:
        assert self.connection
        number = len(self.connection.channels) + 1  # only the newest channel is ever closed, so no number is skipped
        self.channel, self.has_channel, self.subscriptions = Channel(self.connection, number), True, []

    def channel_close(self) -> Steps[None]:
        self.free_channels += 1
        return self.call("channel.close", lambda: self.channel.close())

    def connection_close(self) -> Steps[None]:
        return self.call("connection.close", lambda: self.channel.connection.close())

    def drop(self, cause: Cause) -> None:
        self.is_open = False
        self.send(self._hang_up, cause)

    def _hang_up(self, cause: Cause) -> int:
        if self.connection:
            self.connection.close(cause)
        return 0

    def set_silent(self, is_silent: bool) -> None:
        """Do nothing. Work takes no time here, so no heartbeat can be missed."""

    def timeout_cause(self) -> Cause | None:
        for cause in (Cause.MISSED_HEARTBEATS, Cause.ACK_TIMEOUT):
            if self.has_channel and self.channel.closed_because is cause:
                return cause
        has_timed_out = any(each.timed_out and not each.was_cut_off for each in self.subscriptions)
        return Cause.CONSUMER_TIMEOUT if has_timed_out else None

    # Queues.

    def queue_declare(self, auto_delete: bool = False) -> Steps[str]:
        return self.call(
            "queue.declare", lambda: self.channel.queue_declare(exclusive=True, auto_delete=auto_delete).queue
        )

    def queue_bind(self, queue: str, exchange: str, routing_key: str, arguments: Table) -> Steps[None]:
        return self.call("queue.bind", lambda: self._bind(queue, exchange, routing_key, arguments))

    def _bind(self, queue: str, exchange: str, routing_key: str, arguments: Table) -> None:
        self.channel.queue_bind(queue, exchange, routing_key, arguments)

    def queue_delete(self, queue: str) -> Steps[None]:
        yield from self.call("queue.delete", lambda: self.channel.queue_delete(queue))
        self.subscriptions = [each for each in self.subscriptions if not each.queue.deleted]

    # Publishing.

    def confirm_select(self) -> Steps[None]:
        return self.call("confirm.select", lambda: self.channel.confirm_select())

    def basic_publish(self, message: Message, copy: int, mandatory: bool = False) -> Any:
        self.channel.basic_publish(message, mandatory, copy)

    # Consuming.

    def basic_qos(self, prefetch_count: int) -> Steps[None]:
        return self.call("basic.qos", lambda: self.channel.basic_qos(prefetch_count=prefetch_count))

    def basic_consume(
        self, queue: str, auto_ack: bool, exclusive: bool = False, arguments: Table | None = None
    ) -> Steps[None]:
        return self.call("basic.consume", lambda: self._consume(queue, auto_ack, exclusive, arguments))

    def _consume(self, queue: str, auto_ack: bool, exclusive: bool, arguments: Table | None) -> None:
        tag = self.channel.basic_consume(queue, auto_ack, exclusive, arguments=arguments)
        self.subscriptions.append(self.channel.consumers[tag])

    def basic_ack(self, tags: list[int]) -> None:
        self.send(self._ack, tags)

    def basic_nack(self, tag: int, requeue: bool) -> None:
        self.send(self._settle, lambda: self.channel.basic_nack(tag, requeue=requeue))

    def basic_reject(self, tag: int, requeue: bool) -> None:
        self.send(self._settle, lambda: self.channel.basic_reject(tag, requeue=requeue))

    def basic_cancel(self) -> None:
        self.send(self._cancel, self.channel)

    # When these methods run, the broker may have closed the channel, and the client may not know that yet.

    def _ack(self, tags: list[int]) -> int:
        for tag in tags if self.channel.is_open else ():
            self.channel.basic_ack(tag)
        return len(tags) * self.delivery_cost

    def _settle(self, method: Callable[[], None]) -> int:
        if self.channel.is_open:
            method()
        return self.delivery_cost

    def _cancel(self, channel: Channel) -> int:
        for tag in list(channel.consumers):
            channel.basic_cancel(tag)
        return 0


def run_at_once(steps: Steps[None]) -> None:
    """Run a client's steps on a direct channel, where they never have to wait."""
    for event in steps:
        raise AssertionError(f"a client waits for {event} on a channel with no delay")
