"""A channel: publishing, consuming and acknowledging. Names are pika's."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import count, takewhile
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from rabbitsim.broker.arguments import check_expiration
from rabbitsim.broker.consumers import Consumer
from rabbitsim.broker.errors import AmqpError, Code, WrongState, precondition_failed, resource
from rabbitsim.broker.events import Close, Confirm, Return
from rabbitsim.broker.message import MAX_BODY_SIZE, Entry, Message, listed_keys
from rabbitsim.broker.queue import BaseQueue
from rabbitsim.topology import DIRECT_REPLY_TO, Queue, Route, Subscription, Table
from rabbitsim.trace import MILLISECOND, SECOND, Kind

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection

TIMEOUT_CHECK_INTERVAL = 60 * SECOND
LABEL_LENGTH = 40

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound="Channel")


def amqp_method(method: Callable[Concatenate[C, P], R]) -> Callable[Concatenate[C, P], R]:
    """A method that a client calls: it needs an open channel, and a refusal closes the channel or connection."""

    @functools.wraps(method)
    def call(channel: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not channel.is_open:
            raise WrongState(f"this channel is closed ({channel.closed_because}); open a new one")
        try:
            return method(channel, *args, **kwargs)
        except AmqpError as error:
            channel.fail(error)
            raise
        finally:
            channel.after_method()

    return call


class Channel:
    def __init__(self, connection: "Connection", number: int | None = None) -> None:
        if not connection.is_open:
            raise WrongState("this connection is closed; open a new one")
        self.connection, self.node = connection, connection.node
        self.env, self.trace, self.vhost = self.node.env, self.node.trace, self.node.vhost
        self.channel_number = number or next(n for n in count(1) if n not in connection.channels)
        self.is_open, self.closed_because = True, ""
        self.prefetch = self.global_prefetch = 0
        self.consumers: dict[str, Consumer] = {}
        self.unacked: dict[int, Entry] = {}  # by delivery tag, oldest first
        self.last_delivery_tag = 0
        self.confirming, self.last_publish_tag = False, 0
        self._direct_reply_to: Consumer | None = None
        self._opened_at, self._watching = self.env.now, False
        self._routed: dict[Route, int] = {}
        connection.channels[self.channel_number] = self
        self.trace.note(Kind.OPENED, client=connection.name, detail="channel")

    def after_method(self) -> None:
        """For a client in the same process, the moment to look at its outbox."""

    # Publishing.

    @amqp_method
    def confirm_select(self) -> None:
        self.confirming = True

    @amqp_method
    def send(self, message: Message, mandatory: bool = False) -> Route:
        """basic.publish by a client that the trace knows nothing else about."""
        message = self.accept(message)
        number = self.trace.new_message(self.env.now)
        if label := message.body[: 4 * LABEL_LENGTH].decode(errors="replace")[:LABEL_LENGTH]:
            self.trace.labels[number] = label
        self.trace.note(Kind.PUBLISHED, number, client=self.connection.name)
        return self.publish(message, number, mandatory)

    def accept(self, message: Message) -> Message:
        """Check a message, and return it as the broker will carry it."""
        if message.size > MAX_BODY_SIZE:
            raise precondition_failed(f"message size {message.size} is larger than configured max size {MAX_BODY_SIZE}")
        if self.vhost.exchange(message.exchange).internal:
            what = resource("exchange", message.exchange, self.vhost.name)
            raise AmqpError(Code.ACCESS_REFUSED, f"cannot publish to internal {what}")
        properties = message.properties
        if properties.expiration is not None:
            check_expiration(properties.expiration)
        if properties.reply_to == DIRECT_REPLY_TO:
            if not self._direct_reply_to or self._direct_reply_to.queue.deleted:
                raise precondition_failed("fast reply consumer does not exist")
            message = replace(message, properties=replace(properties, reply_to=self._direct_reply_to.queue.name))
        if message.properties.reply_to:
            self.trace.reply_queues.add(message.properties.reply_to)
        if properties.headers and "BCC" in properties.headers:
            shown = {name: value for name, value in properties.headers.items() if name != "BCC"}
            hidden = listed_keys(properties.headers, "BCC")
            message = replace(message, properties=replace(message.properties, headers=shown), bcc=hidden)
        return message

    def publish(self, message: Message, number: int, mandatory: bool) -> Route:
        """Route an accepted message. Unless it asked, the publisher never hears what became of it."""
        route = self.vhost.router.route(message)
        if route not in self._routed:
            self._routed[route] = self.trace.fact(Kind.ROUTED, client=self.connection.name, detail=route)
        self.trace.record(self._routed[route], number)
        accepted = True
        for name in route.queues:
            accepted &= self.vhost.queues[name].enqueue(message, number)
        if not route.queues:
            self.trace.note(Kind.LOST, number, detail="unroutable")
            if mandatory:
                self._answer(Kind.RETURNED, Return(self, message, number))
        if self.confirming:
            self.last_publish_tag += 1
            kind = Kind.CONFIRMED if accepted else Kind.NACKED
            self._answer(kind, Confirm(self, self.last_publish_tag, accepted, number))
        return route

    def _answer(self, kind: Kind, event: Confirm | Return) -> None:
        if not self.trace.simulated:  # a simulated publisher records it on arrival, if it does arrive
            self.trace.note(kind, event.number, client=self.connection.name)
        self.connection.outbox(event)

    # Consuming.

    @amqp_method
    def basic_qos(self, prefetch_size: int = 0, prefetch_count: int = 0, global_qos: bool = False) -> None:
        """Limit the unacked messages of each consumer that starts later, or with `global_qos` of all together."""
        if prefetch_size:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"prefetch_size!=0 ({prefetch_size})")
        if global_qos:
            self.global_prefetch = prefetch_count
            self._offer_all()
        else:
            self.prefetch = prefetch_count

    def has_room(self) -> bool:
        return sum(consumer.unacked for consumer in self.consumers.values()) < self.global_prefetch

    @amqp_method
    def consume(
        self,
        queue: str,
        auto_ack: bool = False,
        exclusive: bool = False,
        consumer_tag: str = "",
        arguments: Table | None = None,
        name: str = "",
    ) -> str:
        """basic.consume. `name` is the consumer's name in the trace, by default the connection's."""
        if consumer_tag in self.consumers:
            raise AmqpError(Code.NOT_ALLOWED, f"attempt to reuse consumer tag '{consumer_tag}'")
        source = self._reply_queue(auto_ack) if queue == DIRECT_REPLY_TO else self.vhost.queue(queue, self.connection)
        tag = consumer_tag or self.node.new_name("amq.ctag-")
        subscription = Subscription(name or self.connection.name, source.name, self.prefetch, auto_ack)
        consumer = Consumer(self, source, subscription, tag, exclusive, arguments)
        source.add_consumer(consumer)
        self.consumers[tag] = consumer
        if queue == DIRECT_REPLY_TO:
            self._direct_reply_to = consumer
        source.offer(consumer)
        return tag

    def _reply_queue(self, auto_ack: bool) -> BaseQueue:
        """Direct reply-to behaves like a private queue that never holds a message."""
        if self._direct_reply_to and not self._direct_reply_to.queue.deleted:
            raise precondition_failed("reply consumer already set")
        if not auto_ack:
            raise precondition_failed("reply consumer cannot acknowledge")
        return self.vhost.put_queue(Queue(self.node.new_name(f"{DIRECT_REPLY_TO}."), durable=False, auto_delete=True))

    @amqp_method
    def basic_cancel(self, consumer_tag: str) -> None:
        """Stop new deliveries. Those already sent stay unacked."""
        if consumer := self.consumers.pop(consumer_tag, None):
            consumer.queue.remove_consumer(consumer)
            consumer.queue.offer(consumer)  # to a single active consumer's successor
            consumer.queue.delete_if_abandoned()

    @amqp_method
    def get(self, queue: str, auto_ack: bool = False, name: str = "") -> tuple[Entry | None, int]:
        """basic.get, which ignores prefetch: a message if there is one, and how many remain."""
        source = self.vhost.queue(queue, self.connection)
        entry = source.get(Consumer(self, source, Subscription(name or self.connection.name, queue, 0, auto_ack)))
        return entry, source.message_count

    # Acknowledging.

    def hold(self, entry: Entry) -> None:
        self.unacked[entry.delivery_tag] = entry
        entry.delivered_at = self.env.now
        if not self._watching:
            self._watch()

    @amqp_method
    def basic_ack(self, delivery_tag: int = 0, multiple: bool = False) -> None:
        entries = self._settle(delivery_tag, multiple)
        for entry in entries:
            self.trace.record(entry.consumer.acked, entry.number)
        self._make_room(entries)

    def ack(self, entry: Entry) -> None:
        """`basic_ack` of one delivery that is known to be unacked, at a third of the cost."""
        consumer = entry.consumer
        del self.unacked[entry.delivery_tag]
        consumer.unacked -= 1
        self.trace.record(consumer.acked, entry.number)
        if self.global_prefetch:
            self._offer_all()
        else:
            consumer.queue.offer(consumer)

    @amqp_method
    def basic_nack(self, delivery_tag: int = 0, multiple: bool = False, requeue: bool = True) -> None:
        self._refuse(self._settle(delivery_tag, multiple), requeue)

    @amqp_method
    def basic_reject(self, delivery_tag: int = 0, requeue: bool = True) -> None:
        self._refuse(self._settle(delivery_tag, multiple=False), requeue)

    def _refuse(self, entries: list[Entry], requeue: bool) -> None:
        for queue, group in _by_queue(entries).items():
            if requeue:
                queue.requeue(group, "nack")
            else:
                queue.reject(group)
        self._make_room(entries)

    def _settle(self, tag: int, multiple: bool) -> list[Entry]:
        everything = multiple and tag == 0
        if tag not in self.unacked and not everything:
            raise precondition_failed(f"unknown delivery tag {tag}")
        tags = list(takewhile(lambda each: everything or each <= tag, self.unacked)) if multiple else [tag]
        entries = [self.unacked.pop(each) for each in tags]
        for entry in entries:
            entry.consumer.unacked -= 1
        return entries

    def _make_room(self, settled: list[Entry]) -> None:
        for consumer in dict.fromkeys(entry.consumer for entry in settled):
            consumer.queue.offer(consumer)
        if self.global_prefetch:
            self._offer_all()

    def _offer_all(self) -> None:
        for consumer in list(self.consumers.values()):
            consumer.queue.offer(consumer)

    def _watch(self) -> None:
        """RabbitMQ looks for an overdue ack once a minute, counted from when the channel opened."""
        self._watching = True
        wait = TIMEOUT_CHECK_INTERVAL - (self.env.now - self._opened_at) % TIMEOUT_CHECK_INTERVAL
        self.env.at(self.env.now + wait, self._check_timeout)

    def _check_timeout(self) -> None:
        self._watching = False
        oldest = next(iter(self.unacked.values()), None)
        if oldest is None:
            return
        default = self.node.consumer_timeout // MILLISECOND
        limit = oldest.consumer.queue.definition.settings.get("consumer-timeout", default)
        if self.env.now - oldest.delivered_at <= limit * MILLISECOND:
            self._watch()
            return
        error = precondition_failed(
            f"delivery acknowledgement on channel {self.channel_number} timed out. Timeout value used: {limit} ms. "
            "This timeout value can be configured, see consumers doc guide to learn more"
        )
        self.connection.outbox(Close(self, error))
        self.release(self.cancel_all(), "ack timeout")

    # Closing.

    @amqp_method
    def close(self) -> None:
        self.release(self.cancel_all(), "channel closed")

    def fail(self, error: AmqpError) -> None:
        if error.closes == "connection":
            self.connection.close()
        elif self.is_open:
            self.release(self.cancel_all(), "channel closed")
        self.closed_because = f"{error.reply_code} {error.reply_text}"

    def cancel_all(self) -> list[BaseQueue]:
        consumers, self.consumers = self.consumers.values(), {}
        for consumer in consumers:
            consumer.queue.remove_consumer(consumer)
        return [consumer.queue for consumer in consumers]

    def release(self, left: list[BaseQueue], why: str) -> None:
        """The second half of closing: whatever is unacked goes back to its queue."""
        self.is_open, self.closed_because = False, why
        del self.connection.channels[self.channel_number]
        unacked = _by_queue(self._settle(0, multiple=True))
        for queue in dict.fromkeys([*unacked, *left]):
            queue.requeue(unacked.get(queue, []), why)
        for queue in left:
            queue.delete_if_abandoned()
        self.trace.note(Kind.CLOSED, client=self.connection.name, detail="channel")


def _by_queue(entries: list[Entry]) -> dict[BaseQueue, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.consumer.queue].append(entry)
    return groups
