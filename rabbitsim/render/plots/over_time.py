"""A run over time: throughput, queue depth, where messages wait, latency, churn and broker CPU."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rabbitsim.analysis import series
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.series import Level
from rabbitsim.analysis.words import milliseconds
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Scope
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import Plot, legend, literal, new_plot, say_empty, scale_to, style

Panel = Callable[[Axes, Rows], None]
Entries = list[tuple[Any, str]]

COLOURS = [colour for colour in palette.SERIES if colour != palette.INK]
STAGE_COLOURS: dict[str, str] = dict(
    zip(
        series.STAGES,
        (palette.DELAYED, palette.READY, palette.IN_FLIGHT, palette.BUFFERED, palette.HANDLING),
        strict=True,
    )
)
MOST_DOTS = 600
MOST_FAULT_LABELS = 6
OTHERS = "all others"


def stacked(rows: Rows, panels: Sequence[Panel]) -> Plot:
    """Panels one above the other, on one time axis."""
    plot = new_plot(0.8 + 2.3 * len(panels))
    axes = plot.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for ax, panel in zip(axes, panels, strict=True):
        panel(ax, rows)
    for ax in axes[:-1]:
        ax.set_xlabel("")
    return plot


def overview(rows: Rows) -> list[Panel]:
    opened = rows.tally(lambda fact: fact.detail if fact.kind is Kind.OPENED else None)
    flapping = opened[Scope.CHANNEL] > 20 + 5 * len(rows.publishers + rows.consumers)
    if flapping and rows.run.cpu:
        return [throughput, churn, cpu, latency]
    return [throughput, queues, latency, churn] if flapping else [throughput, queues, latency]


def throughput(ax: Axes, rows: Rows) -> None:
    names = consumer_labels(rows)
    done = dict(rows.grouped(lambda fact: names[fact.client] if fact.enters(Place.DONE) else None))
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED)
    edges = _edges(rows)
    style(ax, "Throughput", "messages per second", "")
    shares = {
        name: series.per_second(rows, done[name], edges) for name in dict.fromkeys(names.values()) if name in done
    }
    entries, total = _stack(ax, rows, edges, shares, _colours(names))
    entries = [(handle, f"completed by {label}") for handle, label in entries]
    published = series.per_second(rows, sent, edges)
    if len(sent):
        line = ax.stairs(published, edges / time_unit(rows)[0], baseline=None, color=palette.INK, linewidth=1.8)
        entries.insert(0, (line, "published"))
    # A burst would flatten everything else, so it may leave the picture, and the legend gives its height.
    if total.any() and published.max() > 4 * total.max() and np.count_nonzero(published) <= 2:
        entries[0] = entries[0][0], f"published (peak {published.max():,.0f})"
        published = total
    lost = series.per_second(rows, rows.where(lambda fact: fact.enters(Place.LOST)), edges)
    if lost.any():
        line = ax.stairs(lost, edges / time_unit(rows)[0], baseline=None, color=palette.FAULT, linewidth=1.8, ls="--")
        entries.insert(bool(len(sent)), (line, "dropped or lost"))
    ax.set_ylim(0, max(total.max(), published.max(), lost.max()) * 1.2 or 1)
    _finish(ax, rows, entries)


def queues(ax: Axes, rows: Rows) -> None:
    sizes = rows.tally(lambda fact: fact.queue if fact.kind is Kind.ENQUEUED and fact.queue in rows.queues else None)
    names = _few({name: _queue_label(rows, name) for name in rows.queues if name in sizes}, sizes, most=5)
    ready, unacked, delayed = (
        dict(series.levels(rows, stage, lambda f: names.get(f.queue)))
        for stage in (Place.READY, Place.UNACKED, Place.DELAYED)
    )
    edges = _level_edges(rows, [*ready.values(), *unacked.values(), *delayed.values()])
    style(ax, "Queue depth", "messages", "")
    if not any(level.peak for level in (*ready.values(), *unacked.values(), *delayed.values())):
        entries: Entries = []
        highest = 0
        say_empty(ax, "no message ever waited in a queue")
    elif len(ready) == 1:
        [name] = ready
        parts = {"unacked": unacked.get(name, series.NOTHING).mean(edges), "ready": ready[name].mean(edges)}
        if delayed:
            parts["delayed"] = delayed[name].mean(edges)
        if name in rows.streams:  # its log holds the unacked messages too
            parts = {"stored": parts["ready"]}
        colours = {
            "ready": palette.READY,
            "stored": palette.READY,
            "unacked": palette.UNACKED,
            "delayed": palette.DELAYED,
        }
        entries, total = _stack(ax, rows, edges, parts, colours)
        style(ax, f"Queue depth: {literal(name, 60)}", "messages", "")
        highest = total.max()
    else:
        entries, highest = [], 0
        lines = [("ready", ready, "-"), ("unacked", unacked, ":")]
        if delayed:
            lines.append(("delayed", delayed, "--"))
        for name, colour in _colours(names).items():
            for _, levels, dashes in lines:
                values = levels.get(name, series.NOTHING).mean(edges)
                ax.stairs(values, edges / time_unit(rows)[0], baseline=None, color=colour, linestyle=dashes, lw=1.6)
                highest = max(highest, values.max())
            entries.append((Patch(color=colour), literal(name)))
        entries += [(Line2D([], [], color=palette.INK, ls=ls), name) for name, _, ls in lines]
    ax.set_ylim(0, max(highest * 1.2, 1))
    _finish(ax, rows, entries)


def stages(ax: Axes, rows: Rows) -> None:
    """The broker sees only "unacked". This splits it into what the consumers know."""

    def key(fact: Fact) -> str | None:
        return None if fact.queue in rows.run.reply_queues else "all"

    levels = {stage: dict(series.levels(rows, stage, key)).get("all", series.NOTHING) for stage in series.STAGES[::-1]}
    if not levels[Place.DELAYED].peak:
        del levels[Place.DELAYED]
    edges = _level_edges(rows, list(levels.values()))
    style(ax, "Where messages are", "messages", "")
    entries, total = _stack(ax, rows, edges, {name: each.mean(edges) for name, each in levels.items()}, STAGE_COLOURS)
    ax.set_ylim(0, max(total.max() * 1.2, 1))
    _finish(ax, rows, entries)


def latency(ax: Axes, rows: Rows) -> None:
    names = consumer_labels(rows)
    done = dict(rows.grouped(lambda fact: names[fact.client] if fact.enters(Place.DONE) else None))
    few, unit, edges = sum(map(len, done.values())) <= MOST_DOTS, time_unit(rows)[0], _edges(rows)
    entries: Entries = []
    extremes: list[float] = []
    for name, colour in _colours(names).items():
        if name not in done:
            continue
        times, values = rows.times[done[name]], rows.latencies(done[name]) / MILLISECOND
        if few:
            [handle] = ax.plot(times / unit, values, "o", color=colour, markersize=3.5)
        else:
            bins = np.split(values, np.searchsorted(times, edges[1:-1]))
            values = np.array([np.percentile(each, [50, 99]) if len(each) else [np.nan] * 2 for each in bins])
            middles = (edges[:-1] + edges[1:]) / 2 / unit
            ax.fill_between(middles, *values.T, color=colour, alpha=0.18, linewidth=0)
            [handle] = ax.plot(middles, values[:, 0], ".-", color=colour, linewidth=1.6, markersize=3)
        entries.append((handle, literal(name)))
        extremes += [np.nanmin(values), np.nanmax(values)]
    style(ax, "Latency of each message" if few else "Latency: median, shaded up to p99", "latency", "")
    scale_to(ax, extremes, milliseconds)
    if not done:
        say_empty(ax, "nothing was completed")
    _finish(ax, rows, entries)


def churn(ax: Axes, rows: Rows) -> None:
    edges, entries = _edges(rows), []
    opened = dict(rows.grouped(lambda fact: fact.detail if fact.kind is Kind.OPENED else None))
    open_early = rows.run.clients  # their first connection is no churn
    style(ax, "Churn", "opened per second", "")
    for what, colour, dashes in ((Scope.CHANNEL, palette.SKY, "-"), (Scope.CONNECTION, palette.VERMILION, "--")):
        own = opened.get(what, np.empty(0, np.uint32))
        facts, firsts = np.unique(rows.fact_ids[own], return_index=True)
        own = np.delete(own, firsts[[rows.facts[fact].client in open_early for fact in facts]])
        rates = series.per_second(rows, own, edges)
        line = ax.stairs(rates, edges / time_unit(rows)[0], baseline=None, color=colour, linestyle=dashes, lw=1.8)
        entries.append((line, f"{what}s"))
    ax.set_ylim(0, ax.get_ylim()[1] * 1.15)
    _name_phases(ax, rows)
    _finish(ax, rows, entries)


def _name_phases(ax: Axes, rows: Rows) -> None:
    """Where publishers take turns, write each one's name over its turn."""
    sent = rows.grouped(lambda fact: rows.group_of(fact.client) if fact.kind is Kind.PUBLISHED else None)
    spans = sorted((rows.times[own[0]], rows.times[own[-1]], name) for name, own in sent)
    end, taken = rows.run.end, 0
    for first, last, name in spans:
        if 0.2 * end < last - first < 0.6 * end and first > taken - 0.05 * end:
            ax.text((first + last) / 2 / end, 0.98, literal(name, 18), transform=ax.transAxes, ha="center", va="top")
            taken = last


