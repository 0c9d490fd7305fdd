"""Lanes side by side, steps from top to bottom, and the time of each step in the left margin."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from rabbitsim.analysis.formatting import span
from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.captions import wrapped
from rabbitsim.render.diagram.geometry import MARGIN, Box, PlacedNode
from rabbitsim.render.diagram.graph import EdgeKind, GraphNode, Id, Line, NodeKind, TextStyle
from rabbitsim.render.diagram.layout import sized
from rabbitsim.render.diagram.scene import (
    Mark,
    Scene,
    Shape,
    Text,
    arrow,
    dashes_of,
    heading_marks,
    node_marks,
    rounded,
    stacked,
)
from rabbitsim.render.diagram.themes import FONTS, Theme, mix
from rabbitsim.render.sequence.folding import Block
from rabbitsim.render.sequence.steps import Step
from rabbitsim.text import printable

TIME_AXIS = "elapsed"
GAP, PADDING = 14.0, 5.0
WIDEST_NOTE, WIDEST_LABEL = 26, 30  # characters


def lines_of(step: Step) -> list[Line]:
    if step.target:
        return wrapped(step.text, TextStyle.KEY, WIDEST_LABEL)
    lines = textwrap.wrap(printable(step.text), WIDEST_NOTE, break_long_words=False, break_on_hyphens=False)
    return [piece for line in lines for piece in wrapped(line, TextStyle.DETAIL, WIDEST_NOTE)]


def times_of(blocks: Sequence[Block]) -> Iterator[str]:
    """Yield each step's time as text, or "" if the text is the same as for the previous step."""
    last = ""
    for step in (step for block in blocks for step in block.steps):
        yield "" if span(step.time) == last else span(step.time)
        last = span(step.time)


def lay_out(
    lanes: Sequence[GraphNode], blocks: Sequence[Block], heading: Sequence[Line], theme: Theme, description: str
) -> Scene:
    heads = {lane.id: sized(lane, "") for lane in lanes}
    steps = [step for block in blocks for step in block.steps]
    left = MARGIN + max(font_metrics.width(time, TextStyle.NOTE) for time in (TIME_AXIS, *times_of(blocks))) + GAP
    widths = {lane: head.box.width for lane, head in heads.items()}
    centres, right = _lane_centres(widths, steps, left)
    heading_width, heading_height = font_metrics.extent(heading)
    top = MARGIN + heading_height + GAP + max(head.box.height for head in heads.values())  # where the lanes begin

    marks: list[Mark] = []
    times, y = times_of(blocks), top + GAP / 2
    for block in blocks:
        start, y = y + PADDING, y + (24 if block.loop else 0)
        for step in block.steps:
            drawn, level, y = _step(step, centres, y + PADDING, theme)
            marks += drawn
            if time := next(times):
                marks.append(Text(MARGIN, level + 3.3, time, FONTS[TextStyle.NOTE], theme.muted, False))
        if block.loop:
            y += 2 * PADDING
            right = max(right, left + font_metrics.width(block.loop, TextStyle.COUNT) + 2 * GAP)
            marks += _loop(block.loop, Box(left - PADDING, start, right - left + 2 * PADDING, y - start), theme)
            y += PADDING

    behind: list[Mark] = list(heading_marks(heading, theme))
    behind.append(Text(MARGIN, top, TIME_AXIS, FONTS[TextStyle.NOTE], theme.muted, False))
    for lane, head in heads.items():
        behind += _lane(head.moved(centres[lane] - head.box.width / 2, top - head.box.height), y + GAP, theme)
    width = max(right + PADDING, MARGIN + heading_width) + MARGIN
    return Scene(math.ceil(width), math.ceil(y + GAP + MARGIN), theme.paper, [*behind, *marks], description)


def _lane(head: PlacedNode, bottom: float, theme: Theme) -> Iterator[Mark]:
    x, colour = head.box.centre[0], mix(theme.outline(head.kind), theme.paper, 0.55)
    yield Shape([(x, head.box.bottom), (x, bottom)], False, None, colour, 1.4)
    yield from node_marks(head, theme, padding=GAP / 2) if head.kind is NodeKind.SERVER else node_marks(head, theme)


def _lane_centres(widths: Mapping[Id, float], steps: Sequence[Step], left: float) -> tuple[dict[Id, float], float]:
    """Return each lane's centre and the last lane's right edge, spaced so that every note and label fits."""
    notes = dict.fromkeys(widths, 0.0)
    labels: dict[frozenset[Id], float] = {}
    for step in steps:
        width = font_metrics.extent(lines_of(step))[0] + 2 * PADDING
        if step.target:
            ends = frozenset((step.source, step.target))
            labels[ends] = max(labels.get(ends, 0), width + GAP)
        else:
            notes[step.source] = max(notes[step.source], width)
    centres: dict[Id, float] = {}
    for lane, width in widths.items():
        least = [left + max(width, notes[lane]) / 2]
        for other, x in centres.items():
            least += [x + (widths[other] + width) / 2 + GAP, x + max(notes[other], notes[lane]) / 2 + GAP]
            least.append(x + labels.get(frozenset((other, lane)), 0))
        centres[lane] = max(least)
    return centres, max(x + max(widths[lane], notes[lane]) / 2 for lane, x in centres.items())


def _step(step: Step, centres: Mapping[Id, float], top: float, theme: Theme) -> tuple[list[Mark], float, float]:
    """Return a step's marks, the y at which the step happens, and the y of its bottom edge."""
    lines, x = lines_of(step), centres[step.source]
    width, height = font_metrics.extent(lines)
    colour, inks = theme.stroke(step.path), [theme.ink] * len(lines)
    if not step.target or step.target == step.source:
        box = Box(x - width / 2 - PADDING, top + 2, width + 2 * PADDING, height + 2 * PADDING - 2)
        note = Shape(rounded(box, 3), True, mix(colour, theme.paper, 0.1), colour, 0.9)
        return [note, *stacked(lines, x, box.y + PADDING - 1.5, inks)], box.centre[1], box.bottom
    # The label is at the start of the arrow, and hides any lane that it crosses.
    end, level = centres[step.target], top + height + 4
    box = Box.around((x + math.copysign(width / 2 + 2 * PADDING, end - x), top + height / 2), width + 4, height)
    line = arrow([(x, level), (x, level), (end, level), (end, level)], colour, 1.3, dashes_of(step.path))
    backing = Shape(box.corners, False, theme.paper)
    return [backing, *stacked(lines, box.centre[0], top, inks), *line], level, level + 3


def _loop(text: str, box: Box, theme: Theme) -> Iterator[Mark]:
    tab = Box(box.x, box.y, font_metrics.width(text, TextStyle.COUNT) + 3 * PADDING, 17)
    yield Shape([*box.corners, box.corners[0]], False, None, theme.stroke(EdgeKind.PUBLISH), 0.9)
    yield Shape(tab.corners, False, mix(theme.line, theme.paper, 0.15), theme.line, 0.9)
    yield Text(tab.centre[0], tab.y + 12, text, FONTS[TextStyle.COUNT], theme.ink)
