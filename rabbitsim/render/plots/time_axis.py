"""Helpers for all plots over time: bins, stacked areas, a limited number of colours, and fault markers."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rabbitsim.analysis import series
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.series import Level
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import legend, literal

Entries = list[tuple[Any, str]]

COLOURS = [colour for colour in palette.SERIES if colour != palette.INK]
MAX_FAULT_LABELS = 6
OTHERS = "all others"


def time_unit(rows: Rows) -> tuple[int, str]:
    return (SECOND, "time (s)") if rows.run.end >= SECOND else (MILLISECOND, "time (ms)")


def mark_faults(ax: Axes, rows: Rows, unit: int) -> None:
    faults = series.faults(rows)
    left, right = ax.get_xlim()
    shaded_to = 0  # so that overlapping faults are shaded only once
    for fault in faults[:200]:
        ax.axvline(fault.start / unit, color=palette.FAULT, linewidth=1.2)
        if fault.end > shaded_to:
            start, shaded_to = max(fault.start, shaded_to), fault.end
            ax.axvspan(start / unit, shaded_to / unit, color=palette.FAULT, alpha=0.07, linewidth=0, zorder=0)
    if ax is not ax.figure.axes[0] and ax.get_shared_x_axes().joined(ax, ax.figure.axes[0]):
        return  # only the top panel labels the faults
    free_from = [-1.0, -1.0]  # where the free space starts in each of two rows of labels, as a fraction of the width
    for fault in faults[:MAX_FAULT_LABELS]:
        x, text = (fault.start / unit - left) / (right - left), literal(fault.label, 36)
        width = 0.0125 * len(text)
        begins = x if x + width < 1 else x - width
        row = next((row for row, free in enumerate(free_from) if begins > free), None)
        if row is not None and 0 <= x <= 1:
            free_from[row] = begins + width
            place: dict[str, Any] = {"ha": "left" if begins == x else "right", "va": "top", "transform": ax.transAxes}
            ax.text(x, 0.99 - 0.08 * row, f" {text} ", color=palette.FAULT, fontsize=9, **place)


def busiest_labels(labels: dict[str, str], sizes: Counter[str], limit: int) -> dict[str, str]:
    """Return the labels with only the busiest kept, and all the rest replaced by OTHERS."""
    totals = Counter[str]()
    for name, label in labels.items():
        totals[label] += sizes[name]
    kept = dict(totals.most_common(limit if len(totals) <= limit else limit - 1))
    return {name: label if label in kept else OTHERS for name, label in labels.items()}


def colours_of(labels: dict[str, str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(labels.values()), COLOURS, strict=False))


def rate_edges(rows: Rows) -> Array:
    counts = rows.tally(lambda fact: fact.kind)
    return series.bin_edges(rows.run.end, max(counts[Kind.PUBLISHED], len(rows.completions)))


def level_edges(rows: Rows, levels: list[Level]) -> Array:
    """Return the time of every change or, if there are many, bin edges, so that the plot is not a mass of spikes."""
    if sum(len(level.times) for level in levels) > 300:
        return series.bin_edges(rows.run.end, len(rows.due) * 4)
    return np.unique(np.concatenate([[0, max(rows.run.end, 1)], *(level.times for level in levels)]))


def stack(
    ax: Axes, rows: Rows, edges: Array, parts: dict[str, Array], colours: dict[str, str]
) -> tuple[Entries, Array]:
    """Draw stacked areas, so that equal areas cannot hide each other. Return the legend entries and the total."""
    entries: Entries = []
    total = np.zeros(len(edges) - 1)
    for name, values in parts.items():
        area = ax.stairs(
            total + values, edges / time_unit(rows)[0], baseline=total, fill=True, color=colours[name], lw=0
        )
        area.set_alpha(0.8)
        entries.insert(0, (area, literal(name)))
        total = total + values
    return entries, total


def finish(ax: Axes, rows: Rows, entries: Entries) -> None:
    unit, label = time_unit(rows)
    ax.set_xlabel(label)
    ax.set_xlim(0, max(rows.run.end, 1) / unit)
    mark_faults(ax, rows, unit)
    legend(ax, entries)