def cpu(ax: Axes, rows: Rows) -> None:
    edges, cores = _edges(rows), rows.run.cpu.cores if rows.run.cpu else 0
    style(ax, "Broker CPU", "cores in use", "")
    entries, _ = _stack(ax, rows, edges, {"in use": series.cores_in_use(rows, edges)}, {"in use": palette.GREY})
    entries.insert(0, (ax.axhline(cores, color=palette.INK, linestyle="--", linewidth=1), "available"))
    ax.set_ylim(0, cores * 1.2)
    _finish(ax, rows, entries)


def time_unit(rows: Rows) -> tuple[int, str]:
    return (SECOND, "time (s)") if rows.run.end >= SECOND else (MILLISECOND, "time (ms)")


def consumer_labels(rows: Rows) -> dict[str, str]:
    """Each consumer's name in a legend: its own while the colours last, then its group's."""
    names = {name: name for name in rows.consumers}
    if len(names) > len(COLOURS):
        sizes = Counter(map(rows.group_of, names))
        names = {n: f"{rows.group_of(n)} ×{sizes[rows.group_of(n)]}" if n in rows.run.replicas else n for n in names}
    return _few(names, rows.tally(lambda fact: fact.client if fact.enters(Place.DONE) else None), len(COLOURS))


def mark_faults(ax: Axes, rows: Rows, unit: int) -> None:
    faults = series.faults(rows)
    left, right = ax.get_xlim()
    shaded_to = 0  # where faults overlap, the shade is laid once
    for fault in faults[:200]:
        ax.axvline(fault.start / unit, color=palette.FAULT, linewidth=1.2)
        if fault.end > shaded_to:
            start, shaded_to = max(fault.start, shaded_to), fault.end
            ax.axvspan(start / unit, shaded_to / unit, color=palette.FAULT, alpha=0.07, linewidth=0, zorder=0)
    if ax is not ax.figure.axes[0] and ax.get_shared_x_axes().joined(ax, ax.figure.axes[0]):
        return  # the top panel names them
    free_from = [-1.0, -1.0]  # for two rows of labels, as shares of the width
    for fault in faults[:MOST_FAULT_LABELS]:
        x, text = (fault.start / unit - left) / (right - left), literal(fault.label, 36)
        width = 0.0125 * len(text)
        begins = x if x + width < 1 else x - width
        row = next((row for row, free in enumerate(free_from) if begins > free), None)
        if row is not None and 0 <= x <= 1:
            free_from[row] = begins + width
            place: dict[str, Any] = {"ha": "left" if begins == x else "right", "va": "top", "transform": ax.transAxes}
            ax.text(x, 0.99 - 0.08 * row, f" {text} ", color=palette.FAULT, fontsize=9, **place)


