"""`rabbitsim.Broker`: the broker called directly, the way pika's BlockingConnection calls a real one.

Time stands still until `advance`. Callbacks run as soon as the call that caused them has finished.
"""

import copy
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.broker.classic import ClassicQueue
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import BrokerError
from rabbitsim.broker.events import Cancel, Confirm, Event, Return
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.methods import AmqpChannel
from rabbitsim.broker.node import Node
from rabbitsim.broker.stream import Stream
from rabbitsim.errors import InputError, suggest
from rabbitsim.result import Result
from rabbitsim.routes import RouteResult, find_route
from rabbitsim.topology import Policy, Table
from rabbitsim.trace import SECOND

if TYPE_CHECKING:
    from rabbitsim.render.diagram import Diagram

MOST_REDELIVERIES = 10_000  # of one message within one call


class UnroutableError(BrokerError):
    """With confirms on, a mandatory message came back."""


class NackError(BrokerError):
    """With confirms on, a queue refused the message."""


class EndlessLoop(BrokerError):
    """A callback keeps sending the same message round, and time never moves."""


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
    return Delivery(method, entry.properties, message.body)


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
        self._getter = ""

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
            tag = self.consume(queue, auto_ack, exclusive, consumer_tag or "", arguments, name)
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


class Broker:
    def __init__(self) -> None:
        self.node = Node()
        self.events: deque[Event] = deque()
        self._held = False
        self._warned = 0

    def connect(self, name: str | None = None) -> BlockingConnection:
        """`name` is what pictures call this client."""
        return BlockingConnection(self, name)

    @property
    def now(self) -> float:
        """Seconds of virtual time."""
        return self.node.env.now / SECOND

    def advance(self, seconds: float) -> None:
        """Let time pass. What falls due at the very end happens too."""
        if not 0 <= seconds < 10**9:
            raise ValueError(f"cannot advance by {seconds} seconds")
        clock = self.node.env
        end = clock.now + round(seconds * SECOND)
        while clock.peek() <= end:
            clock.step()
            self.dispatch()
        clock.advance_to(max(end, clock.now))

    def restart(self, downtime: float = 0) -> None:
        """Every connection closes, and only what is on disk comes back."""
        self.node.stop()
        self.advance(downtime)
        self.node.start()
        self.dispatch()

    def set_policy(
        self,
        name: str,
        pattern: str,
        definition: Table,
        priority: int = 0,
        apply_to: str = "all",
        operator: bool = False,
    ) -> None:
        """As `rabbitmqctl set_policy`, or with `operator` as `set_operator_policy`."""
        self.node.vhost.set_policy(Policy(name, pattern, dict(definition), apply_to, priority, operator))
        self.dispatch()

    def clear_policy(self, name: str, operator: bool = False) -> None:
        self.node.vhost.clear_policy(name, operator)
        self.dispatch()

    # Looking, which a real client cannot do. None of it changes anything.

    def waiting(self, queue: str) -> list[str]:
        """The bodies of a queue's ready messages as text, the next to leave first. For a stream, all of its log."""
        match self.node.vhost.queues.get(queue):
            case ClassicQueue(ready=ready):
                return [entry.message.body.decode(errors="replace") for entry in ready]
            case Stream(log=log):
                return [record.message.body.decode(errors="replace") for record in log]
        raise InputError(f"there is no queue '{queue}'. {suggest(queue, self.node.vhost.queues)}")

    def route(self, exchange: str, routing_key: str, headers: Table | None = None) -> RouteResult:
        """The queues that such a message would reach, and why each binding does or does not match."""
        topology = self.node.trace.topology(live=True)
        return find_route(self.node, topology, exchange, routing_key, dict(headers or {}), [], None)

    def result(self) -> Result:
        """What has happened so far. An ack counts as a completion."""
        return Result(self.node.trace.snapshot(), "broker")

    def diagram(self, focus: str | None = None, theme: str = "light") -> "Diagram":
        """What exists now, and what waits where."""
        from rabbitsim.render.diagram import Diagram

        return Diagram.of_trace(self.node.trace.snapshot(), live=True, focus=focus, theme=theme)

    def _repr_png_(self) -> Any:
        return self.diagram()._repr_png_()

    def __repr__(self) -> str:
        queues = self.result().summary["queues"]
        live = (
            f"{n}: {q['ready']} ready, {q['unacked']} unacked" for n, q in queues.items() if n in self.node.vhost.queues
        )
        return f"<Broker at {self.now:g} s; {'; '.join(live) or 'no queues'}>"

    # For its connections and channels.

    def new_name(self, role: str) -> str:
        return self.node.new_name(f"{role}-").removesuffix("-1")

    @contextmanager
    def holding(self) -> Iterator[deque[Event]]:
        """No callback runs until the end of this block."""
        held, self._held = self._held, True
        try:
            yield self.events
        finally:
            self._held = held
        self.dispatch()

    def dispatch(self) -> None:
        """Run the callbacks for what the broker has sent. One never starts inside another."""
        if self._held:
            return
        for text in self.node.trace.warnings[self._warned :]:
            self._warned += 1
            warnings.warn(text, stacklevel=4)
        self._held = True
        turns = Counter[tuple[int, str]]()
        try:
            while self.events:
                event = self.events.popleft()
                if isinstance(event, Entry):
                    turns[event.number, event.consumer.tag] += 1
                    if turns[event.number, event.consumer.tag] > MOST_REDELIVERIES:
                        raise EndlessLoop(
                            f"message {event.number} keeps coming back to queue '{event.consumer.queue.name}' without "
                            "time passing. Reject it with requeue=False, or use a quorum queue's delivery limit."
                        )
                _call_back(event)
        finally:
            self._held = False


def _call_back(event: Event) -> None:
    channel = event.consumer.channel if isinstance(event, Entry) else getattr(event, "channel", None)
    if not isinstance(channel, BlockingChannel) or not channel.is_open:
        return
    if isinstance(event, Entry):
        channel.callbacks[event.consumer.tag](channel, *_delivery(event))
    elif isinstance(event, Return):
        message = event.message
        for callback in channel.on_return:
            callback(channel, Returned(message.exchange, message.routing_key), message.properties, message.body)
    elif isinstance(event, Cancel):
        for on_cancel in channel.on_cancel:
            on_cancel(event)
