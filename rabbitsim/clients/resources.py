"""What handlers share, first come first served: a pool, such as a database's connections, or a rate limit."""

from array import array
from collections.abc import Callable

import simpy
from simpy.resources.resource import Release, Request

from rabbitsim.model.environment import Environment, call_at
from rabbitsim.model.run import PoolUse
from rabbitsim.model.trace import SECOND


class Pool(simpy.Resource):
    """A `simpy.Resource` that records how many handlers want it."""

    rate: float | None = None

    def __init__(self, env: Environment, name: str, size: int) -> None:
        super().__init__(env, size)
        self.env, self.name = env, name
        self.consumers: dict[str, None] = {}  # the names of the consumers that use the pool
        self.on_request: Callable[[Request], None] | None = None
        self._times, self._wanted, self._grants = array("q"), array("i"), array("q")

    @property
    def wanted(self) -> int:
        """The number of handlers that hold a slot or wait for a slot."""
        return self.count + len(self.queue)

    def request(self) -> Request:
        request = super().request()
        request.callbacks.append(lambda _: self._grants.append(self.env.now))
        self._record()
        if self.on_request:
            self.on_request(request)
        return request

    def release(self, request: Request) -> Release:
        release = super().release(request)
        self._record()
        return release

    def _record(self) -> None:
        self._times.append(self.env.now)
        self._wanted.append(self.wanted)

    def use(self) -> PoolUse:
        return PoolUse(
            int(self.capacity), self.rate, list(self.consumers), self._times[:], self._wanted[:], self._grants[:]
        )


class RateLimit(Pool):
    """A pool with one slot, which stays taken for the interval between two calls, however long the work takes."""

    def __init__(self, env: Environment, name: str, rate: float) -> None:
        super().__init__(env, name, 1)
        self.rate, self._interval = rate, round(SECOND / rate)

    def request(self) -> Request:
        request = super().request()
        request.callbacks.append(self._start_interval)
        return request

    def _start_interval(self, request: Request) -> None:
        call_at(self.env, self.env.now + self._interval, lambda: Pool.release(self, request))

    def release(self, request: Request) -> Release:
        """Only the end of the interval frees the slot, so this releases nothing."""
        return super().release(None)  # type: ignore[arg-type]
