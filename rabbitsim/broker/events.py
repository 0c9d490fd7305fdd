"""What the broker sends to a client without a request. A delivery is the `Entry` itself."""

from typing import TYPE_CHECKING, NamedTuple

from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError
from rabbitsim.model.life import Kind
from rabbitsim.model.message import Message

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel


class Confirm(NamedTuple):
    """basic.ack, or basic.nack if a queue refused the message."""

    channel: "Channel"
    delivery_tag: int
    accepted: bool
    copy: int

    @property
    def kind(self) -> Kind:
        return Kind.CONFIRMED if self.accepted else Kind.NACKED


class Return(NamedTuple):
    """basic.return with 312 NO_ROUTE."""

    channel: "Channel"
    message: Message
    copy: int

    @property
    def kind(self) -> Kind:
        return Kind.RETURNED


class Cancel(NamedTuple):
    """basic.cancel: the consumer's queue was deleted, or the consumer timed out."""

    channel: "Channel"
    consumer_tag: str


class Close(NamedTuple):
    """The broker closed a channel, or the connection if `channel` is None. This is not the reply to a call."""

    channel: "Channel | None"
    error: AmqpError


class Blocked(NamedTuple):
    """connection.blocked, or connection.unblocked if `alarm` is None."""

    alarm: str | None


Event = Entry | Confirm | Return | Cancel | Close | Blocked
