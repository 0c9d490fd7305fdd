"""Turns a trace into the stream of moves that the page plays. A move names its boxes, but has no coordinates.

A move never depends on later rows. `js/tape.js` reads the batches, and its types describe them. Nothing here draws, so
this module also runs in Pyodide.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from rabbitsim.analysis.decisions import Decisions, Sentences
from rabbitsim.analysis.rows import Array, owners_of
from rabbitsim.analysis.sentences import message_name
from rabbitsim.model.life import ENDS, IN_QUEUES, Kind, Place
from rabbitsim.model.topology import Binding, Exchange, Queue, Route, Subscription
from rabbitsim.model.trace import MICROSECOND, Fact, Fault, Flag, Scope, Trace
from rabbitsim.render.player import captions
from rabbitsim.render.player.chapters import Chapter, Moment
from rabbitsim.render.player.states import states_of
from rabbitsim.text import printable

Json = dict[str, Any]
Spot = tuple[str, str, str]  # what is counted, in which queue and at which client

COLUMNS = ("time", "fact", "copy", "message", "parent", "begins", "why")
DELTA_COLUMNS = ("time", "copy", "message")  # sent as differences, which pack well
WAITING = IN_QUEUES - {Place.UNACKED}  # in a queue, and not held by any client
WITHOUT_QUEUE = {Place.OUTBOUND, Place.INBOX, Place.DONE}
SHOWN = [place for place in Place if place is Place.DONE or place not in {*ENDS, Place.NOWHERE, Place.LET_GO}]
TALLIES = {Kind.PUBLISHED: "sent", Kind.DROPPED: "dropped", Kind.DEAD_LETTERED: "dead-lettered"}
TALLIES |= {Kind.ROUND_TRIP: "round trips"}
# How far along the arrow from a queue to its consumer each place is.
SIDES = dict.fromkeys(WAITING, "queue") | {Place.IN_FLIGHT: "arrow"}
SIDES |= dict.fromkeys((Place.UNACKED, Place.BUFFERED, Place.HANDLING), "consumer")

CLUSTER_CHANGES = (Kind.SUPERSEDED, Kind.UNAVAILABLE, Kind.AVAILABLE)
# For one message at one instant: the kinds of event that stay in the same step when they follow this kind.
SAME_STEP = {
    Kind.DEAD_LETTERED: (Kind.ROUTED, Kind.LOST, Kind.HELD),
    Kind.ROUTED: (Kind.ENQUEUED, Kind.LOST, Kind.HELD),
    Kind.ENQUEUED: (Kind.ENQUEUED, Kind.LOST),
    Kind.LET_THROUGH: (Kind.ENQUEUED, Kind.LOST),
    Kind.RECEIVED: (Kind.STARTED,),
    Kind.ABANDONED: (Kind.LOST,),
    Kind.FAILED: (Kind.GAVE_UP, Kind.LOST),
    Kind.DEFERRED: (Kind.GAVE_UP,),
    Kind.GAVE_UP: (Kind.LOST,),
    Kind.ACKED: (Kind.LOST,),
    Kind.DECLARED: (Kind.PLACED,),
    # A node's fault or an election, with all that it does to the queues.
    **dict.fromkeys((Kind.FAULT, Kind.RECOVERED, Kind.ELECTED, *CLUSTER_CHANGES), CLUSTER_CHANGES),
}


class Moves:
    """Encodes a trace for one reader. The trace may still be growing. Each fact is sent once, when it first happens."""

    def __init__(self, trace: Trace, replies: Array | None = None, brief: bool = False) -> None:
        """`replies` is `Rows.replies`, for a run in which a reply has its request's number.

        With `brief`, the declaring, opening and closing that follow an event get no steps of their own.
        """
        self.trace, self._replies, self._brief = trace, replies, brief
        # What only a finished run knows, by row: the message of a round trip, and fuller reasons than the broker's.
        self.handshakes: Mapping[int, int] = {}
        self.reasons: Mapping[int, Sentences] = {}
        self._decisions = Decisions(trace)
        self._why_indexes: dict[Sentences, int] = {(): 0}
        self._whys_sent = 1
        # (the trace's fact id, is a reply, is brief) -> the index of the sent fact
        self._fact_indexes: dict[tuple[int, bool, bool], int] = {}
        self._facts: list[Json] = []
        self._facts_sent = self._rows_sent = 0
        self._rows: list[tuple[int, ...]] = []  # each has the COLUMNS
        self._marks: dict[str, list[Json]] = {"chapters": [], "tour": []}
        self._owners: dict[str, str] = {}
        self._traits: list[tuple[bool, bool, bool]] = []  # by fact: what `add` would otherwise ask for each row
        self._continues = cache(lambda one, two, same: _continues(trace.facts[one], trace.facts[two], same))

    def add(self, start: int, stop: int, marks: Sequence[Chapter | Moment] = (), steps: bool = True) -> None:
        """Add these rows. With `steps=False`, the rows only build up the picture that the player opens with."""
        trace = self.trace
        new_facts = trace.facts[len(self._traits) :]
        self._owners |= owners_of(new_facts)
        self._traits += [(fact.kind is Kind.ROUND_TRIP, _is_housekeeping(fact), fact.renews) for fact in new_facts]
        names = captions.unambiguous_owners(self._owners)
        order, first = _in_order_of_steps(trace, start, stop), self._rows_sent + len(self._rows)
        for mark in marks:
            if steps and start <= mark.row < stop:
                sent = mark._asdict() | {"row": first + order.index(mark.row)}
                self._marks["tour" if isinstance(mark, Moment) else "chapters"].append(sent)
        whys = self._whys(start, stop) if steps else {}
        last_time = last_fact = last_message = -1
        in_round_trip = False  # what a round trip opens or closes is part of that round trip's step
        for row in order:
            time, copy, index = trace.times[row], trace.copies[row], trace.fact_ids[row]
            message, (is_round_trip, is_housekeeping, renews) = trace.numbers[copy], self._traits[index]
            is_part = is_housekeeping and time == last_time and (self._brief or in_round_trip)
            if is_round_trip:
                message, in_round_trip = self.handshakes.get(row, 0), True
            elif not is_part:
                in_round_trip = False
            key = index, self._replies is not None and bool(self._replies[copy]), self._brief or in_round_trip
            if key not in self._fact_indexes:
                fact = trace.facts[index]
                caption = captions.of_fact(fact, key[1], names, key[2])
                self._fact_indexes[key] = self._new_fact(_described(fact) | caption)
            continues = is_part or (time == last_time and self._continues(last_fact, index, message == last_message))
            parent = copy - trace.parents[copy] if renews else 0
            begins, why = steps and not continues, whys.get(row, 0)
            self._rows.append((time // MICROSECOND, self._fact_indexes[key], copy, message, parent, begins, why))
            last_time, last_fact, last_message = time, index, message

    def _whys(self, start: int, stop: int) -> dict[int, int]:
        """Return for each row with reasons the index under which its sentences are sent. Many rows share an index."""
        reasons = self._decisions.between(start, stop) | {**self.reasons}
        return {row: self._why_indexes.setdefault(each, len(self._why_indexes)) for row, each in reasons.items()}

    def skip(self, start: int, stop: int, steps: bool = True) -> None:
        """Leave these rows out, and add one row that sums up all their changes."""
        if start >= stop:
            return
        latest_first = np.array(self.trace.fact_ids[start:stop])[::-1]
        indexes, latest, counts = np.unique(latest_first, return_index=True, return_counts=True)
        changes, sets, states = Counter[Spot](), {}, {}
        for at in np.argsort(-latest):
            fact = self.trace.facts[indexes[at]]
            changes.update({spot: change * int(counts[at]) for spot, change in _changes(fact)})
            sets.update({update["id"]: update for update in _updates(fact)})
            states.update(states_of(fact, *_ends(fact)))
        summed: Json = {"changes": [[*spot, n] for spot, n in changes.items() if n], "sets": list(sets.values())}
        summed |= {"states": states} if states else {}
        says = [f"{stop - start:,} events are left out here. The counts include them."]
        fact_index = self._new_fact({"gap": True, "says": says, **summed})
        self._rows.append((self.trace.times[stop - 1] // MICROSECOND, fact_index, 0, 0, 0, steps, 0))

    def batch(self) -> Json:
        """Return everything that was added since the last batch."""
        columns = dict(zip(COLUMNS, np.array(self._rows, np.int64).reshape(-1, len(COLUMNS)).T.tolist(), strict=True))
        labels = self.trace.labels
        batch = {
            "facts": self._facts,
            "rows": columns | {name: np.diff(columns[name], prepend=0).tolist() for name in DELTA_COLUMNS},
            "names": {n: printable(message_name(n, labels[n])) for n in set(columns["message"]) if n in labels},
            "whys": [list(map(captions.short, each)) for each in list(self._why_indexes)[self._whys_sent :]],
            **self._marks,
        }
        self._rows_sent += len(columns["time"])
        self._facts_sent += len(self._facts)
        self._whys_sent = len(self._why_indexes)
        self._rows, self._facts, self._marks = [], [], {name: [] for name in self._marks}
        return batch

    def _new_fact(self, described: Json) -> int:
        self._facts.append(described)
        return self._facts_sent + len(self._facts) - 1


def _in_order_of_steps(trace: Trace, start: int, stop: int) -> list[int]:
    """Return the rows, reordered so that a routed message enters all its queues before any queue delivers it."""
    routed: dict[int, int] = {}  # by copy: the row that routed it
    routing, enqueuing = Kind.ROUTED, Kind.ENQUEUED  # looking up an enum's member is slow

    def position(row: int) -> int:
        kind = trace.facts[trace.fact_ids[row]].kind
        if kind is routing:
            routed[trace.copies[row]] = row
        first = routed.get(trace.parents[trace.copies[row]], row) if kind is enqueuing else row
        return first if trace.times[first] == trace.times[row] else row  # a queue that was unavailable gets it later

    return sorted(range(start, stop), key=position)


def _continues(last: Fact, fact: Fact, same_message: bool) -> bool:
    """Return whether a row belongs to the same step as the row before it, given that both have the same time."""
    if not same_message:
        return fact == last and fact.kind not in (
            Kind.ROUTED,
            Kind.RECEIVED,
            Kind.ROUND_TRIP,
        )  # one event, many messages
    if fact.kind in (Kind.OPENED, Kind.CONNECTED):
        return last.kind in (Kind.OPENED, Kind.CONNECTED) and fact.client == last.client
    if fact.kind is Kind.CLOSED:
        return fact.client == last.client and last.kind in (Kind.CLOSED, Kind.REFUSED)
    return fact.detail is Flag.AUTO_ACK or fact.kind in SAME_STEP.get(last.kind, ())


def _is_housekeeping(fact: Fact) -> bool:
    if fact.kind is Kind.DELETED:
        return not isinstance(fact.detail, Queue)
    return fact.kind in (Kind.OPENED, Kind.CLOSED, Kind.DECLARED, Kind.PLACED, Kind.CONNECTED)


def name_of(kind: str, name: str) -> str:
    """Return the name that the moves and the stage share for a box. Publishers and consumers are both "client"."""
    return f"{'client' if kind in ('publisher', 'consumer') else kind}:{name}"


def binding_name(binding: Binding) -> str:
    return repr((binding.source, _target(binding), binding.key, sorted(binding.arguments.items())))


def _target(binding: Binding) -> str:
    return name_of("exchange" if binding.to_exchange else "queue", binding.destination)


def _ends(fact: Fact) -> tuple[str, str]:
    """Return the box that has the message in the broker, and the client's box."""
    if fact.holding_exchange:
        return name_of("exchange", fact.holding_exchange), ""
    client = "" if fact.names_node else fact.client  # a node has no box
    return fact.queue and name_of("queue", fact.queue), client and name_of("client", client)


