"""A classic queue. A message is ready, then unacked with one consumer, then gone.

It can leave early in three ways: it expires, a length limit pushes it out, or a consumer rejects it.
Each time it is dead-lettered if the queue has a dead-letter exchange, and dropped if not.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

from rabbitsim.broker.consumers import Consumer, RoundRobin, SingleActive, Turns
from rabbitsim.broker.dead_letter import dead_letter
from rabbitsim.broker.errors import AmqpError, Code, precondition_failed
from rabbitsim.broker.message import PERSISTENT, Entry, Message
from rabbitsim.broker.queues.base import BaseQueue
from rabbitsim.broker.queues.ready import Fifo, Priorities, Ready
from rabbitsim.model.topology import Queue
from rabbitsim.model.trace import MILLISECOND, Kind

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node

UNLIMITED = float("inf")


class ClassicQueue(BaseQueue):
    has_global_qos = True

    def __init__(self, node: "Node", definition: Queue, owner: "Connection | None") -> None:
        super().__init__(node, definition, owner)
        self.ready = self._new_ready()
        self.ready_bytes = 0
        self.single_active: bool = definition.settings.get("single-active-consumer", False)
        self.turns = self._new_turns()
        self._last_position = 0
        self._ttl_check: int | None = None

    def _new_ready(self) -> Ready:
        highest = self.definition.settings.get("max-priority")
        return Priorities(highest) if highest else Fifo()

    def _new_turns(self) -> Turns:
        return SingleActive() if self.single_active else RoundRobin()

    def configure(self, definition: Queue) -> None:
        super().configure(definition)
        settings = definition.settings
        self.ttl: int | None = settings.get("message-ttl")
        self.max_length: float = settings.get("max-length", UNLIMITED)
        self.max_bytes: float = settings.get("max-length-bytes", UNLIMITED)
        self.limited = min(self.max_length, self.max_bytes) < UNLIMITED
        self.overflow: str = settings.get("overflow", "drop-head")
        # Simulated messages alike that die in the same second become dead letters alike, and can share one object.
        self._dead_letter = lru_cache(64)(lambda message, *how: dead_letter(message, definition, *how))
        self._drop_head()

    @property
    def message_count(self) -> int:
        return len(self.ready)

    # Coming in.

    def enqueue(self, message: Message, number: int) -> bool:
        # The number usually serves as the position too, which saves an integer object per message.
        position = self._last_position = number if number > self._last_position else self._last_position + 1
        entry = Entry(message, number, position, None, 0)
        if self.ttl is not None or message.properties.expiration is not None:
            lowest = min(int(ttl) for ttl in (self.ttl, message.properties.expiration) if ttl is not None)
            entry.expires = self.env.now + lowest * MILLISECOND

        if self.limited and self.overflow != "drop-head" and self._is_full_for(message):
            if self.overflow == "reject-publish-dlx":
                self.trace.record(self.enqueued, number)
                self._discard(entry, "overflow")
            else:
                self.trace.note(Kind.LOST, number, self.name, detail="overflow")
            return False

        self.trace.record(self.enqueued, number)
        self._admit(entry)
        return True

    def _is_full_for(self, message: Message) -> bool:
        return len(self.ready) + 1 > self.max_length or self.ready_bytes + message.size > self.max_bytes

    def _admit(self, entry: Entry) -> None:
        if not self.ready and (consumer := self.turns.next()):
            consumer.take(entry)  # even with a TTL of 0
            return
        self.ready.append(entry)
        self.ready_bytes += entry.message.size
        if self.limited:
            self._drop_head()
        if entry.expires is not None or self.limited:
            self._dispatch()

    # Going out.

    def _pop(self) -> Entry:
        entry = self.ready.popleft()
        self.ready_bytes -= entry.message.size
        return entry

    def _has_live_head(self) -> bool:
        """Only the head is ever checked for expiry, so a short TTL waits behind a long one."""
        while self.ready:
            expires = self.ready.head().expires
            if expires is None:
                return True
            if expires > self.env.now:
                if self._ttl_check is None or not self.env.now < self._ttl_check <= expires:
                    self._ttl_check = expires
                    self.env.at(expires, self._dispatch)
                return True
            self._discard(self._pop(), "expired")
        return False

    def _dispatch(self) -> None:
        """Push ready messages to consumers for as long as one has room."""
        while self.node.running and self._has_live_head() and (consumer := self.turns.next()):
            consumer.take(self._pop())

    def offer(self, consumer: Consumer) -> None:
        if consumer.set_aside:
            self.turns.join(consumer)
        if self.ready:
            self._dispatch()

    def rejoin(self, consumer: Consumer) -> None:
        if consumer.set_aside:
            self.turns.join(consumer)

    def get(self, consumer: Consumer) -> tuple[Entry | None, int]:
        self.touch()
        if not self._has_live_head():
            return None, 0
        entry = self._pop()
        consumer.take(entry)
        self._dispatch()
        return entry, len(self.ready)

    def check_consumer(self, consumer: Consumer) -> None:
        held = bool(self.consumers) and self.consumers[0].exclusive
        if held or (consumer.exclusive and (self.consumers or self.single_active)):
            raise AmqpError(Code.ACCESS_REFUSED, f"{self.what} in exclusive use")

    def add_consumer(self, consumer: Consumer) -> None:
        super().add_consumer(consumer)
        self.turns.join(consumer)

    def remove_consumer(self, consumer: Consumer) -> None:
        super().remove_consumer(consumer)
        self.turns.leave(consumer)

    # Coming back.

    def requeue(self, entries: list[Entry], why: str) -> None:
        if self.deleted:
            self._drop_unacked(entries)
        else:
            self._take_back(entries, why)

    def _take_back(self, entries: list[Entry], why: str) -> None:
        for entry in entries:
            self._note_requeued(entry, why)
        if entries:
            self.ready.restore([entry.returned() for entry in entries])
        self._drop_head()
        self._dispatch()

    def _note_requeued(self, entry: Entry, why: str) -> None:
        self.trace.note(Kind.REQUEUED, entry.number, self.name, entry.consumer.name, why)
        self.ready_bytes += entry.message.size

    def reject(self, entries: list[Entry]) -> None:
        if self.deleted:
            self._drop_unacked(entries)
            return
        for entry in entries:
            self._discard(entry, "rejected", entry.consumer.name)

    # Leaving early.

    def _drop_head(self) -> None:
        """Only ready messages count towards a length limit."""
        while self.overflow == "drop-head" and (len(self.ready) > self.max_length or self.ready_bytes > self.max_bytes):
            self._discard(self._pop(), "overflow")

    def _discard(self, entry: Entry, cause: str, holder: str = "") -> None:
        if "dead-letter-exchange" not in self.definition.settings:
            self.trace.note(Kind.DROPPED, entry.number, self.name, holder, cause)
            return
        self.trace.note(Kind.DEAD_LETTERED, entry.number, self.name, holder, cause)
        how = cause, self.node.date(), self._failed_deliveries(entry, cause)
        if entry.message.body:  # the cache would keep it in memory
            message = dead_letter(entry.message, self.definition, *how)
        else:
            message = self._dead_letter(entry.message, *how)
        self.node.republish(message, entry.number, self.name)

    def _failed_deliveries(self, entry: Entry, cause: str) -> int:
        return entry.message.failed_deliveries  # a classic queue counts none of its own

    def _drop_unacked(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.trace.note(Kind.DROPPED, entry.number, self.name, entry.consumer.name, "queue deleted")

    def purge(self, cause: str = "purged") -> int:
        count = len(self.ready)
        dropped = self.trace.fact(Kind.DROPPED, self.name, detail=cause) if count else 0
        while self.ready:
            self.trace.record(dropped, self._pop().number)
        return count

    def check_delete(self, if_unused: bool, if_empty: bool) -> None:
        if if_empty and self.ready:
            raise precondition_failed(f"{self.what} not empty")
        if if_unused and self.consumers:
            raise precondition_failed(f"{self.what} in use")

    def delete(self, cause: str) -> None:
        self.purge(cause)
        super().delete(cause)

    def forget_transient(self) -> None:
        """The broker stops, and only persistent messages are on disk."""
        for entry in [self._pop() for _ in range(len(self.ready))]:
            if entry.message.properties.delivery_mode == PERSISTENT:
                self.ready.append(entry)
                self.ready_bytes += entry.message.size
            else:
                self.trace.note(Kind.DROPPED, entry.number, self.name, detail="restart")

    def recover(self) -> None:
        super().recover()
        self._dispatch()
