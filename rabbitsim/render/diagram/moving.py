"""A layout in which somebody has put the boxes elsewhere. Their arrows follow them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from rabbitsim.render.diagram.connected import touching
from rabbitsim.render.diagram.geometry import Box, Direction, Layout, PlacedEdge, PlacedNode, Point, towards
from rabbitsim.render.diagram.graph import NodeKind

CLEAR, APART = 24.0, 70.0  # between two boxes: at the least, and where an arrow is to come
LANE = 22.0  # from the middle of a box to each of two arrows that join the same boxes


def moved(layout: Layout, centres: Mapping[int, Point]) -> Layout:
    """`centres` is by a node's index. A box without one goes with a neighbour, and then down to a free place."""
    shifts = {index: _from(layout.nodes[index].box.centre, centre) for index, centre in centres.items()}
    nodes = {index: _shifted(layout.nodes[index], shift) for index, shift in shifts.items()}
    pairs = [pair for edge in layout.edges for pair in ((edge.source, edge.target), (edge.target, edge.source))]
    for index in (each for each in range(len(layout.nodes)) if each not in centres):
        dx, dy = next((shifts[other] for own, other in pairs if own == index and other in shifts), (0.0, 0.0))
        while any(_collide(layout.nodes[index].box.moved(dx, dy), other.box) for other in nodes.values()):
            dy += CLEAR
        shifts[index], nodes[index] = (dx, dy), _shifted(layout.nodes[index], (dx, dy))

    def followed(edge: PlacedEdge) -> PlacedEdge:
        if math.dist(shift := shifts[edge.source], shifts[edge.target]) < 1:
            curve = tuple((x + shift[0], y + shift[1]) for x, y in edge.curve)
            return replace(edge, curve=curve, label=edge.label and edge.label.moved(*shift))
        lane = 0.0
        if pairs.count((edge.source, edge.target)) > 1:
            lane = LANE if edge.source > edge.target else -LANE
        return _redrawn(edge, nodes[edge.source], nodes[edge.target], lane)

    return replace(
        layout, nodes=tuple(node for _, node in sorted(nodes.items())), edges=(*map(followed, layout.edges),)
    )


def in_line(layout: Layout) -> Layout:
    """A box without an arrow stands where it will be needed: below others of its kind, or in a column of its own."""
    joined = {index for edge in layout.edges for index in (edge.source, edge.target)}
    boxes = {index: layout.nodes[index].box for index in joined}
    level = fmean(box.centre[1] for box in boxes.values()) if boxes else 0
    kinds, labels = list(NodeKind), [edge.label for edge in layout.edges if edge.label]
    ranks = {index: kinds.index(node.kind) for index, node in enumerate(layout.nodes)}
    first = min((ranks[index] for index in joined), default=0)
    for index in sorted(ranks.keys() - joined, key=lambda index: (abs(ranks[index] - first), index)):
        _, _, width, height = layout.nodes[index].box
        if alike := [box for other, box in boxes.items() if ranks[other] == ranks[index]]:
            centre = alike[0].centre
        elif ranks[index] < first:
            centre = min(box.x for box in boxes.values()) - APART - width / 2, level
        else:
            centre = max((box.right for box in boxes.values()), default=0) + APART + width / 2, level
        box = Box.around(centre, width, height)
        while any(_collide(box, other) for other in (*boxes.values(), *labels)):
            box = box.moved(0, CLEAR / 4)
        boxes[index] = box
    return moved(layout, {index: box.centre for index, box in boxes.items()})


def _from(start: Point, end: Point) -> Point:
    return end[0] - start[0], end[1] - start[1]


def _shifted(node: PlacedNode, shift: Point) -> PlacedNode:
    return replace(node, box=node.box.moved(*shift), room=node.room.moved(*shift))


def _gaps(one: Box, other: Box) -> Point:
    """Across and down. Where they overlap, it is negative."""
    return max(other.x - one.right, one.x - other.right), max(other.y - one.bottom, one.y - other.bottom)


def _collide(one: Box, other: Box) -> bool:
    return max(_gaps(one, other)) < CLEAR


def _redrawn(edge: PlacedEdge, source: PlacedNode, target: PlacedNode, lane: float) -> PlacedEdge:
    """One curve between the sides that face each other."""
    across, down = _gaps(source.box, target.box)
    direction = Direction.RIGHT if across >= min(down, 2 * CLEAR) else Direction.DOWN
    turned = direction.turned
    heading = math.copysign(1, turned(_from(source.box.centre, target.box.centre))[0])

    def port(node: PlacedNode, side: float) -> Point:
        (along, middle), (length, breadth) = turned(node.box.centre), turned((node.box.width, node.box.height))
        offset = math.copysign(min(abs(lane) * (1 if direction is Direction.RIGHT else 2), breadth / 3), lane)
        return turned(touching(node, turned((along + side * length / 2, middle + offset)), direction, 0))

    start, end = port(source, heading), port(target, -heading)
    bend = (start[0] + end[0]) / 2
    curve = tuple(map(turned, (start, (bend, start[1]), (bend, end[1]), end)))
    label = edge.label and Box.around(towards(curve[0], curve[-1], 0.5), edge.label.width, edge.label.height)
    return replace(edge, curve=curve, label=label)
