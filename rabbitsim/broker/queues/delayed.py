"""A quorum queue's delayed retry: a requeued message waits, so that other messages can overtake it."""

from collections.abc import Iterator
from heapq import heappop, heappush

from rabbitsim.broker.entry import Entry
from rabbitsim.model.topology import Table
from rabbitsim.model.trace import MILLISECOND


def retry_delay(settings: Table, failed: bool, failures: int) -> int:
    """Return the delay of a requeued message. Each failure adds the minimum delay, and a nack adds nothing."""
    lowest, highest = (max(0, settings.get(f"delayed-retry-{end}", 0)) for end in ("min", "max"))
    if settings.get("delayed-retry-type") not in ("all", "failed" if failed else "returned"):
        return 0
    return int(min(lowest * max(1, failures), highest or lowest) * MILLISECOND)


class Delayed:
    """The delayed messages, in the order in which they become due.

    Messages that come back in one call are due together. RabbitMQ sorts them in the order in which they were published,
    except that the message which it has already chosen as the next keeps that place.
    """

    def __init__(self) -> None:
        self.calls = 0  # simulated calls take no time, but a real client's calls reach the broker one after another
        self._heap: list[tuple[int, int, bool, int, Entry]] = []

    def __len__(self) -> int:
        return len(self._heap)

    def __iter__(self) -> Iterator[Entry]:
        return (item[-1] for item in self._heap)

    @property
    def next_due(self) -> int:
        return self._heap[0][0]

    def add(self, entry: Entry, due: int) -> None:
        is_next = not self._heap or due < self.next_due
        heappush(self._heap, (due, self.calls, not is_next, entry.position, entry))

    def pop(self) -> Entry:
        return heappop(self._heap)[-1]
