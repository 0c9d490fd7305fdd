"""Boxes in columns from left to right, and the curves between them.

Columns of nodes and columns of labels take turns. An edge has a place of its own in every column that it passes, its
label's or an empty one. It is level there, and bends only between columns, so it cannot fall on anything else.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from rabbitsim.render.diagram import graphviz
from rabbitsim.render.diagram.geometry import Point, cornered
from rabbitsim.render.diagram.graphviz import Pair, Size

EMPTY: Size = (4, 4)
GAP = 26.0  # between two columns, if no edge climbs there
STRAIGHT = 10.0  # before a box, for an arrowhead
PORT_GAP = 13.0  # between edges that meet one side of a box


class Port(NamedTuple):
    """Where edges meet a box. An arrowhead shares one only with those of its own kind."""

    box: int
    side: int  # -1 on the left, 1 on the right
    kind: Hashable  # of the edges that end here. None where edges start


class EdgeSpec(NamedTuple):
    """An edge to be placed, between two boxes that are given by their numbers."""

    source: int
    target: int
    kind: Hashable  # edges of one kind may run together where they leave one box, or go to one
    label: Size | None = None
    backward: bool = False  # runs right to left
    aside: bool = False  # off the main flow: may bend, and leaves the middle of a box to others
    label_first: bool = False  # the label belongs near the source
    goes_round: bool = False  # a backward edge that leaves on the right, turns, and passes outside its source

    @property
    def ends(self) -> Pair:
        """The box on the left, and the box on the right."""
        return (self.target, self.source) if self.backward else (self.source, self.target)

    @property
    def weight(self) -> int:
        return 1 if self.backward else 4 if self.aside else 8

    @property
    def ports(self) -> tuple[Port, Port]:
        """That of its tail, and that of its head."""
        tail_side, head_side = (1, 1) if self.goes_round else (-1, 1) if self.backward else (1, -1)
        return Port(self.source, tail_side, None), Port(self.target, head_side, self.kind)


class Placement(NamedTuple):
    width: float
    height: float
    centres: list[Point]
    labels: list[Point]
    curves: list[list[Point]]  # cubic Béziers: a start, then three points to each piece


def columns_of(count: int, edges: Sequence[EdgeSpec]) -> list[int]:
    weights = Counter[Pair]()
    for edge in edges:
        if edge.source != edge.target:
            weights[edge.ends] += edge.weight
    return [2 * rank for rank in graphviz.ranks(count, weights)]


def place(
    boxes: Sequence[Size], columns: Sequence[int], edges: Sequence[EdgeSpec], stacked: Iterable[Pair]
) -> Placement:
    """Where these boxes and edges go, with the origin at the top left."""
    grid = _Grid(boxes, columns, edges, stacked)
    centres = [(grid.middles[column], y) for column, y in zip(grid.columns, grid.levels, strict=True)]
    curves = [grid.curve(edge, way) for edge, way in zip(edges, grid.ways, strict=True)]
    height = max(y + height / 2 for y, (_, height) in zip(grid.levels, grid.sizes, strict=True))
    width = grid.middles[-1] + grid.halves[-1]
    return Placement(width, height, centres[: len(boxes)], [centres[label] for label in grid.labels], curves)


class _Grid:
    def __init__(
        self, boxes: Sequence[Size], columns: Sequence[int], edges: Sequence[EdgeSpec], stacked: Iterable[Pair]
    ) -> None:
        # By place. Those of the boxes come first.
        self.sizes, self.columns, self.boxes = list(boxes), list(columns), len(boxes)
        self.shared: dict[tuple[Hashable, int], int] = {}  # by lane and column
        # By edge.
        self.labels: list[int] = []
        self.ways = [self.way(edge) for edge in edges]

        levels = graphviz.levels(self.sizes, self.weights(edges), stacked)
        top = min(y - height / 2 for y, (_, height) in zip(levels, self.sizes, strict=True))
        self.levels = [y - top for y in levels]
        self.ports = self.port_levels(edges)

        self.halves = [0.0] * (max(self.columns) + 1)  # half the width of each column
        for column, (width, _) in zip(self.columns, self.sizes, strict=True):
            self.halves[column] = max(self.halves[column], width / 2)
        climbs = [0.0] * len(self.halves)  # the steepest on the way into each column
        for edge, way in zip(edges, self.ways, strict=True):
            tail, head = edge.ports
            heights = self.ports[tail], *(self.levels[each] for each in way[1:-1]), self.ports[head]
            hops = list(zip(pairwise(way), pairwise(heights), strict=True))
            for hop, (one, other) in [hops[0], *hops[3:]] if edge.goes_round else hops:  # its turn needs no room
                column = max(self.columns[each] for each in hop)
                climbs[column] = max(climbs[column], abs(one - other))
        self.middles = self.halves[:1]
        for (before, half), climb in zip(pairwise(self.halves), climbs[1:], strict=True):
            self.middles.append(round(self.middles[-1] + before + GAP + min(2.8 * climb**0.5, 150) + half, 2))

    def add(self, size: Size, column: int) -> int:
        self.sizes.append(size)
        self.columns.append(column)
        return len(self.sizes) - 1

    def way(self, edge: EdgeSpec) -> list[int]:
        """The places that an edge passes, from its source to its target."""
        tail, head = edge.ports
        start, end = self.columns[edge.source], self.columns[edge.target]
        is_first = edge.label_first or edge.goes_round
        label = self.add(edge.label or EMPTY, start + tail.side if is_first else end + head.side)
        self.labels.append(label)
        if edge.goes_round:
            return [edge.source, label, *self.lane((head, edge.kind), range(start + 2, end, -1)), edge.target]
        if is_first:
            return [
                edge.source,
                label,
                *self.lane((head, edge.kind), range(start + 2 * tail.side, end, tail.side)),
                edge.target,
            ]
        return [
            edge.source,
            *self.lane((tail, edge.kind), range(start + tail.side, end + head.side, tail.side)),
            label,
            edge.target,
        ]

    def lane(self, owner: Hashable, columns: range) -> list[int]:
        """Empty places, which all edges of one port and kind share."""
        for column in columns:
            if (owner, column) not in self.shared:
                self.shared[owner, column] = self.add(EMPTY, column)
        return [self.shared[owner, column] for column in columns]

    def weights(self, edges: Sequence[EdgeSpec]) -> dict[Pair, int]:
        """An edge should bend at its ends and not on its way, and rather where it fans out than where it is alone."""
        fans = Counter(port for edge in edges for port in edge.ports)
        weights: dict[Pair, int] = {}
        for edge, way, label in zip(edges, self.ways, self.labels, strict=True):
            ports = dict(zip((way[0], way[-1]), edge.ports, strict=True))
            for hop in pairwise(way):
                if (box := min(hop)) in ports:
                    factor = max(1, 6 / fans[ports[box]]) + (
                        hop == (box, label) if edge.label_first else hop == (label, box)
                    )
                else:
                    factor = 1 if edge.goes_round and label in hop else 12
                left, right = sorted(hop, key=self.columns.__getitem__)
                weights[left, right] = max(weights.get((left, right), 1), round(factor * edge.weight))
        return weights

    def port_levels(self, edges: Sequence[EdgeSpec]) -> dict[Port, float]:
        """On each side of a box, ports are in the order of where their edges lead, with the main flow in the middle."""
        towards: dict[tuple[int, int], dict[Port, list[float]]] = defaultdict(lambda: defaultdict(list))
        weights = Counter[Port]()
        for edge, way in zip(edges, self.ways, strict=True):
            for port, neighbour in zip(edge.ports, (way[1], way[-2]), strict=True):
                towards[port.box, port.side][port].append(self.levels[neighbour])
                weights[port] = max(weights[port], edge.weight)
        levels: dict[Port, float] = {}
        for (box, _), leads in towards.items():
            ports = sorted(leads, key=lambda port: fmean(leads[port]))
            middle: float = ports.index(max(ports, key=weights.__getitem__))
            reach = 0.36 * self.sizes[box][1]
            if max(middle, len(ports) - 1 - middle) * STRAIGHT > reach:  # one side would be crowded
                middle = (len(ports) - 1) / 2
            gap = min(PORT_GAP, reach / (max(middle, len(ports) - 1 - middle) or 1))
            levels |= {port: self.levels[box] + (index - middle) * gap for index, port in enumerate(ports)}
        return levels

    def curve(self, edge: EdgeSpec, way: list[int]) -> list[Point]:
        tail, head = edge.ports
        leaving, arriving = self.stub(tail), self.stub(head)[::-1]
        if not edge.goes_round:
            return _through(*leaving, *self.passes(way[1:-1], tail.side), *arriving)
        out, back = self.passes(way[1:2], 1), self.passes(way[3:-1], -1)
        x = out[-1][0] + STRAIGHT + 4
        turn = cornered([out[-1], (x, out[-1][1]), (x, back[0][1]), back[0]])
        return [*_through(*leaving, *out), *turn[1:-1], *_through(*back, *arriving)]

    def passes(self, places: list[int], heading: int) -> list[Point]:
        """The level stretches through the columns of these places."""
        return [
            (self.middles[self.columns[each]] + side * self.halves[self.columns[each]], self.levels[each])
            for each in places
            for side in (-heading, heading)
        ]

    def stub(self, port: Port) -> list[Point]:
        """The level stretch from a box to just outside its column."""
        column, y = self.columns[port.box], self.ports[port]
        reaches = self.sizes[port.box][0] / 2, self.halves[column] + STRAIGHT
        return [(self.middles[column] + port.side * reach, y) for reach in reaches]


def _through(*points: Point) -> list[Point]:
    """A curve that is level at each of these points. Those in the middle of a level stretch are not needed."""
    inner = (b for a, b, c in zip(points, points[1:], points[2:], strict=False) if not a[1] == b[1] == c[1])
    curve = [points[0]]
    for x, y in (*inner, points[-1]):
        if math.dist((x, y), curve[-1]) > 0.1:
            middle = (curve[-1][0] + x) / 2
            curve += [(middle, curve[-1][1]), (middle, y), (x, y)]
    return curve
