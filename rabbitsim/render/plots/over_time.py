"""A run over time: throughput, queue depth, where messages wait, latency, churn, broker CPU, replicas and pools."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from rabbitsim.analysis import series
from rabbitsim.analysis.formatting import milliseconds
from rabbitsim.analysis.ledger import lost_rows
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, Fact, Scope
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import literal, scale_to, show_empty_note, style
from rabbitsim.render.plots.time_axis import (
    COLOURS,
    Entries,
    busiest_labels,
    colours_of,
    finish,
    level_edges,
    rate_edges,
    stack,
    time_unit,
)

# By the name of a place. A stream calls its ready messages "stored".
PLACE_COLOURS = {
    Place.DELAYED: palette.DELAYED,
    Place.READY: palette.READY,
    "stored": palette.READY,
    Place.UNACKED: palette.UNACKED,
    Place.IN_FLIGHT: palette.IN_FLIGHT,
    Place.BUFFERED: palette.BUFFERED,
    Place.HANDLING: palette.HANDLING,
}
MAX_DOTS = 600


def throughput(ax: Axes, rows: Rows) -> None:
    done, colours = _completions_by_consumer(rows)
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED)
    edges = rate_edges(rows)
    style(ax, "Throughput", "messages per second")
    shares = {name: series.per_second(rows, done[name], edges) for name in colours if name in done}
    entries, total = stack(ax, rows, edges, shares, colours)
    entries = [(handle, f"completed by {label}") for handle, label in entries]
    published = series.per_second(rows, sent, edges)
    if len(sent):
        line = ax.stairs(published, edges / time_unit(rows)[0], baseline=None, color=palette.INK, linewidth=1.8)
        entries.insert(0, (line, "published"))
    # A burst would flatten all other curves, so it may run off the top of the plot, and the legend gives its peak.
    if total.any() and published.max() > 4 * total.max() and np.count_nonzero(published) <= 2:
        entries[0] = entries[0][0], f"published (peak {published.max():,.0f})"
        published = total
    lost = series.per_second(rows, lost_rows(rows), edges)
    if lost.any():
        line = ax.stairs(lost, edges / time_unit(rows)[0], baseline=None, color=palette.FAULT, linewidth=1.8, ls="--")
        entries.insert(bool(len(sent)), (line, "lost"))
    ax.set_ylim(0, max(total.max(), published.max(), lost.max()) * 1.2 or 1)
    finish(ax, rows, entries)


def queues(ax: Axes, rows: Rows) -> None:
    sizes = rows.tally(lambda fact: fact.queue if fact.kind is Kind.ENQUEUED and fact.queue in rows.queues else None)
    names = busiest_labels({name: _queue_label(rows, name) for name in rows.queues if name in sizes}, sizes, limit=5)
    ready, unacked, delayed = (
        dict(series.levels(rows, stage, lambda f: names.get(f.queue)))
        for stage in (Place.READY, Place.UNACKED, Place.DELAYED)
    )
    edges = level_edges(rows, [*ready.values(), *unacked.values(), *delayed.values()])
    style(ax, "Queue depth", "messages")
    if not any(level.peak for level in (*ready.values(), *unacked.values(), *delayed.values())):
        entries: Entries = []
        highest = 0
        show_empty_note(ax, "no message ever waited in a queue")
    elif len(ready) == 1:
        [name] = ready
        parts = {"unacked": unacked.get(name, series.NOTHING).mean(edges), "ready": ready[name].mean(edges)}
        if delayed:
            parts["delayed"] = delayed[name].mean(edges)
        if name in rows.streams:  # a stream's log holds the unacked messages too
            parts = {"stored": parts["ready"]}
        entries, total = stack(ax, rows, edges, parts, PLACE_COLOURS)
        style(ax, f"Queue depth: {literal(name, 60)}", "messages")
        highest = total.max()
    else:
        entries, highest = [], 0
        lines = [("ready", ready, "-"), ("unacked", unacked, ":")]
        if delayed:
            lines.append(("delayed", delayed, "--"))
        for name, colour in colours_of(names).items():
            for _, levels, dashes in lines:
                values = levels.get(name, series.NOTHING).mean(edges)
                ax.stairs(values, edges / time_unit(rows)[0], baseline=None, color=colour, linestyle=dashes, lw=1.6)
                highest = max(highest, values.max())
            entries.append((Patch(color=colour), literal(name)))
        entries += [(Line2D([], [], color=palette.INK, ls=ls), name) for name, _, ls in lines]
    ax.set_ylim(0, max(highest * 1.2, 1))
    finish(ax, rows, entries)


def stages(ax: Axes, rows: Rows) -> None:
    """Plot where messages are. The broker sees only "unacked", and this splits that into the consumers' stages."""

    def key(fact: Fact) -> str | None:
        return None if fact.queue in rows.run.reply_queues else "all"

    levels = {stage: dict(series.levels(rows, stage, key)).get("all", series.NOTHING) for stage in series.STAGES[::-1]}
    if not levels[Place.DELAYED].peak:
        del levels[Place.DELAYED]
    edges = level_edges(rows, list(levels.values()))
    style(ax, "Where messages are", "messages")
    entries, total = stack(ax, rows, edges, {name: each.mean(edges) for name, each in levels.items()}, PLACE_COLOURS)
    ax.set_ylim(0, max(total.max() * 1.2, 1))
    finish(ax, rows, entries)


