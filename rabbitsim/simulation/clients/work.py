"""The steps of a handler's work: get one of its pool, take the time, and give it back."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import PoolName
from rabbitsim.scenario.work import DEFAULT
from rabbitsim.simulation import draws
from rabbitsim.simulation.slowdowns import slowdowns_of
from rabbitsim.simulation.world import Origin

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.consumer import Consumer

Next = Callable[[Entry], object]  # the step after this one


class WorkSteps:
    def __init__(self, consumer: "Consumer", stage: str) -> None:
        world, spec = consumer.world, consumer.spec
        self.consumer, self.world, self.clock, self.trace = consumer, world, world.clock, world.trace
        self.failures, self._key = world.failures[stage], draws.key("work", stage)
        self._times = world.work_times[stage, consumer.group]
        self.slowdowns = slowdowns_of(world.slowdowns, consumer.name, consumer.group, spec.uses)
        self.pool = None if spec.uses is None else world.pools[spec.uses]
        self.begin: Callable[[Entry, Next], None] = self._take_from_pool if self.pool else self._take_time

    def _take_from_pool(self, entry: Entry, then: Next) -> None:
        assert self.pool
        name, has_to_wait = PoolName(self.consumer.spec.uses), self.pool.is_exhausted

        def begin() -> None:
            if has_to_wait:
                self.consumer.note(Kind.RESUMED, entry, name)
            self._take_time(entry, end)

        def end(_: Entry) -> None:
            self.let_go(entry)
            then(entry)

        if has_to_wait:
            self.consumer.note(Kind.HELD_UP, entry, name)
        self.pool.take(entry, begin)

    def _take_time(self, entry: Entry, then: Next) -> None:
        number, origin, now = self.trace.numbers[entry.copy], entry.message.attachment, self.clock.now
        times = self._times.get(origin.key) or self._times_of(origin)
        duration = times.of(self.world.sequences[number], self.failures.get(number, 0))
        self.clock.call(self.slowdowns.end(now, duration) if self.slowdowns else now + duration, then, entry)

    def let_go(self, entry: Entry) -> None:
        """The work on it has ended, or was cut short."""
        if self.pool:
            self.pool.give_back(entry)

    def _times_of(self, origin: Origin) -> draws.WorkTimes:
        """Whose messages reach a consumer shows only in the run, as they may be forwarded or dead-lettered."""
        work = self.consumer.spec.work.of_publisher(origin.publisher)
        if work is None:
            whose = f"'{origin.publisher}'" if origin.publisher else "a backlog"
            problem = f"it gets messages of {whose} too. Add `{origin.publisher or DEFAULT}` to by_publisher."
            raise self.world.scenario.origin.error(["consumers", self.consumer.group, "work"], problem)
        times = self._times[origin.key] = draws.WorkTimes(work, origin.key ^ self._key)
        return times
