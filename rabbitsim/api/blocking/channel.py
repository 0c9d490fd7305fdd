"""A channel as pika's users know it. Each call goes to the broker's method of the same name."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from rabbitsim.api.blocking import fields
from rabbitsim.api.blocking.checking import call_back, checked
from rabbitsim.api.blocking.closing import Closable
from rabbitsim.api.blocking.errors import NackError, UnroutableError, WrongValue, also_pikas
from rabbitsim.api.blocking.fields import Field
from rabbitsim.api.blocking.frames import CancelFrame, Cancelled, Delivery, ReturnedMessage
from rabbitsim.broker.channel import Channel
from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError, WrongState
from rabbitsim.broker.events import Cancel, Confirm, Event, Return
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.topology import Table

if TYPE_CHECKING:
    from rabbitsim.api.blocking.connection import BlockingConnection

P = ParamSpec("P")
R = TypeVar("R")

OnMessage = Callable[["BlockingChannel", Any, BasicProperties, bytes], object]
NO_DELIVERY = (None, None, None)


def _forwarded(
    method: Callable[Concatenate[Channel, P], R], **own: Field
) -> Callable[Concatenate["BlockingChannel", P], R]:
    """A method of the broker's channel, after which the callbacks that it causes are run."""

    @checked(**own)
    @functools.wraps(method)
    def call(channel: "BlockingChannel", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with channel.calling():
            return method(channel.inner, *args, **kwargs)

    return call


class BlockingChannel(Closable):
    inner: Channel

    exchange_declare = _forwarded(Channel.exchange_declare)
    exchange_delete = _forwarded(Channel.exchange_delete, exchange=fields.name)
    exchange_bind = _forwarded(Channel.exchange_bind)
    exchange_unbind = _forwarded(Channel.exchange_unbind, source=fields.name, destination=fields.name)
    queue_declare = _forwarded(Channel.queue_declare)
    queue_bind = _forwarded(Channel.queue_bind)
    queue_unbind = _forwarded(Channel.queue_unbind, exchange=fields.name)
    queue_purge = _forwarded(Channel.queue_purge)
    queue_delete = _forwarded(Channel.queue_delete)
    basic_qos = _forwarded(Channel.basic_qos)
    basic_ack = _forwarded(Channel.basic_ack)
    basic_nack = _forwarded(Channel.basic_nack)
    basic_reject = _forwarded(Channel.basic_reject)
    basic_recover = _forwarded(Channel.basic_recover)
    tx_select = _forwarded(Channel.tx_select)
    tx_commit = _forwarded(Channel.tx_commit)
    tx_rollback = _forwarded(Channel.tx_rollback)

    def __init__(self, connection: "BlockingConnection", number: int | None) -> None:
        self.connection, self.broker = connection, connection.broker
        self.inner = Channel(connection.inner, number)
        self.channel_number = self.inner.number
        self.deliveries: list[Delivery] = []  # to consumers that have no callback
        self.callbacks: dict[str, OnMessage] = {}
        self.on_return: list[OnMessage] = []
        self.on_cancel: list[Callable[[CancelFrame], object]] = []
        self.answers: list[Confirm | Return] = []  # to the publish under way, with confirms on
        self.closed_by: AmqpError | None = None  # if the broker closed it, and no call was the cause
        self._getter = self._generator_tag = ""
        self._generator_terms: tuple[str, bool, bool] | None = None
        self._generated: deque[Delivery] = deque()

    @contextmanager
    def calling(self) -> Iterator[None]:
        """A call to the broker. It needs an open channel, and the callbacks that it causes run after it."""
        self._require_open()
        with self.broker.holding():
            yield

    # Publishing.

    @checked(exchange=fields.name)
    def basic_publish(
        self, exchange: str, routing_key: str, body: Any, properties: Any = None, mandatory: bool = False
    ) -> None:
        """With confirms on, this raises NackError or UnroutableError when the broker says so."""
        with self.calling():
            self.inner.basic_publish(Message(exchange, routing_key, body, properties or BasicProperties()), mandatory)
            answers, self.answers = self.answers, []
        returned = [ReturnedMessage.of(each.message) for each in answers if isinstance(each, Return)]
        if any(isinstance(each, Confirm) and not each.accepted for each in answers):
            problem = "the broker nacked the message: a queue is full and refuses publishes"
            raise also_pikas(NackError(problem, returned), "NackError")
        if returned:
            problem = f"312 NO_ROUTE: no queue takes '{routing_key}' from exchange '{exchange}'"
            raise also_pikas(UnroutableError(problem, returned), "UnroutableError")

    @checked()
    def confirm_delivery(self) -> None:
        with self.calling():
            self.inner.confirm_select()

    @checked()
    def add_on_return_callback(self, callback: OnMessage) -> None:
        self.on_return.append(callback)

    # Consuming.

    @checked()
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
        if consumer_tag in self.inner.consumers:
            problem = f"basic_consume: this channel has a consumer with the tag {consumer_tag!r} already."
            raise also_pikas(WrongValue(problem), "DuplicateConsumerTag")
        with self.calling():
            name = consumer_tag or self.connection.consumer_name()
            tag = self.inner.basic_consume(queue, auto_ack, exclusive, consumer_tag or "", arguments, name)
            self.callbacks[tag] = on_message_callback or (lambda _, *parts: self.deliveries.append(Delivery(*parts)))
        return tag

    @checked(consumer_tag=fields.optional(fields.name))
    def basic_cancel(self, consumer_tag: str) -> None:
        """As in pika, a tag that is not in use is let pass, also on a closed channel."""
        if consumer_tag in self.inner.consumers:
            with self.calling():
                self.inner.basic_cancel(consumer_tag)

    @checked()
    def basic_get(self, queue: str, auto_ack: bool = False) -> Delivery | tuple[None, None, None]:
        with self.calling():
            self._getter = self._getter or self.connection.consumer_name()
            entry, remaining = self.inner.basic_get(queue, auto_ack, self._getter)
        return Delivery.of(entry, remaining) if entry else NO_DELIVERY

    @checked()
    def add_on_cancel_callback(self, callback: Callable[[CancelFrame], object]) -> None:
        self.on_cancel.append(callback)

    @checked()
    def start_consuming(self) -> None:
        """Returns at once: callbacks have already run."""
        self._require_open()
        self.broker.dispatch()

    @checked()
    def stop_consuming(self, consumer_tag: str | None = None) -> None:
        with self.broker.holding():
            if consumer_tag in (None, "", self._generator_tag):
                self.cancel()
            for tag in [consumer_tag] if consumer_tag else self.consumer_tags:
                self.basic_cancel(tag)

    @property
    def consumer_tags(self) -> list[str]:
        return list(self.inner.consumers)

    @property
    def received(self) -> list[str]:
        """The bodies of `deliveries`, as text."""
        return [delivery.body.decode(errors="replace") for delivery in self.deliveries]

    # Consuming with a generator.

    @checked()
    def consume(
        self,
        queue: str,
        auto_ack: bool = False,
        exclusive: bool = False,
        arguments: Table | None = None,
        inactivity_timeout: float | None = None,
        consumer_tag: str | None = None,
    ) -> Iterator[Delivery | tuple[None, None, None]]:
        """Deliveries one by one, each at its time. Where pika would wait for ever, this ends; a later call goes on."""
        self._require_open()
        if not self._is_generating():
            self._generator_terms = queue, auto_ack, exclusive
            self._generator_tag = self.basic_consume(queue, self._keep, auto_ack, exclusive, consumer_tag, arguments)
        elif self._generator_terms != (queue, auto_ack, exclusive):
            raise WrongValue("consume: this channel is consuming with other arguments already. Call cancel() first.")
        limit = math.inf if inactivity_timeout is None else inactivity_timeout
        while self._is_generating():
            self.broker.wait(limit, until=lambda: bool(self._generated) or not self._is_generating())
            if not self._is_generating():
                break
            if not self._generated and inactivity_timeout is None:
                return
            yield self._generated.popleft() if self._generated else NO_DELIVERY
        if self.closed_by:
            raise also_pikas(self.closed_by, f"{self.closed_by.closes.title()}ClosedByBroker")

    def _keep(self, _: "BlockingChannel", method: Any, properties: BasicProperties, body: bytes) -> None:
        self._generated.append(Delivery(method, properties, body))

    def _is_generating(self) -> bool:
        """What arrived before the broker cancelled the consumer is still handed over."""
        return self.is_open and (bool(self._generated) or self._generator_tag in self.inner.consumers)

    @checked()
    def get_waiting_message_count(self) -> int:
        """How many deliveries `consume` can hand over without waiting."""
        return len(self._generated) if self.is_open else 0

    @checked()
    def cancel(self) -> int:
        """End `consume`, and requeue what it has not handed over. pika always returns 0."""
        self.basic_cancel(self._generator_tag)
        self._generator_tag = ""
        while self._generated:
            if (tag := self._generated.popleft().method.delivery_tag) in self.inner.unacked.by_tag:
                self.basic_reject(tag)
        return 0

    # What the broker sends.

    def receive(self, event: Event) -> None:
        if isinstance(event, Entry):
            if self.inner.consumers.get(event.consumer.tag) is event.consumer or event.consumer.queue.deleted:
                call_back(self.callbacks[event.consumer.tag], channel=self, **Delivery.of(event)._asdict())
            elif event.delivery_tag in self.inner.unacked.by_tag:  # as pika does for a cancelled consumer
                self.basic_reject(event.delivery_tag)
        elif isinstance(event, Return):
            for callback in self.on_return:
                call_back(callback, channel=self, **ReturnedMessage.of(event.message)._asdict())
        elif isinstance(event, Cancel):
            for on_cancel in self.on_cancel:
                call_back(on_cancel, method_frame=CancelFrame(self.channel_number, Cancelled(event.consumer_tag)))

    # Closing.

    @checked()
    def close(self, reply_code: int = 0, reply_text: str = "Normal shutdown") -> None:
        """The code and text change nothing."""
        with self.calling():
            self.inner.close()

    def _require_open(self) -> None:
        if not self.is_open:
            problem = f"this channel is closed ({self.inner.closed_because}); open a new one"
            raise also_pikas(WrongState(problem), "ChannelWrongStateError")

    def __repr__(self) -> str:
        state = "open" if self.is_open else f"closed: {self.inner.closed_because}"
        return f"<Channel {self.channel_number} of {self.connection.name}, {state}>"
