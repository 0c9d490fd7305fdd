"""Decides when the broker treats a silent client as dead."""

EMPTY_CHECKS = 2  # the connection is dropped after this many checks in a row that find nothing


class Heartbeat:
    """Once per interval, starting at the handshake, the broker checks whether the client has sent anything.

    It drops the connection at the second check in a row that finds nothing. So a client may be silent for two to three
    intervals, depending on where its last frame fell between two checks. Times are in nanoseconds.

    While a connection is blocked, the broker neither reads nor checks. Afterwards the checks start again.
    """

    def __init__(self, interval: int, started: int) -> None:
        self.interval, self.started = interval, started
        self.last_heard = started

    def hear(self, now: int) -> None:
        """Record that a frame arrived. Any frame counts, not only a heartbeat."""
        self.last_heard = now

    @property
    def drops_at(self) -> int:
        """The time of the check that drops the client, unless a frame arrives first."""
        check_that_finds_it = (self.last_heard - self.started) // self.interval + 1
        return self.started + (check_that_finds_it + EMPTY_CHECKS) * self.interval
