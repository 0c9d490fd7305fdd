"""The figure of a comparison: four panels, each with the compared settings on its x axis."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rabbitsim.analysis.formatting import milliseconds, number
from rabbitsim.analysis.ranking import FEW_UNFINISHED
from rabbitsim.analysis.summary import Json
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import Plot, literal, new_plot, scale_to, style
from rabbitsim.render.plots.time_axis import COLOURS, OTHERS

Rows = Sequence[Json]
MAX_VALUE_LABELS = 9


def figure(rows: Rows, x_label: str, chosen: Rows) -> Plot:
    plot = new_plot(6.6, width=10)
    (first, second), (third, fourth) = axes = plot.subplots(2, 2)
    if all("stored" in row for row in rows):
        _bars(first, rows, "Outcome", "messages", {"stored": "stored", "given_up": "given up"})
        _bars(second, rows, "Effort", "count", {"attempts": "attempts", "database_writes": "database writes"})
        _bars(third, rows, "Latency", "latency", {"dependent_p50_ms": "p50", "dependent_p99_ms": "p99"})
        _bars(fourth, rows, "Delay to healthy messages", "p50 latency", {"healthy_p50_ms": ""})
    else:
        _bars(first, rows, "Throughput", "messages per second", {"throughput_per_s": ""}, from_zero=True)
        # Latency counts only finished messages. The title warns if it may look good because few messages finished.
        partial = any(row["waiting"] + row["timeouts"] > FEW_UNFINISHED * row["useful"] for row in rows)
        title = "Latency, without unfinished messages" if partial else "Latency"
        _bars(second, rows, title, "latency", {"p50_ms": "p50", "p99_ms": "p99"})
        _shares(third, rows)
        _bars(fourth, rows, "Most unacked by one consumer", "messages", {"max_unacked": ""})

    labels = [row["label"] for row in rows]
    if all("-" in label[1:-1] for label in labels) and len({label.partition("-")[0] for label in labels}) == 1:
        labels = [label.partition("-")[2] for label in labels]  # leave out a first word that all labels share
    labels = [literal(label, 26) for label in labels]
    slanted: dict[str, Any] = (
        {"rotation": 35, "ha": "right"} if any(len(rows) * (len(a) + len(b)) > 92 for a, b in pairwise(labels)) else {}
    )
    for ax in axes.flat:
        ax.set_xticks(range(len(rows)), labels, **slanted)
        ax.set(xlabel=literal(x_label, 60), xlim=(-0.6, len(rows) - 0.4))
        for index, row in enumerate(rows):
            if row in chosen:
                ax.get_xticklabels()[index].set_fontweight("bold")
                ax.axvspan(index - 0.5, index + 0.5, color=palette.YELLOW, alpha=0.25, linewidth=0, zorder=0)
    notes = ["Shaded: recommended."] if chosen else []
    if rows[0]["runs"] > 1:
        notes.append("Whiskers: 95% confidence.")
    plot.supxlabel(" ".join(notes), fontsize=9, color=palette.GREY)
    return plot


def _bars(ax: Axes, rows: Rows, title: str, unit: str, keys: dict[str, str], from_zero: bool = False) -> None:
    style(ax, title, unit)
    formatter = milliseconds if all(key.endswith("_ms") for key in keys) else number
    width, all_values = 0.8 / len(keys), []
    for index, (key, label) in enumerate(keys.items()):
        values = np.array([row[key] for row in rows], float)
        errors = np.array([row.get(f"{key}_ci95") or 0 for row in rows], float)
        x = np.arange(len(rows)) + (index - (len(keys) - 1) / 2) * width
        ax.bar(x, values, width * 0.94, color=COLOURS[index], label=label)
        if errors.any():
            ax.errorbar(x, values, [np.minimum(errors, values), errors], fmt="none", ecolor=palette.INK, elinewidth=1)
        if len(rows) * len(keys) <= MAX_VALUE_LABELS:
            for at, value, error in zip(x, values, errors, strict=True):
                if not np.isnan(value):
                    where: dict[str, Any] = {"xytext": (0, 2), "textcoords": "offset points", "ha": "center"}
                    text = formatter(value).replace(" ", "\n" if len(rows) > 4 else " ")  # narrow bars: wrap the unit
                    ax.annotate(text, (at, value + error), fontsize=8 if len(keys) == 1 else 7, **where)
        all_values += [*values, *(values + errors)]
    scale_to(ax, [0, *all_values] if from_zero else all_values, formatter)
    if ax.get_yscale() == "log":
        ax.set_ylim(np.nanmin(all_values) / 2, np.nanmax(all_values) * 2)
    if len(keys) > 1:
        _legend_above(ax)


def _shares(ax: Axes, rows: Rows) -> None:
    style(ax, "Each consumer's share", "% of completed")
    names = list(dict.fromkeys(name for row in rows for name in row["shares"]))
    base = np.zeros(len(rows))
    named_count = len(COLOURS) if len(names) <= len(COLOURS) else len(COLOURS) - 1  # the rest are grey
    for index, name in enumerate(names):
        values = np.array([100 * row["shares"].get(name, 0) for row in rows])
        named = index < named_count
        bars = ax.bar(range(len(rows)), values, 0.75, base, color=COLOURS[index] if named else palette.GREY)
        if named or name == names[-1]:
            bars.set_label(f" {literal(name, 14)}" if named else OTHERS)  # matplotlib hides a label that starts with _
        for bar in bars if len(names) <= 40 else ():
            bar.set(edgecolor="white", linewidth=0.5)
        base += values
    ax.set(ylim=(0, 100), yticks=range(0, 101, 25))
    if names:
        _legend_above(ax)


def _legend_above(ax: Axes) -> None:
    """Put the legend between the title and the plot."""
    lines = -(-len(ax.get_legend_handles_labels()[1]) // 3)
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=9, borderpad=0, borderaxespad=0.3
    )
    ax.set_title(ax.get_title(loc="left"), loc="left", fontsize=11, fontweight="bold", pad=8 + 14 * lines)
