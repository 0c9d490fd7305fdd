"""When the broker takes a silent client for dead."""

EMPTY_CHECKS = 2  # in a row


class Heartbeat:
    """The broker checks once an interval, from the handshake on, whether anything has come from the client.

    It drops the connection at the second check in a row that finds nothing. So a client may be silent for two to three
    intervals, depending on where its last frame fell between two checks. Times are in nanoseconds.

    While a connection is blocked the broker does not read, and so does not check. Afterwards it begins anew.
    """

    def __init__(self, interval: int, started: int) -> None:
        self.interval, self.started = interval, started
        self.last_heard = started

    def hear(self, now: int) -> None:
        """Any frame counts, and not only a heartbeat."""
        self.last_heard = now

    @property
    def drops_at(self) -> int:
        """The time of the check that drops the client, unless it is heard before."""
        check_that_finds_it = (self.last_heard - self.started) // self.interval + 1
        return self.started + (check_that_finds_it + EMPTY_CHECKS) * self.interval
