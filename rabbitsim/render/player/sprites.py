"""All that changes on top of the diagram is one kind of thing: a rounded box with a text, in a named style."""

from typing import NamedTuple

from rabbitsim.render import palette
from rabbitsim.render.diagram.geometry import Box, Point
from rabbitsim.render.diagram.themes import Theme, mix

RADIUS = 3.0


class Sprite(NamedTuple):
    box: Box
    style: str
    text: str = ""
    message: int = 0  # the message that a click on the sprite follows

    def at(self, centre: Point) -> "Sprite":
        return self._replace(box=Box.around(centre, self.box.width, self.box.height))


class Style(NamedTuple):
    fill: str | None
    stroke: str | None
    ink: str
    dashed: bool = False
    size: float = 10
    bold: bool = True
    centred: bool = True


def styles(theme: Theme) -> dict[str, Style]:
    """Every style by name, in the order in which sprites are drawn: from back to front."""

    def solid(colour: str) -> Style:
        return Style(mix(colour, "#FFFFFF", 0.62), mix(colour, palette.INK, 0.6), palette.INK)

    def hollow(colour: str) -> Style:
        return Style(mix(colour, theme.paper, 0.2), mix(colour, theme.ink, 0.75), theme.ink, dashed=True)

    return {
        "free": Style(theme.paper, mix(theme.line, theme.paper, 0.35), theme.ink),
        "depth": Style(palette.READY, None, theme.ink),
        "note": Style(None, None, theme.muted, bold=False),
        "legend": Style(None, None, theme.muted, size=9.5, bold=False, centred=False),
        "count": Style(None, None, theme.ink, size=10.5),
        "trouble": Style(None, None, theme.red),
        "focus": Style(theme.ink, None, theme.ink),  # a ring behind the message that a step is about
        "more": Style(theme.paper, theme.line, theme.ink, size=8, bold=False),
        "unacked": hollow(palette.UNACKED),
        "reserved": hollow(palette.IN_FLIGHT),
        "ready": solid(palette.READY),
        "buffered": solid(palette.BUFFERED),
        "handling": solid(palette.HANDLING),
        "in flight": solid(palette.IN_FLIGHT),
        "good": Style(mix(palette.GREEN, palette.INK, 0.75), theme.paper, "#FFFFFF"),
        "bad": Style(mix(palette.FAULT, palette.INK, 0.88), theme.paper, "#FFFFFF"),
    }
