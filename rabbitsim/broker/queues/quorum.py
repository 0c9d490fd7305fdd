"""Where a quorum queue differs from a classic one. It has one member here, so nothing is replicated.

It keeps two counts. Every return to this queue counts towards the delivery limit and shows in x-delivery-count.
Failures (a rejection without requeue, a lost channel) stay with the message when it is dead-lettered: the next
quorum queue shows that count until the message first comes back to it.
"""

from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakSet

from rabbitsim.broker.consumers import Consumer, CreditOrder, SingleActive, Turns
from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.queues.classic import ClassicQueue
from rabbitsim.broker.queues.ready import Ready, TwoToOne
from rabbitsim.model.topology import Queue

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node

RESUME_AT = 0.8  # of a length limit


class FailedBefore(Entry):
    """Its `returns` are the failures that it brought along."""

    __slots__ = ()

    def returned(self) -> Entry:
        return Entry(self.message, self.number, self.position, self.expires, 1)


class QuorumQueue(ClassicQueue):
    default_prefetch = 2000
    has_global_qos = False
    ready: TwoToOne

    def __init__(self, node: "Node", definition: Queue, owner: "Connection | None") -> None:
        super().__init__(node, definition, owner)
        self._unsubscribed = WeakSet[Consumer]()
        self._refusing = False

    def _new_ready(self) -> Ready:
        return TwoToOne()

    def _new_turns(self) -> Turns:
        return SingleActive(yields_to_priority=True) if self.single_active else CreditOrder()

    def configure(self, definition: Queue) -> None:
        super().configure(definition)
        self.delivery_limit: int = definition.settings.get("delivery-limit", 20)  # negative: none
        if self.overflow == "reject-publish-dlx":
            self.overflow = "drop-head"
            self._drop_head()

    @property
    def consumer_count(self) -> int:
        """A cancelled consumer or a basic.get counts while it holds unacked messages. One on standby does not."""
        active = min(len(self.consumers), 1) if self.single_active else len(self.consumers)
        return active + sum(consumer.unacked > 0 for consumer in self._unsubscribed)

    def check_consumer(self, consumer: Consumer) -> None:
        """Asking to be the exclusive consumer has no effect."""
        if consumer.channel.global_prefetch:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"{self.what} does not support global qos")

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
        remaining = max(0, len(self.ready) - 1)  # counted before an expired message behind the head is noticed
        return super().get(consumer)[0], remaining

    def purge(self, cause: str = "purged") -> int:
        self.ready.arrived = 0
        return super().purge(cause)

    def check_delete(self, if_unused: bool, if_empty: bool) -> None:
        if if_unused or if_empty:
            raise AmqpError(
                Code.NOT_IMPLEMENTED,
                f"cannot delete {self.what}. queue.delete operations with {'if-unused' if if_unused else 'if-empty'} "
                "flag set are not supported by quorum queues",
            )

    def _is_full_for(self, message: Message) -> bool:
        self._weigh()
        return self._refusing

    def _weigh(self) -> None:
        """Publishers are refused only once the limit is passed, so one too many gets in, and until well below it."""
        length, size = len(self.ready), self.ready_bytes
        if length > self.max_length or size > self.max_bytes:
            self._refusing = True
        elif length <= RESUME_AT * self.max_length and size <= RESUME_AT * self.max_bytes:
            self._refusing = False

    def _admit(self, entry: Entry) -> None:
        if failures := entry.message.failed_deliveries:
            entry = FailedBefore(entry.message, entry.number, entry.position, entry.expires, failures)
        self.ready.arrived += 1
        super()._admit(entry)
        if self.limited:
            self._weigh()

    def _take_back(self, entries: list[Entry], why: str) -> None:
        self._weigh()
        asked = why in ("nack", "recover")
        failed: dict[Message, Message] = {}  # so that messages which shared an object still do
        for entry in entries:
            back, message = entry.returned(), entry.message
            if not asked:
                if message not in failed:
                    failed[message] = replace(message, failed_deliveries=message.failed_deliveries + 1)
                back.message = failed[message]
            if 0 <= self.delivery_limit < back.returns:
                self._discard(back, "delivery limit", entry.consumer.name)
                continue
            self._note_requeued(entry, why)
            if asked and self.delivery_limit < 0:
                self.ready.arrived += 1
                self.ready.append(back)  # with no limit to end a loop, it goes to the back
            else:
                self.ready.restore([back])
        self._dispatch()
        self._drop_head()
        self._weigh()

    def _failed_deliveries(self, entry: Entry, cause: str) -> int:
        return entry.message.failed_deliveries + (cause == "rejected")

    def properties_of(self, entry: Entry) -> BasicProperties:
        properties = entry.message.properties
        return properties.with_headers({"x-delivery-count": entry.returns}) if entry.returns else properties

    def forget_transient(self) -> None:
        """Every message is on disk, whatever its delivery mode."""
