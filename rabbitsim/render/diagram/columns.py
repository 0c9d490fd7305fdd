"""Boxes in columns from left to right, and the curves between them.

Columns of nodes alternate with columns of labels. An edge gets a slot in every column that it crosses: either the slot
of its label or an empty slot. The edge is horizontal in its slots and bends only between columns, so it cannot overlap
a box or a label.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx

from rabbitsim.render.diagram import graphviz
from rabbitsim.render.diagram.geometry import Point, Spacing, cornered
from rabbitsim.render.diagram.graphviz import Pair, Size

EMPTY: Size = (4, 4)
STRAIGHT = 10.0  # the straight length before a box, which leaves room for an arrowhead
TURN, TURN_GAP = 14.0, 24.0  # how far a U-turn sticks out of its column, and the gap between columns that it needs
TURN_LANE = 9.0  # between two U-turns that are side by side
PORT_GAP = 13.0  # between edges that meet one side of a box


class Port(NamedTuple):
    """A point where edges meet a box. Arrowheads share a port only if their edges are of the same kind."""

    box: int
    side: int  # -1 on the left, 1 on the right
    kind: Hashable  # the kind of the edges that end here. Edges that start here have None, or their target


class EdgeSpec(NamedTuple):
    """An edge to be placed. `source` and `target` are indexes into the boxes."""

    source: int
    target: int
    kind: Hashable  # edges of the same kind may share a line when they have the same source or the same target
    label: Size | None = None
    backward: bool = False  # runs right to left
    secondary: bool = False  # not in the main flow: it bends more readily, and leaves a box's middle to other edges
    label_first: bool = False  # the label belongs near the source
    turn: int = 0  # for an edge with a U-turn, the side on which it leaves and arrives: -1 is left, and 1 is right

    @property
    def ends(self) -> Pair:
        """Return the left box and the right box."""
        return (self.target, self.source) if self.backward else (self.source, self.target)

    @property
    def weight(self) -> int:
        if self.backward:
            return 1 if self.secondary else 2
        return 4 if self.secondary else 8

    @property
    def ports(self) -> tuple[Port, Port]:
        """Return the source port and the target port."""
        source_side, target_side = (self.turn, self.turn) if self.turn else (-1, 1) if self.backward else (1, -1)
        # Replies leave a server above and below the arrow that enters it, so each needs a port of its own.
        own = self.target if self.backward and not self.turn else None
        return Port(self.source, source_side, own), Port(self.target, target_side, self.kind)


def columns_of(count: int, edges: Sequence[EdgeSpec], level_pairs: Iterable[Pair]) -> list[int]:
    """Return each box's column. An edge with a U-turn can join any two columns, so that edge does not count."""
    weights = Counter[Pair]()
    for edge in edges:
        if edge.source != edge.target and not edge.turn:
            weights[edge.ends] += edge.weight
    return [2 * rank for rank in graphviz.ranks(count, weights, level_pairs)]


