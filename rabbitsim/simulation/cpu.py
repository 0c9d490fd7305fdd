"""A node's cores, shared by all its connections, and what each piece of work costs."""

import math
from array import array
from collections import deque
from collections.abc import Callable
from heapq import heapreplace

import numpy as np

from rabbitsim.model.environment import Environment
from rabbitsim.model.handshake import AMQP_HANDSHAKE
from rabbitsim.model.run import CpuUse
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import MICROSECOND, MILLISECOND
from rabbitsim.scenario.schema import Costs

# Erlang switches processes after a few thousand function calls, so a short job never waits for a whole long job.
TIME_SLICE = 75 * MICROSECOND
SAMPLE_INTERVAL = 10 * MILLISECOND

# The shares of one message's cost. They come from the rate of a single publisher and the cost per copy of a fanout.
RECEIVING, QUEUEING, DELIVERING = 0.20, 0.22, 0.58
OPENING = 0.8  # the share of opening in the cost of a connection, a channel or a queue. The rest is for closing


class Cpu:
    def __init__(self, env: Environment, cores: int) -> None:
        self.env = env
        self.free_at = [0] * cores  # when each core is free, as a heap
        self.waiting: deque[Callable[[], object]] = deque()  # the jobs that wait for a core, first come first served
        self.spent = 0
        self._times, self._totals = array("q"), array("q")  # samples of `spent`
        self._next_sample = 0
        self.is_frozen = self._is_serving = False

    def spend(self, now: int, cost: int) -> int:
        """Occupy the core that is free, and return when the work ends."""
        if now >= self._next_sample:
            self._sample(now)
        self.spent += cost
        heapreplace(self.free_at, now + cost)
        return now + cost

    def spend_for_peer(self, now: int, cost: int) -> None:
        """Do work that another node has sent, on the next core that is free."""
        if now >= self._next_sample:
            self._sample(now)
        self.spent += cost
        heapreplace(self.free_at, (self.free_at[0] if self.free_at[0] > now else now) + cost)

    def _sample(self, now: int) -> None:
        self._times.append(now)
        self._totals.append(self.spent)
        self._next_sample = now + SAMPLE_INTERVAL

    def use(self, end: int) -> CpuUse:
        self._sample(max([end, *self._times[-1:]]) + 1)
        return CpuUse(len(self.free_at), self._times, self._totals)

    def has_free_core(self, now: int) -> bool:
        return not self.waiting and self.free_at[0] <= now and not self.is_frozen

    def wait_for_core(self, job: Callable[[], object]) -> None:
        self.waiting.append(job)
        if not self._is_serving:
            self._serve_when_free(self.env.now)

    def set_frozen(self, is_frozen: bool) -> None:
        self.is_frozen = is_frozen
        if self.waiting and not self._is_serving:
            self._serve_when_free(self.env.now)

    def charge(self, cost: int) -> None:
        """Spend CPU time on work that no connection waits for."""
        if self.has_free_core(now := self.env.now):
            self.spend(now, cost)
        else:
            self.wait_for_core(lambda: self.spend(self.env.now, cost))

    def _serve_when_free(self, now: int) -> None:
        self._is_serving = not self.is_frozen
        if self._is_serving:
            self.env.timeout(self.free_at[0] - now if self.free_at[0] > now else 0).callbacks.append(self._serve)

    def _serve(self, _: object) -> None:
        now = self.env.now
        while self.waiting and self.free_at[0] <= now and not self.is_frozen:
            self.waiting[0]()
            self.waiting.popleft()  # removed only now, so that any job which this job requests has to wait
        self._is_serving = False
        if self.waiting:
            self._serve_when_free(now)


def total_use(uses: list[CpuUse]) -> CpuUse:
    if len(uses) == 1:
        return uses[0]
    times = np.unique(np.concatenate([np.array(each.times, np.int64) for each in uses]))
    spent = np.sum([np.interp(times, each.times, each.spent) for each in uses], axis=0).astype(np.int64)
    return CpuUse(sum(each.cores for each in uses), array("q", times.tolist()), array("q", spent.tolist()))


def method_costs(costs: Costs) -> dict[str, int]:
    """Return the CPU time of each round trip that opens or closes something."""
    return {
        "TLS": costs.tls,
        **dict.fromkeys(AMQP_HANDSHAKE, round(costs.connection * OPENING / len(AMQP_HANDSHAKE))),
        "connection.close": round(costs.connection * (1 - OPENING)),
        "channel.open": round(costs.channel * OPENING),
        "channel.close": round(costs.channel * (1 - OPENING)),
        "queue.declare": round(costs.queue * OPENING),
        "queue.delete": round(costs.queue * (1 - OPENING)),
    }


def storing_cost(costs: Costs, persistent: bool) -> float:
    """Return what one copy of a message costs each node that stores it."""
    return costs.message * QUEUEING + (costs.persistence if persistent else 0)


def publish_cost(costs: Costs, route: Route, persistent: bool, confirmed: bool, local_copies: int) -> int:
    """Return the cost for the publisher's node, which stores `local_copies` copies of the message."""
    cost = costs.message * RECEIVING + (costs.confirm if confirmed else 0)
    cost += local_copies * storing_cost(costs, persistent)
    for visit in route.visits:
        if visit.exchange.routes_as == "topic":  # a walk down a tree
            cost += costs.topic * (1 + math.log(max(1, len(visit.bindings)), 100))
        elif visit.exchange.routes_as == "headers":  # every binding is tried
            cost += costs.headers * len(visit.bindings)
    return round(cost)
