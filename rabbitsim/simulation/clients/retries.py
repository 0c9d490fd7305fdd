"""Tells the watchdog whether anything will ever end a message's retries, and if not, why."""

from rabbitsim.broker.message import Entry
from rabbitsim.model.trace import Failure
from rabbitsim.scenario.schema import ConsumerSpec
from rabbitsim.scenario.values import Republish
from rabbitsim.simulation.world import World

BAD_LUCK = Failure("a passing fault")


class Retries:
    def __init__(self, world: World, spec: ConsumerSpec, failures: dict[int, int]) -> None:
        self.spec, self.failures, self.numbers, self.watchdog = spec, failures, world.trace.numbers, world.watchdog
        self.wait_queues = spec.on_failure.queues if isinstance(spec.on_failure, Republish) else ()

    def watch(self, entry: Entry, why: Failure) -> None:
        """An attempt has failed, and the message may come again."""
        number, watchdog = self.numbers[entry.copy], self.watchdog
        if number in watchdog.circling and not self.wait_queues:
            return
        if why is BAD_LUCK or self.spec.give_up or self._queue_ends_it(entry):
            watchdog.hope()
        elif self.failures[number] > max(1, len(self.wait_queues)):
            if self.wait_queues:  # each round ends with an ack, which is no progress
                watchdog.circling.add(number)
            queue = entry.consumer.queue.name
            watchdog.loop(number, f"it keeps failing in queue '{queue}' ({why}). {self._mend(entry)}.")

    def succeeded(self, number: int) -> None:
        if self.wait_queues:
            self.watchdog.circling.discard(number)

    def overran(self, entry: Entry, cause: str) -> None:
        """The session ended because the work on this message took too long."""
        number = self.numbers[entry.copy]
        self.failures[number] = self.failures.get(number, 0) + 1
        if self.failures[number] > 1:
            self.watchdog.loop(number, cause)

    @property
    def _is_requeued(self) -> bool:
        return self.spec.on_failure in ("requeue", "reject-and-requeue", "ignore") and not self.spec.inbox

    def _queue_ends_it(self, entry: Entry) -> bool:
        """By a TTL, or by a delivery limit that counts these failures. A timeout is none where a nack is none."""
        is_counted = self.spec.on_failure == "reject-and-requeue" or not entry.consumer.queue.version.nack_is_no_failure
        return self._is_requeued and (entry.expires is not None or (_has_limit(entry) and is_counted))

    def _mend(self, entry: Entry) -> str:
        mend = "Give the consumer `give_up: {attempts: 5}`"
        if self.wait_queues:
            return f"{mend}, or end its `republish` with a queue that sends nothing back"
        if self.spec.on_failure == "ignore" and self._is_requeued:
            return f"It is never acked, so the ack timeout brings it back. {mend}, or `on_failure: reject`"
        if self._is_requeued and _has_limit(entry):
            return f"{mend}, or `on_failure: reject-and-requeue`: a nack does not count towards the delivery limit"
        if self._is_requeued:
            return (
                f"{mend}, `on_failure: reject` with a dead-letter exchange, or `reject-and-requeue` on a quorum queue"
            )
        return mend


def _has_limit(entry: Entry) -> bool:
    return entry.consumer.queue.definition.delivery_limit is not None
