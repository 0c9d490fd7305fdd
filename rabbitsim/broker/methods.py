"""A channel with the topology methods as well, under pika's names and defaults. The rules are in `vhost`."""

from typing import NamedTuple

from rabbitsim.broker.channel import amqp_method
from rabbitsim.broker.transactions import TransactionalChannel
from rabbitsim.broker.vhost import refuse_default
from rabbitsim.model.topology import DIRECT_REPLY_TO, Binding, Exchange, Queue, Table


class QueueOk(NamedTuple):
    queue: str
    message_count: int
    consumer_count: int

    @property
    def method(self) -> "QueueOk":
        """pika wraps a reply in a frame, so its users write `result.method.queue`."""
        return self


class AmqpChannel(TransactionalChannel):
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
            refuse_default(exchange)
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
        if queue.startswith(DIRECT_REPLY_TO):  # this is how an RPC server asks whether its caller is still there
            if queue != DIRECT_REPLY_TO and queue not in self.vhost.queues:
                self.vhost.queue(queue)
            return QueueOk(queue, 0, 1)
        if passive:
            found = self.vhost.queue(queue, self.connection)
            found.touch()
        else:
            definition = Queue(queue, durable, exclusive, auto_delete, dict(arguments or {}))
            found = self.vhost.declare_queue(definition, self.connection)
        self.last_declared = found.name
        return QueueOk(found.name, *found.reported_counts())

    @amqp_method
    def queue_bind(
        self, queue: str, exchange: str, routing_key: str | None = None, arguments: Table | None = None
    ) -> None:
        self.vhost.bind(self._binding(queue, exchange, routing_key, arguments), self.connection)

    @amqp_method
    def queue_unbind(
        self, queue: str, exchange: str, routing_key: str | None = None, arguments: Table | None = None
    ) -> None:
        self.vhost.unbind(self._binding(queue, exchange, routing_key, arguments), self.connection)

    def _binding(self, queue: str, exchange: str, key: str | None, arguments: Table | None) -> Binding:
        """The key is the queue's name if none is given (pika's rule), or if both are empty (AMQP's)."""
        name = self.queue_name(queue)
        return Binding(exchange, name, name if key is None or not (key or queue) else key, dict(arguments or {}))

    @amqp_method
    def queue_purge(self, queue: str) -> QueueOk:
        found = self.vhost.queue(self.queue_name(queue), self.connection)
        return QueueOk(found.name, found.purge(), found.consumer_count)

    @amqp_method
    def queue_delete(self, queue: str, if_unused: bool = False, if_empty: bool = False) -> QueueOk:
        queue = self.queue_name(queue)
        return QueueOk(queue, self.vhost.delete_queue(queue, self.connection, if_unused, if_empty), 0)
