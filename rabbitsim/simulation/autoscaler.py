"""Starts and stops a consumer's replicas by the length of its queues, as KEDA and Kubernetes do."""

import math
from collections import deque
from collections.abc import Sequence
from functools import partial

from rabbitsim.scenario.schema import ConsumerSpec
from rabbitsim.simulation.clients.consumer import Consumer
from rabbitsim.simulation.world import LAST_INSTANT, World


class Autoscaler:
    """It scales up at once, and down to the most that was needed within the cooldown."""

    def __init__(self, world: World, spec: ConsumerSpec, replicas: Sequence[Consumer]) -> None:
        assert spec.autoscale
        self.world, self.clock, self.spec, self.rule, self.replicas = world, world.clock, spec, spec.autoscale, replicas
        self.count = self._last_need = spec.first_replicas
        self._needs = deque[tuple[int, int]]()  # (when, how many), each smaller than the one before
        self._ready_at: dict[Consumer, int] = {}  # of those that are starting up
        for replica in replicas[self.count :]:
            replica.is_wanted = False

    def need(self) -> int:
        """While the broker is down, or before the consumer's start, there is nothing to go by."""
        if not self.world.node.running or self.clock.now < self.spec.start:
            return self.count
        queues = self.world.node.vhost.queues
        messages = sum(queues[name].counts()[0] for name in self.spec.queue if name in queues)
        if self.rule.count == "all":
            readers = (client for client in self.world.clients if isinstance(client, Consumer))
            held = (each for reader in readers for each in reader.subscriptions)
            messages += sum(each.unacked for each in held if each.queue.name in self.spec.queue)
        return min(max(math.ceil(messages / self.rule.per_replica), self.rule.min), self.rule.max)

    def is_settled(self) -> bool:
        return self.need() == self._last_need == self.count

    def has_plans(self) -> bool:
        """To replace a replica that was killed at its work is part of a loop, and nothing new."""
        return bool(self._ready_at or self.need() > self.count) and not any(each.overran for each in self.replicas)

    def look(self) -> None:
        now, needs = self.clock.now, self._needs
        while needs and needs[-1][1] <= self._last_need:
            needs.pop()
        needs.append((max(0, now - self.rule.every), self._last_need))  # any looks that were skipped saw the same
        while needs and needs[0][0] <= now - self.rule.cooldown:
            needs.popleft()
        self._last_need = self.need()
        count = max(self._last_need, needs[0][1] if needs else 0)
        for replica in self.replicas[self.count : count]:
            self._ready_at[replica] = now + self.rule.startup
            self.clock.at(now + self.rule.startup, partial(self._start, replica))
        for replica in self.replicas[count : self.count]:
            self._ready_at.pop(replica, None)
            replica.is_wanted = False
            replica.stop()
        self.count = count

    def _start(self, replica: Consumer) -> None:
        if self._ready_at.get(replica) == self.clock.now:
            del self._ready_at[replica]
            replica.is_wanted = True
            replica.start()


def keep_looking(world: World) -> None:
    """Each autoscaler looks at its interval. While all are settled they sleep until something else happens.

    So a run without a duration still ends, once they have scaled down.
    """
    clock, scalers = world.clock, world.autoscalers
    for scaler in scalers:
        if clock.now % scaler.rule.every == 0:
            scaler.look()
    earliest = clock.peek() if all(scaler.is_settled() for scaler in scalers) else 0
    earliest = max(int(earliest), clock.now + 1)
    next_look = min(earliest + -earliest % scaler.rule.every for scaler in scalers)
    if next_look < LAST_INSTANT:
        clock.at(next_look, partial(keep_looking, world))
