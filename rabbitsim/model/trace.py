"""The append-only record of what happened.

A row is a time, a message number and a fact. Facts repeat ("delivered from `tasks` to `worker-1`"), so each is
stored once and rows hold its index: 16 bytes a row. Times are integer nanoseconds. Messages are numbered from 1,
and 0 marks a row that is about no message. A simulated message keeps its number when it is copied, dead-lettered,
resent, forwarded or answered, so one number tells one whole story.
"""

import copy
from array import array
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, TypeVar

from rabbitsim.model.topology import Binding, Exchange, Policy, Publication, Queue, Subscription, Topology

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000

T = TypeVar("T")


class Kind(StrEnum):
    # A client sends, and hears back.
    PUBLISHED = "published"
    RESENT = "resent"
    FORWARDED = "forwarded"  # by a consumer: on to the next step, or to where it parks what it gave up on
    REPLIED = "replied"
    CONFIRMED = "confirmed"
    NACKED = "nacked"
    RETURNED = "returned"
    ANSWERED = "answered"  # the reply reached the caller
    TIMED_OUT = "timed out"

    # The broker. A row that takes a message out of a queue names a client if that client held it unacked.
    ROUTED = "routed"  # detail: the Route. It names the client that sent it, or the queue that dead-lettered it
    ENQUEUED = "enqueued"  # with no ROUTED before it for a backlog
    DELIVERED = "delivered"  # detail: whether it is a redelivery. A stream keeps the message as well
    ACKED = "acked"  # detail: whether by auto-ack, at the instant of delivery
    REQUEUED = "requeued"  # detail: why; or "stream", which never gave it up and takes nothing back
    DEAD_LETTERED = "dead-lettered"  # detail: the cause
    DROPPED = "dropped"  # detail: the cause

    # Inside a simulated consumer.
    RECEIVED = "received"
    STARTED = "started"
    COMPLETED = "completed"  # detail, if it needs other rows: whether they were there when it was due
    FAILED = "failed"  # detail: why
    STORED = "stored"  # the handler ended by writing it to the inbox table; detail: whether it was a duplicate
    APPLIED = "applied"  # COMPLETED, by the inbox's poller
    DEFERRED = "deferred"  # FAILED, likewise
    GAVE_UP = "gave up"  # detail: whether it is kept in the dead_letters table
    ABANDONED = "abandoned"  # detail: where it was: "in flight", "buffered", "handling" or "outbound"

    LOST = "lost"  # outside any queue; detail: the cause. It names a queue if a consumer had it from there

    # No message.
    DECLARED = "declared"  # detail: an Exchange, Queue, Binding, Policy or Subscription; again if its settings change
    DELETED = "deleted"  # detail: the same
    OPENED = "opened"  # detail: "connection" or "channel"
    CLOSED = "closed"  # detail: the same
    FAULT = "fault"  # detail: what happened, such as "crash" or "disk alarm"; no client means the broker
    RECOVERED = "recovered"  # detail: the fault that ended


class Fact(NamedTuple):
    kind: Kind
    queue: str = ""
    client: str = ""
    detail: Any = None


class Clock(Protocol):
    @property
    def now(self) -> int: ...


class Trace:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.facts: list[Fact] = []
        self._index: dict[Fact, int] = {}
        self.times, self.messages, self.fact_ids = array("Q"), array("I"), array("I")  # "Q" appends faster than "q"
        self.due = array("Q", [0])  # by message number: when it should have been sent
        self.labels: dict[int, str] = {}  # the start of a message's body, where it has a real one
        self.reply_queues: set[str] = set()
        self.warnings: list[str] = []
        self.end = 0

        # Only a simulation knows the rest. Without one, handlers cannot be seen, and an ack counts as completion.
        self.simulated = False
        self.window: tuple[int, int | None] = (0, None)  # for rates and latencies; None: to the last piece of work
        self.stopped: str | None = None  # why the run ended early
        self.publishers: list[str] = []
        self.scheduled: set[str] = set()  # publishers with a rate
        self.consumers: dict[str, int] = {}  # each one's number of handlers
        self.replicas: dict[str, str] = {}
        self.dependents: list[str] = []  # consumers whose rows need other rows
        self.database_writes = 0
        self.cores = 0
        self.cpu_times, self.cpu_spent = array("q"), array("q")  # samples of the broker's total CPU time

    def fact(self, kind: Kind, queue: str = "", client: str = "", detail: Any = None) -> int:
        """The index of a fact. Code on the per-message path looks it up once and calls `record`."""
        fact = Fact(kind, queue, client, detail)
        index = self._index.setdefault(fact, len(self.facts))
        if index == len(self.facts):
            self.facts.append(fact)
        return index

    def record(self, fact: int, message: int) -> None:
        self.times.append(self.clock.now)
        self.messages.append(message)
        self.fact_ids.append(fact)

    def note(self, kind: Kind, message: int = 0, queue: str = "", client: str = "", detail: Any = None) -> None:
        self.record(self.fact(kind, queue, client, detail), message)

    def new_message(self, due: int) -> int:
        self.due.append(due)
        return len(self.due) - 1

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def rows(self) -> Iterator[tuple[int, int, Fact]]:
        """Each row as (time, message, fact)."""
        return zip(self.times, self.messages, map(self.facts.__getitem__, self.fact_ids), strict=True)

    def finish(self) -> "Trace":
        """Let go of the clock, and with it of the whole broker."""
        del self.clock
        return self

    def snapshot(self) -> "Trace":
        """A copy that stays as it is while the broker goes on."""
        frozen = copy.copy(self)
        vars(frozen).update({name: copy.copy(value) for name, value in vars(self).items() if name != "clock"})
        frozen.end = self.clock.now
        return frozen.finish()

    def topology(self, *, live: bool = False) -> Topology:
        """All that was ever declared, or with `live` only what is still there, and who published where."""
        changes = {Kind.DECLARED, Kind.DELETED} if live else {Kind.DECLARED}
        wanted = {index for index, fact in enumerate(self.facts) if fact.kind in changes}
        present: dict[tuple[type, Any], Any] = {}
        for index in filter(wanted.__contains__, self.fact_ids):
            kind, _, _, value = self.facts[index]
            identity = type(value), getattr(value, "name", value)
            if kind is Kind.DECLARED:
                present[identity] = value
            else:
                present.pop(identity, None)

        def every(cls: type[T]) -> tuple[T, ...]:
            return tuple(value for value in present.values() if isinstance(value, cls))

        routed = (fact for fact in self.facts if fact.kind is Kind.ROUTED and fact.client)
        publications = dict.fromkeys(Publication(f.client, f.detail.exchange, f.detail.key) for f in routed)
        return Topology(
            exchanges=every(Exchange),
            queues=every(Queue),
            bindings=every(Binding),
            policies=every(Policy),
            publications=tuple(publications),
            subscriptions=every(Subscription),
            reply_queues=frozenset(self.reply_queues),
            replicas=self.replicas,
        )
