"""Lays out connected nodes. Boxes of one kind in a column get the same width, and arrows touch their boxes."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import networkx as nx

from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.columns import EdgeSpec, Grid, columns_of
from rabbitsim.render.diagram.cycles import backward_edges, wait_queues
from rabbitsim.render.diagram.geometry import Box, Direction, PlacedEdge, PlacedNode, Point, Sheet, Spacing, contains
from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, Id, NodeKind
from rabbitsim.render.diagram.graphviz import Pair, Size

SECONDARY = (EdgeKind.DEAD_LETTER, EdgeKind.ALTERNATE)  # these edges are off the main flow


def lay_out_connected(graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction, spacing: Spacing) -> Sheet:
    """Return the placed nodes and edges. `nodes` are whole connected components, with their boxes at the origin.

    Columns always run from left to right. For a downward flow, x and y are swapped before placing and again after it.
    """
    turned = direction.turned
    index = {node: number for number, node in enumerate(nodes)}
    # Graphviz puts later edges lower, so the edges that are not in the main flow come last.
    edges = sorted(graph.edge_records(list(nodes)), key=lambda edge: edge.kind in SECONDARY)
    waits = wait_queues(graph, list(nodes))
    backward = backward_edges(graph, list(nodes), [edge for edge in edges if not waits.keys() & edge.hop])
    specs = []
    for edge in edges:
        # A retry is one loop: out at the right, back through the wait queue, and in again at the left.
        turn = 1 if edge.target in waits else -1 if edge.source in waits else 0
        back = edge.hop in backward
        slot = _slot(edge, direction, spacing.berth)
        ends = index[edge.source], index[edge.target]
        # A reply queue stands beside the server's own queue, so the edge into a reply queue pulls harder.
        is_reply = edge.kind is EdgeKind.REPLY and edge.target[0] is NodeKind.QUEUE
        secondary = (back and not is_reply) or bool(turn) or edge.kind in SECONDARY
        label_first = _has_label_first(graph, edge, back, turn)
        specs.append(EdgeSpec(*ends, edge.kind, slot and turned(slot), back, secondary, label_first, turn))

    beside = [(index[_anchor(graph, queue, target, waits)], index[queue]) for queue, target in waits.items()]
    boxes, columns = list(nodes.values()), columns_of(len(nodes), specs, beside)
    specs = _with_u_turns(specs, columns, boxes)
    if direction is Direction.RIGHT:
        boxes = _with_mirrored_queues(_with_equal_widths(boxes, columns), specs)
    # A folded node's stack gets room on both sides, so that edges still meet the middle of the box.
    stacks = [node.stack * (2 if spacing.berth is None else 1) for node in boxes]
    sizes = [turned((node.box.width + more, node.box.height + more)) for node, more in zip(boxes, stacks, strict=True)]
    stacked = [(above, below) for above, below in beside if columns[above] == columns[below]]
    grid = Grid(sizes, columns, specs, [*stacked, *_retry_queue_pairs(graph, index, columns)], spacing)

    sheet = Sheet(*turned(grid.size))
    for number, node in enumerate(boxes):
        box = Box.around(turned(grid.centre(number)), node.box.width, node.box.height)
        sheet.nodes.append(node.moved(box.x, box.y))
    for edge, spec, curve, label in zip(edges, specs, grid.curves, grid.labels, strict=True):
        label_box, rest = _label_and_middle(edge, turned(grid.centre(label)), direction, spacing.berth)
        first, *middle, last = map(turned, curve)
        start = touch_point(sheet.nodes[spec.source], first, direction, 0)
        end = touch_point(sheet.nodes[spec.target], last, direction, sheet.nodes[spec.target].stack)
        fields = tuple(edge.bindings), edge.messages, edge.emphasis, edge.change, rest
        points = (start, *middle, end)
        sheet.edges.append(PlacedEdge(edge.kind, spec.source, spec.target, points, edge.lines, label_box, *fields))
    return sheet


def _has_label_first(graph: Graph, edge: GraphEdge, is_backward: bool, turn: int) -> bool:
    """Return whether an edge's label belongs near the source.

    A key is easiest to read beside the queue that it selects, a prefetch or a reply beside its client, and the labels
    of a retry beside the wait queue. Other labels go to the end that has fewer edges.
    """
    if turn:
        return turn < 0
    if is_backward and edge.kind is EdgeKind.REPLY:
        return False
    if edge.kind in (EdgeKind.BINDING, EdgeKind.CONSUME):
        return False
    return graph.out_degree(edge.source) <= graph.in_degree(edge.target)


def _anchor(graph: Graph, queue: Id, target: Id, waits: dict[Id, Id]) -> Id:
    """Return the node that a wait queue stands under: the first queue in its loop, or else the target of its edge."""
    if target[0] is NodeKind.QUEUE or graph.has_edge(target, queue):
        return target
    queues = (each for each in graph.successors(target) if each[0] is NodeKind.QUEUE and each not in waits)
    return next((each for each in queues if nx.has_path(graph, each, queue)), target)


def _label_size(edge: GraphEdge) -> Size:
    width, height = font_metrics.extent(edge.lines)
    return (width + 8, height + 2) if edge.lines else (0, 0)


def _slot(edge: GraphEdge, direction: Direction, berth: Size | None) -> Size | None:
    """Return the room that an edge needs for its label, and for the berth below the label."""
    width, height = _label_size(edge)
    if berth is None:
        return (width, height) if edge.lines else None
    # A horizontal edge runs through the middle of its slot, so the room above the berth is needed below it too.
    return max(width - 6, berth[0]), berth[1] + (height if direction is Direction.DOWN else max(0, 2 * height - 2))


def _label_and_middle(
    edge: GraphEdge, centre: Point, direction: Direction, berth: Size | None
) -> tuple[Box | None, Point]:
    """Return the label's box and the edge's middle, given the centre of the slot."""
    (x, y), (width, height) = centre, _label_size(edge)
    if berth is None or not edge.lines:
        return Box.around(centre, width, height) if edge.lines else None, centre
    if direction is Direction.DOWN:
        return Box.around((x, y - berth[1] / 2), width - 6, height), (x, y + height / 2)
    return Box.around((x, y - berth[1] / 2 - height / 2 + 1), width - 6, height), centre


def _with_mirrored_queues(nodes: list[PlacedNode], specs: list[EdgeSpec]) -> list[PlacedNode]:
    """Return the nodes, with the head of a queue at the left if all its edges leave there."""
    sides = defaultdict(set)
    for spec in specs:
        sides[spec.source].add(spec.ports[0].side)
    enters_right = {spec.target for spec in specs if spec.ports[1].side > 0}
    enters_left = {spec.target for spec in specs if spec.ports[1].side < 0}
    return [
        replace(node, mirrored=True, room=node.room._replace(x=node.box.width - node.room.right))
        if node.kind is NodeKind.QUEUE and sides[number] == {-1} and number in enters_right - enters_left
        else node
        for number, node in enumerate(nodes)
    ]


def _with_u_turns(specs: list[EdgeSpec], columns: list[int], nodes: list[PlacedNode]) -> list[EdgeSpec]:
    """Return the specs with a U-turn for self-loops and on some backward edges.

    Several edges that return from one column to one box make a U-turn together, or they would cross the edges into
    their sources. So does a backward publish, which would otherwise look like one more input of the service.
    """
    returns = Counter((spec.ports[1], columns[spec.source]) for spec in specs if spec.backward)

    def u_turn(spec: EdgeSpec) -> bool:
        is_one_of_several = returns[spec.ports[1], columns[spec.source]] > 1
        if nodes[spec.source].kind is NodeKind.SERVICE:  # services talk both ways, so no arrow is a way back
            return spec.source == spec.target
        if spec.kind is EdgeKind.REPLY and nodes[spec.source].kind is NodeKind.QUEUE:
            return False
        return spec.source == spec.target or (spec.backward and (is_one_of_several or spec.kind is EdgeKind.PUBLISH))

    return [spec._replace(turn=1, label_first=True) if u_turn(spec) else spec for spec in specs]


def _with_equal_widths(nodes: list[PlacedNode], columns: list[int]) -> list[PlacedNode]:
    """Return the nodes, each made as wide as the widest node of its kind in its column."""
    groups = [(column, node.kind) for node, column in zip(nodes, columns, strict=True)]
    widest: dict[tuple[int, str], float] = defaultdict(float)
    for node, group in zip(nodes, groups, strict=True):
        widest[group] = max(widest[group], node.box.width)
    return [node.widened(widest[group]) for node, group in zip(nodes, groups, strict=True)]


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
