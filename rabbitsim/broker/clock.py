"""SimPy's environment, counting whole nanoseconds. What is due at one instant happens in the order it was scheduled."""

from collections.abc import Callable

import simpy


class Clock(simpy.Environment):
    @property
    def now(self) -> int:
        return self._now  # type: ignore[return-value]

    def at(self, time: int, action: Callable[[], None]) -> None:
        self.timeout(time - self.now).callbacks.append(lambda _: action())

    def advance_to(self, time: int) -> None:
        """Move on, and do what falls due on the way or at that very time."""
        self.timeout(time - self.now)
        while self.peek() <= time:
            self.step()
