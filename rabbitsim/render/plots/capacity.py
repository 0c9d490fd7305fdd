"""Plots of a service's capacity over time: its replicas and its pools."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rabbitsim.analysis import series
from rabbitsim.analysis.rows import Rows
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import literal, style
from rabbitsim.render.plots.time_axis import COLOURS, busiest_labels, colours_of, finish, level_edges, stack


def replicas(ax: Axes, rows: Rows) -> None:
    groups = {name: rows.group_of(name) for name in rows.run.uptimes}
    labels = busiest_labels(groups, Counter(groups.keys()), len(COLOURS))
    uptimes = {name: series.uptime(rows, name) for name in labels}
    edges = level_edges(rows, list(uptimes.values()))
    parts = {label: np.zeros(len(edges) - 1) for label in labels.values()}
    for name, level in uptimes.items():
        parts[labels[name]] += level.mean(edges)
    style(ax, "Replicas that are up", "replicas", "")
    entries, total = stack(ax, rows, edges, parts, colours_of(labels))
    ax.set_ylim(0, max(total.max(), 1) * 1.3)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    finish(ax, rows, entries)


def busiest_pools(rows: Rows) -> list[str]:
    pools, whole_run = rows.run.pools, np.array([rows.run.end])
    return sorted(pools, key=lambda name: -series.pool_levels(pools[name])[0].area(whole_run)[0] / pools[name].size)


def pool(ax: Axes, rows: Rows, name: str) -> None:
    use = rows.run.pools[name]
    in_use, waiting = series.pool_levels(use)
    edges = level_edges(rows, [in_use])
    style(ax, f"{'Rate limit' if use.rate else 'Pool'}: {literal(name, 60)}", "handlers", "")
    parts = {"using it": in_use.mean(edges), "waiting for it": waiting.mean(edges)}
    entries, total = stack(ax, rows, edges, parts, {"using it": palette.HANDLING, "waiting for it": palette.BUFFERED})
    limit = f"its limit, {use.rate:,g} a second" if use.rate else f"its size, {use.size:,}"
    entries.append((ax.axhline(use.size, color=palette.INK, linestyle="--", linewidth=1), limit))
    ax.set_ylim(0, max(total.max(), use.size) * 1.2)
    finish(ax, rows, entries)
