"""From captioned graphs, one for each vhost, to a Layout: sizes, flow from left to right, and packing on the page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.captions import is_gauged
from rabbitsim.render.diagram.connected import wire
from rabbitsim.render.diagram.geometry import (
    CELL_GAP,
    CELL_HEIGHT,
    CELL_WIDTH,
    CELLS,
    SLATS,
    STACK,
    TIP,
    Box,
    Caption,
    Cell,
    Layout,
    Node,
    Sheet,
)
from rabbitsim.render.diagram.graph import Graph, Id, needs_frames
from rabbitsim.render.diagram.graphviz import Size
from rabbitsim.render.diagram.themes import EDGE_STYLES, NODE_COLOURS
from rabbitsim.text import printable

MARGIN, GAP, PADDING = 14.0, 16.0, 7.0
SIDES = {"publisher": 20 + TIP, "exchange": 14 + 2 * TIP, "queue": 20 + SLATS, "consumer": 30, "lost": 24}
SAMPLE = 30.0  # the width of a sample in the legend
TALLEST = 1300.0  # a taller picture of separate parts flows into columns


def lay_out(graphs: Sequence[Graph], *, live: bool = False, room: Mapping[str, Size] | None = None) -> Layout:
    """`room` is the free space wanted under the text of each kind of node, as (width, height)."""
    page, frames = Sheet(), []
    framed = needs_frames(graphs)
    for graph in graphs:
        nodes = {node: _node(data, graph.graph["vhost"], live, room or {}) for node, data in graph.nodes(data=True)}
        sheet = _vhost(graph, nodes)
        top = page.height + (GAP if page.height else MARGIN)
        if framed:
            title = printable(f"vhost {graph.graph['vhost']}")
            width = max(sheet.width, lettering.width(title, "title")) + 2 * GAP
            frames.append(Caption("vhost", title, Box(MARGIN, top, width, sheet.height + 34 + GAP)))
            page.paste(sheet, MARGIN + GAP, top + 34)
            page.width, page.height = max(page.width, frames[-1].box.right), frames[-1].box.bottom
        else:
            page.paste(sheet, MARGIN, top)
    frames = [replace(frame, box=frame.box._replace(width=page.width - MARGIN)) for frame in frames]
    legend = _legend(page)
    width = max(page.width, *(entry.box.right for entry in legend)) + MARGIN
    height = legend[-1].box.bottom + MARGIN
    return Layout(math.ceil(width), math.ceil(height), tuple(page.nodes), tuple(page.edges), tuple(frames), legend)


def _node(data: dict[str, Any], vhost: str, live: bool, room: Mapping[str, Size]) -> Node:
    """With its top left corner at the origin."""
    kind, lines = data["kind"], tuple(data["lines"])
    cells = _cells(data) if live and is_gauged(data) else ()
    free = room.get(kind) or ((CELLS * (CELL_WIDTH + CELL_GAP) - CELL_GAP, CELL_HEIGHT) if cells else (0, 0))
    text_width, text_height = lettering.extent(lines)
    inner = max(text_width, free[0], 30)
    box = Box(0, 0, inner + SIDES[kind], text_height + 2 * PADDING + (free[1] and free[1] + 4))
    left = SIDES[kind] / 2 - {"queue": SLATS / 2, "publisher": TIP / 3}.get(kind, 0)
    space = Box(left, box.height - PADDING - free[1], inner, free[1])
    members = data.get("members", (data["name"],))
    return Node(kind, members, vhost, box, lines, space, data["state"], data.get("emphasis", ""), cells)


def _cells(queue: dict[str, Any]) -> tuple[Cell, ...]:
    ready, unacked = queue["counts"]["ready"], queue["counts"]["unacked"]
    bodies = queue.get("bodies", ())
    if "members" in queue or len(bodies) != ready + unacked:
        bodies = [("", True)] * min(unacked, CELLS) + [("", False)] * min(ready, CELLS)
    # Unacked messages are nearest the consumer, but never crowd out all the ready ones.
    held = [Cell("unacked", _short(body)) for body, is_unacked in bodies if is_unacked]
    waiting = [Cell("ready", _short(body)) for body, is_unacked in bodies if not is_unacked]
    if ready + unacked <= CELLS:
        return (*held, *waiting, *[Cell("free")] * (CELLS - ready - unacked))
    shown = [*held[: CELLS - 1 - min(ready, 2)], *waiting][: CELLS - 1]
    more = ready + unacked - len(shown)
    return (*shown, Cell("more", f"+{more}" if more < 10_000 else "…"))


def _short(body: str) -> str:
    """As much as fits in a cell. The end is kept where it is a number, since that tells messages apart."""
    body = printable(body[:40])
    start = body.rstrip("0123456789")
    number = body[len(start) :][-3:]
    while lettering.width(body, "cell") > CELL_WIDTH - 2 and start:
        start = start[:-1]
        body = f"{start.rstrip()}…{number}"
    return body if lettering.width(body, "cell") <= CELL_WIDTH - 2 else f"…{number}"


def _vhost(graph: Graph, nodes: dict[Id, Node]) -> Sheet:
    """Wired parts first, in columns if they are many, and below them a grid of what is wired to nothing."""
    order = {node: index for index, node in enumerate(graph)}
    parts = [sorted(part, key=order.__getitem__) for part in nx.weakly_connected_components(graph)]
    wired = [part for part in parts if graph.degree(part[0])]
    sheet = Sheet()
    if len(graph) <= 25 and wired:  # placed together, so that exchanges and queues line up
        sheet = wire(graph, {node: nodes[node] for node in graph if graph.degree(node)})
    elif wired:
        placed = [wire(graph, {node: nodes[node] for node in part}) for part in wired]
        total = sum(part.height + 2 * GAP for part in placed)
        area = sum((part.height + 2 * GAP) * part.width for part in placed)
        columns = max(1, round(total / max(TALLEST, 1.3 * math.sqrt(area))))
        x = y = 0.0
        for part in placed:
            if y and y + part.height / 2 > total / columns:
                x, y = sheet.width + 4 * GAP, 0
            sheet.paste(part, x, y)
            y += part.height + 2 * GAP
    lone = [nodes[part[0]] for part in parts if not graph.degree(part[0])]
    if lone:
        sheet.paste(_grid(lone, sheet.width), 0, sheet.height and sheet.height + 2 * GAP)
    return sheet


def _grid(nodes: list[Node], width: float) -> Sheet:
    area = sum((node.box.width + GAP) * (node.box.height + GAP) for node in nodes)
    width = max(width, 640, 1.4 * math.sqrt(area))
    sheet, x, y = Sheet(), 0.0, 0.0
    previous = nodes[0].kind
    for node in sorted(nodes, key=lambda node: (node.kind, len(node.lines) > 4, node.members[0].casefold())):
        if x and (x + node.box.width > width or (node.kind != previous and len(nodes) > 4)):
            x, y = 0, sheet.height + GAP * 0.75
        stack = STACK * (len(node.members) > 1)
        sheet.paste(Sheet(node.box.width + stack, node.box.height + stack, [node]), x, y)
        x, previous = x + node.box.width + stack + GAP * 0.75, node.kind
    return sheet


def _legend(page: Sheet) -> tuple[Caption, ...]:
    kinds = {node.kind for node in page.nodes} | {edge.kind for edge in page.edges}
    entries = [(kind, kind) for kind in NODE_COLOURS if kind in kinds and kind != "lost"]
    entries += [(kind, name) for kind, (name, _) in EDGE_STYLES.items() if kind in kinds and name]
    states = {cell.state for node in page.nodes for cell in node.cells}
    entries += [(state, state) for state in ("ready", "unacked") if state in states]
    if not entries:
        text = "An empty broker: no queues or exchanges have been declared."
        return (Caption("empty", text, Box(MARGIN, page.height or MARGIN, lettering.width(text, "member"), 14)),)
    legend, x, y = [], MARGIN, page.height + GAP + 2
    for kind, text in entries:
        width = SAMPLE + 6 + lettering.width(text, "note")
        if x + width > max(page.width, 560):
            x, y = MARGIN, y + 20
        legend.append(Caption(kind, text, Box(x, y, width, 14)))
        x += width + GAP
    return tuple(legend)
