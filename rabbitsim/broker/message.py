"""A message, and a queue's copy of it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rabbitsim.model.topology import Table

if TYPE_CHECKING:
    from rabbitsim.broker.consumers import Consumer

MAX_BODY_SIZE = 16 * 2**20
TRANSIENT, PERSISTENT = 1, 2


@dataclass(frozen=True, slots=True, repr=False)
class BasicProperties:
    """None has a default. The broker acts on headers, delivery_mode, priority, reply_to and expiration."""

    content_type: str | None = None
    content_encoding: str | None = None
    headers: Table | None = None
    delivery_mode: int | None = None
    priority: int | None = None
    correlation_id: str | None = None
    reply_to: str | None = None
    expiration: str | None = None
    message_id: str | None = None
    timestamp: int | datetime | None = None
    type: str | None = None
    user_id: str | None = None
    app_id: str | None = None
    cluster_id: str | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}

    def with_headers(self, headers: Table) -> "BasicProperties":
        return replace(self, headers={**(self.headers or {}), **headers})

    def __repr__(self) -> str:
        return f"BasicProperties({', '.join(f'{name}={value!r}' for name, value in self.given().items())})"


@dataclass(slots=True, eq=False)
class Message:
    """What was published. It is never changed, so one object can stand for a million alike."""

    exchange: str
    routing_key: str
    body: bytes = b""
    properties: BasicProperties = field(default_factory=BasicProperties)
    size: int = 0  # a simulated message has a size but no body
    bcc: tuple[str, ...] = ()  # routing keys that consumers do not see
    rerouted: bool = False  # by a dead-letter routing key: a CC header stays, but no longer routes
    deaths: tuple[Table, ...] = ()  # the entries of x-death, newest first
    failed_deliveries: int = 0  # counted by the quorum queues that it has been in
    source: Any = None  # for the client's own use
    address: tuple[Any, ...] = field(init=False)  # all that routing looks at

    def __post_init__(self) -> None:
        if len(self.routing_key.encode()) > 255:
            raise ValueError("a routing key holds at most 255 bytes")  # AMQP cannot encode it, so no broker sees it
        self.size = len(self.body) or self.size
        self.address = (self.exchange, self.routing_key, self.bcc, self.rerouted, repr(self.properties.headers))

    @property
    def routing_keys(self) -> tuple[str, ...]:
        if self.rerouted:
            return (self.routing_key,)
        return (self.routing_key, *listed_keys(self.properties.headers, "CC"), *self.bcc)


def listed_keys(headers: Table | None, name: str) -> tuple[str, ...]:
    """The further routing keys in a CC or BCC header."""
    keys = (headers or {}).get(name)
    return tuple(key for key in keys if isinstance(key, str)) if isinstance(keys, list) else ()


class Entry:
    """A queue's copy of a message. Once given to a consumer it is the delivery too, and stays as it is:
    requeueing makes a new entry. One small object for both keeps a million unacked messages cheap."""

    __slots__ = ("consumer", "delivered_at", "delivery_tag", "expires", "message", "number", "position", "returns")

    consumer: "Consumer"
    delivery_tag: int
    delivered_at: int

    def __init__(self, message: Message, number: int, position: int, expires: int | None, returns: int) -> None:
        self.message = message
        self.number = number  # in the trace
        self.position = position  # rises with the order of arrival; in a stream, the offset
        self.expires = expires
        self.returns = returns  # deliveries that came back

    def returned(self) -> "Entry":
        return Entry(self.message, self.number, self.position, self.expires, self.returns + 1)

    @property
    def redelivered(self) -> bool:
        return self.returns > 0

    @property
    def properties(self) -> BasicProperties:
        """As the consumer sees them: some queue types add to what was published."""
        return self.consumer.queue.properties_of(self)