def _described(fact: Fact) -> Json:
    queue, client = _ends(fact)
    described: Json = {"queue": queue, "client": client, "sets": list(_updates(fact))}
    described["changes"] = [[*spot, change] for spot, change in _changes(fact)]
    if states := states_of(fact, queue, client):
        described["states"] = states
    if isinstance(fact.detail, Route):
        described["route"] = described_route(fact.detail, client or queue)
    elif fact.enters(Place.OUTBOUND):
        described["sends"] = True
    elif fact.kind is Kind.ROUND_TRIP:
        described["trip"] = {"name": fact.round_trip.name, "isLocal": fact.round_trip.with_proxy}
    elif fact.moves:
        source = "queue" if fact.kind is Kind.DELIVERED else SIDES.get(fact.moves[0].source)
        target = SIDES.get(fact.moves[-1].target)
        if source and target and source != target:
            described["travels"] = source, target
    return described


def _changes(fact: Fact) -> Iterator[tuple[Spot, int]]:
    queue, client = _ends(fact)
    for place in SHOWN if fact.moves else ():
        if change := fact.change(place):
            yield (place, "" if place in WITHOUT_QUEUE else queue, "" if place in WAITING else client), change
    if fact.kind in TALLIES:
        yield (TALLIES[fact.kind], queue, "" if queue else client), 1
    if fact.kind in (Kind.OPENED, Kind.CLOSED):
        what = "channels" if fact.detail is Scope.CHANNEL else "connections"
        yield (what, "", client), 1 if fact.kind is Kind.OPENED else -1
        if fact.kind is Kind.CLOSED:
            yield (f"{what} closed", "", client), 1
    if fact.kind is Kind.ROUTED and fact.route.visits and fact.route.is_dead_end:
        yield ("lost", name_of("lost", fact.route.visits[-1].exchange.name), ""), 1


