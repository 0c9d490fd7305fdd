"""Draws a chart over time: its series, its marks and its legend."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rabbitsim.render import palette
from rabbitsim.render.charts.chart import Chart, Dashes, Key, Mark, Role, Series, Shape, TimeAxis, top_of
from rabbitsim.render.plots.axes import legend, literal

LINE_STYLES: dict[Dashes, Any] = {Dashes.SOLID: "-", Dashes.DASHED: "--", Dashes.DOTTED: ":", Dashes.DASH_DOT: "-."}
AREA_OPACITY = 0.8
MAX_MARK_LABELS = 6
LABEL_HEIGHT = 0.08  # of the axes
NARROWEST_OUTAGE = 0.01  # of the axis, so that an outage of a few milliseconds still shows
STRIP_HEIGHT = 0.035  # of the axes
STRIP_PATTERNS: tuple[dict[str, Any], ...] = (
    {"facecolor": "white", "hatch": "//////"},
    {"facecolor": palette.INK},
    {"facecolor": palette.INK, "alpha": 0.4},
)


class LabelBox(NamedTuple):
    """The room that a mark's label takes, in fractions of the axes."""

    left: float
    right: float
    top: float


def draw_curves(ax: Axes, chart: Chart, x: TimeAxis) -> None:
    per_second, label = (1, "time (s)") if x.end >= 1 else (1000, "time (ms)")
    ax.set(xlabel=label, xlim=(x.start * per_second, x.end * per_second))
    for each in chart.series:
        _draw_series(ax, each, per_second)
    faults = [mark for mark in chart.marks if mark.role is Role.FAULT]
    _shade_faults(ax, faults, per_second)
    outages = _outage_strips(ax, [mark for mark in chart.marks if mark.role is Role.OUTAGE], x, per_second)
    top, labels = ax.figure.axes[0], []
    if ax is top or not ax.get_shared_x_axes().joined(ax, top):  # of stacked panels, only the top panel has labels
        labelled = [mark for mark in chart.marks if mark.role is not Role.OUTAGE][:MAX_MARK_LABELS]
        labels = _label_marks(ax, labelled, x, 0.99 - STRIP_HEIGHT * len(outages))
    for fault in faults:
        for bottom, end in _between_labels(_across(fault, x), labels):
            ax.axvline(fault.start * per_second, bottom, end, color=palette.FAULT, linewidth=1.2)
    legend(ax, [*((_sample(key), literal(key.name)) for key in chart.legend), *outages])


def _draw_series(ax: Axes, series: Series, per_second: int) -> None:
    colour, dashes = series.colour, LINE_STYLES[series.dashes]
    if series.times is None:
        ax.axhline(series.values[0], color=colour, linestyle=dashes, linewidth=1)
        return
    x, low = series.times * per_second, series.values if series.low is None else series.low
    match series.shape:
        case Shape.AREA:
            ax.stairs(top_of(series), x, baseline=low, fill=True, color=colour, alpha=AREA_OPACITY, linewidth=0)
        case Shape.STEPS:
            ax.stairs(series.values, x, baseline=None, color=colour, linestyle=dashes, linewidth=1.7)
        case Shape.LINE:
            ax.fill_between(x, low, top_of(series), color=colour, alpha=0.18, linewidth=0)
            ax.plot(x, series.values, ".-", color=colour, linewidth=1.6, markersize=3)
        case Shape.DOTS:
            ax.plot(x, series.values, "o", color=colour, markersize=3.5)
        case Shape.CUTS:
            ax.vlines(x, low, top_of(series), color=colour, linewidth=0.8)


def _sample(key: Key) -> Artist:
    if key.shape is Shape.AREA:
        return Patch(color=key.colour, alpha=AREA_OPACITY, linewidth=0)
    if key.shape is Shape.DOTS:
        return Line2D([], [], color=key.colour, linestyle="", marker="o", markersize=3.5)
    return Line2D([], [], color=key.colour, linestyle=LINE_STYLES[key.dashes])


def _shade_faults(ax: Axes, faults: Sequence[Mark], per_second: int) -> None:
    shaded_to = 0.0  # so that overlapping faults are shaded only once
    for fault in faults:
        if fault.end > shaded_to:
            start, shaded_to = max(fault.start, shaded_to), fault.end
            ax.axvspan(start * per_second, shaded_to * per_second, color=palette.FAULT, alpha=0.07, lw=0, zorder=0)


def _outage_strips(ax: Axes, outages: Sequence[Mark], axis: TimeAxis, per_second: int) -> list[tuple[Artist, str]]:
    """Draw the outages as strips along the top, where they hide no traffic. Return their entries for the legend."""
    entries: list[tuple[Artist, str]] = []
    for index, label in enumerate(dict.fromkeys(each.label for each in outages)):
        look, top = {"edgecolor": palette.INK, "lw": 0, **STRIP_PATTERNS[index]}, 1 - STRIP_HEIGHT * index
        for outage in (each for each in outages if each.label == label):
            end = max(outage.end, outage.start + NARROWEST_OUTAGE * (axis.end - axis.start))
            ax.axvspan(outage.start * per_second, end * per_second, top - 0.85 * STRIP_HEIGHT, top, **look)
        who, word, length = label.rpartition("unavailable, ")
        entries.append((Patch(**look), f"{literal(who.strip(), 40)}\n{word}{length}"))
    return entries


def _across(mark: Mark, axis: TimeAxis) -> float:
    """Return where a mark starts, as a fraction of the width."""
    return (mark.start - axis.start) / (axis.end - axis.start)


def _label_marks(ax: Axes, marks: Sequence[Mark], axis: TimeAxis, top: float) -> list[LabelBox]:
    free_from = [-1.0, -1.0]  # where the free space starts in each of two rows of labels, as a fraction of the width
    labels = []
    for mark in sorted(marks, key=lambda mark: mark.start):
        x, text = _across(mark, axis), literal(mark.label, 36)
        width = 0.0125 * len(text)
        left, right = (x, x + width) if x + width < 1 else (x - width, x)
        row = next((row for row, free in enumerate(free_from) if left > free), None)
        if row is not None and 0 <= x <= 1:
            free_from[row] = right
            labels.append(LabelBox(left, right, top - LABEL_HEIGHT * row))
            place: dict[str, Any] = {"ha": "left" if left == x else "right", "va": "top", "transform": ax.transAxes}
            colour = palette.FAULT if mark.role is Role.FAULT else palette.INK
            ax.text(x, labels[-1].top, f" {text} ", color=colour, fontsize=9, **place)
    return labels


def _between_labels(x: float, labels: Sequence[LabelBox]) -> Iterator[tuple[float, float]]:
    """Yield the bottom and the top of each piece of a vertical line, which has a gap wherever it would cross a label.

    A patch behind the label would hide the line too, but it would also hide the peak that often follows a fault.
    """
    bottom = 0.0
    for top in sorted(label.top for label in labels if label.left < x < label.right):
        if top - bottom > 1.1 * LABEL_HEIGHT:  # no piece fits between two rows of labels
            yield bottom, top - LABEL_HEIGHT
        bottom = top
    yield bottom, 1
