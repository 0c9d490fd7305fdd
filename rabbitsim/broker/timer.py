"""A timer for a deadline that can move, such as the TTL of the message at the head of a queue."""

from collections.abc import Callable

from rabbitsim.model.environment import Environment, call_at


class Timer:
    """The action checks for itself whether anything is due, so a timer that rings too early does no harm."""

    def __init__(self, env: Environment, action: Callable[[], object]) -> None:
        self.env, self.action = env, action
        self._rings_at = 0

    def ring_by(self, time: int) -> None:
        if not self.env.now < self._rings_at <= time:
            self._rings_at = time
            call_at(self.env, time, self.action)