class Grid:
    """The positions of these boxes and edges, with the origin at the top left."""

    def __init__(
        self,
        boxes: Sequence[Size],
        columns: Sequence[int],
        edges: Sequence[EdgeSpec],
        stacked: Iterable[Pair],
        spacing: Spacing,
    ) -> None:
        # These lists are indexed by slot. The boxes have the first slots.
        self.sizes, self.columns = list(boxes), list(columns)
        self.shared_slots: dict[tuple[Hashable, int], int] = {}  # the slot for each lane and column
        # These lists are indexed by edge, and hold slots.
        self.labels: list[int] = []
        self.paths = [self.path(edge) for edge in edges]
        # A U-turn may lie to the left of all boxes. Graphviz starts each connected part in its first column.
        for part in nx.connected_components(nx.Graph([hop for path in self.paths for hop in pairwise(path)])):
            first = min(self.columns[slot] for slot in part)
            for slot in part:
                self.columns[slot] -= first

        levels = graphviz.levels(self.sizes, self.weights(edges), stacked, spacing.across)
        top = min(y - height / 2 for y, (_, height) in zip(levels, self.sizes, strict=True))
        self.levels = [y - top for y in levels]
        self.ports = self.port_levels(edges)
        self.turn_offsets = self.offsets_of_turns(edges)

        self.half_widths = [0.0] * (max(self.columns) + 1)  # by column
        for column, (width, _) in zip(self.columns, self.sizes, strict=True):
            self.half_widths[column] = max(self.half_widths[column], width / 2)
        self.middles = self.half_widths[:1]
        for (before, half), gap in zip(pairwise(self.half_widths), self.gaps(edges, spacing)[1:], strict=True):
            self.middles.append(round(self.middles[-1] + before + gap + half, 2))
        self.curves = [self.curve(edge, path) for edge, path in zip(edges, self.paths, strict=True)]

    @property
    def size(self) -> Size:
        height = max(y + height / 2 for y, (_, height) in zip(self.levels, self.sizes, strict=True))
        return self.middles[-1] + self.half_widths[-1], height

    def centre(self, slot: int) -> Point:
        return self.middles[self.columns[slot]], self.levels[slot]

    def gaps(self, edges: Sequence[EdgeSpec], spacing: Spacing) -> list[float]:
        """Return the gap before each column. The more an edge rises or falls in a gap, the wider the gap is."""
        gaps = [spacing.along] * len(self.half_widths)
        for edge, path in zip(edges, self.paths, strict=True):
            source_port, target_port = edge.ports
            heights = self.ports[source_port], *(self.levels[each] for each in path[1:-1]), self.ports[target_port]
            apex = self.apex(edge, path)
            turn_gap = TURN_GAP + self.turn_offsets.get(apex, 0)
            for hop, (one, other) in zip(pairwise(path), pairwise(heights), strict=True):
                column = max(self.columns[each] for each in hop)
                bend = min(spacing.bend * abs(one - other) ** 0.5, 150)
                gaps[column] = max(gaps[column], turn_gap if apex in hop else spacing.along + bend)
        return gaps

    def offsets_of_turns(self, edges: Sequence[EdgeSpec]) -> dict[int | None, float]:
        """Return how much further each U-turn sticks out, by its apex. Turns that overlap would look like one line."""
        levels: dict[int, list[float]] = defaultdict(list)
        gap_of: dict[int, tuple[int, int]] = {}
        for edge, path in zip(edges, self.paths, strict=True):
            if (apex := self.apex(edge, path)) is not None:
                levels[apex] += (self.levels[path[path.index(apex) + side]] for side in (-1, 1))
                gap_of[apex] = self.columns[apex], edge.turn
        offsets: dict[int | None, float] = {}
        placed: dict[tuple[int, int], list[tuple[float, float, float]]] = defaultdict(list)
        for apex in sorted(levels, key=lambda each: max(levels[each]) - min(levels[each])):  # short turns lie inside
            top, bottom = min(levels[apex]), max(levels[apex])
            inside = (offset for above, below, offset in placed[gap_of[apex]] if above <= bottom and top <= below)
            offsets[apex] = max(inside, default=-TURN_LANE) + TURN_LANE
            placed[gap_of[apex]].append((top, bottom, offsets[apex]))
        return offsets

    def apex(self, edge: EdgeSpec, path: list[int]) -> int | None:
        """Return the slot that lies beyond an edge's U-turn. The slot guides Graphviz, and the curve skips it."""
        return max(path, key=lambda slot: edge.turn * self.columns[slot]) if edge.turn else None

    def add_slot(self, size: Size, column: int) -> int:
        self.sizes.append(size)
        self.columns.append(column)
        return len(self.sizes) - 1

    def path(self, edge: EdgeSpec) -> list[int]:
        """Create and return the slots that an edge passes through, from its source to its target."""
        source_port, target_port = edge.ports
        start, end = self.columns[edge.source], self.columns[edge.target]
        column = start + source_port.side if edge.label_first else end + target_port.side
        label = self.add_slot(edge.label or EMPTY, column)
        self.labels.append(label)
        step, owner = source_port.side, (target_port if edge.label_first else source_port, edge.kind)
        if edge.turn:
            apex = step * max(step * start, step * end) + 2 * step
            legs = [range(start + step, apex, step), range(apex, end, -step)]
        else:
            legs = [range(start + step, end, step)]
        # Edges share the leg at their common port. They share the other leg only if they turn in the same column.
        owners: list[Hashable] = [owner, *((owner, leg.start) for leg in legs[1:])]
        if edge.label_first:
            legs[0], owners = legs[0][1:], owners[::-1]
        else:
            legs[-1] = legs[-1][:-1]
        slots = [slot for each, leg in zip(owners, legs, strict=True) for slot in self.lane(each, leg)]
        return [edge.source, *([label, *slots] if edge.label_first else [*slots, label]), edge.target]

    def lane(self, owner: Hashable, columns: range) -> list[int]:
        """Return an empty slot in each of these columns. All edges with the same port and kind share these slots."""
        for column in columns:
            if (owner, column) not in self.shared_slots:
                self.shared_slots[owner, column] = self.add_slot(EMPTY, column)
        return [self.shared_slots[owner, column] for column in columns]

    def weights(self, edges: Sequence[EdgeSpec]) -> dict[Pair, int]:
        """Return weights that make an edge bend at its ends, and preferably at the end where many edges fan out."""
        port_counts = Counter(port for edge in edges for port in edge.ports)
        weights: dict[Pair, int] = {}
        for edge, path, label in zip(edges, self.paths, self.labels, strict=True):
            ports = dict(zip((path[0], path[-1]), edge.ports, strict=True))
            apex = self.apex(edge, path)
            for hop in pairwise(path):
                if (box := min(hop)) in ports:
                    is_label_hop = hop == ((box, label) if edge.label_first else (label, box))
                    factor = max(1, 6 / port_counts[ports[box]]) + is_label_hop
                else:
                    factor = 1 if hop[1] == apex else 12
                left, right = sorted(hop, key=self.columns.__getitem__)
                weights[left, right] = max(weights.get((left, right), 1), round(factor * edge.weight))
        return weights

    def port_levels(self, edges: Sequence[EdgeSpec]) -> dict[Port, float]:
        """Return each port's y. Ports are sorted by where their edges lead, and the main flow gets the middle."""
        by_side: dict[tuple[int, int], dict[Port, list[float]]] = defaultdict(lambda: defaultdict(list))
        weights = Counter[Port]()
        for edge, path in zip(edges, self.paths, strict=True):
            for port, neighbour in zip(edge.ports, (path[1], path[-2]), strict=True):
                by_side[port.box, port.side][port].append(self.levels[neighbour])
                weights[port] = max(weights[port], edge.weight)
        levels: dict[Port, float] = {}
        for (box, _), neighbour_levels in by_side.items():
            ports = sorted(neighbour_levels, key=lambda port: fmean(neighbour_levels[port]))
            middle: float = ports.index(max(ports, key=weights.__getitem__))
            reach = 0.36 * self.sizes[box][1]
            if max(middle, len(ports) - 1 - middle) * STRAIGHT > reach:  # one side would be crowded
                middle = (len(ports) - 1) / 2
            gap = min(PORT_GAP, reach / (max(middle, len(ports) - 1 - middle) or 1))
            levels |= {port: self.levels[box] + (index - middle) * gap for index, port in enumerate(ports)}
        return levels

    def curve(self, edge: EdgeSpec, path: list[int]) -> list[Point]:
        """Return cubic Béziers: a start point, then three points for each piece."""
        source_port, target_port = edge.ports
        leaving, arriving = self.stub(source_port), self.stub(target_port)[::-1]
        if (apex := self.apex(edge, path)) is None:
            return _curve_through(*leaving, *self.segments(path[1:-1], source_port.side), *arriving)
        out = self.segments(path[1 : path.index(apex)], edge.turn)
        back = self.segments(path[path.index(apex) + 1 : -1], -edge.turn)
        x = out[-1][0] + edge.turn * (TURN + self.turn_offsets[apex])
        turn = cornered([out[-1], (x, out[-1][1]), (x, back[0][1]), back[0]])
        return [*_curve_through(*leaving, *out), *turn[1:-1], *_curve_through(*back, *arriving)]

    def segments(self, slots: list[int], heading: int) -> list[Point]:
        """Return the ends of the horizontal segments that cross these slots."""
        return [
            (self.middles[self.columns[each]] + side * self.half_widths[self.columns[each]], self.levels[each])
            for each in slots
            for side in (-heading, heading)
        ]

    def stub(self, port: Port) -> list[Point]:
        """Return the ends of the horizontal segment from a box to just outside its column."""
        column, y = self.columns[port.box], self.ports[port]
        reaches = self.sizes[port.box][0] / 2, self.half_widths[column] + STRAIGHT
        return [(self.middles[column] + port.side * reach, y) for reach in reaches]


def _curve_through(*points: Point) -> list[Point]:
    """Return a curve that is horizontal at each point. Points inside a horizontal segment are skipped."""
    inner = (b for a, b, c in zip(points, points[1:], points[2:], strict=False) if not a[1] == b[1] == c[1])
    curve = [points[0]]
    for x, y in (*inner, points[-1]):
        if math.dist((x, y), curve[-1]) > 0.1:
            middle = (curve[-1][0] + x) / 2
            curve += [(middle, curve[-1][1]), (middle, y), (x, y)]
    return curve
