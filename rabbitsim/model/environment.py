"""Simulated time: a stock `simpy.Environment` that counts whole nanoseconds.

Events that are due at the same instant happen in the order in which they were scheduled.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import simpy

LAST_INSTANT = 2**62  # the trace keeps times in 64 bits

if TYPE_CHECKING:

    class Environment(simpy.Environment):
        """This class exists only for the type checker, to say that the time is never a float."""

        now: int

else:
    Environment = simpy.Environment


def call_at(env: Environment, time: int, action: Callable[[], object]) -> None:
    """Call `action` at a later time. A timer that does one thing needs no process."""

    def callback(_: simpy.Event) -> None:
        action()

    env.timeout(time - env.now).callbacks.append(callback)


def advance_to(env: Environment, time: int) -> None:
    """Move the time forward. Unlike `env.run(until=time)`, this also runs the events that are due at `time` itself."""
    env.timeout(time - env.now)
    while env.peek() <= time:
        env.step()


def original_of(error: BaseException) -> BaseException:
    """Return the exception that a process raised. SimPy passes on a copy, which has the original as its cause."""
    while type(error.__cause__) is type(error):
        error = error.__cause__
    return error
