"""A large service map as a table: a row for each sender, a column for each receiver, and a dot for each arrow."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.geometry import MARGIN, Box
from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, GraphNode, Line, NodeKind, TextStyle
from rabbitsim.render.diagram.scene import Mark, Scene, Shape, Text, UpwardText, ground, heading_marks, rounded
from rabbitsim.render.diagram.themes import EDGE_STYLES, FONTS, Theme, mix
from rabbitsim.text import printable, without_middle

CELL, PADDING = 13.0, 5.0
MIN_ROOM = 48.0  # for the words in the table's corner
WIDEST = 850  # points. Shrunk to a page's column of 800 pixels, the smallest text is 9 pixels high
BAND = 5  # a darker line after this many rows and columns helps the eye to stay in its row
LONGEST_NAME = 32  # characters
NAMES = TextStyle.MEMBER
UNREAD, UNROUTABLE = "a queue with no reader", "no queue"
HOW_TO_READ = "A dot means that the row's service sends messages that reach the column's service."
DOT_NAMES = {EdgeKind.PUBLISH: "messages", EdgeKind.LOST: "unroutable"}


def table_scene(graph: Graph, theme: Theme, heading: Sequence[Line], description: str) -> Scene:
    """Only services that send have a row, and only services that receive have a column, unless they do neither.

    A table that is too wide for a page is cut into blocks of columns, which stand one below the other.
    """
    services = [node for node in graph.node_records() if node.kind is NodeKind.SERVICE]
    idle = {node.title for node in services if not graph.degree(node.id)}
    cells: dict[tuple[str, str], list[GraphEdge]] = defaultdict(list)
    for edge in graph.edge_records():
        cells[graph.record(edge.source).title, _column_name(graph.record(edge.target))].append(edge)
    receivers = [node.title for node in services if graph.in_degree(node.id)]
    columns = list(dict.fromkeys([*receivers, *sorted(column for _, column in cells)]))

    left = MARGIN + _room(node.title for node in services)
    blocks = math.ceil(len(columns) / ((WIDEST - left - MARGIN) // CELL))
    size = math.ceil(len(columns) / blocks)
    top = MARGIN + (font_metrics.extent(heading)[1] + 8 if heading else 0)
    marks, dots = list[Mark](heading_marks(heading, theme)), []
    for start in range(0, len(columns), size):
        block = columns[start : start + size]
        senders = {row for row, column in cells if column in block} | (set() if start else idle)
        rows = [node.title for node in services if node.title in senders]
        grid = Box(left, top + _room(block), CELL * len(block), CELL * len(rows))
        marks += _grid_marks(grid, rows, block, top, theme)
        for (y, row), (x, column) in product(enumerate(rows), enumerate(block)):
            if edges := cells.get((row, column)):
                dots.append((Box(grid.x + x * CELL, grid.y + y * CELL, CELL, CELL), edges))
        top = grid.bottom + 2 * MARGIN
    for box, edges in dots:
        marks.append(_dot(box, _main(edges).kind, theme.stroke(_main(edges).kind, change=_main(edges).change)))

    unread = [node.name for node in graph.node_records() if node.kind is NodeKind.QUEUE]
    kinds = sorted({_main(edges).kind for _, edges in dots}, key=list(EdgeKind).index)
    below, end = _notes(kinds, unread, grid._replace(width=CELL * size), theme)
    width = math.ceil(max(end.right, MARGIN + font_metrics.extent(heading)[0]) + MARGIN)
    height = math.ceil(end.bottom + MARGIN)
    tooltips = [(box, _tooltip(graph, edges)) for box, edges in dots]
    marks = [ground(Box(0, 0, width, height), theme), *marks, *below]
    return Scene(width, height, theme.background, marks, description, tooltips)


def _room(names: Iterable[str]) -> float:
    """Return the length of the longest name, with its padding."""
    return max(MIN_ROOM, *(font_metrics.width(_short(name), NAMES) + 2 * PADDING for name in names))


def _column_name(node: GraphNode) -> str:
    return {NodeKind.QUEUE: UNREAD, NodeKind.LOST: UNROUTABLE}.get(node.kind, node.title)


def _short(name: str) -> str:
    return without_middle(printable(name), LONGEST_NAME)


def _main(edges: Sequence[GraphEdge]) -> GraphEdge:
    """Return the edge that gives a dot its look: a changed edge, or else the most ordinary edge."""
    return min(edges, key=lambda edge: (not edge.change, edge.kind is not EdgeKind.PUBLISH, edge.kind))


def _grid_marks(grid: Box, rows: Sequence[str], columns: Sequence[str], top: float, theme: Theme) -> Iterator[Mark]:
    fill, font = theme.fill(NodeKind.SERVICE), FONTS[NAMES]
    yield Shape(Box(MARGIN, grid.y, grid.x - MARGIN, grid.height).corners, False, fill)
    yield Shape(Box(grid.x, top, grid.width, grid.y - top).corners, False, fill)

    def line(number: int, count: int, *points: tuple[float, float]) -> Shape:
        strength = 0.75 if number % BAND == 0 or number == count else 0.22
        return Shape(points, False, None, mix(theme.line, theme.paper, strength), 0.7)

    for number in range(len(rows) + 1):
        yield line(number, len(rows), (MARGIN, y := grid.y + number * CELL), (grid.right, y))
    for number in range(len(columns) + 1):
        yield line(number, len(columns), (x := grid.x + number * CELL, top), (x, grid.bottom))
    for number, name in enumerate(rows):
        yield Text(MARGIN + PADDING, grid.y + number * CELL + 10, _short(name), font, theme.ink, False)
    for number, name in enumerate(columns):
        colour = theme.text(TextStyle.MARK) if name in (UNREAD, UNROUTABLE) else theme.ink
        yield UpwardText(grid.x + number * CELL + 10, grid.y - PADDING, _short(name), font, colour, False)
    yield Text(grid.x - PADDING - 10, grid.y - 20, "to →", font, theme.muted)
    yield Text(MARGIN, grid.y - PADDING, "from ↓", font, theme.muted, False)


def _dot(cell: Box, kind: EdgeKind, colour: str) -> Shape:
    """Shapes tell the main kinds apart without colour: a disc, a ring if it is not certain, a square for failures."""
    box = Box.around(cell.centre, 8, 8)
    if kind in (EdgeKind.DEAD_LETTER, EdgeKind.LOST):
        return Shape([*box.corners, box.corners[0]], False, colour if kind is EdgeKind.LOST else None, colour)
    return Shape(rounded(box, 4), True, None if kind is EdgeKind.POSSIBLE else colour, colour)


def _tooltip(graph: Graph, edges: Sequence[GraphEdge]) -> str:
    def told(edge: GraphEdge) -> str:
        source, target = (graph.record(end).title for end in edge.hop)
        return f"{source} → {target}: {', '.join(label.text for label in edge.labels) or edge.kind}"

    return "; ".join(map(told, edges))


def _notes(kinds: Sequence[EdgeKind], unread: Sequence[str], grid: Box, theme: Theme) -> tuple[list[Mark], Box]:
    """Return the legend and the first of the unread queues, and the box that they fill."""
    font, y = FONTS[NAMES], grid.bottom + 20
    lines = [HOW_TO_READ]
    if unread:
        more = f" and {len(unread) - 2:,} more" if unread[2:] else ""
        lines.append(f"Queues with no reader: {', '.join(map(_short, unread[:2]))}{more}.")
    width = max(grid.right - MARGIN, *(font_metrics.width(line, NAMES) for line in lines))
    marks: list[Mark] = [Text(MARGIN, y + 18 * n, line, font, theme.muted, False) for n, line in enumerate(lines)]
    x, y = MARGIN, y + 18 * len(lines)
    for kind in kinds:
        name = DOT_NAMES.get(kind) or EDGE_STYLES[kind][0]
        if x + (room := CELL + font_metrics.width(name, NAMES) + 20) > MARGIN + width:
            x, y = MARGIN, y + 18
        marks.append(_dot(Box(x, y - 10, CELL, CELL), kind, theme.stroke(kind)))
        marks.append(Text(x + CELL + 3, y, name, font, theme.muted, False))
        x += room
    return marks, Box(MARGIN, grid.bottom, width, y - grid.bottom)
