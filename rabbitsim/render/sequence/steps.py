"""Turns the trace rows of one message into the arrows and notes of a sequence diagram."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis import handshakes
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.sentences import sentence, subject, whereabouts
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import Fact, Flag
from rabbitsim.render.diagram.details import binding_label
from rabbitsim.render.diagram.graph import EdgeKind, Id, NodeKind
from rabbitsim.text import plural

ANSWERS = {Kind.CONFIRMED: "confirm", Kind.NACKED: "nack", Kind.RETURNED: "return: 312 NO_ROUTE"}
# What the consumer sent to the broker, by the cause with which a copy stops being unacked.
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

    time: int  # nanoseconds since the message was due to be sent
    source: Id
    target: Id | None
    text: str
    path: EdgeKind  # the step looks like this kind of edge in a routing graph. A note about trouble uses DEAD_LETTER
    queue: str  # the queue whose copy of the message the step is about
    repeat_key: Hashable  # equal for steps that repeat each other, even if the client differs


def steps_of(rows: Rows, ledger: Ledger, number: int) -> list[Step]:
    numbers = [number, *_replies(rows, number)]
    message_rows = np.sort(np.concatenate([rows.of_message(each) for each in numbers]))
    message_rows = np.union1d(message_rows, handshakes.of_message(rows, number))
    message_rows = np.union1d(message_rows, _faults(rows, message_rows))
    # The clock is that of the message's latency. A handshake's first row is later: its request has already travelled.
    builder = _StepBuilder(rows, number, int(min(rows.due[number], rows.times[message_rows[0]])))
    columns = (column[message_rows].tolist() for column in (rows.times, rows.copies, rows.fact_ids))
    for time, copy, fact in zip(*columns, strict=True):
        builder.add_row(time, copy, rows.facts[fact])
    copies = ledger.copies
    for copy in ledger.unfinished[np.isin(copies.numbers[ledger.unfinished], numbers)].tolist():
        arrival = rows.facts[copies.arrived[copy]]
        builder.add_final_note(copy, arrival, f"At the end it is still {whereabouts(copies.place(copy), arrival)}.")
    return builder.steps


def _replies(rows: Rows, request: int) -> list[int]:
    """Return a list with the number of the request's reply. A real client's reply is a separate message.

    The list is empty if there is no such reply, or if the reply could belong to another open call.
    """

    def is_reply(number: int) -> bool:
        facts = (rows.facts[index] for index in rows.fact_ids[rows.of_message(number)])
        routes = (fact.route for fact in facts if fact.kind is Kind.ROUTED)
        return any(not route.exchange and route.key in rows.run.reply_queues for route in routes)

    calls = rows.trace.calls
    same_call = [number for number, call in calls.items() if call == calls.get(request)]
    before = [each for each in same_call if each < request][-1:]
    after = [each for each in same_call if each > request][:1]
    return after if after and not is_reply(request) and all(map(is_reply, before + after)) else []


def _faults(rows: Rows, message_rows: Array) -> Array:
    """Return the rows of faults, recoveries and refusals of the broker or the message's clients, during its life."""
    clients = {"", *(rows.facts[index].client for index in np.unique(rows.fact_ids[message_rows]))}
    found = rows.where(lambda f: f.kind in (Kind.FAULT, Kind.RECOVERED, Kind.REFUSED) and f.client in clients)
    return np.extract((found > message_rows[0]) & (found < message_rows[-1]), found)


