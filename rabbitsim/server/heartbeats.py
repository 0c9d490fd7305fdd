"""The heartbeat timers of one connection, in real time. They send the server's heartbeats and check the client's."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns

from rabbitsim.broker.heartbeat import Heartbeat
from rabbitsim.model.trace import SECOND


class HeartbeatTimers:
    def __init__(self, seconds: int, send: Callable[[], None], on_missed: Callable[[], None]) -> None:
        self.seconds, self._send, self._on_missed = seconds, send, on_missed
        self._call_later = asyncio.get_running_loop().call_later
        self._has_written = False
        self._send_timer = self._call_later(seconds / 2, self._send_if_idle)
        self._check_timer: asyncio.TimerHandle | None = None
        self.start_checking()

    def stop(self) -> None:
        self._send_timer.cancel()
        self.stop_checking()

    def note_write(self) -> None:
        self._has_written = True

    def _send_if_idle(self) -> None:
        """RabbitMQ checks twice per interval, and sends a heartbeat if it has sent nothing since the last check."""
        self._send_timer = self._call_later(self.seconds / 2, self._send_if_idle)
        if not self._has_written:
            self._send()
        self._has_written = False

    def note_read(self) -> None:
        self._heartbeat.hear(perf_counter_ns())

    def start_checking(self) -> None:
        self.stop_checking()
        self._heartbeat = Heartbeat(self.seconds * SECOND, perf_counter_ns())
        self._check()

    def stop_checking(self) -> None:
        if self._check_timer:
            self._check_timer.cancel()

    def _check(self) -> None:
        if (wait := self._heartbeat.drops_at - perf_counter_ns()) > 0:
            self._check_timer = self._call_later(wait / SECOND, self._check)
        else:
            self._on_missed()
