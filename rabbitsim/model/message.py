"""A message as a client publishes it, with its properties."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from rabbitsim.model.topology import Table

MAX_BODY_SIZE = 16 * 2**20
TRANSIENT, PERSISTENT = 1, 2
LABEL_LENGTH = 40
DEATH = ("x-death", "x-first-death-", "x-last-death-")
FIXED_SIZES = {"delivery_mode": 1, "priority": 1, "timestamp": 8}  # in bytes, for the properties that are not text


@dataclass(slots=True, repr=False)
class BasicProperties:
    """A message's properties. Each is unset unless the publisher sets it.

    The broker acts on headers, delivery_mode, priority, reply_to, expiration and user_id, and only carries the others.
    Users may change their properties, as in pika, so the broker takes a copy and hands out copies.
    """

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
    """A published message. It never changes, so a million equal messages can share one object."""

    exchange: str
    routing_key: str
    body: bytes = b""
    properties: BasicProperties = field(default_factory=BasicProperties)
    size: int = 0  # a simulated message has a size but no body
    bcc: tuple[str, ...] = ()  # routing keys that consumers do not see
    rerouted: bool = False  # a dead-letter routing key replaced the key. A CC header stays, but no longer routes
    deaths: tuple[Table, ...] = ()  # the entries of x-death, newest first
    delivery_count: int = 0  # the failed deliveries in the queues that have dead-lettered this message
    attachment: Any = None  # for the sender's own use; the broker only carries it
    address: tuple[Any, ...] = field(init=False)  # the values that routing depends on
    _full_size: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        if len(self.routing_key.encode()) > 255:
            raise ValueError("a routing key holds at most 255 bytes")  # AMQP cannot encode it, so no broker sees it
        self.size = len(self.body) or self.size
        self.address = (self.exchange, self.routing_key, self.bcc, self.rerouted, repr(self.properties.headers))

    def size_with_properties(self) -> int:
        """Return the size with the published properties. Headers that dead-lettering adds do not count."""
        if not self._full_size:
            given = self.properties.given()
            headers = {k: v for k, v in given.pop("headers", {}).items() if not (self.deaths and k.startswith(DEATH))}
            sizes = (FIXED_SIZES.get(name) or 1 + len(str(value).encode()) for name, value in given.items())
            self._full_size = self.size + 2 + sum(sizes) + (_encoded_size(headers) if headers else 0)
        return self._full_size

    @property
    def label(self) -> str:
        """The start of the body, as text."""
        return self.body[: 4 * LABEL_LENGTH].decode(errors="replace")[:LABEL_LENGTH]

    @property
    def routing_keys(self) -> tuple[str, ...]:
        if self.rerouted:
            return (self.routing_key,)
        return (self.routing_key, *listed_keys(self.properties.headers, "CC"), *self.bcc)


def listed_keys(headers: Table | None, name: str) -> tuple[str, ...]:
    """Return the additional routing keys in a CC or BCC header."""
    keys = (headers or {}).get(name)
    return tuple(key for key in keys if isinstance(key, str)) if isinstance(keys, list) else ()


def _encoded_size(value: Any) -> int:
    """Return how many bytes a value takes in an AMQP field table, without its type tag."""
    if isinstance(value, Mapping):
        return 4 + sum(2 + len(name.encode()) + _encoded_size(item) for name, item in value.items())
    if isinstance(value, list):
        return 4 + sum(1 + _encoded_size(item) for item in value)
    if isinstance(value, str | bytes):
        return 4 + len(value.encode() if isinstance(value, str) else value)
    if isinstance(value, int):
        return 1 if isinstance(value, bool) else 4 if abs(value) < 2**31 else 8
    return 0 if value is None else 8
