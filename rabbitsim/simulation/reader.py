"""The broker's process that reads one client's socket.

A request runs when it has arrived, the request before it is done, and a core is free.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import simpy

from rabbitsim.model.environment import Environment
from rabbitsim.simulation.cpu import Cpu

# An operation returns the CPU time that it took. It returns None if an alarm blocks it, and is tried again later.
Operation = Callable[[Any], int | None]
Request = tuple[Operation, Any]  # an operation and its argument


class Reader:
    def __init__(self, env: Environment, cpu: Cpu) -> None:
        self.env, self.cpu = env, cpu
        self.on_the_way = deque[tuple[int, Request]]()  # each with the time at which it arrives
        self.unread = deque[Request]()  # these requests have arrived, and wait in the broker's socket
        self.has_read: simpy.Event | None = None  # a publisher whose socket buffers are full waits for this event
        self._busy_until = 0
        self._is_paused = False  # by an alarm

    def on_arrival(self, _: object) -> None:
        """The oldest request that was on its way has crossed the network."""
        now, request = self.on_the_way.popleft()
        self.unread.append(request)
        if len(self.unread) == 1:
            self._read_next(now)

    def resume(self) -> None:
        """The alarm is over, or the broker is going down."""
        if self._is_paused:
            self._is_paused = False
            self._read_next_at(self.env.now)

    def _read_next_at(self, time: int) -> None:
        self.env.timeout(time - self.env.now).callbacks.append(lambda _: self._read_next(time))

    def _read_next(self, now: int) -> None:
        if now < self._busy_until:
            self._read_next_at(self._busy_until)
        else:
            self.cpu.request(now, self._run)

    def _run(self, now: int) -> None:
        operation, argument = request = self.unread.popleft()
        if (cost := operation(argument)) is None:
            self.unread.appendleft(request)
            self._is_paused = True
            return
        self._busy_until = self.cpu.spend(now, cost)
        if self.unread:
            self._read_next_at(self._busy_until)
        if self.has_read:
            self.has_read.succeed()
            self.has_read = None
