"""A channel, with AMQP's methods under pika's names: `basic_publish`, `basic_consume`, `basic_ack` and the rest."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from rabbitsim.broker import publishing
from rabbitsim.broker.arguments import check_consumer
from rabbitsim.broker.consumer import Consumer
from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.broker.errors import AmqpError, Code, WrongState, precondition_failed
from rabbitsim.broker.events import Confirm, Return
from rabbitsim.broker.pending import Pending
from rabbitsim.broker.queues.base import BaseQueue
from rabbitsim.broker.timeout import ChannelTimeout
from rabbitsim.broker.transaction import Publish, Settlement, Transaction
from rabbitsim.broker.unacked import Unacked
from rabbitsim.broker.vhost import refuse_default
from rabbitsim.grouping import grouped
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.message import Message
from rabbitsim.model.settings import CONSUMER_ARGUMENTS, argument_meant, settings_of
from rabbitsim.model.topology import DIRECT_REPLY_TO, Binding, Exchange, Queue, Route, Subscription, Table
from rabbitsim.model.trace import Scope, SharedPrefetch

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node

P = ParamSpec("P")
R = TypeVar("R")


class QueueOk(NamedTuple):
    queue: str
    message_count: int
    consumer_count: int

    @property
    def method(self) -> "QueueOk":
        """pika wraps a reply in a frame, so its users write `result.method.queue`."""
        return self


def amqp_method(method: Callable[Concatenate["Channel", P], R]) -> Callable[Concatenate["Channel", P], R]:
    """Decorate a method that clients call. The channel must be open, and a refusal closes it or the connection."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> R:
        if not (channel := args[0]).is_open:
            raise channel.wrong_state()
        try:
            return method(*args, **kwargs)
        except AmqpError as error:
            channel.fail(error, method.__name__.replace("_", ".", 1))
            raise

    return call