def _updates(fact: Fact) -> Iterator[Json]:
    """Yield each box, arrow or fault that appears or disappears with this fact."""
    value, present = fact.detail, fact.kind in (Kind.DECLARED, Kind.FAULT)
    match value:
        case Exchange() | Queue():
            name = name_of("queue" if isinstance(value, Queue) else "exchange", value.name)
            yield {"id": name, "present": present, "what": "box", "at": [name]}
            for target in _fallback_targets(value):  # a policy may add these arrows after the box exists
                yield {"id": repr((name, target)), "present": present, "what": "binding", "at": [name, target]}
        case Binding():
            ends = [name_of("exchange", value.source), _target(value)]
            yield {"id": binding_name(value), "present": present, "what": "binding", "at": ends}
        case Subscription():
            ends = [name_of("queue", value.queue), name_of("client", value.client)]
            limits = {"prefetch": value.prefetch, "autoAck": value.auto_ack}
            yield {"id": repr(value), "present": present, "what": "subscription", "at": ends, **limits}
        case Fault() if fact.kind in (Kind.FAULT, Kind.RECOVERED) and not fact.names_node:
            clients = [name_of("client", fact.client)] if fact.client else []
            look = {"text": captions.FAULT_NAMES.get(value, value), "down": value in captions.OUTAGES}
            yield {"id": f"{value}:{fact.client}", "present": present, "what": "fault", "at": clients, **look}


