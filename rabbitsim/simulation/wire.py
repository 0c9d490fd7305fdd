"""One direction of a client's link, which carries so many bytes a second, in order."""

from rabbitsim.model.run import WireUse
from rabbitsim.model.trace import MICROSECOND, SECOND

# What is through within this time travels together, as small frames share a packet, whose time is part of the rtt.
# So a million small deliveries do not need a timer each. The bytes still add up exactly.
PACKET_TIME = 50 * MICROSECOND


class Wire:
    def __init__(self, bandwidth: float) -> None:
        self.bandwidth = bandwidth  # in bytes per second
        self.byte_time = SECOND / bandwidth
        self.through_at = 0  # when all that was written so far has left
        self._busy_until = self._busy = 0.0
        self._first: int | None = None

    def carry(self, now: int, size: int) -> int:
        """Returns when the last of these bytes has left."""
        time = size * self.byte_time
        self._busy += time
        if self._first is None:
            self._first = now
        self._busy_until = (self._busy_until if self._busy_until > now else now) + time
        if self.through_at < now:
            self.through_at = now
        if self._busy_until - self.through_at > PACKET_TIME:
            self.through_at = round(self._busy_until)
        return self.through_at

    def clear(self, now: int) -> None:
        """The connection is gone, and with it all that waited to be sent."""
        self._busy -= max(0, self._busy_until - now)
        self._busy_until, self.through_at = min(self._busy_until, now), min(self.through_at, now)

    def use(self, end: int) -> WireUse:
        self.clear(end)
        return WireUse(self.bandwidth, max(0, round(self._busy)), max(0, round(self._busy_until) - (self._first or 0)))
