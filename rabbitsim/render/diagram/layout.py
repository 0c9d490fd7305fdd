"""Turns captioned graphs, one for each vhost, into a Layout: it sizes the nodes, places them, and packs the page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import networkx as nx

from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.captions import live_counts
from rabbitsim.render.diagram.components import lay_out_connected
from rabbitsim.render.diagram.geometry import (
    CELL_GAP,
    CELL_HEIGHT,
    CELL_WIDTH,
    CELLS,
    MARGIN,
    SLATS,
    TIP,
    Box,
    Caption,
    Cell,
    CellState,
    Direction,
    Layout,
    PlacedNode,
    Sheet,
    Spacing,
)
from rabbitsim.render.diagram.graph import (
    SIGNS,
    Counts,
    EdgeKind,
    Graph,
    GraphNode,
    Id,
    Line,
    NodeKind,
    TextStyle,
    needs_frames,
)
from rabbitsim.render.diagram.themes import EDGE_STYLES
from rabbitsim.render.diagram.wrapping import in_rows, rows_for
from rabbitsim.text import natural, printable

GAP, PADDING = 16.0, 7.0
# How much wider than its text each kind of node is.
EXTRA_WIDTH = {
    NodeKind.PUBLISHER: 20 + TIP,
    NodeKind.EXCHANGE: 14 + 2 * TIP,
    NodeKind.QUEUE: 20 + SLATS,
    NodeKind.CONSUMER: 30,
    NodeKind.SERVICE: 30,
    NodeKind.MARKED: 20,
    NodeKind.LOST: 24,
    NodeKind.SERVER: 28,
}
SAMPLE_WIDTH = 30.0  # the width of a sample in the legend
MAX_BREADTH = 1300.0  # points across the flow. Beyond this, unconnected parts start a new column or row


def lay_out(
    graphs: Sequence[Graph], direction: Direction, heading: Sequence[Line], spacing: Spacing, *, live: bool = False
) -> Layout:
    page, frames = Sheet(), []
    if heading:
        width, height = font_metrics.extent(heading)
        page = Sheet(MARGIN + width, MARGIN + height)
    framed = needs_frames(graphs)
    for graph in graphs:
        nodes = {node.id: sized(node, graph.vhost, live) for node in graph.node_records()}
        sheet = lay_out_vhost(graph, nodes, direction, spacing, wraps=direction is Direction.RIGHT)
        top = page.height + (GAP if page.height else MARGIN)
        if framed:
            title = printable(f"vhost {graph.vhost}")
            width = max(sheet.width, font_metrics.width(title, TextStyle.TITLE)) + 2 * GAP
            frames.append(Caption(None, title, Box(MARGIN, top, width, sheet.height + 34 + GAP)))
            page.paste(sheet, MARGIN + GAP, top + 34)
            page.width, page.height = max(page.width, frames[-1].box.right), frames[-1].box.bottom
        else:
            page.paste(sheet, MARGIN, top)
    frames = [replace(frame, box=frame.box._replace(width=page.width - MARGIN)) for frame in frames]
    legend = legend_below(page)
    width = math.ceil(max(page.width, *(entry.box.right for entry in legend)) + MARGIN)
    height = math.ceil(legend[-1].box.bottom + MARGIN)
    return Layout(width, height, tuple(page.nodes), tuple(page.edges), tuple(frames), legend, direction, tuple(heading))


def sized(node: GraphNode, vhost: str, live: bool = False) -> PlacedNode:
    """Return the node with its size worked out, and its top left corner at the origin."""
    kind, lines = node.kind, node.lines
    counts = live_counts(node) if live else None
    cells = () if counts is None else _cells(counts, node.bodies)
    free = (CELLS * (CELL_WIDTH + CELL_GAP) - CELL_GAP, CELL_HEIGHT) if cells else (0, 0)
    text_width, text_height = font_metrics.extent(lines)
    inner = max(text_width, free[0], 30)
    box = Box(0, 0, inner + EXTRA_WIDTH[kind], text_height + 2 * PADDING + (free[1] + 4 if free[1] else 0))
    left = EXTRA_WIDTH[kind] / 2 - {NodeKind.QUEUE: SLATS / 2, NodeKind.PUBLISHER: TIP / 3}.get(kind, 0)
    space = Box(left, box.height - PADDING - free[1], inner, free[1])
    members = tuple(member.name for member in node.unfolded)
    return PlacedNode(kind, members, vhost, box, lines, space, node.state, node.emphasis, cells, node.change)


def _cells(counts: Counts, bodies: Sequence[tuple[str, bool]]) -> tuple[Cell, ...]:
    ready, unacked = counts.ready, counts.unacked
    if len(bodies) != ready + unacked:  # the bodies are not known, so the cells stay blank
        bodies = [("", True)] * min(unacked, CELLS) + [("", False)] * min(ready, CELLS)
    # Unacked messages are drawn nearest the consumer, but some cells are always left for ready messages.
    held = [Cell(CellState.UNACKED, _cell_text(body)) for body, is_unacked in bodies if is_unacked]
    waiting = [Cell(CellState.READY, _cell_text(body)) for body, is_unacked in bodies if not is_unacked]
    if ready + unacked <= CELLS:
        return (*held, *waiting, *[Cell(CellState.FREE)] * (CELLS - ready - unacked))
    shown = [*held[: CELLS - 1 - min(ready, 2)], *waiting][: CELLS - 1]
    more = ready + unacked - len(shown)
    return (*shown, Cell(CellState.MORE, f"+{more}" if more < 10_000 else "…"))


def _cell_text(body: str) -> str:
    """Return as much of a body as fits in a cell. A number at its end is kept, because it identifies the message."""
    body = printable(body[:40])
    start = body.rstrip("0123456789")
    number = body[len(start) :][-3:]
    while font_metrics.width(body, TextStyle.CELL) > CELL_WIDTH - 2 and start:
        start = start[:-1]
        body = f"{start.rstrip()}…{number}"
    return body if font_metrics.width(body, TextStyle.CELL) <= CELL_WIDTH - 2 else f"…{number}"


def lay_out_vhost(
    graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction, spacing: Spacing, *, wraps: bool = False
) -> Sheet:
    """Lay out one vhost: its connected components, and below them a grid of the nodes that have no edge.

    With `wraps`, a chain that is too wide for a printed page continues in another row.
    """
    order = {node: index for index, node in enumerate(graph)}
    parts = [sorted(part, key=order.__getitem__) for part in nx.weakly_connected_components(graph)]
    connected = [part for part in parts if graph.degree(part[0])]
    if spacing.is_one_column:  # what a service reads comes before what it publishes
        connected.sort(key=lambda part: all(edge.kind is not EdgeKind.CONSUME for edge in graph.edge_records(part)))
    connected.sort(key=_is_dead_letter_part)  # the main flow comes first

    def laid_out(ids: Iterable[Id]) -> Sheet:
        return lay_out_connected(graph, {node: nodes[node] for node in ids}, direction, spacing)

    if spacing.is_one_column:
        sheet = Sheet()
        for part in connected:
            sheet.paste_below(in_rows(laid_out(part)), 2 * GAP)
    elif len(graph) <= 25 and connected:  # placed together, so that exchanges and queues line up
        sheet = laid_out(node for part in reversed(connected) for node in part)  # Graphviz puts the last part first
    else:
        sheet = _packed(list(map(laid_out, connected)), direction)
    if wraps and not spacing.is_one_column and rows_for(sheet) > 1:
        sheet = _packed([in_rows(laid_out(part)) for part in connected], direction)
    isolated = [nodes[part[0]] for part in parts if not graph.degree(part[0])]
    if isolated:
        sheet.paste_below(_grid(isolated, max(sheet.width, 640 if spacing.berth is None else 320)), 2 * GAP)
    return sheet


def _is_dead_letter_part(part: list[Id]) -> bool:
    kinds = {kind for kind, _ in part}
    return NodeKind.MARKED in kinds and NodeKind.PUBLISHER not in kinds


def _packed(parts: list[Sheet], direction: Direction) -> Sheet:
    """Pack the parts onto one sheet: in columns if they flow to the right, and in rows if they flow down."""
    sizes = [direction.turned((part.width, part.height)) for part in parts]
    total = sum(breadth + 2 * GAP for _, breadth in sizes)
    area = sum((breadth + 2 * GAP) * length for length, breadth in sizes)
    bands = max(1, round(total / max(MAX_BREADTH, 1.3 * math.sqrt(area))))
    sheet, along, across = Sheet(), 0.0, 0.0
    for part, (_, breadth) in zip(parts, sizes, strict=True):
        if across and across + breadth / 2 > total / bands:
            along, across = direction.turned((sheet.width, sheet.height))[0] + 4 * GAP, 0
        sheet.paste(part, *direction.turned((along, across)))
        across += breadth + 2 * GAP
    return sheet


def _grid(nodes: list[PlacedNode], width: float) -> Sheet:
    area = sum((node.box.width + GAP) * (node.box.height + GAP) for node in nodes)
    width = max(width, 1.4 * math.sqrt(area))
    sheet, x, y = Sheet(), 0.0, 0.0
    previous = nodes[0].kind
    for node in sorted(nodes, key=lambda node: (node.kind, len(node.lines) > 4, natural(node.members[0]))):
        if x and (x + node.box.width > width or (node.kind != previous and len(nodes) > 4)):
            x, y = 0, sheet.height + GAP * 0.75
        sheet.paste(Sheet(node.box.width + node.stack, node.box.height + node.stack, [node]), x, y)
        x, previous = x + node.box.width + node.stack + GAP * 0.75, node.kind
    return sheet


def legend_below(page: Sheet) -> tuple[Caption, ...]:
    kinds = {node.kind for node in page.nodes} | {edge.kind for edge in page.edges}
    entries: list[tuple[NodeKind | EdgeKind | CellState, str]] = []
    entries += [(kind, kind.value) for kind in NodeKind if kind in kinds and kind not in SIGNS]
    entries += [(kind, name) for kind, (name, _) in EDGE_STYLES.items() if kind in kinds and name]
    states = {cell.state for node in page.nodes for cell in node.cells}
    entries += [(state, state.value) for state in (CellState.READY, CellState.UNACKED) if state in states]
    if not entries:
        text = "An empty broker: no queues or exchanges have been declared."
        return (Caption(None, text, Box(MARGIN, page.height + MARGIN, font_metrics.width(text, TextStyle.MEMBER), 14)),)
    legend, x, y = [], MARGIN, page.height + GAP + 2
    for kind, text in entries:
        width = SAMPLE_WIDTH + 6 + font_metrics.width(text, TextStyle.NOTE)
        if x + width > max(page.width, 560):
            x, y = MARGIN, y + 20
        legend.append(Caption(kind, text, Box(x, y, width, 14)))
        x += width + GAP
    return tuple(legend)
