"""How a diagram looks: colours for light and dark pages, fonts, and the stroke of each kind of edge."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from rabbitsim.render import palette
from rabbitsim.render.diagram.graph import SIGNS, Change, EdgeKind, Emphasis, NodeKind, TextStyle

# The legend's name and the dash pattern for each kind of edge. The patterns differ enough for printing in grey.
EDGE_STYLES: dict[EdgeKind, tuple[str, tuple[float, ...]]] = {
    EdgeKind.DEAD_LETTER: ("dead letters", (5, 3)),
    EdgeKind.ALTERNATE: ("alternate exchange", (7, 2.5, 1.5, 2.5)),
    EdgeKind.REPLY: ("reply", (1.5, 2.5)),
    EdgeKind.SHOVEL: ("shovel", (11, 3)),
    EdgeKind.FEDERATION: ("federation", (11, 3, 3, 3)),
    EdgeKind.DELAYED: ("after a TTL", (9, 2.5, 1.5, 2.5, 1.5, 2.5)),
    EdgeKind.POSSIBLE: ("depends on the message", (3, 3)),
    EdgeKind.LOST: ("", (1.5, 2.5)),
}
# Middle tones, which show on light and on dark paper. Red is left to dead letters.
SENDER_COLOURS = ("#2B8CCB", "#B8860B", "#C2609A", "#7F8A97", "#8B72E0", "#7C9A1E", "#1A9FB0", "#A9714B")
CHANGE_STYLES = {TextStyle(change): change for change in Change if change}


class Font(NamedTuple):
    size: float
    bold: bool = False

    @property
    def height(self) -> float:
        return self.size * 1.3


FONTS = {
    TextStyle.HEADING: Font(16, bold=True),
    TextStyle.TITLE: Font(12, bold=True),
    TextStyle.MEMBER: Font(10.5),
    TextStyle.KEY: Font(10.5),
    TextStyle.MISSED: Font(10.5),
    TextStyle.QUIET: Font(10.5),
    TextStyle.DETAIL: Font(9.5),
    TextStyle.NOTE: Font(9.5),
    TextStyle.PATH: Font(9.5),
    TextStyle.MARK: Font(9.5),
    TextStyle.COUNT: Font(9.5, bold=True),
    TextStyle.CELL: Font(8.5),
    **dict.fromkeys(CHANGE_STYLES, Font(10, bold=True)),
}


@cache
def mix(colour: str, other: str, share: float) -> str:
    """Return a blend of two colours, in which `colour` has this share, from 0 to 1."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(one * share + two * (1 - share)) for one, two in channels).hex().upper()


def is_dark(colour: str) -> bool:
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.299 * red + 0.587 * green + 0.114 * blue < 128


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    muted: str
    line: str
    blue: str
    red: str
    tint: float  # the share of a node's colour in its fill
    publisher: str
    exchange: str = palette.EXCHANGE
    queue: str = palette.QUEUE
    consumer: str = palette.CONSUMER
    is_transparent: bool = False  # the page shows through, so `paper` is only the ground of each text

    @property
    def background(self) -> str | None:
        return None if self.is_transparent else self.paper

    def outline(self, kind: NodeKind) -> str:
        borrowed = {NodeKind.SERVICE: self.consumer, NodeKind.SERVER: self.line, **dict.fromkeys(SIGNS, self.red)}
        colour: str = borrowed.get(kind) or getattr(self, kind)
        return colour

    def of_change(self, change: Change) -> str:
        colours = {Change.ADDED: palette.GREEN, Change.REMOVED: palette.VERMILION, Change.CHANGED: self.blue}
        return mix(colours[change], self.ink, 0.85)

    def fill(self, kind: NodeKind) -> str:
        return self.paper if kind in SIGNS else mix(self.outline(kind), self.paper, self.tint)

    def stroke(self, kind: EdgeKind, emphasis: Emphasis = Emphasis.PLAIN, change: Change = Change.NONE) -> str:
        if change:
            return self.of_change(change)
        special = {
            EdgeKind.DEAD_LETTER: self.red,
            EdgeKind.LOST: self.red,
            EdgeKind.REPLY: self.blue,
            EdgeKind.SHOVEL: palette.GREEN,
            EdgeKind.FEDERATION: mix(palette.PURPLE, self.ink, 0.85),
            EdgeKind.ALTERNATE: mix(self.exchange, self.ink, 0.75),
        }
        colour = special.get(kind, self.blue if emphasis is Emphasis.LIT else self.line)
        return self.dim(colour) if emphasis is Emphasis.DIM else colour

    def text(self, style: TextStyle) -> str:
        if style in CHANGE_STYLES:
            return self.of_change(CHANGE_STYLES[style])
        if style is TextStyle.MARK:
            return mix(self.red, self.ink, 0.8)
        if style is TextStyle.MISSED:
            return self.dim(self.ink)
        if style in (TextStyle.DETAIL, TextStyle.NOTE, TextStyle.PATH, TextStyle.QUIET):
            return self.muted
        return self.blue if style is TextStyle.COUNT else self.ink

    def dim(self, colour: str) -> str:
        return mix(colour, self.paper, 0.5)


THEMES = {
    "light": Theme("#FFFFFF", palette.INK, "#4F5B68", "#5F6B79", palette.BLUE, palette.VERMILION, 0.16, palette.BLUE),
    "dark": Theme("#0D1117", "#EEF2F6", "#B4BEC9", "#97A2AF", palette.SKY, "#F0803C", 0.22, palette.SKY),
}
# An image cannot tell which theme a site's own switch has chosen. So this theme needs no such knowledge: every text has
# its own light ground, and the lines are of a middle tone that shows on white and on black.
ANY_PAGE = replace(THEMES["light"], paper="#EEF1F4", line="#7F8A97", blue="#2B8CCB", tint=0.2, is_transparent=True)
