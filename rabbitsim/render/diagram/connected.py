"""Lays out nodes that edges join: boxes of one width in a column, and arrows that touch."""

from collections import defaultdict
from dataclasses import replace

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.direction import backward_edges
from rabbitsim.render.diagram.geometry import Box, Direction, PlacedEdge, PlacedNode, Point, Sheet, contains
from rabbitsim.render.diagram.graph import EdgeKind, Graph, Id
from rabbitsim.render.diagram.graphviz import LARGE, EdgeSpec, Size, place

ASIDE = (EdgeKind.DEAD_LETTER, EdgeKind.ALTERNATE)  # these edges are off the main flow


def lay_out_connected(graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction) -> Sheet:
    """`nodes` are whole connected parts of the graph, with their boxes at the origin.

    Graphviz always lays out from left to right. For a flow downwards, all is turned on the way in and on the way out.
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
        specs.append(EdgeSpec(index[edge.source], index[edge.target], label, back, aside, label_first))

    boxes = list(nodes.values())
    placed = place([_size(box, direction) for box in boxes], specs)
    has_columns = direction is Direction.RIGHT and len(boxes) + len(specs) <= LARGE
    if has_columns and (evened := _evened(boxes, placed.centres)) != boxes:
        boxes = evened
        placed = place([_size(box, direction) for box in boxes], specs)

    sheet = Sheet(*turned((placed.width, placed.height)))
    for node, centre in zip(boxes, placed.centres, strict=True):
        box = Box.around(turned(centre), node.box.width, node.box.height)
        sheet.nodes.append(replace(node, box=box, room=node.room.moved(box.x, box.y)))
    for edge, spec, curve, at in zip(edges, specs, placed.curves, placed.labels, strict=True):
        start, end = sheet.nodes[spec.source], sheet.nodes[spec.target]
        tag = spec.label and Box.around(turned(at), *turned(spec.label))
        first, *middle, last = map(turned, curve)
        points = (_touching(start, first), *middle, _touching(end, last))
        carried = tuple(edge.bindings), edge.messages, edge.emphasis, edge.change
        sheet.edges.append(PlacedEdge(edge.kind, spec.source, spec.target, points, edge.lines, tag, *carried))

    # Graphviz's own bounds leave out the bulge of some curves.
    xs, ys = zip(*(point for edge in sheet.edges for point in edge.curve[::3]), strict=True)
    sheet.width, sheet.height = max(sheet.width, *xs), max(sheet.height, *ys)
    whole = Sheet()
    whole.paste(sheet, max(0, -min(xs)), max(0, -min(ys)))
    return whole


def _size(node: PlacedNode, direction: Direction) -> Size:
    """A folded node's copies stick out. Room is kept on both sides, so that edges still meet its middle."""
    along, across = direction.turned((node.box.width, node.box.height))
    return along, across + 2 * node.stack


def _evened(nodes: list[PlacedNode], centres: list[Point]) -> list[PlacedNode]:
    """The nodes, each as wide as the widest of its kind in its column."""
    places = [(round(x), node.kind) for node, (x, _) in zip(nodes, centres, strict=True)]
    widest: dict[tuple[int, str], float] = defaultdict(float)
    for node, where in zip(nodes, places, strict=True):
        widest[where] = max(widest[where], node.box.width)

    def widened(node: PlacedNode, width: float) -> PlacedNode:
        room = node.room._replace(width=node.room.width + width - node.box.width)
        return node if width == node.box.width else replace(node, box=node.box._replace(width=width), room=room)

    return [widened(node, widest[where]) for node, where in zip(nodes, places, strict=True)]


def _touching(node: PlacedNode, point: Point) -> Point:
    """Graphviz ends a curve at a node's box. This moves the end on until it touches the shape inside the box."""
    (x, y), (centre_x, centre_y) = point, node.box.centre
    reach = max(0, node.box.width - node.box.height) / 2
    aim_x = min(max(x, centre_x - reach), centre_x + reach)
    for step in range(40):
        nearer = x + (aim_x - x) * step / 40, y + (centre_y - y) * step / 40
        if contains(node.kind, node.box, nearer):
            return nearer
    return point
