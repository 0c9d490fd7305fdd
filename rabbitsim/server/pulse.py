"""One connection's heartbeats on wall time: those that the server sends, and those that it waits for."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns

from rabbitsim.broker.heartbeat import Heartbeat
from rabbitsim.model.trace import SECOND


class Pulse:
    def __init__(self, seconds: int, send: Callable[[], None], missed: Callable[[], None]) -> None:
        self.seconds, self._send, self._missed = seconds, send, missed
        self._later = asyncio.get_running_loop().call_later
        self._has_written = False
        self._sender = self._later(seconds / 2, self._beat)
        self._checker: asyncio.TimerHandle | None = None
        self.start_checking()

    def stop(self) -> None:
        self._sender.cancel()
        self.stop_checking()

    def wrote(self) -> None:
        self._has_written = True

    def _beat(self) -> None:
        """RabbitMQ looks twice an interval, and sends a heartbeat if it has sent nothing since it last looked."""
        self._sender = self._later(self.seconds / 2, self._beat)
        if not self._has_written:
            self._send()
        self._has_written = False

    def heard(self) -> None:
        self._heartbeat.hear(perf_counter_ns())

    def start_checking(self) -> None:
        self.stop_checking()
        self._heartbeat = Heartbeat(self.seconds * SECOND, perf_counter_ns())
        self._check()

    def stop_checking(self) -> None:
        if self._checker:
            self._checker.cancel()

    def _check(self) -> None:
        if (wait := self._heartbeat.drops_at - perf_counter_ns()) > 0:
            self._checker = self._later(wait / SECOND, self._check)
        else:
            self._missed()