def _fallback_targets(value: Exchange | Queue) -> list[str]:
    """Return the box, if any, that gets the exchange's unroutable messages or the queue's dead letters."""
    if isinstance(value, Exchange):
        return [] if value.alternate is None else [name_of("exchange", value.alternate)]
    if (target := value.dead_letter_target) is None:
        return []
    return [name_of("queue", target.queue) if target.queue else name_of("exchange", target.exchange)]


def described_route(route: Route, sender: str) -> Json:
    """Return a route as JSON, with its hops in order. Some arrows skip the default exchange, so that hop is first."""
    exchanges = [name_of("exchange", visit.exchange.name) for visit in route.visits]
    ends = [name_of("queue", name) for name in route.queues] + [name_of("exchange", name) for name in route.held_by]
    hops = [] if route.exchange else [(sender, name_of("queue", route.key))]
    if sender != name_of("exchange", route.exchange):  # a delayed exchange sends what it has held
        hops.append((sender, name_of("exchange", route.exchange)))
    for name, visit in zip(exchanges, route.visits, strict=True):
        hops += [(name, _target(binding)) for binding in visit.matched]
        if visit.alternate is not None:
            hops.append((name, name_of("exchange", visit.alternate)))
    if route.visits and not ends:
        hops.append((exchanges[-1], name_of("lost", route.visits[-1].exchange.name)))
    matched = [binding_name(binding) for visit in route.visits for binding in visit.matched]
    return {"hops": hops, "ends": ends, "tried": exchanges, "matched": matched}
