"""The append-only record of what happened.

A row is a time, a copy of a message, and a fact. Facts repeat ("delivered from `tasks` to `worker-1`"), so each is
stored once and rows hold its index: 16 bytes a row. Times are whole nanoseconds. Messages and copies are both
numbered from 1, and a row with copy 0 is about no message. `life` says what a copy is.
"""

from array import array
from collections.abc import Callable, Iterator
from copy import copy as shallow_copy
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from rabbitsim.model.life import Cause, Kind, Move, Place, Reason, moves_of
from rabbitsim.model.topology import Declaration, Publication, Route

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000


class Flag(StrEnum):
    REDELIVERED = "redelivered"  # of DELIVERED
    AUTO_ACK = "auto-ack"  # of ACKED, which then follows the delivery at once
    DUPLICATE = "duplicate"  # of DISCARDED
    LATE = "late"  # of DISCARDED


class Scope(StrEnum):
    """What was opened or closed."""

    CONNECTION = "connection"
    CHANNEL = "channel"


class Fault(StrEnum):
    CRASH = "crash"
    STOP = "stop"
    OUT_OF_MEMORY = "out of memory"
    BLOCKED = "blocked"
    RESTART = "restart"
    MEMORY_ALARM = "memory alarm"
    DISK_ALARM = "disk alarm"


class Failure(str):
    """Why a handler failed, in the application's own words."""


class SharedPrefetch(int):
    """The limit for all consumers of a channel together. 0 lifts it."""


@dataclass(frozen=True, slots=True)
class Refusal:
    code: int  # RabbitMQ's reply code
    text: str  # and its reply text, such as "NOT_FOUND - no queue 'a' in vhost '/'"
    closes: Scope
    fix: str = ""
    method: str = ""  # the one that was refused, such as "basic.publish". None is to blame for an ack timeout
    is_deprecation: bool = False  # an older version would have taken it


class PoolName(str):
    """The pool that a handler waits for."""


class PublishCount(int):
    """Which of its publishes a user's handler makes for one message: 1 for the first."""


Detail = (
    Route
    | Declaration
    | Cause
    | Flag
    | Scope
    | Fault
    | Failure
    | Refusal
    | PoolName
    | SharedPrefetch
    | PublishCount
    | None
)


class Fact(NamedTuple):
    kind: Kind
    queue: str = ""
    client: str = ""
    detail: Detail = None
    moves: tuple[Move, ...] = ()  # one for each half of the copy that it moves

    @property
    def route(self) -> Route:
        assert isinstance(self.detail, Route)
        return self.detail

    def leaves(self, place: Place) -> bool:
        return any(move.source is place for move in self.moves)

    def enters(self, place: Place) -> bool:
        return any(move.target is place for move in self.moves)

    def change(self, place: Place) -> int:
        """What it does to the number of copies at a place."""
        change = 0
        for source, target in self.moves:
            change += (target is place) - (source is place)
        return change

    @property
    def renews(self) -> bool:
        """Whether it is the parent that leaves, and a new copy that arrives.

        So it is with a requeue, because the consumer may still be at work on the old copy.
        """
        return self.kind in (Kind.REQUEUED, Kind.DELAYED)

    @property
    def is_return(self) -> bool:
        """Whether it reached no queue and goes back to its publisher, whom the fact then names."""
        return self.detail in (Cause.UNROUTABLE, Cause.UNROUTABLE_REPLY) and bool(self.client)

    @property
    def begins_copy(self) -> bool:
        return self.renews or (bool(self.moves) and self.moves[0].source is Place.NOWHERE)


NO_FACT = Fact(Kind.NOTHING)  # no row has it, so its index, 0, can stand for none


class TimeSource(Protocol):
    @property
    def now(self) -> int: ...


class FactsByDetail(dict[Detail, int]):
    """The indexes of facts that differ only in their detail, each looked up once."""

    def __init__(self, look_up: Callable[[Detail], int]) -> None:
        self.look_up = look_up

    def __missing__(self, detail: Detail) -> int:
        if index := self.look_up(detail):  # a trace that records no more gives 0, and nothing is kept of that
            self[detail] = index
        return index


