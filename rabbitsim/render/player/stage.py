"""The diagram that a run is played on: room for the gauges, where each name is, and the way along each edge."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.topology import Binding, Exchange, Queue, Route, Subscription
from rabbitsim.model.trace import Fact
from rabbitsim.render.diagram.folding import fold_graph
from rabbitsim.render.diagram.geometry import Box, PlacedEdge, Point
from rabbitsim.render.diagram.graph import Graph, Id, NodeKind, hops_of, target_of
from rabbitsim.render.diagram.picture import Diagram
from rabbitsim.render.player.steps import Step

COLUMNS, CHIP_HEIGHT, GAP, LINE, BAR = 5, 17.0, 2.0, 14.0, 6.0
READABLE = 30  # nodes. Of a larger graph, only the nodes that take part in the steps are shown
MOST_NODES = 80
Name = tuple[str, str]  # a node's kind, and one of the names that it stands for


class Stage:
    def __init__(self, rows: Rows, graph: Graph, steps: Sequence[Step]) -> None:
        self.shows_handlers = rows.run.shows(Place.HANDLING)
        self.chip_width = 25.0 if len(rows.due) <= 1000 else 31.0 if len(rows.due) <= 10_000 else 35.0
        subscriptions = [fact.detail for fact in rows.facts if isinstance(fact.detail, Subscription)]
        totals = rows.tally(lambda fact: "auto-ack" if fact.kind is Kind.ACKED and fact.detail else fact.kind)
        self.acks = totals[Kind.DELIVERED] > totals["auto-ack"]
        self.drops = bool(rows.kinds & {Kind.DROPPED, Kind.DEAD_LETTERED})
        self.slot_rows = 2 if any(each.prefetch > COLUMNS for each in subscriptions) else 1

        folded = fold_graph(_without_counts(graph))
        shown = _taking_part(folded, steps) if len(folded) > READABLE else folded
        self.left_out = len(folded) - len(shown)
        width, chips = COLUMNS * (self.chip_width + GAP) - GAP, CHIP_HEIGHT + GAP
        queue_height = LINE + chips + BAR - 2
        if self.acks:
            queue_height += LINE + chips
        if self.drops:
            queue_height += LINE
        room: dict[str, tuple[float, float]] = {
            NodeKind.PUBLISHER: (62.0, LINE - 3),
            NodeKind.LOST: (40.0, LINE - 3),
            NodeKind.QUEUE: (width, queue_height),
            NodeKind.CONSUMER: (width, LINE + self.slot_rows * chips + LINE * (2 if self.shows_handlers else 1) - 2),
        }
        layout = Diagram([shown]).layout_with_room(room)
        self.layout = replace(layout, width=max(layout.width, 560), height=layout.height + 24)
        self.nodes, self.edges = layout.nodes, layout.edges
        self.index: dict[Name, int] = {
            (node.kind, name): at for at, node in enumerate(self.nodes) for name in node.members
        }
        self.between = {(edge.source, edge.target): at for at, edge in enumerate(self.edges)}
        self.leaving: dict[int, list[int]] = defaultdict(list)
        for at, edge in enumerate(self.edges):
            self.leaving[edge.source].append(at)
        self.tracks = [_track(edge) for edge in self.edges]
        self.rests = [self._rest(edge, track) for edge, track in zip(self.edges, self.tracks, strict=True)]

    def queue(self, name: str) -> int | None:
        return self.index.get((NodeKind.QUEUE, name))

    def sender(self, client: str) -> int | None:
        return self.index.get((NodeKind.PUBLISHER, client), self.index.get((NodeKind.CONSUMER, client)))

    def receiver(self, client: str) -> int | None:
        return self.index.get((NodeKind.CONSUMER, client), self.index.get((NodeKind.PUBLISHER, client)))

    def edge(self, source: int | None, target: int | None) -> int | None:
        return None if source is None or target is None else self.between.get((source, target))

    def delivery(self, queue: str, client: str) -> int | None:
        """The edge from a queue to one of its readers."""
        found = self.edge(self.queue(queue), self.receiver(client))
        return self.edge(self.queue(queue), self.sender(client)) if found is None else found

    def ways(self, fact: Fact) -> dict[int, list[int]]:
        """For a routed message: by each node that it reached, the edges that took it there."""
        route = fact.route
        senders = [("publisher", fact.client), ("consumer", fact.client)] if fact.client else [("queue", fact.queue)]
        hops: list[tuple[Name, Name]] = [(sender, ("queue", route.key)) for sender in senders]
        # Some edges stand for the way through the default exchange, and leave it out.
        if route.exchange or all(self.edge(*map(self.index.get, hop)) is None for hop in hops):
            hops = [(sender, ("exchange", route.exchange)) for sender in senders]
            for visit in route.visits:
                hops += sorted(hops_of([replace(route, visits=(visit,))]))
            if route.visits and not route.queues:
                last = route.visits[-1].exchange.name
                hops.append((("exchange", last), ("lost", last)))
        ways: dict[int, list[int]] = {}
        for source, target in hops:
            if (edge := self.edge(self.index.get(source), self.index.get(target))) is not None:
                so_far = [] if source in senders else ways.get(self.index[source], [])
                ways.setdefault(self.index[target], [*so_far, edge])
        return ways

    def doorstep(self, node: int) -> tuple[list[Point], Point]:
        """Where a client's messages wait on their way to the broker, and the way there."""
        if len(self.leaving[node]) == 1:
            edge = self.leaving[node][0]
            return self.tracks[edge][: self.rests[edge]], self.tracks[edge][self.rests[edge]]
        box = self.nodes[node].box
        return [], (box.right + self.chip_width / 2 + 3, box.centre[1])

    def chip(self, centre: Point) -> Box:
        return Box.around(centre, self.chip_width, CHIP_HEIGHT)

    def _rest(self, edge: PlacedEdge, track: list[Point]) -> int:
        """The point of a track where a message in flight is shown: just past the label, or else in the middle."""
        if not edge.label:
            return len(track) // 2
        (x, y), width, height = edge.label.centre, edge.label.width + self.chip_width, edge.label.height + CHIP_HEIGHT
        hidden = [at for at, (px, py) in enumerate(track) if abs(px - x) < width / 2 and abs(py - y) < height / 2]
        return min(hidden[-1] + 1, len(track) - 3) if hidden else len(track) // 2


