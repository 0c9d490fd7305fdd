"""A queue's copy of a message, and the ways in which its delivery can end without an ack."""

from typing import TYPE_CHECKING, NamedTuple

from rabbitsim.model.life import Cause
from rabbitsim.model.message import BasicProperties, Message

if TYPE_CHECKING:
    from rabbitsim.broker.consumer import Consumer


class Entry:
    """A queue's copy of a message. When it is delivered, it also serves as the delivery, and no longer changes."""

    __slots__ = ("consumer", "copy", "delivered_at", "delivery_tag", "expires", "message", "position", "redelivered")

    consumer: "Consumer"
    delivery_tag: int
    delivered_at: int

    def __init__(self, message: Message, copy: int, position: int) -> None:
        self.message = message
        self.copy = copy  # the copy's number in the trace
        self.position = position  # later arrivals have higher positions. In a stream, this is the offset
        self.expires: int | None = None
        self.redelivered = False

    @property
    def acquired_count(self) -> int:
        """How often the message has come back to this queue, for any cause."""
        return 0

    @property
    def delivery_count(self) -> int:
        """How many deliveries of the message have failed. A dead letter keeps this count."""
        return self.message.delivery_count

    @property
    def properties(self) -> BasicProperties:
        """The properties as the consumer sees them. Some queue types add headers to the published properties."""
        return self.consumer.queue.properties_of(self)


class ReturnedEntry(Entry):
    """A message that has come back from its consumer. Its counts include that delivery."""

    __slots__ = ("acquired_count", "delivery_count")

    acquired_count: int
    delivery_count: int

    def __init__(self, delivery: Entry, failed: bool) -> None:
        super().__init__(delivery.message, delivery.copy, delivery.position)
        self.consumer, self.expires, self.redelivered = delivery.consumer, delivery.expires, True
        self.acquired_count = delivery.acquired_count + 1
        self.delivery_count = delivery.delivery_count + (1 if failed else 0)


class Rejection(NamedTuple):
    """Why a delivery ends without an ack, and whether that counts as a failure of the message."""

    cause: Cause
    failed: bool
