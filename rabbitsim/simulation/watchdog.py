"""Ends a run in which nothing is left but messages that will fail forever."""

from typing import TYPE_CHECKING

from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import MICROSECOND, SECOND

if TYPE_CHECKING:
    from rabbitsim.simulation.world import World

PROGRESS = {Kind.PUBLISHED, Kind.ACKED, Kind.APPLIED, Kind.DROPPED}
CHECK_EVERY, LAP = 200, 10_000  # failures
# No real broker hands a message back this quickly. A loop that does would need minutes to reach the next event.
QUICKEST_RETRY = 10 * MICROSECOND


class Watchdog:
    def __init__(self, world: "World") -> None:
        self.world, self.trace, self.clock = world, world.trace, world.clock
        # A run with a duration ends anyway, and watching a hot loop may be its point.
        self.patience = 100_000 if world.scenario.duration else 1_000
        self.has_stopped_run = False
        self.circling: set[int] = set()  # forwarded round and round: their acks are no progress
        self._failed_since: set[int] = set()
        self._fruitless = self._since = self._lap_began = self._checked_rows = 0

    def hope(self) -> None:
        """Something has happened that may end a loop, so the count of failures starts again."""
        self._fruitless, self._since, self._lap_began = 0, self.clock.now, self.clock.now
        self._failed_since.clear()

    def is_hopeless(self, entry: Entry) -> bool:
        """Whether it has failed again since the last progress, so that nothing has changed that could help it."""
        return self.trace.numbers[entry.copy] in self._failed_since

    def loop(self, number: int, cause: str) -> None:
        """A message has failed once more, and nothing in the scenario limits its retries."""
        self._failed_since.add(number)
        self._fruitless += 1
        if self._fruitless % CHECK_EVERY:
            return
        recent = {fact.kind for _, message, fact in self.trace.rows(self._checked_rows) if message not in self.circling}
        self._checked_rows = len(self.trace.fact_ids)
        if recent & PROGRESS:
            self.hope()
        elif not self._fruitless % LAP and self._end_lap() < QUICKEST_RETRY:
            self._stop(number, "with little or no simulated time passing", cause)
        elif self._fruitless >= self.patience and self.clock.now - self._since >= SECOND and not self._anything_due():
            self._stop(number, "forever", cause)

    def _end_lap(self) -> float:
        """How long a retry took in it. Several consumers may each have been retrying a message of their own."""
        took, self._lap_began = self.clock.now - self._lap_began, self.clock.now
        consumers = sum(each.most_replicas for each in self.world.scenario.consumers.values())
        return took * min(consumers, len(self._failed_since)) / LAP

    def _stop(self, number: int, how: str, cause: str) -> None:
        self.has_stopped_run = True
        self.world.stopped = f"Message {number} would be retried {how}, so the run was stopped: {cause}"

    def _anything_due(self) -> bool:
        world = self.world
        queues = world.node.vhost.queues.values()
        timed = (entry for queue in queues for entry in queue.timed_entries())
        # To reconnect after an ack timeout or missed heartbeats is part of the loop, and nothing new.
        returning = (each for each in world.clients if each.back_at > self.clock.now and not each.overran)
        return (
            world.last_plan > self.clock.now - SECOND
            or any(returning)
            or any(each.has_plans() for each in world.clients)
            or any(each.has_plans() for each in world.inboxes.values())
            or any(each.has_plans() for each in world.autoscalers)
            or not all(map(self.is_hopeless, timed))
        )
