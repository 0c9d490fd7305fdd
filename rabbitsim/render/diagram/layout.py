"""From captioned graphs, one for each vhost, to a Layout: sizes, flow, and packing on the page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import networkx as nx

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.captions import live_counts
from rabbitsim.render.diagram.connected import lay_out_connected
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
)
from rabbitsim.render.diagram.graph import (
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
from rabbitsim.render.diagram.graphviz import Size
from rabbitsim.render.diagram.ordering import natural
from rabbitsim.render.diagram.themes import EDGE_STYLES
from rabbitsim.render.diagram.wrapping import in_rows, rows_for
from rabbitsim.text import printable

GAP, PADDING = 16.0, 7.0
# How much wider than its text each kind of node is.
SIDES = {
    NodeKind.PUBLISHER: 20 + TIP,
    NodeKind.EXCHANGE: 14 + 2 * TIP,
    NodeKind.QUEUE: 20 + SLATS,
    NodeKind.CONSUMER: 30,
    NodeKind.LOST: 24,
}
SAMPLE = 30.0  # the width of a sample in the legend
BROADEST = 1300.0  # across the flow. Past this, separate parts start a new column or row


def lay_out(
    graphs: Sequence[Graph],
    direction: Direction,
    heading: Sequence[Line],
    *,
    live: bool = False,
    room: Mapping[str, Size] | None = None,
) -> Layout:
    """`room` is the free space wanted under the text of each kind of node, as (width, height)."""
    page, frames = Sheet(), []
    if heading:
        width, height = lettering.extent(heading)
        page = Sheet(MARGIN + width, MARGIN + height)
    framed = needs_frames(graphs)
    for graph in graphs:
        nodes = {node.id: sized(node, graph.vhost, live, room) for node in graph.node_records()}
        sheet = _vhost(graph, nodes, direction)
        top = page.height + (GAP if page.height else MARGIN)
        if framed:
            title = printable(f"vhost {graph.vhost}")
            width = max(sheet.width, lettering.width(title, TextStyle.TITLE)) + 2 * GAP
            frames.append(Caption(None, title, Box(MARGIN, top, width, sheet.height + 34 + GAP)))
            page.paste(sheet, MARGIN + GAP, top + 34)
            page.width, page.height = max(page.width, frames[-1].box.right), frames[-1].box.bottom
        else:
            page.paste(sheet, MARGIN, top)
    frames = [replace(frame, box=frame.box._replace(width=page.width - MARGIN)) for frame in frames]
    legend = _legend(page)
    width = max(page.width, *(entry.box.right for entry in legend)) + MARGIN
    height = legend[-1].box.bottom + MARGIN
    return Layout(
        math.ceil(width),
        math.ceil(height),
        tuple(page.nodes),
        tuple(page.edges),
        tuple(frames),
        legend,
        direction,
        tuple(heading),
    )


def sized(node: GraphNode, vhost: str, live: bool = False, room: Mapping[str, Size] | None = None) -> PlacedNode:
    """The node at its size, with its top left corner at the origin."""
    kind, lines = node.kind, node.lines
    counts = live_counts(node) if live else None
    cells = () if counts is None else _cells(counts, node.bodies)
    free = (room or {}).get(kind) or ((CELLS * (CELL_WIDTH + CELL_GAP) - CELL_GAP, CELL_HEIGHT) if cells else (0, 0))
    text_width, text_height = lettering.extent(lines)
    inner = max(text_width, free[0], 30)
    box = Box(0, 0, inner + SIDES[kind], text_height + 2 * PADDING + (free[1] + 4 if free[1] else 0))
    left = SIDES[kind] / 2 - {NodeKind.QUEUE: SLATS / 2, NodeKind.PUBLISHER: TIP / 3}.get(kind, 0)
    space = Box(left, box.height - PADDING - free[1], inner, free[1])
    members = tuple(member.name for member in node.unfolded)
    return PlacedNode(kind, members, vhost, box, lines, space, node.state, node.emphasis, cells, node.change)


def _cells(counts: Counts, bodies: Sequence[tuple[str, bool]]) -> tuple[Cell, ...]:
    ready, unacked = counts.ready, counts.unacked
    if len(bodies) != ready + unacked:  # the bodies are not known, so the cells stay blank
        bodies = [("", True)] * min(unacked, CELLS) + [("", False)] * min(ready, CELLS)
    # Unacked messages are nearest the consumer, but never crowd out all the ready ones.
    held = [Cell(CellState.UNACKED, _short(body)) for body, is_unacked in bodies if is_unacked]
    waiting = [Cell(CellState.READY, _short(body)) for body, is_unacked in bodies if not is_unacked]
    if ready + unacked <= CELLS:
        return (*held, *waiting, *[Cell(CellState.FREE)] * (CELLS - ready - unacked))
    shown = [*held[: CELLS - 1 - min(ready, 2)], *waiting][: CELLS - 1]
    more = ready + unacked - len(shown)
    return (*shown, Cell(CellState.MORE, f"+{more}" if more < 10_000 else "…"))


def _short(body: str) -> str:
    """As much of a body as fits in a cell. A number at its end is kept, since that tells messages apart."""
    body = printable(body[:40])
    start = body.rstrip("0123456789")
    number = body[len(start) :][-3:]
    while lettering.width(body, TextStyle.CELL) > CELL_WIDTH - 2 and start:
        start = start[:-1]
        body = f"{start.rstrip()}…{number}"
    return body if lettering.width(body, TextStyle.CELL) <= CELL_WIDTH - 2 else f"…{number}"


def _vhost(graph: Graph, nodes: dict[Id, PlacedNode], direction: Direction) -> Sheet:
    """The connected parts, in columns if they are many, and below them a grid of the nodes that have no edge."""
    order = {node: index for index, node in enumerate(graph)}
    parts = [sorted(part, key=order.__getitem__) for part in nx.weakly_connected_components(graph)]
    wired = [part for part in parts if graph.degree(part[0])]

    def laid_out(ids: Iterable[Id]) -> Sheet:
        return lay_out_connected(graph, {node: nodes[node] for node in ids}, direction)

    if len(graph) <= 25 and wired:  # placed together, so that exchanges and queues line up
        sheet = laid_out(node for part in reversed(wired) for node in part)  # Graphviz puts the last part first
    else:
        sheet = _packed(list(map(laid_out, wired)), direction)
    if direction is Direction.RIGHT and rows_for(sheet) > 1:
        sheet = _packed([in_rows(laid_out(part)) for part in wired], direction)
    lone = [nodes[part[0]] for part in parts if not graph.degree(part[0])]
    if lone:
        sheet.paste(_grid(lone, sheet.width), 0, sheet.height + 2 * GAP if sheet.height else 0)
    return sheet


def _packed(parts: list[Sheet], direction: Direction) -> Sheet:
    """Parts that flow to the right stand in columns, and those that flow down in rows."""
    sizes = [direction.turned((part.width, part.height)) for part in parts]
    total = sum(breadth + 2 * GAP for _, breadth in sizes)
    area = sum((breadth + 2 * GAP) * length for length, breadth in sizes)
    bands = max(1, round(total / max(BROADEST, 1.3 * math.sqrt(area))))
    sheet, along, across = Sheet(), 0.0, 0.0
    for part, (_, breadth) in zip(parts, sizes, strict=True):
        if across and across + breadth / 2 > total / bands:
            along, across = direction.turned((sheet.width, sheet.height))[0] + 4 * GAP, 0
        sheet.paste(part, *direction.turned((along, across)))
        across += breadth + 2 * GAP
    return sheet


def _grid(nodes: list[PlacedNode], width: float) -> Sheet:
    area = sum((node.box.width + GAP) * (node.box.height + GAP) for node in nodes)
    width = max(width, 640, 1.4 * math.sqrt(area))
    sheet, x, y = Sheet(), 0.0, 0.0
    previous = nodes[0].kind
    for node in sorted(nodes, key=lambda node: (node.kind, len(node.lines) > 4, natural(node.members[0]))):
        if x and (x + node.box.width > width or (node.kind != previous and len(nodes) > 4)):
            x, y = 0, sheet.height + GAP * 0.75
        sheet.paste(Sheet(node.box.width + node.stack, node.box.height + node.stack, [node]), x, y)
        x, previous = x + node.box.width + node.stack + GAP * 0.75, node.kind
    return sheet


def _legend(page: Sheet) -> tuple[Caption, ...]:
    kinds = {node.kind for node in page.nodes} | {edge.kind for edge in page.edges}
    entries: list[tuple[NodeKind | EdgeKind | CellState, str]] = []
    entries += [(kind, kind.value) for kind in NodeKind if kind in kinds and kind is not NodeKind.LOST]
    entries += [(kind, name) for kind, (name, _) in EDGE_STYLES.items() if kind in kinds and name]
    states = {cell.state for node in page.nodes for cell in node.cells}
    entries += [(state, state.value) for state in (CellState.READY, CellState.UNACKED) if state in states]
    if not entries:
        text = "An empty broker: no queues or exchanges have been declared."
        return (Caption(None, text, Box(MARGIN, page.height + MARGIN, lettering.width(text, TextStyle.MEMBER), 14)),)
    legend, x, y = [], MARGIN, page.height + GAP + 2
    for kind, text in entries:
        width = SAMPLE + 6 + lettering.width(text, TextStyle.NOTE)
        if x + width > max(page.width, 560):
            x, y = MARGIN, y + 20
        legend.append(Caption(kind, text, Box(x, y, width, 14)))
        x += width + GAP
    return tuple(legend)
