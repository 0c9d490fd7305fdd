"""The limits that keep the server's memory bounded, however long it runs and whatever its clients do."""

from dataclasses import dataclass

from rabbitsim.model.life import Kind, Place, Reason
from rabbitsim.model.trace import Detail, TimeSource, Trace

MEMORY_LIMIT = 512 * 2**20  # bytes of messages. Above this limit, the memory alarm blocks publishers
MESSAGE_OVERHEAD, COPY_OVERHEAD = 1500, 200  # bytes that Python spends on a message, and on each queue's copy
UNFINISHED_LIMIT = 64 * 2**20  # bytes of message bodies that one connection has started but not finished sending
REPLY_LIMIT = 32 * 2**20  # bytes of replies that one client has not read. Above it, the server stops reading too
MAX_DECLARED = 50_000  # exchanges, queues, bindings and consumers together
MAX_ROWS, MAX_FACTS = 1_000_000, 20_000


@dataclass
class Memory:
    limit: int = MEMORY_LIMIT
    used: int = 0


class BoundedTrace(Trace):
    """A trace that can stop recording when it is full."""

    def __init__(self, clock: TimeSource) -> None:
        super().__init__(clock)
        self.max_rows = MAX_ROWS
        self.is_recording = True
        self.declared = 0
        self._unrecorded_copies = 0

    def is_full(self) -> bool:
        return len(self.times) >= self.max_rows or len(self.facts) >= MAX_FACTS

    def fact(
        self, kind: Kind, queue: str = "", client: str = "", detail: Detail = None, at: Place | None = None
    ) -> int:
        self.declared += (kind is Kind.DECLARED) - (kind is Kind.DELETED)
        return super().fact(kind, queue, client, detail, at) if self.is_recording else 0

    def record(self, fact: int, copy: int) -> None:
        if self.is_recording:
            super().record(fact, copy)

    def new_message(self, due: int, label: str = "", call: int = 0) -> int:
        return super().new_message(due, label, call) if self.is_recording else self.new_copy(0)

    def note_priority_and_ttl(self, copy: int, priority: int | None, ttl: int | None) -> None:
        if self.is_recording:
            super().note_priority_and_ttl(copy, priority, ttl)

    def note_reason(self, reason: Reason, subscription: int = 0) -> None:
        if self.is_recording:
            super().note_reason(reason, subscription)

    def new_copy(self, parent: int) -> int:
        if self.is_recording:
            return super().new_copy(parent)
        self._unrecorded_copies += 1  # ids must keep increasing, because queues order their messages by id
        return len(self.parents) + self._unrecorded_copies
