"""The live log: a line for each event in the trace, and under load a line a second."""

from collections.abc import Callable
from typing import Any

from rabbitsim.broker.errors import AmqpError
from rabbitsim.model.topology import Binding, Exchange, Queue, Route, Subscription
from rabbitsim.model.trace import SECOND, Fact, Kind, Trace
from rabbitsim.text import printable

CALM = 25  # events in a second
LINES_AFTER_BUSY_SECONDS = (150, CALM, 0)  # a short burst is shown whole, and steady load is only counted
MOST_REFUSALS = 10  # in the report
SILENT = (Kind.PUBLISHED, Kind.ENQUEUED)  # the line for ROUTED says both


class LiveLog:
    def __init__(self, trace: Trace, show: Callable[[str], None]) -> None:
        self.trace, self.show = trace, show
        self._row = len(trace.times)  # the built-in exchanges are no news
        self._second_began = self._events = self._hidden = self._busy_seconds = self._refusals = 0
        self._finished = False

    def say(self, text: str, always: bool = False) -> None:
        self.catch_up()
        if always or self._has_room():
            self._print(self.trace.clock.now, text)

    def refusal(self, client: str, closed: str, error: AmqpError) -> None:
        text = f"The broker closed {'a channel' if closed == 'channel' else 'the connection'} of {client}: "
        text += f"{error.reply_code} {error.explained}"
        first_few = self._refusals < MOST_REFUSALS and text not in self.trace.warnings
        if first_few:
            self._refusals += 1
            self.trace.warn(text)
        self.say(text, always=first_few)

    def catch_up(self) -> None:
        trace = self.trace
        if trace.clock.now - self._second_began >= SECOND:
            self._end_second()
        for row in range(self._row, len(trace.times)):
            fact = trace.facts[trace.fact_ids[row]]
            if not _is_silent(fact) and self._has_room():
                self._print(trace.times[row], self._sentence(fact, trace.messages[row]))
        self._row = len(trace.times)

    def finish(self) -> None:
        self._end_second()
        self._finished = True

    def _has_room(self) -> bool:
        self._events += 1
        hide = self._events > LINES_AFTER_BUSY_SECONDS[self._busy_seconds]
        self._hidden += hide
        return not hide

    def _end_second(self) -> None:
        if self._hidden:
            self._print(self.trace.clock.now, f"... {self._hidden:,} more events")
        self._busy_seconds = min(self._busy_seconds + 1, 2) if self._events > CALM else 0
        self._second_began, self._events, self._hidden = self.trace.clock.now, 0, 0

    def _print(self, time: int, text: str) -> None:
        if not self._finished:
            self.show(f"{time / SECOND:8.3f} s  {printable(text)}")

    def _sentence(self, fact: Fact, number: int) -> str:
        kind, queue, client, detail = fact
        message = f"#{number}"
        match kind:
            case Kind.ROUTED if client:
                body = f' "{self.trace.labels[number]}"' if number in self.trace.labels else ""
                return f"{client} published {message}{body} {_way(detail)}"
            case Kind.ROUTED:
                return f"{message} went on {_way(detail)}"
            case Kind.DELIVERED:
                return f"{queue} {'redelivered' if detail else 'delivered'} {message} to {client}"
            case Kind.ACKED:
                return f"{client} acked {message}"
            case Kind.REQUEUED:
                return f"{message} went back from {client} to {queue} ({detail})"
            case Kind.DEAD_LETTERED | Kind.DROPPED:
                return f"{queue} {kind} {message} ({detail})"
            case Kind.LOST:
                return f"{message} was lost ({detail})"
            case Kind.CONFIRMED | Kind.NACKED | Kind.RETURNED:
                return f"the broker {kind} {message} to {client}"
            case Kind.DECLARED | Kind.DELETED:
                return _change(detail, kind is Kind.DECLARED)
            case Kind.OPENED | Kind.CLOSED:
                return f"{client} {'connected' if kind is Kind.OPENED else 'disconnected'}"
            case Kind.FAULT:
                return f"{client} is {detail}"
        return f"{client} is no longer {detail}" if client else f"the {detail} is over"


def _is_silent(fact: Fact) -> bool:
    kind, _, client, detail = fact
    if kind is Kind.ACKED:
        return bool(detail)  # auto-ack
    if kind in (Kind.OPENED, Kind.CLOSED):
        return bool(detail == "channel")
    return kind in SILENT or (kind is Kind.FAULT and not client)


def _way(route: Route) -> str:
    queues = ", ".join(route.queues[:5]) + (f" and {len(route.queues) - 5} more" if len(route.queues) > 5 else "")
    return f"to {route.exchange or 'the default exchange'} with key '{route.key}' -> {queues or 'no queue'}"


def _change(value: Any, made: bool) -> str:
    match value:
        case Exchange() | Queue():
            return f"{value.type} {type(value).__name__.lower()} {value.name} {'declared' if made else 'deleted'}"
        case Binding(source, destination, key):
            return f"{destination} {'bound to' if made else 'unbound from'} {source} with key '{key}'"
        case Subscription(client, queue, prefetch, auto_ack) if made:
            terms = "auto-ack" if auto_ack else f"prefetch {prefetch or 'unlimited'}"
            return f"{client} consumes from {queue} ({terms})"
    return f"{value.client} stopped consuming from {value.queue}"
