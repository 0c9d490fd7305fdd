"""Connections and channels as pika's users know them. Each call goes to the broker's method of the same name."""

import copy
import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import BrokerError
from rabbitsim.broker.events import Cancel, Confirm, Event, Return
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.model.topology import Table

if TYPE_CHECKING:
    from rabbitsim.api.broker import Broker

P = ParamSpec("P")
R = TypeVar("R")


class UnroutableError(BrokerError):
    """With confirms on, a mandatory message came back."""


class NackError(BrokerError):
    """With confirms on, a queue refused the message."""


class Deliver(NamedTuple):
    delivery_tag: int
    exchange: str
    routing_key: str
    redelivered: bool
    consumer_tag: str = ""
    message_count: int | None = None  # for basic_get: how many remain


class Returned(NamedTuple):
    exchange: str
    routing_key: str
    reply_code: int = 312
    reply_text: str = "NO_ROUTE"


class Delivery(NamedTuple):
    method: Deliver
    properties: BasicProperties
    body: bytes


OnMessage = Callable[["BlockingChannel", Any, BasicProperties, bytes], object]


def _delivery(entry: Entry, remaining: int | None = None) -> Delivery:
    message = entry.message
    tag = entry.consumer.tag
    method = Deliver(entry.delivery_tag, message.exchange, message.routing_key, entry.redelivered, tag, remaining)
    return Delivery(method, copy.deepcopy(entry.properties), message.body)


def _properties(given: Any) -> BasicProperties:
    """The properties may be ours, pika's or a dict. The headers are copied, as sending them would."""
    if not isinstance(given, Mapping):
        given = {name: getattr(given, name, None) for name in BasicProperties().__slots__}
    values = {name: getattr(value, "value", value) for name, value in given.items() if value is not None}
    if not isinstance(values.get("expiration", ""), str):
        raise TypeError('expiration is a string of milliseconds, such as "5000"')
    return BasicProperties(**copy.deepcopy(values))


