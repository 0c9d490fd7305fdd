"""Lays out connected nodes. Boxes of one kind in a column get the same width, and arrows touch their boxes."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.columns import EdgeSpec, columns_of, place
from rabbitsim.render.diagram.cycles import backward_edges
from rabbitsim.render.diagram.geometry import Box, Direction, PlacedEdge, PlacedNode, Point, Sheet, contains
from rabbitsim.render.diagram.graph import EdgeKind, Graph, Id
from rabbitsim.render.diagram.graphviz import Pair

SECONDARY = (EdgeKind.DEAD_LETTER, EdgeKind.ALTERNATE)  # these edges are off the main flow


def lay_out_connected(graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction) -> Sheet:
    """Return the placed nodes and edges. `nodes` are whole connected components, with their boxes at the origin.

    Columns always run from left to right. For a downward flow, x and y are swapped before placing and again after it.
    """
    turned = direction.turned
    index = {node: number for number, node in enumerate(nodes)}
    # Graphviz puts later edges lower, so the edges that are not in the main flow come last.
    edges = sorted(graph.edge_records(list(nodes)), key=lambda edge: edge.kind in SECONDARY)
    backward = backward_edges(graph, list(nodes))
    specs = []
    for edge in edges:
        width, height = font_metrics.extent(edge.lines)
        label = turned((width + 8, height + 2)) if edge.lines else None
        back = edge.hop in backward
        # A key is easiest to read beside the queue that it selects, and a prefetch or a reply beside its client.
        # Other labels go to the end that has fewer edges.
        if edge.kind in (EdgeKind.BINDING, EdgeKind.CONSUME) or (back and edge.kind is EdgeKind.REPLY):
            label_first = False
        else:
            label_first = graph.out_degree(edge.source) <= graph.in_degree(edge.target)
        secondary = back or edge.kind in SECONDARY
        specs.append(EdgeSpec(index[edge.source], index[edge.target], edge.kind, label, back, secondary, label_first))

    boxes, columns = list(nodes.values()), columns_of(len(nodes), specs)
    specs = _with_u_turns(specs, columns)
    if direction is Direction.RIGHT:
        boxes = _with_equal_widths(boxes, columns)
    # A folded node's stack gets room on both sides, so that edges still meet the middle of the box.
    sizes = [turned((node.box.width + 2 * node.stack, node.box.height + 2 * node.stack)) for node in boxes]
    placed = place(sizes, columns, specs, _retry_queue_pairs(graph, index, columns))

    sheet = Sheet(*turned((placed.width, placed.height)))
    for node, centre in zip(boxes, placed.centres, strict=True):
        box = Box.around(turned(centre), node.box.width, node.box.height)
        sheet.nodes.append(node.moved(box.x, box.y))
    for edge, spec, curve, at in zip(edges, specs, placed.curves, placed.labels, strict=True):
        label_box = spec.label and Box.around(turned(at), *turned(spec.label))
        first, *middle, last = map(turned, curve)
        start = touch_point(sheet.nodes[spec.source], first, direction, 0)
        end = touch_point(sheet.nodes[spec.target], last, direction, sheet.nodes[spec.target].stack)
        fields = tuple(edge.bindings), edge.messages, edge.emphasis, edge.change
        points = (start, *middle, end)
        sheet.edges.append(PlacedEdge(edge.kind, spec.source, spec.target, points, edge.lines, label_box, *fields))
    return sheet


def _with_u_turns(specs: list[EdgeSpec], columns: list[int]) -> list[EdgeSpec]:
    """Return the specs with `u_turn` set on self-loops and on some backward edges.

    Several edges that return from one column to one box make a U-turn together, or they would cross the edges into
    their sources. So does a backward publish, which would otherwise look like one more input of the service.
    """
    returns = Counter((spec.ports[1], columns[spec.source]) for spec in specs if spec.backward)

    def u_turn(spec: EdgeSpec) -> bool:
        is_one_of_several = returns[spec.ports[1], columns[spec.source]] > 1
        return spec.source == spec.target or (spec.backward and (is_one_of_several or spec.kind is EdgeKind.PUBLISH))

    return [spec._replace(u_turn=u_turn(spec)) for spec in specs]


def _with_equal_widths(nodes: list[PlacedNode], columns: list[int]) -> list[PlacedNode]:
    """Return the nodes, each made as wide as the widest node of its kind in its column."""
    groups = [(column, node.kind) for node, column in zip(nodes, columns, strict=True)]
    widest: dict[tuple[int, str], float] = defaultdict(float)
    for node, group in zip(nodes, groups, strict=True):
        widest[group] = max(widest[group], node.box.width)

    def widened(node: PlacedNode, width: float) -> PlacedNode:
        room = node.room._replace(width=node.room.width + width - node.box.width)
        return node if width == node.box.width else replace(node, box=node.box._replace(width=width), room=room)

    return [widened(node, widest[group]) for node, group in zip(nodes, groups, strict=True)]


def _retry_queue_pairs(graph: Graph, index: dict[Id, int], columns: list[int]) -> list[Pair]:
    """Return pairs of retry queues that one node feeds: (shorter delay, next longer delay), in the graph's order."""
    retry_queues = defaultdict(list)
    for node, number in index.items():
        if graph.record(node).retry_delay is not None:
            for feeder in graph.predecessors(node):
                retry_queues[feeder, columns[number]].append(node)
    steps = (step for queues in retry_queues.values() for step in pairwise(queues))
    longer = (step for step in steps if len({graph.record(node).retry_delay for node in step}) > 1)
    return list(dict.fromkeys((index[one], index[other]) for one, other in longer))


def touch_point(node: PlacedNode, point: Point, direction: Direction, stack: float) -> Point:
    """Return a curve's end point, moved towards the node until it touches the shape or the stack behind it."""
    (along, across), (middle, _) = direction.turned(point), direction.turned(node.box.centre)
    for step in range(round(2 * abs(middle - along))):
        nearer = direction.turned((along + math.copysign(step / 2, middle - along), across))
        if any(contains(node.kind, node.box.moved(shift, shift), nearer) for shift in {0, stack}):
            return nearer
    return point
