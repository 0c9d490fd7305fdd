"""Something that handlers share, such as a database's connections. First come, first served."""

from array import array
from collections import OrderedDict
from collections.abc import Callable

from rabbitsim.broker.clock import Clock
from rabbitsim.broker.message import Entry
from rabbitsim.model.run import PoolUse


class Pool:
    def __init__(self, clock: Clock, size: int) -> None:
        self.clock, self.size = clock, size
        self._holders: set[Entry] = set()
        self._waiting = OrderedDict[Entry, Callable[[], None]]()
        self._times, self._wanted = array("q"), array("i")

    @property
    def is_exhausted(self) -> bool:
        return len(self._holders) == self.size

    def take(self, entry: Entry, then: Callable[[], None]) -> None:
        """Call `then` as soon as the work on this delivery has one of the pool."""
        self._waiting[entry] = then
        self._serve()

    def give_back(self, entry: Entry) -> None:
        """The work has ended, or no longer waits."""
        self._holders.discard(entry)
        self._waiting.pop(entry, None)
        self._serve()

    def _serve(self) -> None:
        self._times.append(self.clock.now)
        self._wanted.append(len(self._holders) + len(self._waiting))
        if self._waiting and not self.is_exhausted:
            entry, then = self._waiting.popitem(last=False)
            self._holders.add(entry)
            then()

    def use(self, users: list[str]) -> PoolUse:
        return PoolUse(self.size, users, self._times, self._wanted)
