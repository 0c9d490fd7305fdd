"""Ends a run in which nothing is left but messages that will fail forever."""

from collections import Counter
from typing import TYPE_CHECKING

from rabbitsim.broker.message import Entry
from rabbitsim.broker.queues.classic import ClassicQueue
from rabbitsim.model.trace import SECOND, Kind

if TYPE_CHECKING:
    from rabbitsim.simulation.world import World

PROGRESS = {Kind.PUBLISHED, Kind.ACKED, Kind.APPLIED, Kind.DROPPED}
CHECK_EVERY = 200  # failures
WORTH_A_WARNING = 20  # failures of one message


class Watchdog:
    def __init__(self, world: "World") -> None:
        self.world, self.trace, self.clock = world, world.trace, world.clock
        # A run with a duration ends anyway, and watching a hot loop may be its point.
        self.patience = 100_000 if world.scenario.duration else 1_000
        self.loops = Counter[int]()  # by message: failures that nothing will end
        self.causes: dict[int, str] = {}
        self.circling: set[int] = set()  # forwarded round and round: their acks are no progress
        self._failed_since: set[int] = set()
        self._fruitless = self._since = self._checked_at = self._checked_rows = 0

    def hope(self) -> None:
        self._fruitless, self._since = 0, self.clock.now
        self._failed_since.clear()

    def is_hopeless(self, entry: Entry) -> bool:
        """It has failed again since the last progress, so nothing has changed that could help it."""
        return entry.number in self._failed_since

    def loop(self, number: int, cause: str) -> None:
        self.loops[number] += 1
        self.causes[number] = cause
        self._failed_since.add(number)
        self._fruitless += 1
        if self._fruitless % CHECK_EVERY:
            return
        rows = zip(self.trace.messages[self._checked_rows :], self.trace.fact_ids[self._checked_rows :], strict=True)
        recent = {fact for message, fact in rows if message not in self.circling}
        frozen = self.clock.now == self._checked_at
        self._checked_at, self._checked_rows = self.clock.now, len(self.trace.fact_ids)
        if any(self.trace.facts[fact].kind in PROGRESS for fact in recent):
            self.hope()
        elif frozen and self._fruitless >= 10_000:
            self._stop(number, "without simulated time passing")
        elif self._fruitless >= self.patience and self.clock.now - self._since >= SECOND and not self._anything_due():
            self._stop(number, "forever")

    def _stop(self, number: int, how: str) -> None:
        self.trace.stopped = f"Message {number} would be retried {how}, so the run was stopped: {self.causes[number]}"

    def _anything_due(self) -> bool:
        world = self.world
        heads = (q.ready.head() for q in world.node.vhost.queues.values() if isinstance(q, ClassicQueue) and q.ready)
        return (
            world.last_plan > self.clock.now - SECOND
            or any(each.has_plans() or each.back_at > self.clock.now for each in world.clients)
            or any(each.has_plans() for each in world.inboxes.values())
            or any(head.expires is not None and not self.is_hopeless(head) for head in heads)
        )

    def warn(self) -> None:
        """Name the worst loop that was still going when the run ended."""
        if not self.loops or self.trace.stopped:
            return
        ends = {i for i, fact in enumerate(self.trace.facts) if fact.kind in (Kind.COMPLETED, Kind.APPLIED)}
        ended = {number for number, fact in zip(self.trace.messages, self.trace.fact_ids, strict=True) if fact in ends}
        for number, count in self.loops.most_common():
            if count >= WORTH_A_WARNING and (number in self.circling or number not in ended):
                self.trace.warn(f"Message {number} is in a loop, {count + 1:,} attempts so far: {self.causes[number]}")
                return
