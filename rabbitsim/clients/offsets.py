"""The offsets that a stream's reader stores for `resume`. The broker does not remember where a reader was."""

from collections import defaultdict

from rabbitsim.clients.channel import Delivery

OFFSET = "x-stream-offset"


class Offsets:
    """The offsets are kept outside the reader's process, so they survive a crash."""

    def __init__(self) -> None:
        # Both are by stream.
        self._unfinished = defaultdict[str, set[int]](set)
        self._first_unread: dict[str, int] = {}

    def receive(self, delivery: Delivery) -> None:
        offset = _offset(delivery)
        self._unfinished[delivery.queue].add(offset)
        self._first_unread[delivery.queue] = max(offset + 1, self._first_unread.get(delivery.queue, 0))

    def finish(self, delivery: Delivery) -> None:
        self._unfinished[delivery.queue].discard(_offset(delivery))

    def consumer_arguments(self, stream: str) -> dict[str, int]:
        """Go on from the oldest unfinished message. With several handlers, some later messages are then done twice."""
        if stream not in self._first_unread:
            return {}
        return {OFFSET: min(self._unfinished[stream], default=self._first_unread[stream])}


def _offset(delivery: Delivery) -> int:
    assert delivery.headers
    return int(delivery.headers[OFFSET])
