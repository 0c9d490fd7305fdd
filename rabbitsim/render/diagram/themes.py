"""How a diagram looks: colours for light and dark pages, type sizes, and the stroke of each kind of edge."""

from dataclasses import dataclass
from typing import NamedTuple

from rabbitsim.render import palette

NODE_COLOURS = {
    "publisher": palette.PUBLISHER,
    "exchange": palette.EXCHANGE,
    "queue": palette.QUEUE,
    "consumer": palette.CONSUMER,
    "lost": palette.FAULT,
}
# What the legend calls each kind of edge, and its dashes. The pattern alone tells them apart, for print in grey.
EDGE_STYLES: dict[str, tuple[str, tuple[float, ...]]] = {
    "dead-letter": ("dead letters", (5, 3)),
    "alternate": ("alternate exchange", (7, 2.5, 1.5, 2.5)),
    "reply": ("reply", (1.5, 2.5)),
    "shovel": ("shovel", (11, 3)),
    "lost": ("", (1.5, 2.5)),
}


class Type(NamedTuple):
    size: float
    bold: bool = False

    @property
    def height(self) -> float:
        return self.size * 1.3


TYPES = {
    "title": Type(12, bold=True),
    "member": Type(10.5),
    "key": Type(10.5),
    "missed": Type(10.5),
    "detail": Type(9.5),
    "note": Type(9.5),
    "count": Type(9.5, bold=True),
    "cell": Type(8.5),
}


def mix(colour: str, other: str, share: float) -> str:
    """`share` of the first colour, and the rest of the other."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(one * share + two * (1 - share)) for one, two in channels).hex().upper()


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    muted: str
    line: str
    blue: str
    red: str
    tint: float  # how much of its colour fills a node

    def outline(self, kind: str) -> str:
        return self.blue if kind == "publisher" else NODE_COLOURS[kind]

    def fill(self, kind: str) -> str:
        return self.paper if kind == "lost" else mix(self.outline(kind), self.paper, self.tint)

    def stroke(self, edge_kind: str) -> str:
        special = {"dead-letter": self.red, "lost": self.red, "reply": self.blue, "shovel": palette.GREEN}
        return {**special, "alternate": mix(palette.ORANGE, self.ink, 0.75)}.get(edge_kind, self.line)

    def text(self, style: str) -> str:
        if style == "missed":
            return self.dim(self.ink)
        return {"detail": self.muted, "note": self.muted, "count": self.blue}.get(style, self.ink)

    def dim(self, colour: str) -> str:
        return mix(colour, self.paper, 0.5)


THEMES = {
    "light": Theme("#FFFFFF", palette.INK, "#4F5B68", "#5F6B79", palette.BLUE, palette.VERMILION, 0.16),
    "dark": Theme("#0D1117", "#EEF2F6", "#B4BEC9", "#97A2AF", palette.SKY, "#F0803C", 0.22),
}
