"""Where a quorum queue differs from a classic one. It has one member here, so nothing is replicated."""

from rabbitsim.broker.classic import ClassicQueue
from rabbitsim.broker.consumers import Consumer
from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.ready import Ready, TwoToOne
from rabbitsim.topology import Queue


class QuorumQueue(ClassicQueue):
    default_prefetch = 2000
    _cancelled: tuple[Consumer, ...] = ()

    def _new_ready(self) -> Ready:
        return TwoToOne()

    def configure(self, definition: Queue) -> None:
        super().configure(definition)
        self.delivery_limit: int = definition.settings.get("delivery-limit", 20)  # negative: none
        if self.overflow == "reject-publish-dlx":
            self.overflow = "drop-head"
            self._drop_head()

    @property
    def consumer_count(self) -> int:
        """A cancelled consumer counts for as long as it holds unacked messages."""
        return len(self.consumers) + sum(consumer.unacked > 0 for consumer in self._cancelled)

    def add_consumer(self, consumer: Consumer) -> None:
        if consumer.channel.global_prefetch:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"{self.what} does not support global qos")
        super().add_consumer(consumer)

    def remove_consumer(self, consumer: Consumer) -> None:
        super().remove_consumer(consumer)
        self._cancelled = tuple(each for each in (*self._cancelled, consumer) if each.unacked)

    def _is_full_for(self, message: Message) -> bool:
        """Publishers are told only once the limit is passed, so one message too many gets in."""
        return len(self.ready) > self.max_length or self.ready_bytes > self.max_bytes

    def _admit(self, entry: Entry) -> None:
        entry.returns = entry.message.failed_deliveries  # the count goes on through a retry loop
        super()._admit(entry)

    def requeue(self, entries: list[Entry], why: str) -> None:
        kept = []
        for entry in entries:
            if 0 <= self.delivery_limit <= entry.returns and not self.deleted:
                self._discard(entry, "delivery limit", entry.consumer.name)
            else:
                kept.append(entry)
        super().requeue(kept, why)

    def _restore(self, entries: list[Entry]) -> None:
        if self.delivery_limit >= 0:
            self.ready.restore(entries)
            return
        for entry in entries:  # with no limit to end a loop, it goes to the back
            self.ready.append(entry)

    def _failed_deliveries(self, entry: Entry, cause: str) -> int:
        return entry.returns + (cause in ("rejected", "delivery limit"))

    def properties_of(self, entry: Entry) -> BasicProperties:
        properties = entry.message.properties
        return properties.with_headers({"x-delivery-count": entry.returns}) if entry.returns else properties

    def forget_transient(self) -> None:
        """Every message is on disk, whatever its delivery mode."""
