"""The broker's process that reads one client's socket.

A request runs when it has arrived, the request before it is done, and a core is free.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import simpy

from rabbitsim.model.environment import Environment
from rabbitsim.simulation.cpu import Cpu

# An operation returns the CPU time that it took. It returns None if it has to wait, and is tried again later.
Operation = Callable[[Any], int | None]


class Reader:
    """Only the oldest request has a timer, so a burst of requests needs no more events than it has requests."""

    def __init__(self, env: Environment, cpu: Cpu) -> None:
        self.env, self.cpu = env, cpu
        # What the client has written and the broker has not run: (the time of arrival, an operation, its argument).
        self.requests = deque[tuple[int, Operation, Any]]()
        self.has_read: simpy.Event | None = None  # a publisher whose socket buffers are full waits for this event
        self._busy_until = self._reads_at = 0
        self._is_paused = False  # by an alarm, or by a queue that is out of reach

    def add(self, now: int, arrives: int, operation: Operation, argument: Any) -> None:
        self.requests.append((arrives, operation, argument))
        if len(self.requests) == 1:
            self._plan_read(now, arrives)

    def resume(self) -> None:
        """The alarm is over, the cluster has changed, or the broker is going down."""
        if self._is_paused:
            self._is_paused = False
            self._plan_read(self.env.now, self.env.now)

    def _plan_read(self, now: int, arrives: int) -> None:
        self._reads_at = arrives if arrives > self._busy_until else self._busy_until
        simpy.Timeout(self.env, self._reads_at - now).callbacks.append(self._run)

    def _run(self, timer: simpy.Event | None = None) -> None:
        """Run the oldest request when its timer ends. If no core is free, the CPU calls this method again later."""
        now = self._reads_at if timer else self.env.now
        if timer and not self.cpu.has_free_core(now):
            self.cpu.wait_for_core(self._run)
            return
        _, operation, argument = self.requests[0]
        if (cost := operation(argument)) is None:
            self._is_paused = True
            return
        self._busy_until = self.cpu.spend(now, cost)
        self.requests.popleft()
        if self.requests:
            self._plan_read(now, self.requests[0][0])
        if self.has_read:
            self.has_read.succeed()
            self.has_read = None
