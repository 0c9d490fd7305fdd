"""What is where after some row: counts, the messages behind them, what exists, and who is down."""

import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.topology import Binding, Declaration, Exchange, Queue, Subscription, identity
from rabbitsim.model.trace import Fact, Fault
from rabbitsim.render.diagram.graph import target_of
from rabbitsim.render.player.stage import Stage
from rabbitsim.render.player.steps import Row, Step
from rabbitsim.render.player.window import Window

SENDS = (Kind.PUBLISHED, Kind.RESENT, Kind.FORWARDED, Kind.REPLIED)
CHANGES = (Kind.DECLARED, Kind.DELETED, Kind.FAULT, Kind.RECOVERED)
# The spots that show single copies. All others only count.
HOLDING = ("ready", "unacked", "held", "in flight", "on edge", "buffered", "handling", "outbound")
KNOWN = 24  # how many of the messages at a place are looked up by number, besides those that move in the window

Spot = tuple[str, int]  # what is counted, and the node. For "on edge", the edge
Part = tuple[str, int]  # "node" or "edge", and which


class Chip(NamedTuple):
    """A copy, as it is drawn at a spot."""

    order: tuple[float, int]
    message: int
    copy: int


class State:
    def __init__(self, rows: Rows, stage: Stage, window: Window, steps: Sequence[Step]) -> None:
        """As it is when the window opens. `steps` are those that will be applied."""
        self.rows, self.stage, self.follow, first = rows, stage, window.follow, window.first
        self.counts = Counter[Spot]()
        self.copies: dict[Spot, list[Chip]] = defaultdict(list)
        self.declared: dict[Part, dict[Any, Any]] = defaultdict(dict)
        self.faults: dict[int | None, dict[tuple[str, str], None]] = defaultdict(dict)  # None: the broker's
        self._effects: dict[Fact, list[tuple[Spot, int]]] = {}

        # A queue is drawn in the order in which messages do leave it, so priorities need no rule here.
        self._departures = {row.copy: row.number for step in steps for row in step if row.fact.leaves(Place.READY)}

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

    def effects(self, fact: Fact) -> list[tuple[Spot, int]]:
        if fact not in self._effects:
            found = (((what, at), int(delta)) for what, at, delta in self._deltas(fact) if delta and at is not None)
            self._effects[fact] = [] if fact.kind in CHANGES else list(found)
        return self._effects[fact]

    def _deltas(self, fact: Fact) -> Iterator[tuple[str, int | None, int]]:
        kind, stage = fact.kind, self.stage
        queue, consumer = stage.queue(fact.queue), stage.index.get(("consumer", fact.client))
        yield "ready", queue, fact.change(Place.READY)
        yield "unacked", queue, fact.change(Place.UNACKED)
        yield "held", consumer, fact.change(Place.UNACKED)
        yield "dropped", queue, kind is Kind.DROPPED
        yield "dead-lettered", queue, kind is Kind.DEAD_LETTERED
        yield "done", consumer, fact.enters(Place.DONE)
        yield "sent", stage.sender(fact.client), kind is Kind.PUBLISHED
        if kind is Kind.ROUTED and fact.route.visits and not fact.route.queues:
            yield "lost", stage.index.get(("lost", fact.route.visits[-1].exchange.name)), 1
        if self.rows.run.shows(Place.OUTBOUND):
            yield "outbound", stage.sender(fact.client), fact.change(Place.OUTBOUND)
        for place in (Place.IN_FLIGHT, Place.BUFFERED, Place.HANDLING, Place.INBOX):
            yield place, consumer, fact.change(place)
        if consumer is not None:
            yield "on edge", stage.delivery(fact.queue, fact.client), fact.change(Place.IN_FLIGHT)

    def apply(self, row: Row) -> None:
        if row.fact.kind in CHANGES:
            self._note(row.fact)
        leaving = self.rows.parents[row.copy] if row.fact.renews else row.copy
        for spot, delta in self.effects(row.fact):
            self.counts[spot] += delta
            if spot[0] in HOLDING and delta > 0:
                self._add(spot, row.number)
            elif spot[0] in HOLDING:
                chips = self.copies[spot]
                if (found := next((at for at, chip in enumerate(chips) if chip.copy == leaving), None)) is not None:
                    del chips[found]

    def _add(self, spot: Spot, row: int) -> None:
        """Show the copy that this row brings to a spot."""
        rows = self.rows
        copy, order = int(rows.copies[row]), (math.inf, row)
        if spot[0] == "ready":
            was_requeued = rows.facts[rows.fact_ids[row]].renews
            order = self._departures.get(copy, math.inf), row - len(rows.times) if was_requeued else row
        insort(self.copies[spot], Chip(order, int(rows.numbers[copy]), copy))

    def _find_copies(self, what: str, first: int, happened: list[int], moving: Array) -> None:
        """Find the copies that make up the counts, with no loop over the rows before the window."""
        rows = self.rows
        spots: dict[Spot, int] = {}
        codes, deltas = np.zeros(len(rows.facts), np.int64), np.zeros(len(rows.facts), np.int8)
        for index in happened:
            for spot, delta in self.effects(rows.facts[index]):
                if spot[0] == what and self.counts[spot] > 0:
                    codes[index], deltas[index] = spots.setdefault(spot, len(spots)), delta
        if not spots:
            return
        signs = deltas[rows.fact_ids[:first]]
        arrivals, departures = np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)
        gone = rows.copies[departures]
        gone = np.where(rows.lookup(lambda fact: fact.renews, bool, departures), rows.parents[gone], gone)
        arrivals = arrivals[~np.isin(rows.copies[arrivals], gone)]
        where, moves = codes[rows.fact_ids[arrivals]], np.isin(rows.messages[arrivals], moving)
        order = np.lexsort((arrivals, moves, where))
        rank = np.arange(len(order)) - np.searchsorted(where[order], where[order])
        names = list(spots)
        for at in order[(rank < KNOWN) | moves[order]].tolist():
            self._add(names[where[at]], int(arrivals[at]))

    def _note(self, fact: Fact) -> None:
        value = fact.detail
        if isinstance(value, Fault):
            nodes = {self.stage.sender(fact.client), self.stage.receiver(fact.client)} - {None}
            for node in nodes if fact.client else [None]:
                if fact.kind is Kind.FAULT:
                    self.faults[node][fact.client, value] = None
                else:
                    self.faults[node].pop((fact.client, value), None)
            return
        assert isinstance(value, Declaration)
        for part in self.parts(value):
            if fact.kind is Kind.DECLARED:
                self.declared[part][identity(value)] = value
            else:
                self.declared[part].pop(identity(value), None)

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
