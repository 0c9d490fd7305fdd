"""A laid-out diagram as frozen values, in points from the top left. Every picture is drawn from these values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from rabbitsim.model.topology import Binding
from rabbitsim.render.diagram.graph import Change, EdgeKind, Emphasis, Line, NodeKind, NodeState, Word

Point = tuple[float, float]
Piece = Sequence[Point]  # one cubic Bézier

MARGIN = 14.0
RADIUS = 12.0  # the corner radius of an edge that turns back
TIP = 11.0  # how far the pointed end of a publisher or an exchange sticks out
SLATS = 14.0  # the width of the bars at a queue's head
STACK = 6.0  # a folded node is drawn as a stack of boxes. This is how far the stack sticks out
CELLS, CELL_WIDTH, CELL_HEIGHT, CELL_GAP = 6, 36.0, 17.0, 2.0  # a live queue shows each message in a cell


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
        return cls(centre[0] - width / 2, centre[1] - height / 2, width, height)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def corners(self) -> list[Point]:
        return [(self.x, self.y), (self.right, self.y), (self.right, self.bottom), (self.x, self.bottom)]

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)


class Direction(Word):
    """Which way messages flow on the page."""

    RIGHT = "right"
    DOWN = "down"

    def turned(self, pair: tuple[float, float]) -> tuple[float, float]:
        """Convert (x, y) on the page to (along the flow, across the flow), or back. This works for sizes too."""
        return pair if self is Direction.RIGHT else (pair[1], pair[0])


class Spacing(NamedTuple):
    """How much space a layout leaves between its boxes. The default is for a printed diagram."""

    along: float = 26.0  # between two columns, if all the edges there are horizontal
    bend: float = 2.8  # a bend adds this much to `along`, times the square root of the bend's height
    across: float = 14.4  # between two boxes in a column
    berth: tuple[float, float] | None = None  # the free space on each edge for a message that travels there
    is_one_column: bool = False  # unconnected parts are laid out separately, and stand one below the other


class CellState(Word):
    READY = "ready"
    UNACKED = "unacked"
    MORE = "more"  # stands for the messages that have no cell
    FREE = "free"


class Cell(NamedTuple):
    """The place for one message in a live queue. Cells are listed from the head of the queue."""

    state: CellState
    text: str = ""


@dataclass(frozen=True, slots=True)
class PlacedNode:
    kind: NodeKind
    members: tuple[str, ...]  # its name, or several names if it is folded
    vhost: str
    box: Box
    lines: tuple[Line, ...]  # at the top of the box
    room: Box  # the free space below the lines
    state: NodeState = NodeState.REAL
    emphasis: Emphasis = Emphasis.PLAIN
    cells: tuple[Cell, ...] = ()
    change: Change = Change.NONE
    mirrored: bool = False  # a queue on the way back, which has its head at the left

    @property
    def stack(self) -> float:
        """Return how far the stack behind a folded node sticks out, to the right and below."""
        return STACK if len(self.members) > 1 else 0

    def moved(self, dx: float, dy: float) -> "PlacedNode":
        return replace(self, box=self.box.moved(dx, dy), room=self.room.moved(dx, dy))

    def widened(self, width: float) -> "PlacedNode":
        room = self.room._replace(width=self.room.width + (width - self.box.width))
        return replace(self, box=self.box._replace(width=width), room=room)


@dataclass(frozen=True, slots=True)
class PlacedEdge:
    kind: EdgeKind
    source: int  # an index into the nodes
    target: int
    curve: tuple[Point, ...]  # from source to arrow tip: a start point, then three points for each cubic Bézier
    lines: tuple[Line, ...]
    label: Box | None  # a label that lies on the curve hides that part of it
    bindings: tuple[Binding, ...] = ()
    messages: int | None = None
    emphasis: Emphasis = Emphasis.PLAIN
    change: Change = Change.NONE
    middle: Point = (0, 0)  # the point of the curve that is at the label. In a player, messages rest here

    def moved(self, dx: float, dy: float) -> "PlacedEdge":
        curve = tuple((x + dx, y + dy) for x, y in self.curve)
        middle = self.middle[0] + dx, self.middle[1] + dy
        return replace(self, curve=curve, label=self.label and self.label.moved(dx, dy), middle=middle)


@dataclass(frozen=True, slots=True)
class Caption:
    """A vhost's frame, or an entry in the legend."""

    kind: NodeKind | EdgeKind | CellState | None  # a legend entry shows a sample of this kind
    text: str
    box: Box