def latency(ax: Axes, rows: Rows) -> None:
    done, colours = _completions_by_consumer(rows)
    _latencies(ax, rows, "Latency", done, colours)


def latency_by_publisher(ax: Axes, rows: Rows) -> None:
    by_name = rows.by_publisher(rows.completions)
    sizes = Counter({name: len(selected) for name, selected in by_name.items()})
    names = busiest_labels({name: rows.group_of(name) for name in rows.publishers if sizes[name]}, sizes, len(COLOURS))
    colours = colours_of(names)
    done = {label: np.sort(np.concatenate([by_name[n] for n in names if names[n] == label])) for label in colours}
    _latencies(ax, rows, "Latency by publisher", done, colours)


def _latencies(ax: Axes, rows: Rows, title: str, done: dict[str, Array], colours: dict[str, str]) -> None:
    as_dots, unit, edges = sum(map(len, done.values())) <= MAX_DOTS, time_unit(rows)[0], rate_edges(rows)
    entries: Entries = []
    extremes: list[float] = []
    for name, colour in colours.items():
        if name not in done:
            continue
        times, values = rows.times[done[name]], rows.latencies(done[name]) / MILLISECOND
        if as_dots:
            [handle] = ax.plot(times / unit, values, "o", color=colour, markersize=3.5)
        else:
            values = series.median_and_tail(times, values, edges)
            middles = (edges[:-1] + edges[1:]) / 2 / unit
            ax.fill_between(middles, *values.T, color=colour, alpha=0.18, linewidth=0)
            [handle] = ax.plot(middles, values[:, 0], ".-", color=colour, linewidth=1.6, markersize=3)
        entries.append((handle, literal(name)))
        extremes += [np.nanmin(values), np.nanmax(values)]
    style(ax, f"{title}: each message" if as_dots else f"{title}: median, shaded up to p99", "latency")
    scale_to(ax, extremes, milliseconds)
    if not done:
        show_empty_note(ax, "nothing was completed")
    finish(ax, rows, entries)


def churn(ax: Axes, rows: Rows) -> None:
    edges, entries = rate_edges(rows), []
    opened = dict(rows.grouped(lambda fact: fact.detail if fact.kind is Kind.OPENED else None))
    simulated_clients = rows.run.clients  # their first connection and channel do not count as churn
    style(ax, "Churn", "opened per second")
    for scope, colour, dashes in ((Scope.CHANNEL, palette.SKY, "-"), (Scope.CONNECTION, palette.VERMILION, "--")):
        selected = opened.get(scope, np.empty(0, np.uint32))
        facts, firsts = np.unique(rows.fact_ids[selected], return_index=True)
        selected = np.delete(selected, firsts[[rows.facts[fact].client in simulated_clients for fact in facts]])
        rates = series.per_second(rows, selected, edges)
        line = ax.stairs(rates, edges / time_unit(rows)[0], baseline=None, color=colour, linestyle=dashes, lw=1.8)
        entries.append((line, f"{scope}s"))
    ax.set_ylim(0, ax.get_ylim()[1] * 1.15)
    _label_phases(ax, rows)
    finish(ax, rows, entries)


