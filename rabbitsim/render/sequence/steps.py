"""From the rows of one message to the arrows and notes of a sequence diagram."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.sentences import sentence, subject, whereabouts
from rabbitsim.analysis.words import span
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import Fact, Flag
from rabbitsim.render.diagram.details import binding_label
from rabbitsim.render.diagram.graph import EdgeKind, Id, NodeKind

ANSWERS = {Kind.CONFIRMED: "confirm", Kind.NACKED: "nack", Kind.RETURNED: "return: 312 NO_ROUTE"}
# What a consumer has sent, if a copy leaves it with this cause.
REFUSALS = {
    Cause.NACK: "nack, requeue",
    Cause.REJECT: "reject, requeue",
    Cause.RECOVER: "recover",
    Cause.REJECTED: "reject, no requeue",
}
TROUBLE = {Kind.FAILED, Kind.DEFERRED, Kind.GAVE_UP, Kind.ABANDONED, Kind.TIMED_OUT, Kind.FAULT, Kind.REFUSED}
TROUBLE |= {Kind.DEAD_LETTERED, Kind.DROPPED, Kind.LOST, Kind.REQUEUED}


class Step(NamedTuple):
    """An arrow from one lane to another or, without a target, a note on a lane."""

    time: int  # since the first step
    source: Id
    target: Id | None
    text: str
    path: EdgeKind  # it is drawn as this edge of a routing graph is. A note of trouble is DEAD_LETTER
    queue: str  # the one whose copy it is about
    likeness: Hashable  # the same for a step that repeats this one, whichever client takes the turn


def steps_of(rows: Rows, ledger: Ledger, number: int) -> list[Step]:
    numbers = [number, *_replies(rows, number)]
    own = np.sort(np.concatenate([rows.of_message(each) for each in numbers]))
    own = np.union1d(own, _faults(rows, own))
    teller = _Teller(rows, number, int(rows.times[own[0]]))
    for time, copy, fact in zip(*(c[own].tolist() for c in (rows.times, rows.copies, rows.fact_ids)), strict=True):
        teller.tell(time, copy, rows.facts[fact])
    copies = ledger.copies
    for copy in ledger.unfinished[np.isin(copies.numbers[ledger.unfinished], numbers)].tolist():
        arrival = rows.facts[copies.arrived[copy]]
        teller.tell_end(copy, arrival, f"At the end it is still {whereabouts(copies.place(copy), arrival)}.")
    return teller.steps


def _replies(rows: Rows, request: int) -> list[int]:
    """A real client's reply is a message of its own. It counts only if no other open call could be meant."""

    def is_reply(number: int) -> bool:
        facts = (rows.facts[index] for index in rows.fact_ids[rows.of_message(number)])
        return any(_is_reply(fact.route, rows) for fact in facts if fact.kind is Kind.ROUTED)

    calls = rows.trace.calls
    alike = [number for number, call in calls.items() if call == calls.get(request)]
    before, after = [each for each in alike if each < request][-1:], [each for each in alike if each > request][:1]
    return after if after and not is_reply(request) and all(map(is_reply, before + after)) else []


def _is_reply(route: Route, rows: Rows) -> bool:
    return not route.exchange and route.key in rows.run.reply_queues


def _faults(rows: Rows, own: Array) -> Array:
    """The rows, during the message's life, of what befell the broker or a client that had to do with it."""
    clients = {"", *(rows.facts[index].client for index in np.unique(rows.fact_ids[own]))}
    found = rows.where(lambda f: f.kind in (Kind.FAULT, Kind.RECOVERED, Kind.REFUSED) and f.client in clients)
    return np.extract((found > own[0]) & (found < own[-1]), found)