class Channel:
    def __init__(self, connection: "Connection", number: int | None = None) -> None:
        if not connection.is_open:
            raise connection.wrong_state()
        self.connection = connection
        self.node: Node = connection.node
        self.trace, self.vhost, self.cluster = self.node.trace, self.node.vhost, self.node.cluster
        self.number = number or next(n for n in count(1) if n not in connection.channels)
        self.is_open: bool = True
        self.closed_because: Cause | str = ""  # after a refusal, the reply code and text
        self.last_declared_queue = ""

        self.confirming, self.publish_count = False, 0
        self._routed = self.trace.facts_by_detail(Kind.ROUTED, connection.name)
        self.transaction: Transaction | None = None

        self.prefetch = 0  # the limit for each consumer that starts later
        self.global_prefetch = 0  # the limit for all consumers together
        self.consumers: dict[str, Consumer] = {}
        self.reply_queue: BaseQueue | None = None  # for direct reply-to
        self.unacked = Unacked()
        self.ack_timeout = ChannelTimeout(self)
        self._fetched: set[int] = set()  # the unacked tags of basic.get, which the global prefetch does not count

        connection.channels[self.number] = self
        self.trace.note(Kind.OPENED, client=connection.name, detail=Scope.CHANNEL)

    @functools.cached_property
    def pending(self) -> Pending:
        return Pending(self.node, self.connection.host)

    def wrong_state(self) -> WrongState:
        return WrongState(f"this channel is closed ({self.closed_because}); open a new one")

    # Publishing.

    @amqp_method
    def basic_publish(self, message: Message, mandatory: bool = False, copy: int = 0) -> Route:
        """Route a message. The publisher learns what happened to it only with `mandatory` or with confirms.

        A simulated client has already recorded its publish in the trace, and passes that `copy`.
        """
        message = publishing.accept(message, self)
        if not copy:
            copy = self.trace.new_message(self.node.env.now, message.label, publishing.call_of(message, self))
            self.trace.note(Kind.PUBLISHED, copy, client=self.connection.name)
        route = self.vhost.router.route(message, stops_at_delay=True)
        if self.transaction:
            self.transaction.publishes.append(Publish(message, copy, route, mandatory))
        else:
            self._enqueue(message, copy, route, mandatory)
        return route

    def _enqueue(self, message: Message, copy: int, route: Route, mandatory: bool) -> bool:
        """Give each queue on the route a copy of the message. Return False if any queue refuses its copy."""
        self.trace.record(self._routed[route], copy)
        accepted = True
        for name in route.queues:
            queue, own_copy = self.vhost.queues[name], self.trace.new_copy(copy)
            if self.cluster.is_disturbed:
                accepted &= self.pending.enqueue(queue, message, own_copy)
            else:
                accepted &= queue.enqueue(message, own_copy)
            if self.confirming:
                queue.on_disk_through = own_copy
        if route.held_by:
            self.node.delayed_messages.hold(message, copy, route)
        elif not route.queues:
            is_reply = not route.exchange and route.key in self.node.reply_queues
            cause = Cause.UNROUTABLE_REPLY if is_reply else Cause.UNROUTABLE
            returns_to = self.connection.name if mandatory else ""
            self.trace.note(Kind.LOST, copy, client=returns_to, detail=cause, at=Place.ROUTED)
        if mandatory and not self._counts_as_routed(route):
            self.answer(Return(self, message, copy))
        if self.confirming:
            self.publish_count += 1
            confirm = Confirm(self, self.publish_count, accepted, copy)
            if not (self.cluster.is_disturbed and self.pending.withholds(confirm)):
                self.answer(confirm)
        return accepted

    def _counts_as_routed(self, route: Route) -> bool:
        """Return whether a message counts as routed. Older versions return a direct reply even after delivery."""
        if route.queues and route.queues[0].startswith(DIRECT_REPLY_TO):
            return self.node.version.treats_replies_as_routed
        return bool(route.queues)

    def answer(self, answer: Confirm | Return) -> None:
        if not self.trace.sees_clients:  # a simulated publisher records the answer if and when it arrives
            self.trace.note(answer.kind, answer.copy, client=self.connection.name)
        self.connection.outbox(answer)

    @amqp_method
    def confirm_select(self) -> None:
        if self.transaction:
            raise precondition_failed("cannot switch from tx to confirm mode")
        self.confirming = True

    # Consuming.

    @amqp_method
    def basic_qos(self, prefetch_size: int = 0, prefetch_count: int = 0, global_qos: bool = False) -> None:
        """Limit the unacked messages of each consumer that starts later, or with `global_qos` of all together."""
        if prefetch_size:
            fix = "To limit the number of messages, write prefetch_count=..."
            raise AmqpError(Code.NOT_IMPLEMENTED, f"prefetch_size!=0 ({prefetch_size})", fix=fix)
        global_qos = global_qos and not self.node.version.ignores_global_qos
        was_shared = self.global_prefetch
        self.global_prefetch = prefetch_count if global_qos else 0  # a limit per consumer removes the shared limit
        self._fetched.clear()  # a new shared limit counts all unacked messages, also those of basic.get
        if not global_qos:
            self.prefetch = prefetch_count
        if self.global_prefetch != was_shared:
            for consumer in self.consumers.values():
                shared = SharedPrefetch(self.global_prefetch)
                self.trace.note(Kind.LIMITED, 0, consumer.queue.name, consumer.name, shared)
        if was_shared:
            self.offer_all()

    def has_room(self) -> bool:
        """Return whether the global prefetch allows another delivery."""
        return len(self.unacked.by_tag) - len(self._fetched) < self.global_prefetch

    @amqp_method
    def basic_consume(
        self,
        queue: str,
        auto_ack: bool = False,
        exclusive: bool = False,
        consumer_tag: str = "",
        arguments: Table | None = None,
        name: str = "",
    ) -> str:
        """Subscribe to a queue, and return the consumer tag. `name` is the consumer's name in the trace."""
        if consumer_tag in self.consumers:
            raise AmqpError(Code.NOT_ALLOWED, f"attempt to reuse consumer tag '{consumer_tag}'")
        source = self._new_reply_queue(auto_ack) if queue == DIRECT_REPLY_TO else self._queue(queue)
        if self.cluster.is_disturbed:
            source.placement.check_subscription(self.connection.host)
        if arguments:
            check_consumer(arguments, source.definition, source.what, self.node.version)
            self.node.warn_of_ignored(arguments, settings_of(self.node.version).consumer_arguments, CONSUMER_ARGUMENTS)
            for key in arguments:
                if key not in CONSUMER_ARGUMENTS and not argument_meant(key, CONSUMER_ARGUMENTS):
                    self.node.warn_of_unknown(f"consumer argument '{key}'")
        tag = consumer_tag or self.node.new_name("amq.ctag-")
        subscription = Subscription(
            name or self.connection.name, source.name, self.prefetch, auto_ack, self.number, tag
        )
        consumer = Consumer(self, source, subscription, exclusive, arguments)
        source.add_consumer(consumer)
        self.consumers[tag] = consumer
        source.offer(consumer)
        return tag

    def _new_reply_queue(self, auto_ack: bool) -> BaseQueue:
        """Direct reply-to behaves like a private queue that never holds a message."""
        if self.reply_queue and not self.reply_queue.deleted:
            raise precondition_failed("reply consumer already set")
        if not auto_ack:
            raise precondition_failed("reply consumer cannot acknowledge")
        name = self.node.new_name(f"{DIRECT_REPLY_TO}.")
        self.reply_queue = self.vhost.put_queue(Queue(name, durable=False, auto_delete=True), host=self.connection.host)
        return self.reply_queue

    @amqp_method
    def basic_cancel(self, consumer_tag: str) -> None:
        """Stop new deliveries. Messages that were already delivered stay unacked."""
        if consumer := self.consumers.pop(consumer_tag, None):
            consumer.queue.remove_consumer(consumer)
            consumer.queue.dispatch()  # if this was the single active consumer, another consumer takes over
            consumer.queue.delete_if_abandoned()

    @amqp_method
    def basic_get(self, queue: str, auto_ack: bool = False, name: str = "") -> tuple[Entry | None, int]:
        """Return one message or None, and how many messages remain. The prefetch does not apply."""
        source = self._queue(queue)
        subscription = Subscription(name or self.connection.name, source.name, 0, auto_ack)
        entry, remaining = source.get(Consumer(self, source, subscription))
        if entry and not auto_ack:
            self._fetched.add(entry.delivery_tag)
        return entry, remaining

    # Acknowledging.

    @amqp_method
    def basic_ack(self, delivery_tag: int = 0, multiple: bool = False) -> None:
        self._acknowledge(delivery_tag, multiple, None)

    @amqp_method
    def basic_nack(self, delivery_tag: int = 0, multiple: bool = False, requeue: bool = True) -> None:
        failed = not requeue and not self.node.version.nack_is_no_failure
        self._acknowledge(delivery_tag, multiple, Rejection(Cause.NACK if requeue else Cause.REJECTED, failed))

    @amqp_method
    def basic_reject(self, delivery_tag: int = 0, requeue: bool = True) -> None:
        failed = not requeue or self.node.version.nack_is_no_failure
        self._acknowledge(delivery_tag, False, Rejection(Cause.REJECT if requeue else Cause.REJECTED, failed))

    @amqp_method
    def basic_recover(self, requeue: bool = False) -> None:
        """Requeue all unacked messages. RabbitMQ refuses `requeue=False` (redeliver to the same consumer)."""
        if not requeue:
            raise AmqpError(Code.NOT_IMPLEMENTED, "requeue=false")
        self._fetched.clear()
        self._settle(self.unacked.take_all(), Rejection(Cause.RECOVER, failed=False))

    def _acknowledge(self, tag: int, multiple: bool, rejection: Rejection | None) -> None:
        """`rejection` is None for an ack."""
        if self.cluster.is_disturbed and (entry := self.unacked.by_tag.get(tag)):
            queue = entry.consumer.queue
            if not (queue.deleted or queue.placement.delivers_to(self.connection.host)):
                self.pending.keep_ack(queue, lambda: self._acknowledge(tag, multiple, rejection))
                return
        entries = self.unacked.take(tag, multiple)
        if self._fetched:
            self._fetched.difference_update(entry.delivery_tag for entry in entries)
        if self.transaction:
            self.transaction.settlements.append(Settlement(entries, rejection))
        else:
            self._settle(entries, rejection)

    def _settle(self, entries: list[Entry], rejection: Rejection | None) -> None:
        for group in (entries,) if len(entries) == 1 else _by_consumer(entries):
            group[0].consumer.queue.settle(group, rejection)
        if self.global_prefetch:
            self.offer_all()

    def offer_all(self) -> None:
        for consumer in list(self.consumers.values()):
            consumer.queue.offer(consumer)

    # Transactions.

    @amqp_method
    def tx_select(self) -> None:
        if self.confirming:
            raise precondition_failed("cannot switch from confirm to tx mode")
        self.transaction = self.transaction or Transaction()

    @amqp_method
    def tx_commit(self) -> None:
        transaction, complete = self._end_transaction(), True
        for message, copy, route, mandatory in transaction.publishes:
            remaining = tuple(name for name in route.queues if name in self.vhost.queues)
            if remaining != route.queues:
                route, complete = replace(route, queues=remaining), False
            complete &= self._enqueue(message, copy, route, mandatory)
        for entries, rejection in transaction.joined_settlements():
            self._settle(entries, rejection)
        if not complete:
            raise precondition_failed("partial tx completion")

    @amqp_method
    def tx_rollback(self) -> None:
        """Discard the transaction. Messages that it acknowledged are unacked again, but are not requeued."""
        transaction = self._end_transaction()
        for publish in transaction.publishes:
            self.trace.note(Kind.LOST, publish.copy, client=self.connection.name, detail=Cause.ROLLED_BACK)
        entries = [entry for settlement in transaction.settlements for entry in settlement.entries]
        self.unacked.put_back(entries)
        self._fetched.update(entry.delivery_tag for entry in entries if not entry.consumer.tag)

    def _end_transaction(self) -> Transaction:
        """Return the current transaction, and begin the next transaction at once."""
        if not self.transaction:
            raise precondition_failed("channel is not transactional")
        ended, self.transaction = self.transaction, Transaction()
        return ended

    # Exchanges, queues and bindings. Their rules are in `vhost`.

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
            if self.cluster.is_disturbed:
                self.cluster.check_majority(self.connection.host)
            definition = Queue(queue, durable, exclusive, auto_delete, dict(arguments or {}))
            found = self.vhost.declare_queue(definition, self.connection)
        self.last_declared_queue = found.name
        return QueueOk(found.name, *found.counts())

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
        """Build a binding. The key is the queue's name if it is None (pika), or if it and `queue` are empty (AMQP)."""
        name = self._queue_name(queue)
        return Binding(exchange, name, name if key is None or not (key or queue) else key, dict(arguments or {}))

    @amqp_method
    def queue_purge(self, queue: str) -> QueueOk:
        found = self._queue(queue)
        return QueueOk(found.name, found.purge(Cause.PURGED), found.counts()[1])

    @amqp_method
    def queue_delete(self, queue: str, if_unused: bool = False, if_empty: bool = False) -> QueueOk:
        queue = self._queue_name(queue)
        return QueueOk(queue, self.vhost.delete_queue(queue, self.connection, if_unused, if_empty), 0)

    def _queue(self, name: str) -> BaseQueue:
        return self.vhost.queue(self._queue_name(name), self.connection)

    def _queue_name(self, given: str) -> str:
        """Return a queue's name. An empty name means the queue that this channel declared last."""
        if not (given or self.last_declared_queue):
            raise AmqpError(Code.NOT_FOUND, "no previously declared queue")
        return given or self.last_declared_queue

    # Closing.

    @amqp_method
    def close(self) -> None:
        close_channels([self], Cause.CHANNEL_CLOSED)

    def fail(self, error: AmqpError, method: str = "") -> None:
        if self.is_open:
            self.trace.note(Kind.REFUSED, client=self.connection.name, detail=error.refusal(method))
        if error.closes == "connection":
            self.connection.close()
        elif self.is_open:
            self.close()
        self.closed_because = f"{error.reply_code} {error.reply_text}"

    def end_subscriptions(self) -> list[BaseQueue]:
        consumers, self.consumers = self.consumers.values(), {}
        for consumer in consumers:
            consumer.queue.remove_consumer(consumer)
        return [consumer.queue for consumer in consumers]

    def release(self, read: list[BaseQueue], cause: Cause) -> None:
        """Close, and requeue all unacked messages. `read` lists the queues that the channel consumed from."""
        if self.transaction:
            self.tx_rollback()
        self.is_open, self.closed_because = False, cause
        del self.connection.channels[self.number]
        if self.cluster.is_disturbed:
            self.pending.discard(self.connection.name)
        unacked = grouped((entry.consumer.queue, entry) for entry in self.unacked.take_all())
        for queue, entries in unacked.items():
            queue.lose_channel(entries, cause)
        for queue in read:
            queue.dispatch()
            queue.delete_if_abandoned()
        self.trace.note(Kind.CLOSED, client=self.connection.name, detail=Scope.CHANNEL)


def close_channels(channels: list[Channel], cause: Cause) -> None:
    """Close channels. All subscriptions end first, so that requeued messages do not go to another of the channels."""
    for channel, read in [(channel, channel.end_subscriptions()) for channel in channels]:
        channel.release(read, cause)


def _by_consumer(entries: list[Entry]) -> Iterable[list[Entry]]:
    """Group deliveries by consumer, in the order of the consumer tags. A queue settles one group at a time."""
    groups = grouped((entry.consumer, entry) for entry in entries)
    return [groups[consumer] for consumer in sorted(groups, key=lambda each: (each.queue.name, each.tag))]
