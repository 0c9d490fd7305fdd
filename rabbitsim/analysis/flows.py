"""How many messages took each step of the routing graph, and how many wait where."""

from collections import Counter
from dataclasses import dataclass, field

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.run import Run
from rabbitsim.model.topology import Publication, Route, Subscription


@dataclass
class Flows:
    published: Counter[Publication] = field(default_factory=Counter)
    # By (exchange, destination, whether that is an exchange). A message counts once, however many bindings match.
    routed: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    alternated: Counter[str] = field(default_factory=Counter)  # by the exchange that used its alternate exchange
    unroutable: Counter[str] = field(default_factory=Counter)  # by the last exchange that the message reached
    dead_lettered: Counter[str] = field(default_factory=Counter)
    # By (queue, destination), for dead letters that go through the default exchange.
    dead_lettered_to: Counter[tuple[str, str]] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    ready: Counter[str] = field(default_factory=Counter)  # for a stream, this is the whole log
    delayed: Counter[str] = field(default_factory=Counter)
    held: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (queue, ""), or by ("", exchange)
    delivered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (queue, client)
    unacked: Counter[tuple[str, str]] = field(default_factory=Counter)
    subscribed: set[tuple[str, str]] = field(default_factory=set)  # (queue, client). Other deliveries are basic.get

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
        if route.is_dead_end and route.visits and (route.exchange or not from_queue):
            self.unroutable[route.visits[-1].exchange.name] += count


def count_flows(run: Run) -> Flows:
    rows = Rows(run)
    flows = Flows(
        ready=rows.left_in(Place.READY, lambda fact: fact.queue),
        delayed=rows.left_in(Place.DELAYED, lambda fact: fact.queue),
        held=rows.left_in(Place.HELD, lambda fact: (fact.queue, fact.holding_exchange)),
        unacked=rows.left_in(Place.UNACKED, lambda fact: (fact.queue, fact.client)),
    )
    for (kind, queue, client, detail, _), count in rows.counts:
        if isinstance(detail, Route):
            flows.add_route(detail, count, from_queue="" if client else queue)
            if client:
                flows.published[Publication(client, detail.exchange, detail.key)] += count
        elif kind is Kind.DELIVERED:
            flows.delivered[queue, client] += count
        elif kind in (Kind.DEAD_LETTERED, Kind.DROPPED):
            (flows.dropped if kind is Kind.DROPPED else flows.dead_lettered)[queue] += count
        elif kind is Kind.DECLARED and isinstance(detail, Subscription):
            flows.subscribed.add((detail.queue, detail.client))
    return flows
