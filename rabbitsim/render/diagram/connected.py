"""Lays out nodes that edges join: boxes of one width in a column, and arrows that touch."""

from collections import defaultdict
from dataclasses import replace

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.direction import backward_edges
from rabbitsim.render.diagram.geometry import STACK, Box, Edge, Node, Point, Sheet, contains
from rabbitsim.render.diagram.graph import Graph, Id
from rabbitsim.render.diagram.graphviz import LARGE, Link, Size, place

ASIDE = ("dead-letter", "alternate")


def wire(graph: Graph, nodes: dict[Id, Node]) -> Sheet:
    """`nodes` are whole connected parts of the graph, with their boxes at the origin."""
    index = {node: number for number, node in enumerate(nodes)}
    edges = sorted(graph.out_edges(list(nodes), data=True), key=lambda edge: edge[2]["kind"] in ASIDE)  # those below
    backward = backward_edges(graph, list(nodes))
    links = []
    for source, target, edge in edges:
        kind, (width, height) = edge["kind"], lettering.extent(edge["lines"])
        label = (width + 8, height + 2) if edge["lines"] else None
        back = (source, target) in backward
        # A key reads best beside the queue that it selects. Other labels go where edges are fewer.
        label_first = kind not in ("binding", "consume") and graph.out_degree(source) <= graph.in_degree(target)
        aside = back or kind in ASIDE
        links.append(
            Link(index[source], index[target], label, back, aside, label_first and not (back and kind == "reply"))
        )

    boxes = list(nodes.values())
    placed = place(list(map(_size, boxes)), links)
    if len(boxes) + len(links) <= LARGE and (evened := _evened(boxes, placed.centres)) != boxes:
        boxes = evened
        placed = place(list(map(_size, boxes)), links)

    sheet = Sheet(placed.width, placed.height)
    for node, centre in zip(boxes, placed.centres, strict=True):
        box = Box.around(centre, node.box.width, node.box.height)
        sheet.nodes.append(replace(node, box=box, room=node.room.moved(box.x, box.y)))
    for (source, target, edge), link, curve, at in zip(edges, links, placed.curves, placed.labels, strict=True):
        ends = index[source], index[target]
        start, end = (sheet.nodes[each] for each in ends)
        tag = link.label and Box.around(at, *link.label)
        points = (_touching(start, curve[0]), *curve[1:-1], _touching(end, curve[-1]))
        facts = edge["bindings"], edge["messages"], edge.get("emphasis", "")
        sheet.edges.append(Edge(edge["kind"], *ends, points, tuple(edge["lines"]), tag, *facts))

    # Graphviz's own bounds leave out the bulge of some curves.
    heights = [y for edge in sheet.edges for _, y in edge.curve[::3]]
    sheet.height = max(sheet.height, *heights)
    whole = Sheet()
    whole.paste(sheet, 0, max(0, -min(heights)))
    return whole


def _size(node: Node) -> Size:
    """A folded node's copies show below it. Room is kept on both sides, so that edges still meet its middle."""
    return node.box.width, node.box.height + 2 * STACK * (len(node.members) > 1)


def _evened(nodes: list[Node], centres: list[Point]) -> list[Node]:
    places = [(round(x), node.kind) for node, (x, _) in zip(nodes, centres, strict=True)]
    widest: dict[tuple[int, str], float] = defaultdict(float)
    for node, where in zip(nodes, places, strict=True):
        widest[where] = max(widest[where], node.box.width)

    def widened(node: Node, width: float) -> Node:
        room = node.room._replace(width=node.room.width + width - node.box.width)
        return node if width == node.box.width else replace(node, box=node.box._replace(width=width), room=room)

    return [widened(node, widest[where]) for node, where in zip(nodes, places, strict=True)]


def _touching(node: Node, point: Point) -> Point:
    """Graphviz stops at the box. This goes on to the shape inside it."""
    (x, y), (centre_x, centre_y) = point, node.box.centre
    reach = max(0, node.box.width - node.box.height) / 2
    aim_x = min(max(x, centre_x - reach), centre_x + reach)
    for step in range(40):
        nearer = x + (aim_x - x) * step / 40, y + (centre_y - y) * step / 40
        if contains(node.kind, node.box, nearer):
            return nearer
    return point
