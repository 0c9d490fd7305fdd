"""The live log: a line for each event in the trace, and under load a line a second."""

from collections.abc import Callable

from rabbitsim.analysis.frameworks import is_control
from rabbitsim.analysis.sentences import message_name, sentence
from rabbitsim.broker.node import Node
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import SECOND, Fact, Flag, Scope
from rabbitsim.text import printable

CALM = 25  # events in a second
LINES_AFTER_BUSY_SECONDS = (150, CALM, 0)  # a short burst is shown whole, and steady load is only counted
MOST_REFUSALS = 10  # are shown however busy the log is
SILENT = (Kind.PUBLISHED, Kind.ENQUEUED)  # the line for ROUTED says both


class LiveLog:
    def __init__(self, node: Node, show: Callable[[str], None]) -> None:
        self.node, self.trace, self.show = node, node.trace, show
        self._row = len(node.trace.times)  # the built-in exchanges are no news
        self._second_began = self._events = self._hidden = self._busy_seconds = 0
        self._refusals: set[Fact] = set()
        self._control = 0  # the latest message of a framework's control traffic
        self._finished = False

    def say(self, text: str, always: bool = False) -> None:
        self.catch_up()
        if always or self._has_room():
            self._print(self.trace.env.now, text)

    def catch_up(self) -> None:
        trace = self.trace
        if trace.env.now - self._second_began >= SECOND:
            self._end_second()
        for time, number, fact in trace.rows(self._row):
            if is_control(fact):
                self._control = number
            elif number and number == self._control:  # it reached no queue, which is no loss
                continue
            elif self._is_new_refusal(fact) or (not _is_silent(fact) and self._has_room()):
                self._print(time, self._line(fact, number))
        self._row = len(trace.times)

    def finish(self) -> None:
        self._end_second()
        self._finished = True

    def _is_new_refusal(self, fact: Fact) -> bool:
        if fact.kind is not Kind.REFUSED or fact in self._refusals or len(self._refusals) == MOST_REFUSALS:
            return False
        self._refusals.add(fact)
        return True

    def _has_room(self) -> bool:
        self._events += 1
        hide = self._events > LINES_AFTER_BUSY_SECONDS[self._busy_seconds]
        self._hidden += hide
        return not hide

    def _end_second(self) -> None:
        if self._hidden:
            self._print(self.trace.env.now, f"... {self._hidden:,} more events")
        self._busy_seconds = min(self._busy_seconds + 1, 2) if self._events > CALM else 0
        self._second_began, self._events, self._hidden = self.trace.env.now, 0, 0

    def _print(self, time: int, text: str) -> None:
        if not self._finished:
            self.show(f"{time / SECOND:8.3f} s  {printable(text)}")

    def _line(self, fact: Fact, number: int) -> str:
        if fact.kind is Kind.ROUTED and fact.client:
            name = message_name(number, self.trace.labels.get(number))
            return f"{sentence(Fact(Kind.PUBLISHED, client=fact.client), name)} {sentence(fact)}"
        return sentence(fact, f"message {number}")


def _is_silent(fact: Fact) -> bool:
    """The server has its own words for an alarm."""
    is_alarm = fact.kind is Kind.FAULT and not fact.client
    return fact.kind in SILENT or fact.detail in (Flag.AUTO_ACK, Scope.CHANNEL) or is_alarm
