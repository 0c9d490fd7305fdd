"""Connections and channels as pika's users know them."""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import BrokerError
from rabbitsim.broker.events import Cancel, Confirm, Event, Return
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.methods import AmqpChannel
from rabbitsim.model.topology import Table

if TYPE_CHECKING:
    from rabbitsim.api.broker import Broker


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
    """From ours, pika's or a dict. The headers are copied, as sending them would."""
    if not isinstance(given, Mapping):
        given = {name: getattr(given, name, None) for name in BasicProperties().__slots__}
    values = {name: getattr(value, "value", value) for name, value in given.items() if value is not None}
    if not isinstance(values.get("expiration", ""), str):
        raise TypeError('expiration is a string of milliseconds, such as "5000"')
    return BasicProperties(**copy.deepcopy(values))


class BlockingChannel(AmqpChannel):
    def __init__(self, connection: "BlockingConnection") -> None:
        super().__init__(connection)
        self.broker, self._named = connection.broker, connection.named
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

    def after_method(self) -> None:
        self.broker.dispatch()

    def basic_publish(
        self, exchange: str, routing_key: str, body: str | bytes, properties: Any = None, mandatory: bool = False
    ) -> None:
        content = body.encode() if isinstance(body, str) else bytes(memoryview(body))
        with self.broker.holding() as events:
            self.send(Message(exchange, routing_key, content, _properties(properties or {})), mandatory)
            answers = [event for event in events if isinstance(event, Confirm | Return) and event.channel is self]
            if self.confirming:  # then pika raises, instead of calling back
                for answer in answers:
                    events.remove(answer)
        for answer in answers if self.confirming else ():
            if isinstance(answer, Return):
                raise UnroutableError(f"312 NO_ROUTE: no queue takes '{routing_key}' from exchange '{exchange}'")
            if not answer.accepted:
                raise NackError("the broker nacked the message: a queue is full and refuses publishes")

    def confirm_delivery(self) -> None:
        """From now on, `basic_publish` raises NackError or UnroutableError when the broker says so."""
        self.confirm_select()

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
        name = consumer_tag or (self.connection.name if self._named else self.broker.new_name("consumer"))
        with self.broker.holding():
            tag = self.subscribe(queue, auto_ack, exclusive, consumer_tag or "", arguments, name)
            self.callbacks[tag] = on_message_callback or (lambda _, *parts: self.deliveries.append(Delivery(*parts)))
        return tag

    def basic_get(self, queue: str, auto_ack: bool = False) -> Delivery | tuple[None, None, None]:
        self._getter = self._getter or (self.connection.name if self._named else self.broker.new_name("consumer"))
        entry, remaining = self.get(queue, auto_ack, self._getter)
        return _delivery(entry, remaining) if entry else (None, None, None)

    def add_on_return_callback(self, callback: OnMessage) -> None:
        self.on_return.append(callback)

    def add_on_cancel_callback(self, callback: Callable[[Cancel], object]) -> None:
        self.on_cancel.append(callback)

    def start_consuming(self) -> None:
        """Returns at once: callbacks have already run."""

    def stop_consuming(self, consumer_tag: str | None = None) -> None:
        for tag in [consumer_tag] if consumer_tag else list(self.consumers):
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
        if self._generator_tag not in self.consumers:
            self._generator_tag = self.basic_consume(
                queue, lambda _, *parts: self._generated.append(Delivery(*parts)), auto_ack, exclusive, None, arguments
            )
        while self._generator_tag in self.consumers:
            if not self._generated and inactivity_timeout is None:
                return
            if not self._generated:
                self.broker.advance(inactivity_timeout or 0)
            yield self._generated.popleft() if self._generated else (None, None, None)

    def cancel(self) -> None:
        """End `consume`, and requeue what it has not handed over."""
        self.basic_cancel(self._generator_tag)
        while self._generated:
            if (tag := self._generated.popleft().method.delivery_tag) in self.unacked:
                self.basic_reject(tag)

    def __enter__(self) -> "BlockingChannel":
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_open:
            self.close()

    @property
    def is_closed(self) -> bool:
        return not self.is_open

    def __repr__(self) -> str:
        state = "open" if self.is_open else f"closed: {self.closed_because}"
        return f"<Channel {self.channel_number} of {self.connection.name}, {state}>"


class BlockingConnection(Connection):
    def __init__(self, broker: "Broker", name: str | None) -> None:
        super().__init__(broker.node, name or broker.new_name("publisher"), broker.events.append)
        self.broker, self.named = broker, bool(name)

    def channel(self) -> BlockingChannel:
        return BlockingChannel(self)

    def close(self, why: str = "connection closed") -> None:
        """To the broker, this is also what a crash of the client looks like."""
        super().close(why)
        if self.node.running:
            self.broker.dispatch()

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


def call_back(event: Event) -> None:
    channel = event.consumer.channel if isinstance(event, Entry) else getattr(event, "channel", None)
    if not isinstance(channel, BlockingChannel) or not channel.is_open:
        return
    if isinstance(event, Entry):
        if channel.consumers.get(event.consumer.tag) is event.consumer or event.consumer.queue.deleted:
            channel.callbacks[event.consumer.tag](channel, *_delivery(event))
        elif event.delivery_tag in channel.unacked:  # as pika does with what arrives for a cancelled consumer
            channel.basic_reject(event.delivery_tag)
    elif isinstance(event, Return):
        message = event.message
        for callback in channel.on_return:
            callback(channel, Returned(message.exchange, message.routing_key), message.properties, message.body)
    elif isinstance(event, Cancel):
        for on_cancel in channel.on_cancel:
            on_cancel(event)
