"""One direction of a client's link. It carries a fixed number of bytes per second, in order."""

from array import array
from bisect import bisect_left

from rabbitsim.model.run import WireUse
from rabbitsim.model.trace import MICROSECOND, SECOND

# Frames that are sent within this time travel together, as small frames share a packet. A packet's time is part of the
# rtt. So a million small deliveries do not need a timer each. The bytes still add up exactly.
PACKET_TIME = 50 * MICROSECOND
MEGABYTE = 10**6


class Wire:
    def __init__(self, bandwidth: float) -> None:
        self.bandwidth = bandwidth  # in bytes per second
        self._megabyte_time = round(MEGABYTE * SECOND / bandwidth)  # an integer, as float sums are slower and drift
        self.through_at = 0  # when the last byte written so far leaves, if that is in the future
        self._busy_until = 0  # like `through_at`, but not rounded to packets
        self._size = self._duration = 0
        self._times = array("q")  # see WireUse

    def carry(self, now: int, size: int) -> int:
        """Send some bytes, and return the time at which the last byte has left."""
        leaves = self.through_at if self.through_at > now else now
        if not size:
            return leaves
        if size != self._size:  # most messages have the same size as the message before
            self._size, self._duration = size, self.time_for(size)
        done = self._busy_until = (self._busy_until if self._busy_until > now else now) + self._duration
        if done - leaves <= PACKET_TIME:
            return leaves
        if self._times and self._times[-1] == leaves:
            self._times[-1] = done
        else:
            self._times.extend((leaves, done))
        self.through_at = done
        return done

    def time_for(self, size: int) -> int:
        return size * self._megabyte_time // MEGABYTE

    def clear(self, now: int) -> None:
        """Discard the bytes that have not been sent, because the connection is gone."""
        self._busy_until, self.through_at = min(self._busy_until, now), min(self.through_at, now)
        del self._times[bisect_left(self._times, now) :]
        if len(self._times) % 2:
            self._times.append(now)

    def use(self) -> WireUse:
        return WireUse(self.bandwidth, self._times)
