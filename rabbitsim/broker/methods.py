"""A channel with the topology methods as well, under pika's names and defaults. The rules are in `vhost`."""

from typing import NamedTuple

from rabbitsim.broker.channel import Channel, amqp_method
from rabbitsim.topology import Binding, Exchange, Queue, Table


class QueueOk(NamedTuple):
    queue: str
    message_count: int
    consumer_count: int

    @property
    def method(self) -> "QueueOk":
        """pika wraps a reply in a frame, so its users write `result.method.queue`."""
        return self


class AmqpChannel(Channel):
    @amqp_method
    def exchange_declare(
        self,
        exchange: str,
        exchange_type: str = "direct",
        passive: bool = False,
        durable: bool = False,
        auto_delete: bool = False,
        internal: bool = False,
        arguments: Table | None = None,
    ) -> None:
        if passive:
            self.vhost.exchange(exchange)
            return
        kind = getattr(exchange_type, "value", exchange_type)  # pika's ExchangeType
        self.vhost.declare_exchange(Exchange(exchange, kind, durable, auto_delete, internal, dict(arguments or {})))

    @amqp_method
    def exchange_delete(self, exchange: str, if_unused: bool = False) -> None:
        self.vhost.delete_exchange(exchange, if_unused)

    @amqp_method
    def exchange_bind(
        self, destination: str, source: str, routing_key: str = "", arguments: Table | None = None
    ) -> None:
        self.vhost.bind(Binding(source, destination, routing_key, dict(arguments or {}), to_exchange=True))

    @amqp_method
    def exchange_unbind(
        self, destination: str, source: str, routing_key: str = "", arguments: Table | None = None
    ) -> None:
        self.vhost.unbind(Binding(source, destination, routing_key, arguments or {}, to_exchange=True))

    @amqp_method
    def queue_declare(
        self,
        queue: str = "",
        passive: bool = False,
        durable: bool = False,
        exclusive: bool = False,
        auto_delete: bool = False,
        arguments: Table | None = None,
    ) -> QueueOk:
        if passive:
            found = self.vhost.queue(queue, self.connection)
            found.touch()
        else:
            definition = Queue(queue, durable, exclusive, auto_delete, dict(arguments or {}))
            found = self.vhost.declare_queue(definition, self.connection)
        return QueueOk(found.name, found.message_count, found.consumer_count)

    @amqp_method
    def queue_bind(
        self, queue: str, exchange: str, routing_key: str | None = None, arguments: Table | None = None
    ) -> None:
        """As in pika, the key is the queue's name unless one is given."""
        key = queue if routing_key is None else routing_key
        self.vhost.bind(Binding(exchange, queue, key, dict(arguments or {})), self.connection)

    @amqp_method
    def queue_unbind(
        self, queue: str, exchange: str, routing_key: str | None = None, arguments: Table | None = None
    ) -> None:
        key = queue if routing_key is None else routing_key
        self.vhost.unbind(Binding(exchange, queue, key, arguments or {}), self.connection)

    @amqp_method
    def queue_purge(self, queue: str) -> QueueOk:
        found = self.vhost.queue(queue, self.connection)
        return QueueOk(queue, found.purge(), found.consumer_count)

    @amqp_method
    def queue_delete(self, queue: str, if_unused: bool = False, if_empty: bool = False) -> QueueOk:
        return QueueOk(queue, self.vhost.delete_queue(queue, self.connection, if_unused, if_empty), 0)
