"""What keeps the server's memory bounded, however long it runs and whatever its clients do."""

from dataclasses import dataclass
from typing import Any

from rabbitsim.model.trace import Clock, Kind, Trace

MEMORY_LIMIT = 512 * 2**20  # of messages; past it the memory alarm blocks publishers
MESSAGE_OVERHEAD, COPY_OVERHEAD = 1500, 200  # bytes that Python spends on a message, and on each queue's copy
UNFINISHED_LIMIT = 64 * 2**20  # of bodies that one connection has begun to send
REPLY_LIMIT = 32 * 2**20  # of replies that one client has not read; past it the server stops reading too
MOST_DECLARED = 50_000  # exchanges, queues, bindings and consumers together
MOST_ROWS, MOST_FACTS = 1_000_000, 20_000


@dataclass
class Memory:
    limit: int = MEMORY_LIMIT
    used: int = 0


class BoundedTrace(Trace):
    """Once it is full it puts a snapshot by for the report, and records no more."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.most_rows = MOST_ROWS
        self.declared = 0
        self.final: Trace | None = None

    def stop_if_full(self) -> bool:
        """Call it between broker methods only, where every message is accounted for. True at the moment it stops."""
        if self.final:
            for kept in (self.labels, self.reply_queues, self.warnings):
                kept.clear()
        elif len(self.times) >= self.most_rows or max(len(self.facts), len(self.reply_queues)) >= MOST_FACTS:
            self.stopped = (
                f"The recording was full after {len(self.due) - 1:,} messages, and leaves out what came later."
            )
            self.final = self.snapshot()
            return True
        return False

    def for_report(self) -> Trace:
        return self.final or self.snapshot()

    def fact(self, kind: Kind, queue: str = "", client: str = "", detail: Any = None) -> int:
        self.declared += (kind is Kind.DECLARED) - (kind is Kind.DELETED)
        return 0 if self.final else super().fact(kind, queue, client, detail)

    def record(self, fact: int, message: int) -> None:
        if not self.final:
            super().record(fact, message)

    def new_message(self, due: int) -> int:
        return 0 if self.final else super().new_message(due)
