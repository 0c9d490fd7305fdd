"""SimPy's environment, counting whole nanoseconds. What is due at one instant happens in the order it was scheduled."""

from collections.abc import Callable
from heapq import heappush
from typing import Any

import simpy
from simpy.events import NORMAL


class Call(simpy.Event):
    """A timeout cut down to one callback and what it needs. No process can wait for it."""

    __slots__ = ("callbacks", "load")
    __init__ = object.__init__
    _ok = True
    load: Any


class Clock(simpy.Environment):
    __slots__ = ("_now",)
    now: int

    def call(self, time: int, callback: Callable[[Call], None], load: Any = None) -> None:
        """The per-message path uses this, at less than half the cost of a process that waits for a timeout."""
        event = Call()
        event.callbacks = [callback]
        event.load = load
        heappush(self._queue, (time, NORMAL, next(self._eid), event))

    def at(self, time: int, action: Callable[[], object]) -> None:
        self.call(time, lambda _: action())  # type: ignore[arg-type]

    def advance_to(self, time: int) -> None:
        """Move on, and do what falls due on the way or at that very time."""
        self.timeout(time - self.now)
        while self.peek() <= time:
            self.step()


# The time is read some fifteen times a message. As a second name for SimPy's own field it costs a fifth of a property.
Clock.now = vars(Clock)["_now"]
