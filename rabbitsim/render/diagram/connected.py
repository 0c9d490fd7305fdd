"""Lays out nodes that edges join: boxes of one width in a column, and arrows that touch."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.columns import EdgeSpec, columns_of, place
from rabbitsim.render.diagram.direction import backward_edges
from rabbitsim.render.diagram.geometry import Box, Direction, PlacedEdge, PlacedNode, Point, Sheet, contains
from rabbitsim.render.diagram.graph import EdgeKind, Graph, Id
from rabbitsim.render.diagram.graphviz import Pair, Size

ASIDE = (EdgeKind.DEAD_LETTER, EdgeKind.ALTERNATE)  # these edges are off the main flow


def lay_out_connected(graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction) -> Sheet:
    """`nodes` are whole connected parts of the graph, with their boxes at the origin.

    Columns always run from left to right. For a flow downwards, all is turned on the way in and on the way out.
    """
    turned = direction.turned
    index = {node: number for number, node in enumerate(nodes)}
    # Graphviz puts later edges lower, so those off the main flow come last.
    edges = sorted(graph.edge_records(list(nodes)), key=lambda edge: edge.kind in ASIDE)
    backward = backward_edges(graph, list(nodes))
    specs = []
    for edge in edges:
        width, height = lettering.extent(edge.lines)
        label = turned((width + 8, height + 2)) if edge.lines else None
        back = edge.hop in backward
        # A key reads best beside the queue that it selects, and a prefetch or a reply beside its client.
        # Other labels go to the end that has fewer edges.
        if edge.kind in (EdgeKind.BINDING, EdgeKind.CONSUME) or (back and edge.kind is EdgeKind.REPLY):
            label_first = False
        else:
            label_first = graph.out_degree(edge.source) <= graph.in_degree(edge.target)
        aside = back or edge.kind in ASIDE
        specs.append(EdgeSpec(index[edge.source], index[edge.target], edge.kind, label, back, aside, label_first))

    boxes, columns = list(nodes.values()), columns_of(len(nodes), specs)
    specs = _with_rounds(specs, columns)
    if direction is Direction.RIGHT:
        boxes = _evened(boxes, columns)
    placed = place([_size(box, direction) for box in boxes], columns, specs, _by_delay(graph, index, columns))

    sheet = Sheet(*turned((placed.width, placed.height)))
    for node, centre in zip(boxes, placed.centres, strict=True):
        box = Box.around(turned(centre), node.box.width, node.box.height)
        sheet.nodes.append(replace(node, box=box, room=node.room.moved(box.x, box.y)))
    for edge, spec, curve, at in zip(edges, specs, placed.curves, placed.labels, strict=True):
        tag = spec.label and Box.around(turned(at), *turned(spec.label))
        first, *middle, last = map(turned, curve)
        start = touching(sheet.nodes[spec.source], first, direction, 0)
        end = touching(sheet.nodes[spec.target], last, direction, sheet.nodes[spec.target].stack)
        carried = tuple(edge.bindings), edge.messages, edge.emphasis, edge.change
        points = (start, *middle, end)
        sheet.edges.append(PlacedEdge(edge.kind, spec.source, spec.target, points, edge.lines, tag, *carried))
    return sheet


def _with_rounds(specs: list[EdgeSpec], columns: list[int]) -> list[EdgeSpec]:
    """Several that return from one column to one box go round together. Singly they would cross what feeds them.

    What a service publishes goes round too, or it would be taken for one more thing that it reads.
    """
    returns = Counter((spec.ports[1], columns[spec.source]) for spec in specs if spec.backward)

    def goes_round(spec: EdgeSpec) -> bool:
        is_one_of_several = returns[spec.ports[1], columns[spec.source]] > 1
        return spec.source == spec.target or (spec.backward and (is_one_of_several or spec.kind is EdgeKind.PUBLISH))

    return [spec._replace(goes_round=goes_round(spec)) for spec in specs]


def _size(node: PlacedNode, direction: Direction) -> Size:
    """A folded node's copies stick out. Room is kept on both sides, so that edges still meet its middle."""
    return direction.turned((node.box.width + 2 * node.stack, node.box.height + 2 * node.stack))


def _evened(nodes: list[PlacedNode], columns: list[int]) -> list[PlacedNode]:
    """The nodes, each as wide as the widest of its kind in its column."""
    places = [(column, node.kind) for node, column in zip(nodes, columns, strict=True)]
    widest: dict[tuple[int, str], float] = defaultdict(float)
    for node, where in zip(nodes, places, strict=True):
        widest[where] = max(widest[where], node.box.width)

    def widened(node: PlacedNode, width: float) -> PlacedNode:
        room = node.room._replace(width=node.room.width + width - node.box.width)
        return node if width == node.box.width else replace(node, box=node.box._replace(width=width), room=room)

    return [widened(node, widest[where]) for node, where in zip(nodes, places, strict=True)]


def _by_delay(graph: Graph, index: dict[Id, int], columns: list[int]) -> list[Pair]:
    """Retry queues that one node feeds, each with the next longer one. The graph has them in that order."""
    ladders = defaultdict(list)
    for node, number in index.items():
        if graph.record(node).retry_delay is not None:
            for feeder in graph.predecessors(node):
                ladders[feeder, columns[number]].append(node)
    steps = (step for ladder in ladders.values() for step in pairwise(ladder))
    longer = (step for step in steps if len({graph.record(node).retry_delay for node in step}) > 1)
    return list(dict.fromkeys((index[one], index[other]) for one, other in longer))


def touching(node: PlacedNode, point: Point, direction: Direction, stack: float) -> Point:
    """A curve ends beside a node's box. This moves the end on until it touches the shape, or a copy behind it."""
    (along, across), (middle, _) = direction.turned(point), direction.turned(node.box.centre)
    for step in range(round(2 * abs(middle - along))):
        nearer = direction.turned((along + math.copysign(step / 2, middle - along), across))
        if any(contains(node.kind, node.box.moved(shift, shift), nearer) for shift in {0, stack}):
            return nearer
    return point
