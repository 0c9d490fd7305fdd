"""What is where after some row: counts, the messages behind them, what exists, and who is down."""

import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.series import change
from rabbitsim.model.topology import Binding, Exchange, Queue, Subscription
from rabbitsim.model.trace import Fact, Kind
from rabbitsim.render.diagram.graph import target_of
from rabbitsim.render.player.stage import Stage
from rabbitsim.render.player.steps import Row, Step
from rabbitsim.render.player.window import Window

SENDS = (Kind.PUBLISHED, Kind.RESENT, Kind.FORWARDED, Kind.REPLIED)
CHANGES = (Kind.DECLARED, Kind.DELETED, Kind.FAULT, Kind.RECOVERED)
HOLDING = (
    "ready",
    "unacked",
    "held",
    "in flight",
    "on edge",
    "buffered",
    "handling",
    "outbound",
)  # the rest only count
KNOWN = 24  # how many of the messages at a place are looked up by number, besides those that move in the window

Place = tuple[str, int]  # what is counted, and the node. For "on edge", the edge
Part = tuple[str, int]  # "node" or "edge", and which


class Copy(NamedTuple):
    order: tuple[float, int]
    message: int
    queue: str


class State:
    def __init__(self, rows: Rows, stage: Stage, window: Window, steps: Sequence[Step]) -> None:
        """As it is when the window opens. `steps` are those that will be applied."""
        self.rows, self.stage, self.follow, first = rows, stage, window.follow, window.first
        self.counts = Counter[Place]()
        self.copies: dict[Place, list[Copy]] = defaultdict(list)
        self.declared: dict[Part, dict[Any, Any]] = defaultdict(dict)
        self.faults: dict[int | None, dict[tuple[str, str], None]] = defaultdict(dict)  # None: the broker's
        self._effects: dict[Fact, list[tuple[Place, int]]] = {}
        self._joined: dict[tuple[int, str], int] = {}

        # A queue is drawn in the order in which messages do leave it, so priorities need no rule here.
        self._departures: dict[tuple[int, str], list[int]] = defaultdict(list)
        for row in (row for step in reversed(steps) for row in reversed(step)):
            if change("ready", row.fact, rows.streams) < 0:
                self._departures[row.message, row.fact.queue].append(row.number)

        totals = np.bincount(rows.fact_ids[:first], minlength=len(rows.facts))
        happened = np.flatnonzero(totals).tolist()
        for index, total in zip(happened, totals[happened].tolist(), strict=True):
            for place, delta in self.effects(rows.facts[index]):
                self.counts[place] += delta * total
        changes = rows.where(lambda fact: fact.kind in CHANGES)
        for index in rows.fact_ids[changes[changes < first]].tolist():
            self._note(rows.facts[index])
        moving = np.array([row.message for step in steps for row in step] + [window.follow or 0], np.int64)
        for what in HOLDING:
            self._find_copies(what, first, happened, moving)

    def effects(self, fact: Fact) -> list[tuple[Place, int]]:
        if fact not in self._effects:
            found = (((what, at), int(delta)) for what, at, delta in self._deltas(fact) if delta and at is not None)
            self._effects[fact] = [] if fact.kind in CHANGES else list(found)
        return self._effects[fact]

    def _deltas(self, fact: Fact) -> Iterator[tuple[str, int | None, int]]:
        kind, stage, streams = fact.kind, self.stage, self.rows.streams
        queue, consumer = stage.queue(fact.queue), stage.index.get(("consumer", fact.client))
        yield "ready", queue, change("ready", fact, streams)
        yield "unacked", queue, change("unacked", fact, streams)
        yield "held", consumer, change("unacked", fact, streams)
        yield "dropped", queue, kind is Kind.DROPPED
        yield "dead-lettered", queue, kind is Kind.DEAD_LETTERED
        yield "done", consumer, kind in self.rows.completions
        yield "sent", stage.sender(fact.client), kind is Kind.PUBLISHED
        if kind is Kind.ROUTED and fact.detail.visits and not fact.detail.queues:
            yield "lost", stage.index.get(("lost", fact.detail.visits[-1].exchange.name)), 1
        if stage.simulated:  # a real client's send is seen only as it arrives
            arrives = kind is Kind.ROUTED or (kind in (Kind.LOST, Kind.ABANDONED) and not fact.queue)
            yield "outbound", stage.sender(fact.client), (kind in SENDS) - arrives
        if fact.client in self.rows.trace.consumers:
            for what in ("in flight", "buffered", "handling"):
                yield what, consumer, change(what, fact, streams)
            yield "on edge", stage.delivery(fact.queue, fact.client), change("in flight", fact, streams)
            leaves = kind is Kind.APPLIED or (kind is Kind.GAVE_UP and fact.detail)
            yield "inbox", consumer, (kind is Kind.STORED and not fact.detail) - leaves

    def apply(self, row: Row) -> None:
        if row.fact.kind in CHANGES:
            self._note(row.fact)
        which = row.message, row.fact.queue
        if row.fact.kind is Kind.ENQUEUED:
            self._joined[which] = row.number
        for place, delta in self.effects(row.fact):
            self.counts[place] += delta
            if place[0] not in HOLDING:
                continue
            if delta > 0:
                self._add(place, *which, row.number)
            else:
                copies = self.copies[place]
                if (found := next((at for at, copy in enumerate(copies) if copy[1:] == which), None)) is not None:
                    del copies[found]

    def _add(self, place: Place, message: int, queue: str, row: int) -> None:
        order = math.inf, row
        if place[0] == "ready":
            departures = self._departures.get((message, queue))
            order = departures.pop() if departures else math.inf, self._joined.setdefault((message, queue), row)
        insort(self.copies[place], Copy(order, message, queue))

    def _find_copies(self, what: str, first: int, happened: list[int], moving: Array) -> None:
        """Which messages make up the counts, with no loop over the rows before the window."""
        rows = self.rows
        spots: dict[tuple[Place, str], int] = {}
        codes, deltas = np.zeros(len(rows.facts), np.int64), np.zeros(len(rows.facts), np.int8)
        for index in happened:
            for place, delta in self.effects(rows.facts[index]):
                if place[0] == what and self.counts[place] > 0:
                    codes[index], deltas[index] = spots.setdefault((place, rows.facts[index].queue), len(spots)), delta
        if not spots:
            return
        own = np.flatnonzero(deltas[rows.fact_ids[:first]])
        own = own[np.bincount(rows.messages[own], deltas[rows.fact_ids[own]])[rows.messages[own]] > 0]
        own = own if what == "ready" else own[::-1]  # a requeued message keeps its place; a delivery is the latest
        keys = codes[rows.fact_ids[own]] * len(rows.due) + rows.messages[own]
        found, earliest, inverse = np.unique(keys, return_index=True, return_inverse=True)
        net = np.bincount(inverse, deltas[rows.fact_ids[own]]).astype(np.int64)
        found, since, net = found[net > 0], own[earliest[net > 0]], net[net > 0]
        spot, message = np.divmod(found, len(rows.due))
        moves = np.isin(message, moving)
        order = np.lexsort((since, moves, spot))
        rank = np.arange(len(order)) - np.searchsorted(spot[order], spot[order])
        names = list(spots)
        for at in order[(rank < KNOWN) | moves[order]].tolist():
            place, queue = names[spot[at]]
            for _ in range(net[at]):
                self._add(place, int(message[at]), queue, int(since[at]))

    def _note(self, fact: Fact) -> None:
        value = fact.detail
        if fact.kind in (Kind.FAULT, Kind.RECOVERED):
            nodes = {self.stage.sender(fact.client), self.stage.receiver(fact.client)} - {None}
            for node in nodes if fact.client else [None]:
                if fact.kind is Kind.FAULT:
                    self.faults[node][fact.client, value] = None
                else:
                    self.faults[node].pop((fact.client, value), None)
            return
        for part in self.parts(value):
            name, present = getattr(value, "name", value), self.declared[part]
            if isinstance(value, Subscription):  # one client can have the same one twice
                present[value] = present.get(value, 0) + (1 if fact.kind is Kind.DECLARED else -1)
                if present[value] <= 0:
                    del present[value]
            elif fact.kind is Kind.DECLARED:
                present[name] = 1
            else:
                present.pop(name, None)

    def parts(self, value: object) -> list[Part]:
        """What stands for a declared thing in the picture."""
        stage = self.stage
        node = edge = None
        match value:
            case Exchange():
                node = stage.index.get(("exchange", value.name))
            case Queue():
                node = stage.queue(value.name)
            case Binding():
                edge = stage.edge(stage.index.get(("exchange", value.source)), stage.index.get(target_of(value)))
            case Subscription():
                node, edge = stage.index.get(("consumer", value.client)), stage.delivery(value.queue, value.client)
        return [(kind, at) for kind, at in (("node", node), ("edge", edge)) if at is not None]