class Trace:
    def __init__(self, clock: TimeSource, sees_clients: bool = False) -> None:
        """With `sees_clients`, clients record what they do. Without, the broker records what it can tell of them."""
        self.clock, self.sees_clients = clock, sees_clients
        self.facts = [NO_FACT]
        self._fact_ids: dict[tuple[Kind, str, str, Detail, Place | None], int] = {}
        # By row.
        self.times, self.copies, self.fact_ids = array("Q"), array("I"), array("I")
        # By copy: the copy that it was made from, and its message's number.
        self.parents, self.numbers = array("I", [0]), array("I", [0])
        # By message: when it should have been sent, and the start of its body where it has a real one.
        self.due = array("Q", [0])
        self.labels: dict[int, str] = {}
        # By message, for a real client's RPC: a request and its reply have the same value.
        self.calls: dict[int, int] = {}
        # Three numbers for each queue's copy that has a priority or an expiration: the copy, the priority, the TTL.
        self.priority_and_ttl = array("q")
        # Three numbers for each reason that the broker has given: see `note_reason`.
        self.reasons = array("I")
        self.pauses = array("I")  # numbers of rows: see `pause`

    def fact(
        self, kind: Kind, queue: str = "", client: str = "", detail: Detail = None, at: Place | None = None
    ) -> int:
        """The index of a fact, for whoever will `record` it many times. `at` is where the copy is until then."""
        key = kind, queue, client, detail, at
        index = self._fact_ids.get(key)
        if index is None:
            index = self._fact_ids[key] = len(self.facts)
            self.facts.append(Fact(kind, queue, client, detail, moves_of(kind, at, self.sees_clients)))
        return index

    def facts_by_detail(self, kind: Kind, client: str) -> "FactsByDetail":
        return FactsByDetail(lambda detail: self.fact(kind, client=client, detail=detail))

    def record(self, fact: int, copy: int) -> None:
        self.times.append(self.clock.now)
        self.copies.append(copy)
        self.fact_ids.append(fact)

    def note(
        self,
        kind: Kind,
        copy: int = 0,
        queue: str = "",
        client: str = "",
        detail: Detail = None,
        at: Place | None = None,
    ) -> None:
        self.record(self.fact(kind, queue, client, detail, at), copy)

    def new_message(self, due: int, label: str = "", call: int = 0) -> int:
        """Returns its first copy."""
        number = len(self.due)
        self.due.append(due)
        if label:
            self.labels[number] = label
        if call:
            self.calls[number] = call
        self.parents.append(0)
        self.numbers.append(number)
        return len(self.parents) - 1

    def new_copy(self, parent: int) -> int:
        """Identities rise, so they also tell which of two copies came first."""
        self.parents.append(parent)
        self.numbers.append(self.numbers[parent])
        return len(self.parents) - 1

    def note_priority_and_ttl(self, copy: int, priority: int | None, ttl: int | None) -> None:
        """The TTL is in milliseconds. What a message does not have is kept as -1."""
        self.priority_and_ttl.extend((copy, -1 if priority is None else priority, -1 if ttl is None else ttl))

    def note_reason(self, reason: Reason, subscription: int = 0) -> None:
        """Record why the broker acts as it does, from the next row on.

        For a reason about a consumer, `subscription` is the index of the fact that declared the consumer.
        """
        self.reasons.extend((len(self.times), subscription, reason))

    def pause(self) -> None:
        """One call to the broker is over, and the next may come at the same instant.

        What is in a queue at a pause counts towards its peak. What comes and goes within one call does not.
        """
        if not self.pauses or self.pauses[-1] < len(self.times):
            self.pauses.append(len(self.times))

    def rows(self, start: int = 0) -> Iterator[tuple[int, int, Fact]]:
        """Each row from `start` on, as (time, message number, fact)."""
        for time, copy, fact in zip(self.times[start:], self.copies[start:], self.fact_ids[start:], strict=True):
            yield time, self.numbers[copy], self.facts[fact]

    def publications(self) -> tuple[Publication, ...]:
        routed = (fact for fact in self.facts if fact.kind is Kind.ROUTED and fact.client)
        return tuple(dict.fromkeys(Publication(fact.client, fact.route.exchange, fact.route.key) for fact in routed))

    def finish(self) -> "Trace":
        """Drop the reference to the clock, which may keep the whole broker in memory."""
        del self.clock
        return self

    def snapshot(self) -> "Trace":
        """A trace that stays as it is while the broker goes on."""
        frozen = shallow_copy(self)
        vars(frozen).update({name: shallow_copy(value) for name, value in vars(self).items() if name != "clock"})
        return frozen.finish()
