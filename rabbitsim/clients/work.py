"""The time that a handler takes: acquire the resources, do the work, and release the resources."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import simpy
from simpy.resources.resource import Request

from rabbitsim.clients import draws
from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.resources import Pool
from rabbitsim.clients.slowdowns import Slowdowns, slowdowns_of
from rabbitsim.clients.world import Origin, World
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import PoolName
from rabbitsim.scenario.work import DEFAULT, Work

if TYPE_CHECKING:
    from rabbitsim.clients.consumer import Consumer


class WorkSteps:
    def __init__(self, consumer: "Consumer", uses: Iterable[str]) -> None:
        self.consumer, self.world, self.env = consumer, consumer.world, consumer.env
        # Every handler acquires resources in the same order, so no two handlers can wait for each other. Rate limits
        # come last, so that the work starts at the moment that the limit allows.
        self.pools = sorted(map(self.pool, uses), key=lambda pool: (bool(pool.rate), pool.name))
        self.slowdowns = self.slowdowns_with(self.pools)

    def pool(self, name: str) -> Pool:
        pool = self.world.resources[name]
        pool.consumers[self.consumer.group] = None
        return pool

    def slowdowns_with(self, pools: Iterable[Pool]) -> Slowdowns | None:
        return slowdowns_of(self.world.slowdowns, self.consumer.name, self.consumer.group, *(p.name for p in pools))

    def take_time(self, delivery: Delivery, duration: int) -> Iterable[simpy.Event]:
        """Return the events that a handler has to wait for, one after the other."""
        return self._with_resources(delivery, duration) if self.pools else [self.timeout(duration, self.slowdowns)]

    def timeout(self, duration: int, slowdowns: Slowdowns | None) -> simpy.Timeout:
        return self.env.timeout(slowdowns.stretch(self.env.now, duration) if slowdowns else duration)

    def _with_resources(self, delivery: Delivery, duration: int) -> Steps[None]:
        with ExitStack() as slots:  # it releases them at the end, also when a crash interrupts the work
            for pool in self.pools:
                slots.enter_context(slot := pool.request())
                yield from self.wait_for(slot, delivery)
            yield self.timeout(duration, self.slowdowns)

    def wait_for(self, slot: Request, delivery: Delivery) -> Steps[None]:
        pool = slot.resource
        assert isinstance(pool, Pool)
        if has_to_wait := not slot.triggered and pool.wanted > pool.capacity:
            self.consumer.note(Kind.HELD_UP, delivery, PoolName(pool.name))
        yield slot
        if has_to_wait:
            self.consumer.note(Kind.RESUMED, delivery, PoolName(pool.name))


class WorkTimes:
    """Draws how long one stage works on each message, for the scenario key `work` or `batch`."""

    def __init__(self, world: World, group: str, stage: str, key: str, work: Work) -> None:
        self.world, self.path, self.work = world, ["consumers", group, key], work
        self.failures, self.key = world.failures[stage], draws.key(key, stage)
        self._by_origin = world.work_times[stage, group, key]  # replicas share these

    def of(self, delivery: Delivery) -> int:
        number, origin = self.world.trace.numbers[delivery.copy], delivery.message.attachment
        times = self._by_origin.get(origin.key) or self._add_origin(origin)
        return times.of(self.world.sequences[number], self.failures.get(number, 0))

    def _add_origin(self, origin: Origin) -> draws.Durations:
        """Only the run shows whose messages reach a consumer, because messages may be forwarded or dead-lettered."""
        if (work := self.work.of_publisher(origin.publisher)) is None:
            whose = f"'{origin.publisher}'" if origin.publisher else "a backlog"
            problem = f"it gets messages of {whose} too. Add `{origin.publisher or DEFAULT}` to by_publisher."
            raise self.world.scenario.origin.error(self.path, problem)
        times = self._by_origin[origin.key] = draws.Durations(work, origin.key ^ self.key)
        return times
