"""Turns a layout and a theme into a flat list of shapes and texts, which SVG and matplotlib can draw directly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from rabbitsim.render import palette
from rabbitsim.render.diagram.geometry import (
    CELL_GAP,
    CELL_WIDTH,
    MARGIN,
    SLATS,
    Box,
    Caption,
    CellState,
    Layout,
    PlacedEdge,
    PlacedNode,
    Point,
    corner_radius,
    outline,
)
from rabbitsim.render.diagram.graph import Change, EdgeKind, Emphasis, Line, NodeKind, NodeState, TextStyle
from rabbitsim.render.diagram.themes import CHANGE_STYLES, EDGE_STYLES, FONTS, SENDER_COLOURS, Font, Theme, mix

ARROW = 8.0
CELL_COLOURS = {CellState.READY: palette.READY, CellState.UNACKED: palette.UNACKED}


class Shape(NamedTuple):
    points: Sequence[Point]
    curved: bool  # true for cubic Béziers, as in an edge's curve, and false for straight lines
    fill: str | None  # a shape with a fill is closed
    stroke: str | None = None
    width: float = 1.2
    dashes: tuple[float, ...] = ()


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    font: Font
    colour: str
    centred: bool = True


class UpwardText(Text):
    """A text that is turned to read from bottom to top."""


Mark = Shape | Text


class Scene(NamedTuple):
    """A whole picture, ready to draw."""

    width: float
    height: float
    paper: str | None  # None lets the page show through
    marks: Sequence[Mark]  # from back to front
    description: str  # for screen readers
    tooltips: Sequence[tuple[Box, str]] = ()


def scene(layout: Layout, theme: Theme) -> Iterator[Mark]:
    """Yield every shape and text of the picture, from back to front."""
    yield from heading_marks(layout.heading, theme)
    for frame in layout.frames:
        yield Shape(rounded(frame.box, 8), True, theme.paper, mix(theme.line, theme.paper, 0.4), 1)
        yield Text(frame.box.x + 16, frame.box.y + 21, frame.text, FONTS[TextStyle.TITLE], theme.muted, False)
    themes = themes_by_node(layout, theme)
    for edge in sorted(layout.edges, key=lambda edge: (_is_bold(edge), edge.kind not in EDGE_STYLES)):
        yield from edge_arrow(edge, themes[edge.source])
    for edge in layout.edges:
        yield from label_marks(edge, theme)
    for node, own_theme in zip(layout.nodes, themes, strict=True):
        yield from node_marks(node, own_theme)
    for entry in layout.legend:
        yield from _legend_entry(entry, theme)


def themes_by_node(layout: Layout, theme: Theme) -> list[Theme]:
    """Give each service that sends a colour, for its box and its arrows, so that an arrow is easy to follow.

    In the picture of a diff, colours tell what has changed.
    """
    themes = [theme] * len(layout.nodes)
    senders = {edge.source for edge in layout.edges if layout.nodes[edge.source].kind is NodeKind.SERVICE}
    if len(senders) > 2 and not any(edge.change for edge in layout.edges):
        for sender, colour in zip(sorted(senders), cycle(SENDER_COLOURS)):
            themes[sender] = replace(theme, consumer=colour, line=colour)
    return themes


def heading_marks(lines: Sequence[Line], theme: Theme) -> Iterator[Text]:
    for text in stacked(lines, MARGIN, MARGIN - 2, [theme.text(line.style) for line in lines]):
        yield text._replace(centred=False)


def _is_bold(edge: PlacedEdge) -> bool:
    return edge.emphasis is Emphasis.LIT or bool(edge.change)


def edge_arrow(edge: PlacedEdge, theme: Theme) -> Iterator[Shape]:
    colour = theme.stroke(edge.kind, edge.emphasis, edge.change)
    return arrow(edge.curve, colour, 2.4 if _is_bold(edge) else 1.2, dashes_of(edge.kind))


def dashes_of(kind: EdgeKind) -> tuple[float, ...]:
    return EDGE_STYLES[kind][1] if kind in EDGE_STYLES else ()


def rounded(box: Box, radius: float) -> list[Point]:
    points: list[Point] = [(box.x + radius, box.y)]
    corners = (box.right, box.y), (box.right, box.bottom), (box.x, box.bottom), (box.x, box.y)
    handle = radius * 0.448  # a control point this far from the corner makes a Bézier follow a circle
    for (x, y), (dx, dy) in zip(corners, ((1, 0), (0, 1), (-1, 0), (0, -1)), strict=True):
        start = x - dx * radius, y - dy * radius
        points += [points[-1], start, start]
        points += [(x - dx * handle, y - dy * handle), (x - dy * handle, y + dx * handle)]
        points.append((x - dy * radius, y + dx * radius))
    return points


def _body(kind: NodeKind, box: Box, fill: str, stroke: str, width: float, dashes: tuple[float, ...] = ()) -> Shape:
    radius = corner_radius(kind, box)
    return Shape(rounded(box, radius) if radius else outline(kind, box), bool(radius), fill, stroke, width, dashes)


def _slats(box: Box, span: float, stroke: str, mirrored: bool = False) -> Iterator[Shape]:
    for inset in (span * 0.8, span * 0.4):
        x = box.x + inset if mirrored else box.right - inset
        yield Shape([(x, box.y), (x, box.bottom)], False, None, stroke, 1)


def stacked(lines: Sequence[Line], x: float, top: float, colours: Sequence[str]) -> Iterator[Text]:
    for (text, style, _), colour in zip(lines, colours, strict=True):
        yield Text(x, top + FONTS[style].size, text, FONTS[style], colour)
        top += FONTS[style].height


def node_marks(node: PlacedNode, theme: Theme, padding: float = 6.5, slats: float = SLATS) -> Iterator[Mark]:
    is_real = node.state is NodeState.REAL
    dashes = () if is_real else (4, 3)
    fill, stroke = theme.fill(node.kind) if is_real else theme.paper, theme.outline(node.kind)
    colours = [theme.ink if line.style is TextStyle.COUNT else theme.text(line.style) for line in node.lines]
    if node.emphasis is Emphasis.DIM:
        fill, stroke, colours = theme.dim(fill), theme.dim(stroke), [theme.dim(colour) for colour in colours]
    if node.change:
        stroke = theme.of_change(node.change)
    if node.change is Change.REMOVED:
        fill, dashes = theme.paper, (6, 3)
    if node.stack:
        for offset in (node.stack, node.stack / 2):
            yield _body(node.kind, node.box.moved(offset, offset), fill, stroke, 1, dashes)
    yield _body(node.kind, node.box, fill, stroke, 2.6 if node.emphasis is Emphasis.LIT or node.change else 1.3, dashes)
    if node.kind is NodeKind.QUEUE and is_real:
        yield from _slats(node.box, slats, stroke, node.mirrored)
    x = node.room.centre[0] if is_real else node.box.centre[0]
    yield from stacked(node.lines, x, node.box.y + padding, colours)
    pitch = -(CELL_WIDTH + CELL_GAP) if node.mirrored else CELL_WIDTH + CELL_GAP
    head = node.room.centre[0] + (len(node.cells) - 1) * pitch / 2
    for place, (state, text) in enumerate(node.cells):
        box = Box(head - place * pitch - CELL_WIDTH / 2, node.room.y, CELL_WIDTH, node.room.height)
        yield _cell(state, box, theme)
        if text:
            ink = palette.INK if state in CELL_COLOURS else theme.ink
            yield Text(box.centre[0], box.centre[1] + 3, text, FONTS[TextStyle.CELL], ink)


def _cell(state: CellState, box: Box, theme: Theme) -> Shape:
    if state not in CELL_COLOURS:
        return Shape(rounded(box, 2), True, theme.paper, mix(theme.queue, theme.paper, 0.4), 0.7)
    fill = mix(CELL_COLOURS[state], "#FFFFFF", 0.75)
    return Shape(rounded(box, 2), True, fill, theme.ink, 0.8, (2, 1.5) if state is CellState.UNACKED else ())


def arrow(curve: Sequence[Point], colour: str, width: float, dashes: tuple[float, ...]) -> Iterator[Shape]:
    tip = curve[-1]
    behind = next((point for point in reversed(curve) if math.dist(point, tip) > 4), curve[0])
    length = math.dist(behind, tip) or 1
    dx, dy = ((end - start) / length * (ARROW + width - 1.2) for start, end in zip(behind, tip, strict=True))
    x, y = tip[0] - dx, tip[1] - dy
    handle = curve[-2][0] - dx * 0.9, curve[-2][1] - dy * 0.9
    # The line is drawn from the arrowhead backwards, so that the dashes of overlapping arrows line up.
    yield Shape([(x, y), handle, *reversed(curve[:-2])], True, None, colour, width, dashes)
    yield Shape([tip, (x - dy * 0.42, y + dx * 0.42), (x + dy * 0.42, y - dx * 0.42)], False, colour)


def label_marks(edge: PlacedEdge, theme: Theme) -> Iterator[Mark]:
    if not edge.label:
        return
    special = edge.kind in EDGE_STYLES and edge.kind is not EdgeKind.POSSIBLE  # that kind has no colour of its own
    tinted = mix(theme.stroke(edge.kind), theme.ink, 0.8)
    colours = [tinted if special and line.style not in CHANGE_STYLES else theme.text(line.style) for line in edge.lines]
    if edge.emphasis is Emphasis.DIM:
        colours = [theme.dim(colour) for colour in colours]
    yield ground(edge.label, theme)
    yield from stacked(edge.lines, edge.label.centre[0], edge.label.y + 0.8, colours)


def ground(box: Box, theme: Theme) -> Shape:
    """Return the patch of paper behind a text."""
    return Shape(rounded(box, 4), True, theme.paper) if theme.is_transparent else Shape(box.corners, False, theme.paper)


def _legend_entry(entry: Caption, theme: Theme) -> Iterator[Mark]:
    x, y = entry.box.x, entry.box.centre[1]
    if theme.is_transparent:
        yield ground(Box.around(entry.box.centre, entry.box.width + 10, entry.box.height + 5), theme)
    if entry.kind is None:
        yield Text(x, y + 3.5, entry.text, FONTS[TextStyle.MEMBER], theme.muted, False)
    else:
        yield from legend_sample(entry.kind, entry.box._replace(width=30), theme)
        yield Text(x + 36, y + 3.3, entry.text, FONTS[TextStyle.NOTE], theme.muted, False)


def legend_sample(kind: NodeKind | EdgeKind | CellState, box: Box, theme: Theme) -> Iterator[Shape]:
    if isinstance(kind, NodeKind):
        yield _body(kind, box, theme.fill(kind), theme.outline(kind), 1)
        if kind is NodeKind.QUEUE:
            yield from _slats(box, 9, theme.outline(kind))
    elif isinstance(kind, CellState):
        yield _cell(kind, box, theme)
    else:
        start, end = (box.x, box.centre[1]), (box.right, box.centre[1])
        yield from arrow([start, start, end, end], theme.stroke(kind), 1.2, dashes_of(kind))