class _Teller:
    def __init__(self, rows: Rows, number: int, start: int) -> None:
        self.rows, self.number, self.start = rows, number, start
        self.steps: list[Step] = []
        self.sent: dict[int, tuple[Id, str]] = {}  # by copy: the lane that sent it, and how
        self.routes: dict[int, Route] = {}  # by copy
        self.started: dict[int, int] = {}  # by copy: when a handler took it up
        self.clients: dict[str, Id] = {}  # the lane in which each last appeared
        self.senders: dict[str, Id] = {}  # the lane from which each first sent. A reply returns there

    def tell(self, time: int, copy: int, fact: Fact) -> None:
        for index, (source, target, text, path) in enumerate(self.marks(time, copy, fact)):
            likeness = fact.kind, fact.queue, index, text if target else fact.detail
            self.steps.append(Step(time - self.start, source, target, text, path, fact.queue, likeness))

    def tell_end(self, copy: int, arrival: Fact, text: str) -> None:
        time = max(self.rows.run.end - self.start, self.steps[-1].time if self.steps else 0)
        self.steps.append(Step(time, self.lane(copy, arrival), None, text, EdgeKind.PUBLISH, arrival.queue, copy))

    def marks(self, time: int, copy: int, fact: Fact) -> Iterator[tuple[Id, Id | None, str, EdgeKind]]:
        """A send is drawn when it arrives, as only then is its exchange known."""
        kind, queue = fact.kind, (NodeKind.QUEUE, fact.queue)
        is_reply = bool(copy and (self.rows.replies[copy] or self.rows.numbers[copy] != self.number))
        path = EdgeKind.REPLY if is_reply else EdgeKind.PUBLISH
        if fact.enters(Place.OUTBOUND):
            self.sent[copy] = self.sender(fact), "reply" if is_reply else "resend" if kind is Kind.RESENT else "publish"
        elif kind is Kind.STARTED:
            self.started[copy] = time
        elif kind is Kind.ROUTED:
            yield from self.routing(copy, fact, path)
        elif kind is Kind.ENQUEUED:
            yield self.arrival(copy, fact, path)
        elif kind is Kind.DELIVERED:
            caller = self.senders.get(fact.client) if is_reply else None
            self.clients[fact.client] = caller or (NodeKind.CONSUMER, fact.client)
            yield queue, self.clients[fact.client], "redeliver" if fact.detail is Flag.REDELIVERED else "deliver", path
        elif fact.detail is Flag.AUTO_ACK:  # it follows its delivery at once
            self.steps[-1] = self.steps[-1]._replace(text=f"{self.steps[-1].text}, auto-ack")
        elif kind is Kind.ACKED:
            yield self.client(fact), queue, "ack", EdgeKind.PUBLISH
        elif kind in ANSWERS and copy in self.routes:
            yield (NodeKind.EXCHANGE, self.routes[copy].exchange), self.sent[copy][0], ANSWERS[kind], EdgeKind.REPLY
        elif kind is not Kind.RECEIVED:
            refusal = REFUSALS.get(fact.detail) if isinstance(fact.detail, Cause) and fact.leaves(Place.UNACKED) else ""
            if refusal:
                yield self.client(fact), queue, refusal, EdgeKind.DEAD_LETTER
            if not refusal or kind not in (Kind.REQUEUED, Kind.DEAD_LETTERED):  # there, the arrows say it all
                text = sentence(fact, subject(fact, is_reply), self.rows.owners)
                if kind is Kind.COMPLETED and time > self.started[copy]:
                    text = f"{text.removesuffix('.')}, after {span(time - self.started[copy])} of work."
                yield self.lane(copy, fact), None, text, EdgeKind.DEAD_LETTER if kind in TROUBLE else EdgeKind.PUBLISH

    def routing(self, copy: int, fact: Fact, path: EdgeKind) -> Iterator[tuple[Id, Id, str, EdgeKind]]:
        route = self.routes[copy] = fact.route
        if fact.queue:
            self.sent[copy], path = ((NodeKind.QUEUE, fact.queue), "dead letter"), EdgeKind.DEAD_LETTER
        sender, verb = self.sent[copy]
        yield sender, (NodeKind.EXCHANGE, route.exchange), f"{verb}, key {route.key}" if route.key else verb, path
        for visit in route.visits:
            exchange = NodeKind.EXCHANGE, visit.exchange.name
            onward = {each.destination: each for each in visit.matched if each.to_exchange}
            for name, binding in onward.items():
                yield exchange, (NodeKind.EXCHANGE, name), binding_label(binding, visit.exchange), EdgeKind.BINDING
            if visit.alternate is not None:
                yield exchange, (NodeKind.EXCHANGE, visit.alternate), "no match", EdgeKind.ALTERNATE

    def arrival(self, copy: int, fact: Fact, path: EdgeKind) -> tuple[Id, Id | None, str, EdgeKind]:
        route, queue = self.routes.get(int(self.rows.parents[copy])), (NodeKind.QUEUE, fact.queue)
        for visit in route.visits if route else ():
            for binding in visit.matched:
                if not binding.to_exchange and binding.destination == fact.queue:
                    label = binding_label(binding, visit.exchange) if binding.source else ""
                    return (NodeKind.EXCHANGE, binding.source), queue, f"route by {label}" if label else "route", path
        return queue, None, "It is part of the backlog.", path

    def sender(self, fact: Fact) -> Id:
        """A client that has been handed the message sends from its lane as a consumer."""
        lane = self.clients.setdefault(fact.client, (NodeKind.PUBLISHER, fact.client))
        self.senders.setdefault(fact.client, lane)
        return lane

    def client(self, fact: Fact) -> Id:
        return self.clients.get(fact.client, (NodeKind.CONSUMER, fact.client))

    def lane(self, copy: int, fact: Fact) -> Id:
        """Where a note about this row belongs."""
        is_in_broker = not fact.client or any(move.is_brokers_half for move in fact.moves)
        if fact.queue and is_in_broker:
            return NodeKind.QUEUE, fact.queue
        if fact.client and not fact.is_return:
            return self.client(fact)
        if route := self.routes.get(copy):
            return NodeKind.EXCHANGE, route.visits[-1].exchange.name if route.visits else route.exchange
        # The broker has no lane, so the part of it that the message last came to stands for it.
        ends = (end for step in reversed(self.steps) for end in (step.target, step.source))
        in_broker = (end for end in ends if end and end[0] in (NodeKind.QUEUE, NodeKind.EXCHANGE))
        return next(in_broker, None) or next(iter(self.clients.values()))
