"""When each queue was unavailable, and when each fault began and ended."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.topology import Queue, Subscription
from rabbitsim.model.trace import NODE_FAULTS, Fact, Fault, Unavailable

BEGINNINGS, ENDINGS = (Kind.FAULT, Kind.SLOWED), (Kind.RECOVERED, Kind.SPED_UP, Kind.SUPERSEDED)  # of a fault
DOWN = (Fault.SHUTDOWN, Fault.NODE_CRASH, Fault.FREEZE)  # a drained or isolated node still runs
UNANNOUNCED = (Fault.NODE_CRASH, Fault.FREEZE, Fault.ISOLATION)  # the node does not tell the queues
VERBS: dict[object, str] = {
    Fault.SHUTDOWN: "shut down",
    Fault.NODE_CRASH: "crashed",
    Fault.FREEZE: "froze",
    Fault.DRAIN: "was drained",
    Fault.ISOLATION: "was cut off",
}


class Period(NamedTuple):
    name: str  # of a queue, a node, a client or a pool. It is empty for a fault of the whole broker
    why: str  # an `Unavailable`, a `Fault`, or "slow"
    row: int
    start: int
    end: int
    is_cut_off: bool = False  # a classic queue runs on an isolated node, where some of its clients cannot reach it

    @property
    def length(self) -> int:
        return self.end - self.start

    def overlaps(self, other: "Period") -> bool:
        return self.start < other.end and other.start < self.end


def merged(periods: Iterable[Period]) -> list[Period]:
    """Return the periods in order. Periods that overlap or touch become one, which has the first one's reason."""
    found: list[Period] = []
    for period in sorted(periods, key=lambda each: each.start):
        if found and period.start <= found[-1].end:
            found[-1] = found[-1]._replace(end=max(found[-1].end, period.end))
        else:
            found.append(period)
    return found


def total(periods: Iterable[Period]) -> int:
    """Return for how long at least one of the periods lasted."""
    return sum(each.length for each in merged(periods))


class Outages:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @cached_property
    def of_queues(self) -> dict[str, list[Period]]:
        """By queue: the periods in which it was unavailable. A new reason begins a new period."""

        def queue_of(fact: Fact) -> str | None:
            if fact.kind is Kind.DELETED and isinstance(fact.detail, Queue):
                return fact.detail.name
            return fact.queue if fact.kind in (Kind.UNAVAILABLE, Kind.AVAILABLE) else None

        rows, found = self.rows, defaultdict[str, list[Period]](list)
        for queue, changes in rows.grouped(queue_of) if Kind.UNAVAILABLE in rows.kinds else ():
            times = [*rows.times[changes].tolist(), rows.run.end]
            for index, row in enumerate(changes.tolist()):
                if isinstance(why := rows.fact_at(row).detail, Unavailable):
                    found[queue].append(Period(queue, why, row, times[index], times[index + 1]))
        for period in self._cut_off():
            found[period.name] = sorted([*found[period.name], period], key=lambda each: each.row)
        return dict(found)

    @cached_property
    def homes(self) -> dict[str, str]:
        """By classic queue of a cluster: its node."""
        rows = self.rows
        placed = (fact for fact, _ in rows.counts if fact.kind is Kind.PLACED and fact.queue in rows.queues)
        return {fact.queue: str(fact.detail) for fact in placed if rows.queues[fact.queue].type == "classic"}

    def _cut_off(self) -> Iterator[Period]:
        """Yield the periods in which a classic queue's node was isolated, while it had clients on other nodes."""
        if not (isolations := [each for each in self.of_nodes if each.why is Fault.ISOLATION]):
            return
        rows, readers = self.rows, defaultdict[str, set[str]](set)
        held_up = dict(rows.grouped(lambda f: f.queue if f.kind is Kind.KEPT or f.detail is Cause.HOME_DOWN else None))
        for fact, _ in rows.counts:
            if isinstance(fact.detail, Subscription):
                readers[fact.detail.queue].add(fact.detail.client)
        for fault in isolations:
            for queue in (name for name, home in self.homes.items() if home == fault.name):
                times = rows.times[held_up.get(queue, NO_ROWS)]
                nodes = {self.node_of(client, fault.row) for client in readers[queue]}
                if nodes - {fault.name, None} or ((fault.start <= times) & (times < fault.end)).any():
                    row = min(fault.row + 1, len(rows.times) - 1)  # like any outage, it follows its fault
                    yield Period(queue, Unavailable.HOME_DOWN, row, fault.start, fault.end, is_cut_off=True)

    @cached_property
    def of_used_queues(self) -> dict[str, list[Period]]:
        """The same for the queues that any message was routed to, with the longest total first."""
        used = {fact.queue for fact, _ in self.rows.counts if fact.moves} & self.rows.queues.keys()
        found = {name: periods for name, periods in self.of_queues.items() if name in used and total(periods)}
        return dict(sorted(found.items(), key=lambda each: -total(each[1])))

    @cached_property
    def faults(self) -> list[Period]:
        """The faults and slowdowns of clients, nodes and the broker, in the order in which they ended."""
        rows, found = self.rows, []
        going_on: dict[tuple[str, str], Period] = {}
        for row in rows.where(lambda f: f.kind in (*BEGINNINGS, *ENDINGS) and f.detail is not Fault.BLOCKED).tolist():
            fact, time = rows.fact_at(row), int(rows.times[row])
            key = fact.client, fact.detail if isinstance(fact.detail, Fault) else "slow"
            if fact.kind in BEGINNINGS:
                going_on.setdefault(key, Period(*key, row, time, rows.run.end))
            elif key in going_on:
                found.append(going_on.pop(key)._replace(end=time))
        return [*found, *going_on.values()]

    @cached_property
    def of_nodes(self) -> list[Period]:
        """The faults of nodes and the restarts of the broker, the earliest first."""
        found = (each for each in self.faults if each.why in (*NODE_FAULTS, Fault.RESTART))
        return sorted(found, key=lambda each: each.row)

    @cached_property
    def _connections(self) -> dict[str, Array]:
        return dict(self.rows.grouped(lambda fact: fact.client if fact.kind is Kind.CONNECTED else None))

    def node_of(self, client: str, row: int) -> str | None:
        """Return the node to which a client had last connected by this row."""
        if len(self.rows.run.nodes) == 1:
            return next(iter(self.rows.run.nodes))
        connected = self._connections.get(client, NO_ROWS)
        index = int(connected.searchsorted(row, "right"))
        return str(self.rows.fact_at(connected[index - 1]).detail) if index else None

    def unavailable_time(self, queue: Queue) -> int:
        """A restart of the whole broker counts for every queue, except for a queue that ends with its connection."""
        restarts = (each for each in self.of_nodes if not (each.name or queue.exclusive))
        return total([*self.of_queues.get(queue.name, ()), *restarts])

    def any_unavailable_time(self) -> int:
        """Return for how long at least one queue in use was unavailable. Outages that overlap count once."""
        if not self.of_nodes:
            return 0
        restarts = (each for each in self.of_nodes if not each.name)
        return total([*(each for periods in self.of_used_queues.values() for each in periods), *restarts])

    def downtime(self, node: str) -> int:
        return total(each for each in self.of_nodes if not each.name or (each.name == node and each.why in DOWN))
