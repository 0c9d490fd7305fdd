"""All that a client sees of the broker: an endpoint to connect to, a channel, and deliveries."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeVar

import simpy

from rabbitsim.model.environment import Environment
from rabbitsim.model.life import Cause
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Table
from rabbitsim.model.trace import Trace

if TYPE_CHECKING:
    from rabbitsim.clients.client import Client

T = TypeVar("T")
# Steps that may take time. A process runs them with `result = yield from steps`.
Steps = Generator[simpy.Event, Any, T]

CRASH = "the consumer has crashed"  # the cause of the `simpy.Interrupt` that ends its processes


@dataclass(slots=True)
class Delivery:
    """A message as a client gets it. The fields are `Final`, because a frozen dataclass is much slower to create."""

    tag: Final[int]
    queue: Final[str]
    redelivered: Final[bool]
    headers: Final[Table | None]  # the published headers, and those that the queue adds, such as x-stream-offset
    message: Final[Message]
    copy: Final[int]  # the delivery's identity in the trace


class Channel(Protocol):
    """A connection and its newest channel. What the broker sends reaches the client's `on_...` methods."""

    is_open: bool  # as far as the client knows
    skips_delays: bool  # set while a client prepares what is ready before its start
    free_channels: int  # how many more channels the connection may have open

    # These methods wait for the broker's reply.

    def connection_open(self, heartbeat: int = 0) -> Steps[None]: ...
    def channel_open(self) -> Steps[None]: ...
    def confirm_select(self) -> Steps[None]: ...
    def basic_qos(self, prefetch_count: int) -> Steps[None]: ...
    def queue_bind(self, queue: str, exchange: str, routing_key: str, arguments: Table) -> Steps[None]: ...
    def queue_delete(self, queue: str) -> Steps[None]: ...
    def channel_close(self) -> Steps[None]: ...
    def connection_close(self) -> Steps[None]: ...

    def queue_declare(self, auto_delete: bool = False) -> Steps[str]:
        """Declare an exclusive queue, and return the name that the broker chose."""

    def basic_consume(
        self, queue: str, auto_ack: bool, exclusive: bool = False, arguments: Table | None = None
    ) -> Steps[None]: ...

    # These methods only write to the socket.

    def basic_publish(self, message: Message, copy: int, mandatory: bool = False) -> simpy.Event | None:
        """If the write fills the socket's buffers, return an event that happens when they have room again."""

    def basic_ack(self, tags: list[int]) -> None:
        """Ack several deliveries in one frame."""

    def basic_nack(self, tag: int, requeue: bool) -> None: ...
    def basic_reject(self, tag: int, requeue: bool) -> None: ...

    def basic_cancel(self) -> None:
        """End all subscriptions of the channel."""

    # The socket itself.

    def drop(self, cause: Cause) -> None:
        """Close the socket without waiting."""

    def set_silent(self, is_silent: bool) -> None:
        """While the client's code blocks the connection's thread, no heartbeats go out."""

    def timeout_cause(self) -> Cause | None:
        """Return which timeout the client has missed on this connection, if any."""


class Endpoint(Protocol):
    """The broker's address."""

    env: Environment
    trace: Trace
    down_until: int | None  # None while the broker accepts connections
    shortest_publish: int  # in nanoseconds: the broker reads no faster from one publisher

    def new_channel(self, client: "Client[Any]") -> Channel:
        """Return a channel that is not connected yet."""

    def has_exchange(self, name: str) -> bool:
        """Return whether the scenario's topology has this exchange."""

    def declare_missing(self) -> None:
        """Declare again whatever is gone of the scenario's topology, as client libraries do when they recover."""