def _forwarded(method: Callable[Concatenate[Channel, P], R]) -> Callable[Concatenate["BlockingChannel", P], R]:
    """A method of the broker's channel, after which the callbacks that it causes are run."""

    @functools.wraps(method)
    def call(channel: "BlockingChannel", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with channel.broker.holding():
            return method(channel.inner, *args, **kwargs)

    return call


class BlockingChannel:
    exchange_declare = _forwarded(Channel.exchange_declare)
    exchange_delete = _forwarded(Channel.exchange_delete)
    exchange_bind = _forwarded(Channel.exchange_bind)
    exchange_unbind = _forwarded(Channel.exchange_unbind)
    queue_declare = _forwarded(Channel.queue_declare)
    queue_bind = _forwarded(Channel.queue_bind)
    queue_unbind = _forwarded(Channel.queue_unbind)
    queue_purge = _forwarded(Channel.queue_purge)
    queue_delete = _forwarded(Channel.queue_delete)
    basic_qos = _forwarded(Channel.basic_qos)
    basic_cancel = _forwarded(Channel.basic_cancel)
    basic_ack = _forwarded(Channel.basic_ack)
    basic_nack = _forwarded(Channel.basic_nack)
    basic_reject = _forwarded(Channel.basic_reject)
    basic_recover = _forwarded(Channel.basic_recover)
    confirm_delivery = _forwarded(Channel.confirm_select)
    tx_select = _forwarded(Channel.tx_select)
    tx_commit = _forwarded(Channel.tx_commit)
    tx_rollback = _forwarded(Channel.tx_rollback)
    close = _forwarded(Channel.close)

    def __init__(self, connection: "BlockingConnection") -> None:
        self.connection, self.broker = connection, connection.broker
        self.inner = Channel(connection.inner)
        self.channel_number = self.inner.number
        self.deliveries: list[Delivery] = []  # to consumers that have no callback
        self.callbacks: dict[str, OnMessage] = {}
        self.on_return: list[OnMessage] = []
        self.on_cancel: list[Callable[[Cancel], object]] = []
        self._getter = self._generator_tag = ""
        self._generated: deque[Delivery] = deque()

    @property
    def received(self) -> list[str]:
        """The bodies of `deliveries`, as text."""
        return [delivery.body.decode(errors="replace") for delivery in self.deliveries]

    def basic_publish(
        self, exchange: str, routing_key: str, body: str | bytes, properties: Any = None, mandatory: bool = False
    ) -> None:
        """With confirms on, this raises NackError or UnroutableError when the broker says so."""
        content = body.encode() if isinstance(body, str) else bytes(memoryview(body))
        with self.broker.holding() as events:
            self.inner.basic_publish(Message(exchange, routing_key, content, _properties(properties or {})), mandatory)
            answers = [each for _, each in events if isinstance(each, Confirm | Return) and each.channel is self.inner]
            if self.inner.confirming:  # then pika raises, instead of calling back
                for answer in answers:
                    events.remove((self.connection, answer))
        for answer in answers if self.inner.confirming else ():
            if isinstance(answer, Return):
                raise UnroutableError(f"312 NO_ROUTE: no queue takes '{routing_key}' from exchange '{exchange}'")
            if not answer.accepted:
                raise NackError("the broker nacked the message: a queue is full and refuses publishes")

    def basic_consume(
        self,
        queue: str,
        on_message_callback: OnMessage | None = None,
        auto_ack: bool = False,
        exclusive: bool = False,
        consumer_tag: str | None = None,
        arguments: Table | None = None,
    ) -> str:
        """Pictures call the consumer by its tag, or else by its connection's name."""
        name = consumer_tag or self.connection.consumer_name()
        with self.broker.holding():
            tag = self.inner.basic_consume(queue, auto_ack, exclusive, consumer_tag or "", arguments, name)
            self.callbacks[tag] = on_message_callback or (lambda _, *parts: self.deliveries.append(Delivery(*parts)))
        return tag

    def basic_get(self, queue: str, auto_ack: bool = False) -> Delivery | tuple[None, None, None]:
        self._getter = self._getter or self.connection.consumer_name()
        with self.broker.holding():
            entry, remaining = self.inner.basic_get(queue, auto_ack, self._getter)
        return _delivery(entry, remaining) if entry else (None, None, None)

    def add_on_return_callback(self, callback: OnMessage) -> None:
        self.on_return.append(callback)

    def add_on_cancel_callback(self, callback: Callable[[Cancel], object]) -> None:
        self.on_cancel.append(callback)

    def start_consuming(self) -> None:
        """Returns at once: callbacks have already run."""

    def stop_consuming(self, consumer_tag: str | None = None) -> None:
        for tag in [consumer_tag] if consumer_tag else list(self.inner.consumers):
            self.basic_cancel(tag)

    def consume(
        self,
        queue: str,
        auto_ack: bool = False,
        exclusive: bool = False,
        arguments: Table | None = None,
        inactivity_timeout: float | None = None,
    ) -> Iterator[Delivery | tuple[None, None, None]]:
        """Deliveries one by one. Where pika would wait for ever, this ends, and a later call goes on."""
        if self._generator_tag not in self.inner.consumers:
            self._generator_tag = self.basic_consume(
                queue, lambda _, *parts: self._generated.append(Delivery(*parts)), auto_ack, exclusive, None, arguments
            )
        while self._generator_tag in self.inner.consumers:
            if not self._generated and inactivity_timeout is None:
                return
            if not self._generated:
                self.broker.advance(inactivity_timeout or 0)
            yield self._generated.popleft() if self._generated else (None, None, None)

    def cancel(self) -> None:
        """End `consume`, and requeue what it has not handed over."""
        self.basic_cancel(self._generator_tag)
        while self._generated:
            if (tag := self._generated.popleft().method.delivery_tag) in self.inner.unacked.by_tag:
                self.basic_reject(tag)

    def receive(self, event: Event) -> None:
        if isinstance(event, Entry):
            if self.inner.consumers.get(event.consumer.tag) is event.consumer or event.consumer.queue.deleted:
                self.callbacks[event.consumer.tag](self, *_delivery(event))
            elif event.delivery_tag in self.inner.unacked.by_tag:  # as pika does for a cancelled consumer
                self.basic_reject(event.delivery_tag)
        elif isinstance(event, Return):
            message = event.message
            for callback in self.on_return:
                callback(self, Returned(message.exchange, message.routing_key), message.properties, message.body)
        elif isinstance(event, Cancel):
            for on_cancel in self.on_cancel:
                on_cancel(event)

    def __enter__(self) -> "BlockingChannel":
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_open:
            self.close()

    @property
    def is_open(self) -> bool:
        return self.inner.is_open

    @property
    def is_closed(self) -> bool:
        return not self.is_open

    def __repr__(self) -> str:
        state = "open" if self.is_open else f"closed: {self.inner.closed_because}"
        return f"<Channel {self.channel_number} of {self.connection.name}, {state}>"


class BlockingConnection:
    def __init__(self, broker: "Broker", name: str | None) -> None:
        self.broker, self.name, self._is_named = broker, name or broker.new_name("publisher"), bool(name)
        self.inner = Connection(broker.node, self.name, lambda event: broker.events.append((self, event)))
        self._channels: dict[int, BlockingChannel] = {}

    def channel(self) -> BlockingChannel:
        channel = BlockingChannel(self)
        self._channels[channel.channel_number] = channel
        return channel

    def consumer_name(self) -> str:
        return self.name if self._is_named else self.broker.new_name("consumer")

    def receive(self, event: Event) -> None:
        """Run the callbacks for something that the broker has sent."""
        inner = event.consumer.channel if isinstance(event, Entry) else getattr(event, "channel", None)
        if inner and inner.is_open:
            self._channels[inner.number].receive(event)

    def close(self) -> None:
        """To the broker, this is also what a crash of the client looks like."""
        with self.broker.holding():
            self.inner.close()

    @property
    def is_open(self) -> bool:
        return self.inner.is_open

    @property
    def is_closed(self) -> bool:
        return not self.is_open

    def sleep(self, duration: float) -> None:
        self.broker.advance(duration)

    def process_data_events(self, time_limit: float | None = 0) -> None:
        self.broker.advance(time_limit or 0)

    def __enter__(self) -> "BlockingConnection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Connection {self.name}, {'open' if self.is_open else 'closed'}>"