@dataclass(frozen=True, slots=True)
class Layout:
    width: float
    height: float
    nodes: tuple[PlacedNode, ...]
    edges: tuple[PlacedEdge, ...]
    frames: tuple[Caption, ...]
    legend: tuple[Caption, ...]
    direction: Direction = Direction.RIGHT
    heading: tuple[Line, ...] = ()  # at the top left, inside the margin


@dataclass
class Sheet:
    """A part of the picture, which can be pasted into a larger sheet."""

    width: float = 0
    height: float = 0
    nodes: list[PlacedNode] = field(default_factory=list)
    edges: list[PlacedEdge] = field(default_factory=list)

    def paste(self, part: "Sheet", x: float, y: float) -> None:
        first = len(self.nodes)
        self.nodes += [node.moved(x, y) for node in part.nodes]
        for edge in part.edges:
            self.edges.append(replace(edge.moved(x, y), source=edge.source + first, target=edge.target + first))
        self.width, self.height = max(self.width, x + part.width), max(self.height, y + part.height)

    def paste_below(self, part: "Sheet", gap: float) -> None:
        self.paste(part, 0, self.height + gap if self.height else 0)


def outline(kind: NodeKind, box: Box) -> list[Point]:
    """Return the corners of a node's shape, clockwise. Each shape touches the middle of all four sides of its box."""
    x, y, right, bottom, middle = box.x, box.y, box.right, box.bottom, box.centre[1]
    tip = min(TIP, box.height / 2.4)
    if kind is NodeKind.PUBLISHER:
        return [(x, y), (right - tip, y), (right, middle), (right - tip, bottom), (x, bottom)]
    if kind is NodeKind.EXCHANGE:
        top = [(x, middle), (x + tip, y), (right - tip, y)]
        return [*top, (right, middle), (right - tip, bottom), (x + tip, bottom)]
    if kind is NodeKind.LOST:  # a stop sign
        top = [(x, y + 8), (x + 8, y), (right - 8, y), (right, y + 8)]
        return [*top, (right, bottom - 8), (right - 8, bottom), (x + 8, bottom), (x, bottom - 8)]
    return box.corners


def corner_radius(kind: NodeKind, box: Box) -> float:
    return min(box.height / 2, {NodeKind.CONSUMER: 18, NodeKind.SERVICE: 8}.get(kind, 0))


def contains(kind: NodeKind, box: Box, point: Point) -> bool:
    x, y = point
    if radius := corner_radius(kind, box):
        nearest = min(max(x, box.x + radius), box.right - radius), min(max(y, box.y + radius), box.bottom - radius)
        return math.dist(point, nearest) <= radius
    corners = outline(kind, box)
    sides = zip(corners, [*corners[1:], corners[0]], strict=True)
    return all((x2 - x1) * (y - y1) >= (y2 - y1) * (x - x1) for (x1, y1), (x2, y2) in sides)


def towards(start: Point, end: Point, fraction: float) -> Point:
    return start[0] + (end[0] - start[0]) * fraction, start[1] + (end[1] - start[1]) * fraction


def cornered(points: Sequence[Point]) -> list[Point]:
    """Return a curve of straight lines through these points, with rounded corners."""
    curve = [points[0]]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        start, end = (
            towards(corner, other, min(0.5, RADIUS / (math.dist(corner, other) or 1))) for other in (before, after)
        )
        curve += [curve[-1], start, start, towards(start, corner, 0.55), towards(end, corner, 0.55), end]
    return [*curve, curve[-1], points[-1], points[-1]]


def split_at(piece: Piece, fraction: float) -> tuple[Piece, Piece]:
    """Split a Bézier curve in two at `fraction` (0 to 1), by De Casteljau's algorithm."""
    rounds = [piece]
    while len(rounds[-1]) > 1:
        rounds.append([towards(one, other, fraction) for one, other in pairwise(rounds[-1])])
    return [points[0] for points in rounds], [points[-1] for points in reversed(rounds)]


def point_at(piece: Piece, fraction: float) -> Point:
    return split_at(piece, fraction)[1][0]
