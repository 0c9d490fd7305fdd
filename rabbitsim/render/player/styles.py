"""What depends on the theme: the SVG of the diagram's parts, and the styles of the sprites that change on top."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from rabbitsim.render import palette
from rabbitsim.render.diagram.scene import Mark, Shape, Text
from rabbitsim.render.diagram.svg import mark_to_svg
from rabbitsim.render.diagram.themes import THEMES, Theme, mix
from rabbitsim.render.player.moves import Json

Part = TypeVar("Part")


def drawn(draw: Callable[[Part, Theme], Iterable[Mark]], plain: Part, lit: Part) -> Json:
    """Return for each theme the shapes of a part's two looks, and the lines of text that both looks share."""

    def in_theme(theme: Theme) -> Json:
        marks = list(draw(plain, theme))
        lines = [mark_to_svg(mark) for mark in marks if isinstance(mark, Text)]
        return {"plain": svg_of_shapes(marks), "lit": svg_of_shapes(draw(lit, theme)), "lines": lines}

    return {name: in_theme(theme) for name, theme in THEMES.items()}


def svg_of_shapes(marks: Iterable[Mark]) -> str:
    return "".join(mark_to_svg(mark) for mark in marks if isinstance(mark, Shape))


class Style(NamedTuple):
    fill: str | None
    stroke: str | None
    ink: str
    dashed: bool = False
    bold: bool = False


def styles(theme: Theme) -> dict[str, Style]:
    """Return every style by name, in the order in which sprites are drawn: from back to front."""

    def solid(colour: str) -> Style:
        return Style(mix(colour, "#FFFFFF", 0.62), mix(colour, palette.INK, 0.6), palette.INK)

    def hollow(colour: str) -> Style:
        return Style(mix(colour, theme.paper, 0.2), mix(colour, theme.ink, 0.75), theme.ink, dashed=True)

    def channel(colour: str) -> Style:
        return Style(mix(colour, theme.paper, 0.18), mix(colour, theme.paper, 0.75), theme.ink)

    def trip(colour: str) -> Style:
        """The stroke is also the colour of the round trip's arrows, so it has to stand out from the paper."""
        return solid(colour)._replace(stroke=mix(colour, theme.ink, 0.75))

    def tinted(colour: str, share: float, dashed: bool = False) -> Style:
        return Style(mix(colour, theme.paper, share), colour, theme.ink, dashed)

    return {
        "host": tinted(theme.line, 0.12),  # a node of a cluster
        "host down": tinted(theme.red, 0.04, dashed=True),
        "host unwell": tinted(theme.red, 0.16),
        "band": tinted(theme.queue, 0.14),  # a queue's row across the nodes
        "band stopped": tinted(theme.red, 0.3),
        "publisher": tinted(theme.publisher, theme.tint),
        "consumer": tinted(theme.consumer, theme.tint),
        "leader": tinted(theme.queue, 0.5)._replace(stroke=mix(theme.queue, theme.ink, 0.5)),
        "follower": tinted(theme.queue, 0.06),
        "candidate": tinted(palette.ORANGE, 0.3),
        "absent": tinted(theme.line, 0, dashed=True),
        "empty": Style(mix(theme.queue, theme.paper, 0.2), None, theme.ink),
        "free": Style(theme.paper, mix(theme.line, theme.paper, 0.35), theme.ink),
        "no connection": Style(theme.paper, mix(theme.line, theme.paper, 0.45), theme.ink, dashed=True),
        "connecting": tinted(theme.line, 0.14, dashed=True),
        "connection": tinted(theme.line, 0.42),
        "channel": channel(theme.blue),
        "channels": channel(theme.blue)._replace(stroke=None),  # their count, which lies on them
        "leaked channel": channel(theme.red),
        "leaked channels": channel(theme.red)._replace(stroke=None),
        "load to come": Style(mix(theme.line, theme.paper, 0.2), None, theme.ink),
        "load": Style(theme.line, None, theme.ink),
        "high load": Style(theme.red, None, theme.ink),
        "label": Style(None, None, theme.ink),
        "quiet label": Style(None, None, theme.muted),
        "depth": Style(palette.READY, None, theme.ink),
        "note": Style(None, None, theme.muted),
        "count": Style(None, None, theme.ink),
        "title": Style(None, None, theme.ink, bold=True),
        "well": Style(None, None, mix(palette.GREEN, theme.ink, 0.65), bold=True),
        "warning": Style(None, None, mix(theme.red, theme.ink, 0.85), bold=True),
        "trouble": Style(None, None, theme.red),
        "focus": Style(theme.ink, None, theme.ink),  # a ring behind the message that a step is about
        "more": Style(theme.paper, theme.line, theme.ink),
        "unacked": hollow(palette.UNACKED),
        "reserved": hollow(palette.IN_FLIGHT),
        "delayed": hollow(palette.READY),
        "held": hollow(palette.FAULT),
        "rate": Style(theme.paper, None, theme.blue, bold=True),
        "ready": solid(palette.READY),
        "buffered": solid(palette.BUFFERED),
        "handling": solid(palette.HANDLING),
        "in flight": solid(palette.IN_FLIGHT),
        "trip to come": Style(theme.paper, mix(theme.line, theme.paper, 0.7), theme.ink),
        "trip": trip(palette.ORANGE),
        "local trip": trip(palette.GREEN),
        "good": Style(mix(palette.GREEN, palette.INK, 0.75), theme.paper, "#FFFFFF", bold=True),
        "bad": Style(mix(palette.FAULT, palette.INK, 0.88), theme.paper, "#FFFFFF", bold=True),
    }