def _label_phases(ax: Axes, rows: Rows) -> None:
    """If publishers are active one after another, write each publisher's name above its phase."""
    sent = rows.grouped(lambda fact: rows.group_of(fact.client) if fact.kind is Kind.PUBLISHED else None)
    spans = sorted((rows.times[selected[0]], rows.times[selected[-1]], name) for name, selected in sent)
    end, taken = rows.run.end, 0
    for first, last, name in spans:
        if 0.2 * end < last - first < 0.6 * end and first > taken - 0.05 * end:
            ax.text((first + last) / 2 / end, 0.98, literal(name, 18), transform=ax.transAxes, ha="center", va="top")
            taken = last


def cpu(ax: Axes, rows: Rows) -> None:
    edges, cores = rate_edges(rows), rows.run.cpu.cores if rows.run.cpu else 0
    style(ax, "Broker CPU", "cores in use")
    entries, _ = stack(ax, rows, edges, {"in use": series.cores_in_use(rows, edges)}, {"in use": palette.GREY})
    entries.insert(0, (ax.axhline(cores, color=palette.INK, linestyle="--", linewidth=1), "available"))
    ax.set_ylim(0, cores * 1.2)
    finish(ax, rows, entries)


def replicas(ax: Axes, rows: Rows) -> None:
    groups = {name: rows.group_of(name) for name in rows.run.uptimes}
    labels = busiest_labels(groups, Counter(groups.keys()), len(COLOURS))
    uptimes = {name: series.uptime(rows, name) for name in labels}
    edges = level_edges(rows, list(uptimes.values()))
    parts = {label: np.zeros(len(edges) - 1) for label in labels.values()}
    for name, level in uptimes.items():
        parts[labels[name]] += level.mean(edges)
    style(ax, "Replicas that are up", "replicas")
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
    limit = use.rate or use.size
    parts = {"using it": in_use.mean(edges), "waiting for it": waiting.mean(edges)}
    if use.rate:  # calls and waiting handlers have different units, so only the calls are drawn
        style(ax, f"Rate limit: {literal(name, 40)} (up to {waiting.peak:,} handlers waited)", "calls per second")
        parts = {"calls": parts["using it"] * use.rate}
    else:
        style(ax, f"Pool: {literal(name, 60)}", "handlers")
    entries, total = stack(ax, rows, edges, parts, dict(zip(parts, (palette.HANDLING, palette.BUFFERED), strict=False)))
    label = f"its limit, {limit:,g} a second" if use.rate else f"its size, {limit:,}"
    entries.append((ax.axhline(limit, color=palette.INK, linestyle="--", linewidth=1), label))
    ax.set_ylim(0, max(total.max(), limit) * 1.2)
    finish(ax, rows, entries)


def _completions_by_consumer(rows: Rows) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the completions and the colours by label: a consumer's name or, if colours run out, its group's name."""
    names = {name: name for name in rows.consumers}
    if len(names) > len(COLOURS):
        sizes = Counter(map(rows.group_of, names))
        names = {n: f"{rows.group_of(n)} ×{sizes[rows.group_of(n)]}" if n in rows.run.replicas else n for n in names}
    completed = rows.tally(lambda fact: fact.client if fact.enters(Place.DONE) else None)
    labels = busiest_labels(names, completed, len(COLOURS))
    done = rows.grouped(lambda fact: labels[fact.client] if fact.enters(Place.DONE) else None)
    return dict(done), colours_of(labels)


def _queue_label(rows: Rows, name: str) -> str:
    if name not in rows.owners:
        return name
    return "reply queues" if name in rows.run.reply_queues else f"queue of {rows.owners[name]}"
