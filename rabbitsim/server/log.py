"""The live log. It prints a line for each event in the trace, or one line per second under heavy load."""

from collections.abc import Callable

from rabbitsim.analysis.frameworks import is_control
from rabbitsim.analysis.sentences import message_name, sentence
from rabbitsim.broker.node import Node
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import SECOND, Fact, Flag, Scope
from rabbitsim.text import printable

MAX_QUIET_EVENTS = 25  # a second with more events than this is a busy second
# Lines per second after 0, 1 and 2 busy seconds. A short burst is shown in full, and steady load is only counted.
MAX_LINES = (150, MAX_QUIET_EVENTS, 0)
MAX_REFUSALS = 10  # this many different refusals are shown even when the log is busy
SILENT_KINDS = (Kind.PUBLISHED, Kind.ENQUEUED)  # the line for ROUTED covers both events


class LiveLog:
    def __init__(self, node: Node, show: Callable[[str], None]) -> None:
        self.node, self.trace, self.show = node, node.trace, show
        self._next_row = len(node.trace.times)  # skip the rows that declare the built-in exchanges
        self._second_start = self._events = self._hidden = self._busy_seconds = 0
        self._refusals: set[Fact] = set()
        self._control_message = 0  # the number of the latest control message of a framework, such as Celery
        self._finished = False

    def write(self, text: str, always: bool = False) -> None:
        self.catch_up()
        if always or self._has_room():
            self._print(self.trace.clock.now, text)

    def catch_up(self) -> None:
        trace = self.trace
        if trace.clock.now - self._second_start >= SECOND:
            self._end_second()
        for time, number, fact in trace.rows(self._next_row):
            if is_control(fact):
                self._control_message = number
            elif number and number == self._control_message:  # a control message may reach no queue
                continue
            elif self._is_new_refusal(fact) or (not _is_silent(fact) and self._has_room()):
                self._print(time, self._line(fact, number))
        self._next_row = len(trace.times)

    def finish(self) -> None:
        self._end_second()
        self._finished = True

    def _is_new_refusal(self, fact: Fact) -> bool:
        if fact.kind is not Kind.REFUSED or fact in self._refusals or len(self._refusals) == MAX_REFUSALS:
            return False
        self._refusals.add(fact)
        return True

    def _has_room(self) -> bool:
        self._events += 1
        hide = self._events > MAX_LINES[self._busy_seconds]
        self._hidden += hide
        return not hide

    def _end_second(self) -> None:
        if self._hidden:
            self._print(self.trace.clock.now, f"... {self._hidden:,} more events")
        self._busy_seconds = min(self._busy_seconds + 1, 2) if self._events > MAX_QUIET_EVENTS else 0
        self._second_start, self._events, self._hidden = self.trace.clock.now, 0, 0

    def _print(self, time: int, text: str) -> None:
        if not self._finished:
            self.show(f"{time / SECOND:8.3f} s  {printable(text)}")

    def _line(self, fact: Fact, number: int) -> str:
        if fact.kind is Kind.ROUTED and fact.client:
            name = message_name(number, self.trace.labels.get(number))
            return f"{sentence(Fact(Kind.PUBLISHED, client=fact.client), name)} {sentence(fact)}"
        return sentence(fact, f"message {number}")


def _is_silent(fact: Fact) -> bool:
    """Return whether the log skips this event. Alarms are skipped because the server logs them itself."""
    is_alarm = fact.kind is Kind.FAULT and not fact.client
    return fact.kind in SILENT_KINDS or fact.detail in (Flag.AUTO_ACK, Scope.CHANNEL) or is_alarm
