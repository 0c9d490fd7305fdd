"""How many messages took each step of the routing graph, and how many wait where."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from rabbitsim.topology import Publication, Route, Subscription
from rabbitsim.trace import Kind, Trace

LEAVES_QUEUE = (Kind.ACKED, Kind.DEAD_LETTERED, Kind.DROPPED)
LONGEST_REPLAY = 50_000  # rows


@dataclass
class Flows:
    published: Counter[Publication] = field(default_factory=Counter)
    # By (exchange, destination, whether that is an exchange). A message counts once, however many bindings match.
    routed: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    alternated: Counter[str] = field(default_factory=Counter)  # by the exchange that passed it on
    unroutable: Counter[str] = field(default_factory=Counter)  # by the last exchange that it came to
    dead_lettered: Counter[str] = field(default_factory=Counter)
    # By (queue, destination), for dead letters that go through the default exchange.
    dead_lettered_to: Counter[tuple[str, str]] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    enqueued: Counter[str] = field(default_factory=Counter)
    ready: Counter[str] = field(default_factory=Counter)  # in a stream, all that it holds
    delivered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (queue, client)
    unacked: Counter[tuple[str, str]] = field(default_factory=Counter)
    subscribed: set[tuple[str, str]] = field(default_factory=set)  # at any time; other deliveries are basic.get

    def add_route(self, route: Route, count: int, *, from_queue: str = "") -> None:
        for visit in route.visits:
            name = visit.exchange.name
            for destination, to_exchange in {(b.destination, b.to_exchange) for b in visit.matched}:
                if from_queue and not route.exchange:
                    self.dead_lettered_to[from_queue, destination] += count
                else:
                    self.routed[name, destination, to_exchange] += count
            if visit.alternate is not None:
                self.alternated[name] += count
        if not route.queues and route.visits and (route.exchange or not from_queue):
            self.unroutable[route.visits[-1].exchange.name] += count


def count_flows(trace: Trace) -> Flows:
    flows = Flows()
    streams = set()
    # A copy: an array that numpy still looks at cannot grow, and a notebook's broker goes on.
    totals = np.bincount(np.array(trace.fact_ids, dtype=np.intp), minlength=len(trace.facts)).tolist()
    for (kind, queue, client, detail), count in zip(trace.facts, totals, strict=True):
        if not count:
            continue
        if kind is Kind.ROUTED:
            flows.add_route(detail, count, from_queue="" if client else queue)
            if client:
                flows.published[Publication(client, detail.exchange, detail.key)] += count
        elif kind is Kind.ENQUEUED:
            flows.enqueued[queue] += count
            flows.ready[queue] += count
        elif kind is Kind.DELIVERED:
            flows.delivered[queue, client] += count
            flows.unacked[queue, client] += count
            flows.ready[queue] -= count
        elif kind is Kind.REQUEUED:
            flows.unacked[queue, client] -= count
            flows.ready[queue] += count
        elif kind in LEAVES_QUEUE:
            if client:
                flows.unacked[queue, client] -= count
            else:
                flows.ready[queue] -= count
            if kind is not Kind.ACKED:
                (flows.dropped if kind is Kind.DROPPED else flows.dead_lettered)[queue] += count
        elif kind is Kind.DECLARED and isinstance(detail, Subscription):
            flows.subscribed.add((detail.queue, detail.client))
        elif kind is Kind.DECLARED and getattr(detail, "type", None) == "stream":
            streams.add(detail.name)
    for stream in streams:
        flows.ready[stream] = flows.enqueued[stream] - flows.dropped[stream]
    return flows


def waiting_bodies(trace: Trace) -> dict[str, list[tuple[str, bool]]]:
    """By queue, oldest first: the start of each message's body, and whether it is unacked. For short traces only."""
    if not trace.labels or len(trace.fact_ids) > LONGEST_REPLAY:
        return {}
    held: dict[str, dict[int, bool]] = defaultdict(dict)
    for _, message, (kind, queue, _, _) in trace.rows():
        if kind in (Kind.ENQUEUED, Kind.DELIVERED, Kind.REQUEUED):
            held[queue][message] = kind is Kind.DELIVERED
        elif kind in LEAVES_QUEUE:
            held[queue].pop(message, None)
    return {
        queue: [(trace.labels.get(message, ""), unacked) for message, unacked in messages.items()]
        for queue, messages in held.items()
    }