def _without_counts(graph: Graph) -> Graph:
    """The graph without the totals of the whole run, which would be wrong at every step but the last."""
    nodes = (replace(node, counts=None) for node in graph.node_records())
    return Graph.of(graph.vhost, nodes, (replace(edge, messages=None) for edge in graph.edge_records()))


def _taking_part(graph: Graph, steps: Sequence[Step]) -> Graph:
    """The part of the graph that these steps touch."""
    nodes: dict[Name, Id] = {member.id: node.id for node in graph.node_records() for member in node.unfolded}
    facts = dict.fromkeys(row.fact for step in steps for row in step)
    ordered = sorted(facts, key=lambda fact: fact.kind is Kind.DECLARED)  # traffic comes first
    wanted = dict.fromkeys(nodes[name] for fact in ordered for name in _names(fact) if name in nodes)
    kept = set(islice(wanted or graph, MOST_NODES))
    return Graph.of(graph.vhost, (node for node in graph.node_records() if node.id in kept), graph.edge_records())


def _names(fact: Fact) -> Iterator[Name]:
    yield from (("queue", fact.queue), ("publisher", fact.client), ("consumer", fact.client))
    match fact.detail:
        case Route(visits=visits, queues=queues):
            yield from ((kind, visit.exchange.name) for visit in visits for kind in ("exchange", "lost"))
            yield from (("queue", name) for name in queues)
        case Queue(name=name):
            yield "queue", name
        case Exchange(name=name):
            yield "exchange", name
        case Binding(source=source) as binding:
            yield from (("exchange", source), target_of(binding))
        case Subscription(client=client, queue=queue):
            yield from (("queue", queue), ("consumer", client))


def _track(edge: PlacedEdge) -> list[Point]:
    """An edge's curve as points a few units apart."""
    points = [edge.curve[0]]
    for at in range(0, len(edge.curve) - 1, 3):
        a, b, c, d = (complex(*point) for point in edge.curve[at : at + 4])
        count = min(40, math.ceil(abs(d - a) / 5) + 1)
        for t in (n / count for n in range(1, count + 1)):
            point = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
            points.append((point.real, point.imag))
    return points
