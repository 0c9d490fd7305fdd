"""A quorum queue. It has one member here, so nothing is replicated.

Unlike a classic queue, it counts how often each message has come back, and gives up at its delivery limit.
"""

from typing import TYPE_CHECKING, Self, cast
from weakref import WeakSet

from rabbitsim.broker.consumer import Consumer
from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.queues.fifo import FifoQueue
from rabbitsim.broker.queues.ready import TwoToOne
from rabbitsim.broker.queues.turns import CreditOrder, SingleActive
from rabbitsim.model.life import Cause
from rabbitsim.model.topology import Queue

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node

DEFAULT_DELIVERY_LIMIT = 20
RESUME_AT = 0.8  # of a length limit
ASKED_FOR = (Cause.NACK, Cause.REJECT, Cause.RECOVER)  # the requeues that a consumer asks for


class CountedEntry(Entry):
    __slots__ = ("acquired_count", "delivery_count")

    def __init__(self, message: Message, copy: int, position: int) -> None:
        super().__init__(message, copy, position)
        # How often it has come back to this queue, for any cause.
        self.acquired_count = 0
        # How many of its deliveries failed, by a lost channel or a rejection. A dead letter takes this count along.
        self.delivery_count = message.delivery_count
        self.redelivered = self.delivery_count > 0

    @property
    def failures(self) -> int:
        return self.delivery_count

    def clone(self) -> Self:
        entry = super().clone()
        entry.acquired_count, entry.delivery_count = self.acquired_count, self.delivery_count
        return entry


def _counted(delivery: Entry, failed: bool) -> CountedEntry:
    """The message with this delivery counted. The delivery itself stays as it was sent."""
    entry = cast(CountedEntry, delivery.clone())
    entry.acquired_count += 1
    if failed:
        entry.delivery_count += 1
    return entry


class QuorumQueue(FifoQueue):
    default_prefetch = 2000
    entry_type = CountedEntry
    ready: TwoToOne

    def __init__(self, node: "Node", definition: Queue, owner: "Connection | None") -> None:
        super().__init__(node, definition, owner)
        self.ready = TwoToOne()
        self.turns = SingleActive(yields_to_priority=True) if self.single_active else CreditOrder()
        self._unsubscribed = WeakSet[Consumer]()  # those that were cancelled, and those of basic.get
        self._refusing = False

    @property
    def delivery_limit(self) -> int | None:
        limit: int = self.definition.settings.get("delivery-limit", DEFAULT_DELIVERY_LIMIT)
        return limit if limit >= 0 else None

    def counts(self) -> tuple[int, int]:
        """A cancelled consumer or a basic.get counts while it holds unacked messages. One on standby does not."""
        active = min(len(self.consumers), 1) if self.single_active else len(self.consumers)
        return self.ready_count, active + sum(consumer.unacked > 0 for consumer in self._unsubscribed)

    # The length limit.

    def _overflow_mode(self, asked: str) -> str:
        return "drop-head" if asked == "reject-publish-dlx" else asked

    def _is_full_for(self, message: Message) -> bool:
        self._check_limit()
        return self._refusing

    def _check_limit(self) -> None:
        """Publishers are refused only once the limit is passed, so one too many gets in, and until well below it."""
        if self._is_over_limit():
            self._refusing = True
        elif self.ready_count <= RESUME_AT * self.max_length and self.ready_bytes <= RESUME_AT * self.max_bytes:
            self._refusing = False

    def _admit(self, entry: Entry) -> None:
        self.ready.arrivals += 1
        super()._admit(entry)
        self._check_limit()

    # Counting deliveries.

    def _take_back(self, entries: list[Entry], cause: Cause) -> None:
        self._check_limit()
        limit = self.delivery_limit
        for delivery in entries:
            entry = _counted(delivery, failed=cause not in ASKED_FOR)
            if limit is not None and entry.acquired_count > limit:
                self._discard(entry, Cause.DELIVERY_LIMIT, entry.consumer)
            elif limit is None and cause in ASKED_FOR:  # with no limit to end a loop, it must not block the others
                self.ready.arrivals += 1
                self._push(self._requeued(entry, cause))
            else:
                self._push(self._requeued(entry, cause), to_front=True)
        self.dispatch()
        self._drop_head()
        self._check_limit()

    def reject(self, entries: list[Entry]) -> None:
        super().reject([_counted(entry, failed=True) for entry in entries])

    def properties_of(self, entry: Entry) -> BasicProperties:
        """A dead letter shows the count that it brought along, until it first comes back to this queue."""
        count = cast(CountedEntry, entry).acquired_count or entry.failures
        properties = entry.message.properties
        return properties.with_headers({"x-delivery-count": count}) if count else properties

    # Consumers. Asking to be the exclusive one has no effect.

    def remove_consumer(self, consumer: Consumer) -> None:
        super().remove_consumer(consumer)
        self._unsubscribed.add(consumer)

    def get(self, consumer: Consumer) -> tuple[Entry | None, int]:
        if self.single_active:
            raise AmqpError(
                Code.RESOURCE_LOCKED,
                f"cannot obtain access to locked {self.what}. "
                "basic.get operations are not supported by quorum queues with single active consumer",
            )
        self._unsubscribed.add(consumer)
        remaining = max(0, self.ready_count - 1)  # counted before an expired message behind the head is noticed
        return super().get(consumer)[0], remaining

    def purge(self, cause: Cause) -> int:
        self.ready.arrivals = 0
        return super().purge(cause)

    def check_delete(self, if_unused: bool, if_empty: bool) -> None:
        if if_unused or if_empty:
            raise AmqpError(
                Code.NOT_IMPLEMENTED,
                f"cannot delete {self.what}. queue.delete operations with {'if-unused' if if_unused else 'if-empty'} "
                "flag set are not supported by quorum queues",
            )