def _queue_label(rows: Rows, name: str) -> str:
    if name not in rows.owners:
        return name
    return "reply queues" if name in rows.run.reply_queues else f"queue of {rows.owners[name]}"


def _few(labels: dict[str, str], sizes: Counter[str], most: int) -> dict[str, str]:
    """Keep the busiest labels, and make one of the rest."""
    totals = Counter[str]()
    for name, label in labels.items():
        totals[label] += sizes[name]
    kept = dict(totals.most_common(most if len(totals) <= most else most - 1))
    return {name: label if label in kept else OTHERS for name, label in labels.items()}


def _colours(labels: dict[str, str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(labels.values()), COLOURS, strict=False))


def _edges(rows: Rows) -> Array:
    counts = rows.tally(lambda fact: fact.kind)
    return series.bin_edges(rows.run.end, max(counts[Kind.PUBLISHED], len(rows.completions)))


def _level_edges(rows: Rows, levels: list[Level]) -> Array:
    """Every change if there are few, or else bins, so that short blips do not become a barcode."""
    if sum(len(level.times) for level in levels) > 300:
        return series.bin_edges(rows.run.end, len(rows.due) * 4)
    return np.unique(np.concatenate([[0, max(rows.run.end, 1)], *(level.times for level in levels)]))


def _stack(
    ax: Axes, rows: Rows, edges: Array, parts: dict[str, Array], colours: dict[str, str]
) -> tuple[Entries, Array]:
    """Areas one on another, so that equal ones cannot hide each other. Returns legend entries and the total."""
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


def _finish(ax: Axes, rows: Rows, entries: Entries) -> None:
    unit, label = time_unit(rows)
    ax.set_xlabel(label)
    ax.set_xlim(0, max(rows.run.end, 1) / unit)
    mark_faults(ax, rows, unit)
    legend(ax, entries)
