"""The broker's cores, shared by all connections, and what each piece of work costs."""

import math
from array import array
from collections import deque
from collections.abc import Callable
from heapq import heapreplace

from rabbitsim.broker.clock import Clock
from rabbitsim.model.run import CpuUse
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import MICROSECOND, MILLISECOND
from rabbitsim.scenario.schema import Costs

# Erlang switches processes after a few thousand function calls, so a short job never waits for all of a long one.
TIME_SLICE = 75 * MICROSECOND
SAMPLE_INTERVAL = 10 * MILLISECOND

# How the cost of one message divides. From the rate of a lone publisher, and the cost per copy of a fanout.
RECEIVING, QUEUEING, DELIVERING = 0.20, 0.22, 0.58


class Cpu:
    def __init__(self, clock: Clock, cores: int) -> None:
        self.clock = clock
        self.free_at = [0] * cores  # when each core is free, as a heap
        self.waiting: deque[Callable[[], object]] = deque()  # for a core, first come first served
        self.spent = 0
        self._times, self._totals = array("q"), array("q")  # samples of `spent`
        self._next_sample = 0

    def spend(self, now: int, cost: int) -> int:
        """Occupy the core that is free, and return when the work ends."""
        if now >= self._next_sample:
            self._sample(now)
        self.spent += cost
        heapreplace(self.free_at, now + cost)
        return now + cost

    def _sample(self, now: int) -> None:
        self._times.append(now)
        self._totals.append(self.spent)
        self._next_sample = now + SAMPLE_INTERVAL

    def use(self, end: int) -> CpuUse:
        self._sample(max([end, *self._times[-1:]]) + 1)
        return CpuUse(len(self.free_at), self._times, self._totals)

    def request(self, job: Callable[[], object]) -> None:
        """Call `job` when a core is free."""
        if not self.waiting and self.free_at[0] <= self.clock.now:
            job()
            return
        self.waiting.append(job)
        if len(self.waiting) == 1:
            self.clock.call(self.free_at[0], self._serve)

    def charge(self, cost: int) -> None:
        """Spend CPU time on work that no connection waits for."""
        self.request(lambda: self.spend(self.clock.now, cost))

    def _serve(self, _: None) -> None:
        while self.waiting and self.free_at[0] <= self.clock.now:
            self.waiting[0]()
            self.waiting.popleft()  # only now, so that what the job requests stands in line
        if self.waiting:
            self.clock.call(self.free_at[0], self._serve)


def publish_cost(costs: Costs, route: Route, persistent: bool, confirmed: bool) -> int:
    cost = costs.message * RECEIVING + (costs.confirm if confirmed else 0)
    cost += len(route.queues) * (costs.message * QUEUEING + (costs.persistence if persistent else 0))
    for visit in route.visits:
        if visit.exchange.type == "topic":  # a walk down a tree
            cost += costs.topic * (1 + math.log(max(1, len(visit.bindings)), 100))
        elif visit.exchange.type == "headers":  # every binding is tried
            cost += costs.headers * len(visit.bindings)
    return round(cost)
