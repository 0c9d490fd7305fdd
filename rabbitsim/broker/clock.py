"""Virtual time, in whole nanoseconds. What is due at one instant happens in the order in which it was scheduled."""

import itertools
import math
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

import simpy
from simpy.events import NORMAL, EventPriority

HEAD_START = 2**60  # in turns: an urgent event goes before all else that is due at its instant


class Clock(simpy.Environment):
    """A SimPy environment whose agenda holds plain calls beside SimPy's events.

    A message needs five timers, and a call costs a third of a timeout. Only public methods are overridden.
    """

    now = 0

    def __init__(self) -> None:
        super().__init__()
        self.now = 0
        self._agenda: list[tuple[int, int, Callable[[Any], object], Any]] = []
        self._scheduled = itertools.count()

    def call(self, time: int, action: Callable[[Any], object], argument: Any = None) -> None:
        heappush(self._agenda, (time, next(self._scheduled), action, argument))

    def at(self, time: int, action: Callable[[], object]) -> None:
        self.call(time, lambda _: action())

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        turn = next(self._scheduled) + (priority - NORMAL) * HEAD_START
        heappush(self._agenda, (self.now + int(delay), turn, _trigger, event))

    def peek(self) -> float:
        return self._agenda[0][0] if self._agenda else math.inf

    def step(self) -> None:
        self.run_steps(1)

    def run_steps(self, count: int) -> None:
        for _ in range(count):
            self.now, _, action, argument = heappop(self._agenda)
            action(argument)

    def advance_to(self, time: int) -> None:
        """Move on, and do what falls due on the way or at that very time."""
        while self.peek() <= time:
            self.step()
        self.now = time


def _trigger(event: Any) -> None:
    """Wake whatever waits for a SimPy event. An error that nobody handled ends the run."""
    callbacks, event.callbacks = event.callbacks, None
    for callback in callbacks:
        callback(event)
    if not event.ok and not event.defused:
        raise event.value


class Timer:
    """Calls an action that looks for itself whether anything is due, so ringing too early does no harm."""

    def __init__(self, clock: Clock, action: Callable[[], object]) -> None:
        self.clock, self.action = clock, action
        self._rings_at = 0

    def ring_by(self, time: int) -> None:
        if not self.clock.now < self._rings_at <= time:
            self._rings_at = time
            self.clock.at(time, self.action)