class _StepBuilder:
    def __init__(self, rows: Rows, number: int, start: int) -> None:
        self.rows, self.number, self.start = rows, number, start
        self.steps: list[Step] = []
        self.sent: dict[int, tuple[Id, str]] = {}  # by copy: the lane that sent the copy, and the verb for the arrow
        self.routes: dict[int, Route] = {}  # by copy
        self.started: dict[int, int] = {}  # by copy: when a handler started on the copy
        self.clients: dict[str, Id] = {}  # by client: the lane in which the client last appeared
        self.senders: dict[str, Id] = {}  # by client: the lane from which it first sent. A reply returns there
        self.round_trips = 0  # so far

    def add_row(self, time: int, copy: int, fact: Fact) -> None:
        for index, (source, target, text, path) in enumerate(self.marks(time, copy, fact)):
            repeat_key = fact.kind, fact.queue, index, text if target else fact.detail
            self.steps.append(Step(time - self.start, source, target, text, path, fact.queue, repeat_key))

    def add_final_note(self, copy: int, arrival: Fact, text: str) -> None:
        time = max(self.rows.run.end - self.start, self.steps[-1].time if self.steps else 0)
        self.steps.append(Step(time, self.lane(copy, arrival), None, text, EdgeKind.PUBLISH, arrival.queue, copy))

    def marks(self, time: int, copy: int, fact: Fact) -> Iterator[tuple[Id, Id | None, str, EdgeKind]]:
        """Yield a row's arrows and notes. A publish is drawn on arrival, when its exchange becomes known."""
        kind, queue = fact.kind, (NodeKind.QUEUE, fact.queue)
        is_reply = bool(copy and (self.rows.replies[copy] or self.rows.numbers[copy] != self.number))
        path = EdgeKind.REPLY if is_reply else EdgeKind.PUBLISH
        if kind is Kind.ROUND_TRIP:
            yield from self.round_trip(fact)
        elif fact.enters(Place.OUTBOUND):
            self.sent[copy] = self.sender(fact), "reply" if is_reply else "resend" if kind is Kind.RESENT else "publish"
            if kind is Kind.PUBLISHED and self.round_trips:
                text = f"It can publish only now, after {plural(self.round_trips, 'round trip')}."
                yield self.sender(fact), None, text, EdgeKind.PUBLISH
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
        elif fact.detail is Flag.AUTO_ACK:  # an auto-ack comes straight after its delivery
            self.steps[-1] = self.steps[-1]._replace(text=f"{self.steps[-1].text}, auto-ack")
        elif kind is Kind.ACKED:
            yield self.client(fact), queue, "ack", EdgeKind.PUBLISH
        elif kind in ANSWERS and copy in self.routes:
            yield (NodeKind.EXCHANGE, self.routes[copy].exchange), self.sent[copy][0], ANSWERS[kind], EdgeKind.REPLY
        elif kind is not Kind.RECEIVED:
            refusal = REFUSALS.get(fact.detail) if isinstance(fact.detail, Cause) and fact.leaves(Place.UNACKED) else ""
            if refusal:
                yield self.client(fact), queue, refusal, EdgeKind.DEAD_LETTER
            if not refusal or kind not in (Kind.REQUEUED, Kind.DEAD_LETTERED):  # otherwise the arrows are enough
                text = sentence(fact, subject(fact, is_reply), self.rows.owners)
                if kind is Kind.COMPLETED and time > self.started[copy]:
                    text = f"{text.removesuffix('.')}, after {span(time - self.started[copy])} of work."
                yield self.lane(copy, fact), None, text, EdgeKind.DEAD_LETTER if kind in TROUBLE else EdgeKind.PUBLISH

    def round_trip(self, fact: Fact) -> Iterator[tuple[Id, Id, str, EdgeKind]]:
        trip, client = fact.round_trip, self.sender(fact)
        protocol = f"{trip.name}: " if trip.name in ("TCP", "TLS") else ""  # AMQP's frames have the name in them
        self.round_trips += 1
        yield client, (NodeKind.SERVER, trip.peer), protocol + trip.request, EdgeKind.PUBLISH
        yield (NodeKind.SERVER, trip.peer), client, trip.reply, EdgeKind.REPLY

    def routing(self, copy: int, fact: Fact, path: EdgeKind) -> Iterator[tuple[Id, Id, str, EdgeKind]]:
        route = self.routes[copy] = fact.route
        if fact.queue:
            self.sent[copy], path = ((NodeKind.QUEUE, fact.queue), "dead letter"), EdgeKind.DEAD_LETTER
        if copy in self.sent:  # otherwise a delayed exchange has held the message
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
        """Return the sender's lane. A client that has received the message sends from its consumer lane."""
        lane = self.clients.setdefault(fact.client, (NodeKind.PUBLISHER, fact.client))
        self.senders.setdefault(fact.client, lane)
        return lane

    def client(self, fact: Fact) -> Id:
        return self.clients.get(fact.client, (NodeKind.CONSUMER, fact.client))

    def lane(self, copy: int, fact: Fact) -> Id:
        """Return the lane for a note about this row."""
        is_in_broker = not fact.client or any(move.is_brokers_half for move in fact.moves)
        if fact.queue and is_in_broker:
            return NodeKind.QUEUE, fact.queue
        if fact.client and not fact.is_return:
            return self.client(fact)
        if route := self.routes.get(copy):
            return NodeKind.EXCHANGE, route.visits[-1].exchange.name if route.visits else route.exchange
        # The broker seldom has a lane, so use the last queue or exchange that the message reached.
        ends = (end for step in reversed(self.steps) for end in (step.target, step.source))
        in_broker = (end for end in ends if end and end[0] in (NodeKind.QUEUE, NodeKind.EXCHANGE))
        return next(in_broker, None) or next(iter(self.clients.values()))
