"""A long, low part of a picture is broken into rows, as text is. A page would shrink it until nobody could read it."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from rabbitsim.render.diagram.geometry import RADIUS, Box, Layout, Piece, Point, Sheet, cornered, halves, point_at

WIDEST, ROW = 1500.0, 1100.0  # points: a part that may stay in one row, and the row that is aimed at
SHAPE = 1.5  # the width of a good picture, over its height
WORTH_A_CUT = 550.0  # the width that justifies each edge which must be followed from one row to the next
NARROWEST, MOST_CUT = 700.0, 3  # of a picture that is broken for a small screen: its width, and the edges that go round
LANE, ROOM = 9.0, 16.0  # between two of those edges, and around them
BEFORE = 11.0  # a row starts this far before its first boxes, for the arrowheads


def rows_for(sheet: Sheet) -> int:
    if sheet.width <= WIDEST:
        return 1
    return min(math.ceil(sheet.width / ROW), round(math.sqrt(sheet.width / sheet.height / SHAPE)))


def in_two_rows(layout: Layout) -> Layout | None:
    """For a screen that is narrower than a picture in one row. None if there is no good place to break it."""
    sheet = Sheet(layout.width, layout.height, list(layout.nodes), list(layout.edges))
    if not NARROWEST < sheet.width <= WIDEST or (broken := in_rows(sheet, 2, MOST_CUT)) is sheet:
        return None
    return replace(layout, nodes=tuple(broken.nodes), edges=tuple(broken.edges))


def in_rows(sheet: Sheet, rows: int | None = None, most_cut: float | None = None) -> Sheet:
    cuts = _cuts(sheet, rows or rows_for(sheet), most_cut or min(8, sheet.width / WORTH_A_CUT))
    if not cuts:
        return sheet
    # By edge: its pieces, none of which crosses a cut, each with its row.
    ways = [
        [(bisect(cuts, point_at(piece, 0.5)[0]), piece) for piece in _pieces(edge.curve, cuts)] for edge in sheet.edges
    ]
    spans: list[list[float]] = [[] for _ in range(len(cuts) + 1)]  # by row: the heights at which it has something
    crossings: list[set[float]] = [set() for _ in cuts]  # by cut: the heights at which edges cross it
    for box in _boxes(sheet):
        spans[bisect(cuts, box.x)] += box.y, box.bottom
    for way in ways:
        for row, piece in way:
            spans[row] += piece[0][1], piece[3][1]
        for (row, piece), (next_row, _) in pairwise(way):
            if row != next_row:
                crossings[min(row, next_row)].add(round(piece[3][1]))

    indent, y = RADIUS + LANE * max(map(len, crossings)), 0.0
    shifts, gutters = [], []
    for left, span, crossing in zip([0, *cuts], spans, [*crossings, set()], strict=True):
        shifts.append((indent - left, y - min(span)))
        gutters.append(y + max(span) - min(span) + ROOM)
        y = gutters[-1] + LANE * (len(crossing) - 1) + ROOM

    def turn(cut: int, level: float) -> list[Point]:
        """From the end of one row to the start of the next. The higher an edge is, the wider it swings at first."""
        above = sorted(crossings[cut]).index(round(level))
        below = len(crossings[cut]) - 1 - above
        start, end = ((cuts[cut] + dx, level + dy) for dx, dy in shifts[cut : cut + 2])
        right, left, gutter = (
            start[0] + RADIUS + below * LANE,
            end[0] - RADIUS - above * LANE,
            gutters[cut] + below * LANE,
        )
        return cornered([start, (right, start[1]), (right, gutter), (left, gutter), (left, end[1]), end])

    def moved(box: Box, x: float) -> Box:
        return box.moved(*shifts[bisect(cuts, x)])

    whole = Sheet(
        max(right - left for left, right in pairwise([0, *cuts, sheet.width])) + 2 * indent, gutters[-1] - ROOM
    )
    whole.nodes = [replace(n, box=moved(n.box, n.box.x), room=moved(n.room, n.box.x)) for n in sheet.nodes]
    for edge, way in zip(sheet.edges, ways, strict=True):
        curve: list[Point] = []
        for (last_row, _), (row, piece) in pairwise([way[0], *way]):
            if row != last_row:
                curve += turn(min(row, last_row), piece[0][1])[:: 1 if row > last_row else -1][1:]
            curve += [(x + shifts[row][0], y + shifts[row][1]) for x, y in piece[1 if curve else 0 :]]
        whole.edges.append(replace(edge, curve=tuple(curve), label=edge.label and moved(edge.label, edge.label.x)))
    return whole


def _boxes(sheet: Sheet) -> list[Box]:
    nodes = (node.box._replace(height=node.box.height + node.stack) for node in sheet.nodes)
    return [*nodes, *(edge.label for edge in sheet.edges if edge.label)]


def _cuts(sheet: Sheet, rows: int, most_cut: float) -> list[float]:
    """Before a column of nodes, near an even share of the width, and through few edges."""
    if rows < 2:
        return []
    boxes, costs = _boxes(sheet), {}
    for x in sorted({node.box.x - BEFORE for node in sheet.nodes}):
        if x > 0 and not any(box.x - BEFORE + 0.1 < x < box.right for box in boxes):
            cut = {round(p[3][1]) for edge in sheet.edges for p in _pieces(edge.curve, [x]) if abs(p[3][0] - x) < 0.01}
            if len(cut) <= most_cut:
                costs[x] = 120 * len(cut)
    share = sheet.width / rows
    near = (
        [(cost + abs(x - n * share), x) for x, cost in costs.items() if abs(x - n * share) < share / 2]
        for n in range(1, rows)
    )
    return [min(choices)[1] for choices in near if choices]


def _pieces(curve: Sequence[Point], cuts: Sequence[float]) -> Iterator[Piece]:
    for start in range(0, len(curve) - 1, 3):
        piece = curve[start : start + 4]
        left, right = sorted((piece[0][0], piece[3][0]))
        for x in sorted((x for x in cuts if left + 0.01 < x < right - 0.01), reverse=piece[0][0] > piece[3][0]):
            first, piece = _split(piece, x)
            yield first
        yield piece


def _split(piece: Piece, x: float) -> tuple[Piece, Piece]:
    """Where it crosses a vertical line. No piece turns back."""
    low, high = 0.0, 1.0
    for _ in range(30):
        share = (low + high) / 2
        low, high = (share, high) if (point_at(piece, share)[0] < x) == (piece[0][0] < x) else (low, share)
    return halves(piece, low)
