"""A run over time: throughput, queue depth, where messages wait, latency, churn, broker CPU, replicas and pools.

With `merged`, a chart adds up all consumers or all queues, for a panel that has little room.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from rabbitsim.analysis import series, summary
from rabbitsim.analysis.formatting import milliseconds, number
from rabbitsim.analysis.ledger import lost_rows
from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.analysis.series import NOTHING, Level, rate_edges
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Scope
from rabbitsim.render import palette
from rabbitsim.render.charts.chart import (
    COLOURS,
    HEADROOM,
    Chart,
    Dashes,
    Key,
    Series,
    Shape,
    Unit,
    ValueAxis,
    fitted,
    from_zero,
    highest,
    stacked,
)
from rabbitsim.render.charts.time_axis import busiest_labels, colours_of, level_edges, over_the_run

STORED = "stored"  # what a stream calls its ready messages
UNTIL_REPLY = "until the reply"
HELD_DEAD_LETTERS, HELD_BY_EXCHANGE = "held dead letters", "held by a delayed exchange"
KEPT = "waiting for the queue"
PLACE_COLOURS: dict[str, str] = {
    Place.DELAYED: palette.DELAYED,
    Place.READY: palette.READY,
    STORED: palette.READY,
    Place.UNACKED: palette.UNACKED,
    Place.HELD: palette.HELD,
    HELD_DEAD_LETTERS: palette.HELD,
    KEPT: palette.HELD,
    HELD_BY_EXCHANGE: palette.BLUE,
    Place.IN_FLIGHT: palette.IN_FLIGHT,
    Place.BUFFERED: palette.BUFFERED,
    Place.HANDLING: palette.HANDLING,
}
# The places in a queue, from the bottom of a stack to its top. Several queues are drawn as lines with these dashes.
QUEUE_PLACES = {
    Place.UNACKED: Dashes.DOTTED,
    Place.READY: Dashes.SOLID,
    Place.DELAYED: Dashes.DASHED,
    Place.HELD: Dashes.DASH_DOT,
}
MAX_DOTS, MAX_QUEUES = 600, 5


def throughput(rows: Rows, merged: bool = False) -> Chart:
    edges = rate_edges(rows)
    times = edges / SECOND
    done, colours = ({"": rows.completions}, {"": palette.HANDLING}) if merged else _completions_by_consumer(rows)
    parts = {
        "completed" if merged else f"completed by {name}": series.per_second(rows, done[name], edges) for name in done
    }
    drawn = stacked(Shape.AREA, parts, map(colours.__getitem__, done), times)
    most_completed, is_burst = highest(drawn), False
    if len(sent := rows.where(lambda fact: fact.kind is Kind.PUBLISHED)):
        published = series.per_second(rows, sent, edges)
        # A burst would flatten all other curves, so it may run off the top, and the legend gives its peak.
        is_burst = bool(0 < 4 * most_completed < published.max() and np.count_nonzero(published) <= 2)
        name = f"published (peak {published.max():,.0f})" if is_burst else "published"
        drawn.append(Series(name, Shape.STEPS, palette.INK, published, times))
    in_sight = drawn[:-1] if is_burst else list(drawn)
    if (rate := series.per_second(rows, lost_rows(rows), edges)).any():
        lost = Series("lost", Shape.STEPS, palette.FAULT, rate, times, dashes=Dashes.DASHED)
        drawn, in_sight = [*drawn, lost], [*in_sight, lost]
    figure = f"{number(summary.rate(rows, rows.completions) or 0)}/s"
    return over_the_run(rows, "Throughput", from_zero("messages per second", in_sight), drawn, figure)


def queues(rows: Rows, merged: bool = False) -> Chart:
    sizes = rows.tally(lambda fact: fact.queue if fact.kind is Kind.ENQUEUED and fact.queue in rows.queues else None)
    labels = {name: "" if merged else _queue_label(rows, name) for name in rows.queues if name in sizes}
    labels = busiest_labels(labels, sizes, MAX_QUEUES)

    def levels_in(place: Place) -> dict[str, Level]:
        left_out = rows.streams if merged and place is Place.READY else ()  # a stream keeps what has been read
        return dict(series.levels(rows, place, lambda fact: None if fact.queue in left_out else labels.get(fact.queue)))

    levels, names = {place: levels_in(place) for place in QUEUE_PLACES}, _place_names(rows)
    in_exchanges = dict(series.levels(rows, Place.HELD, lambda fact: None if fact.queue else "")).get("", NOTHING)
    all_levels = [in_exchanges, *(level for by_label in levels.values() for level in by_label.values())]
    edges, title, colours = level_edges(rows, all_levels), "Queue depth", colours_of(labels)
    peak = max((level.peak for level in levels[Place.READY].values()), default=0)
    figure = f"peak {peak:,} {STORED if not merged and sizes and rows.streams >= sizes.keys() else Place.READY}"
    legend: list[Key] = []
    if not any(level.peak for level in all_levels):
        return over_the_run(rows, title, ValueAxis("messages", 1), [], figure, "no message ever waited in a queue")
    if len(colours) > 1:
        drawn, legend = _queue_lines(levels, names, colours, edges)
        if in_exchanges.peak:
            drawn[:0] = _places({HELD_BY_EXCHANGE: in_exchanges}, edges, palette.FAINT)
            legend.append(Key(HELD_BY_EXCHANGE, Shape.AREA, palette.FAINT))
    else:
        label = next(iter(colours), "")
        parts = {name: levels[place].get(label, NOTHING) for place, name in names.items()}
        if label in rows.streams:  # a stream's log holds the unacked messages too
            parts = {STORED: parts[Place.READY]}
        parts[HELD_BY_EXCHANGE] = in_exchanges
        drawn = _places({name: each for name, each in parts.items() if each.peak or name == Place.READY}, edges)
        title = f"{title}: {label}" if label else title
    y = ValueAxis("messages", max(highest(drawn) * HEADROOM, 1))
    return over_the_run(rows, title, y, drawn, figure, legend=legend)


def _place_names(rows: Rows) -> dict[Place, str]:
    """The broker holds a message as a dead letter that cannot go on, or for a queue that it cannot reach."""
    held = HELD_DEAD_LETTERS
    if Kind.KEPT in rows.kinds:
        held = str(Place.HELD) if Kind.HELD in rows.kinds else KEPT
    return {place: held if place is Place.HELD else str(place) for place in QUEUE_PLACES}


def _queue_lines(
    levels: dict[Place, dict[str, Level]], names: dict[Place, str], colours: dict[str, str], edges: Array
) -> tuple[list[Series], list[Key]]:
    """Return a line for each queue and place. The colour tells the queue, and the dashes tell the place."""
    lines = [
        Series(f"{label}: {names[place]}", Shape.STEPS, colour, level.mean(edges), edges / SECOND, dashes=dashes)
        for label, colour in colours.items()
        for place, dashes in QUEUE_PLACES.items()
        if (level := levels[place].get(label, NOTHING)).peak or place is Place.READY
    ]
    used = {line.dashes for line in lines}
    legend = [Key(label, Shape.AREA, colour) for label, colour in colours.items()]
    legend += [
        Key(names[place], Shape.STEPS, palette.INK, each) for place, each in QUEUE_PLACES.items() if each in used
    ]
    return lines, legend


def _places(levels: dict[str, Level], edges: Array, colour: str = "") -> list[Series]:
    means = {name: level.mean(edges) for name, level in levels.items()}
    return stacked(Shape.AREA, means, (colour or PLACE_COLOURS[name] for name in levels), edges / SECOND)


def stages(rows: Rows) -> Chart:
    """Where messages are. The broker sees only "unacked", and this chart splits that into the consumers' stages."""

    def key(fact: Fact) -> str | None:
        return None if fact.queue in rows.run.reply_queues else ""

    levels = {
        str(place): level
        for place in (*series.STAGES[::-1], Place.HELD)
        if (level := dict(series.levels(rows, place, key)).get("", NOTHING)).peak
        or place not in (Place.DELAYED, Place.HELD)
    }
    drawn = _places(levels, level_edges(rows, list(levels.values())))
    return over_the_run(rows, "Where messages are", ValueAxis("messages", max(highest(drawn) * HEADROOM, 1)), drawn)


def latency(rows: Rows, merged: bool = False) -> Chart:
    figure = f"p99 {milliseconds(summary.latency(rows, rows.completions)['p99'])}"
    if len(replies := rows.where(lambda fact: fact.kind is Kind.ANSWERED)):
        figure += f", reply {milliseconds(summary.latency(rows, replies)['p50'])}"
    if not merged:
        done, colours = _completions_by_consumer(rows)
        if len(replies):  # a caller waits longer than the server takes, so each curve says where its time ends
            names = {name: f"until completed by {name}" for name in done}
            colours = {names[name]: colours[name] for name in done} | {UNTIL_REPLY: palette.INK}
            done = {names[name]: done[name] for name in done} | {UNTIL_REPLY: replies}
        return replace(_latencies(rows, "Latency", done, colours), figure=figure)
    drawn = [_median_line(rows, "median, shaded up to p99", palette.HANDLING, rows.completions)]
    if len(replies):
        drawn.append(_median_line(rows, UNTIL_REPLY, palette.PUBLISHER, replies))
    # The axis is never logarithmic, because a change of scale would hide what a slider does.
    return over_the_run(rows, "Latency", from_zero("latency", drawn, Unit.MILLISECONDS), drawn, figure)


def latency_by_publisher(rows: Rows) -> Chart:
    by_name = rows.by_publisher(rows.completions)
    sizes = Counter({name: len(selected) for name, selected in by_name.items()})
    names = busiest_labels({name: rows.group_of(name) for name in rows.publishers if sizes[name]}, sizes, len(COLOURS))
    colours = colours_of(names)
    done = {label: np.sort(np.concatenate([by_name[n] for n in names if names[n] == label])) for label in colours}
    return _latencies(rows, "Latency by publisher", done, colours)


def _latencies(rows: Rows, title: str, done: dict[str, Array], colours: dict[str, str]) -> Chart:
    as_dots = sum(map(len, done.values())) <= MAX_DOTS
    drawn = [(_dots if as_dots else _median_line)(rows, name, colours[name], done[name]) for name in done]
    title += ": each message" if as_dots else ": median, shaded up to p99"
    empty = "" if done else "nothing was completed"
    return over_the_run(rows, title, fitted("latency", drawn, Unit.MILLISECONDS), drawn, empty=empty)


def _dots(rows: Rows, name: str, colour: str, selected: Array) -> Series:
    return Series(name, Shape.DOTS, colour, rows.latencies(selected) / MILLISECOND, rows.times[selected] / SECOND)


def _median_line(rows: Rows, name: str, colour: str, selected: Array) -> Series:
    edges = rate_edges(rows)
    median, tail = series.median_and_tail(rows.times[selected], rows.latencies(selected) / MILLISECOND, edges).T
    return Series(name, Shape.LINE, colour, median, (edges[:-1] + edges[1:]) / 2 / SECOND, high=tail)


def churn(rows: Rows) -> Chart:
    edges, drawn = rate_edges(rows), []
    opened = dict(rows.grouped(lambda fact: fact.detail if fact.kind is Kind.OPENED else None))
    # A simulated client's first connection and channel do not count as churn, unless the client flaps.
    long_lived = set(rows.run.clients) - {fact.client for fact in rows.facts if fact.kind is Kind.ROUND_TRIP}
    looks = {Scope.CHANNEL: (palette.SKY, Dashes.SOLID), Scope.CONNECTION: (palette.VERMILION, Dashes.DASHED)}
    for scope, (colour, dashes) in looks.items():
        selected = opened.get(scope, NO_ROWS)
        facts, firsts = np.unique(rows.fact_ids[selected], return_index=True)
        selected = np.delete(selected, firsts[[rows.facts[fact].client in long_lived for fact in facts]])
        rates = series.per_second(rows, selected, edges)
        drawn.append(Series(f"{scope}s", Shape.STEPS, colour, rates, edges / SECOND, dashes=dashes))
    figure = f"peak {number(highest(drawn))}/s"
    return over_the_run(rows, "Churn", from_zero("opened per second", drawn), drawn, figure)


def cpu(rows: Rows) -> Chart:
    edges, cores = rate_edges(rows), rows.run.cpu.cores if rows.run.cpu else 0
    drawn = stacked(Shape.AREA, {"in use": series.cores_in_use(rows.run.cpu, edges)}, [palette.GREY], edges / SECOND)
    figure = f"peak {min(highest(drawn) / cores, 1):.0%}"
    drawn.append(_limit("available", cores))
    return over_the_run(rows, "Broker CPU", from_zero("cores in use", drawn), drawn, figure)


def replicas(rows: Rows) -> Chart:
    groups = {name: rows.group_of(name) for name in rows.run.uptimes}
    labels = busiest_labels(groups, Counter(groups.keys()), len(COLOURS))
    uptimes = {name: series.uptime(rows, name) for name in labels}
    edges = level_edges(rows, list(uptimes.values()))
    parts = {label: np.zeros(len(edges) - 1) for label in labels.values()}
    for name, level in uptimes.items():
        parts[labels[name]] += level.mean(edges)
    drawn = stacked(Shape.AREA, parts, COLOURS, edges / SECOND)
    y = ValueAxis("replicas", max(highest(drawn), 1) * HEADROOM, is_whole=True)
    return over_the_run(rows, "Replicas that are up", y, drawn)


def busiest_pools(rows: Rows) -> list[str]:
    pools, whole_run = rows.run.pools, np.array([rows.run.end], np.int64)
    return sorted(pools, key=lambda name: -series.pool_levels(pools[name])[0].area(whole_run)[0] / pools[name].size)


def pool(rows: Rows, name: str) -> Chart:
    use = rows.run.pools[name]
    in_use, waiting = series.pool_levels(use)
    edges = level_edges(rows, [in_use])
    if use.rate:  # calls and waiting handlers have different units, so only the calls are drawn
        title, label = f"Rate limit: {name} (up to {waiting.peak:,} handlers waited)", "calls per second"
        parts, limit = {"calls": in_use.mean(edges) * use.rate}, _limit(f"its limit, {use.rate:,g} a second", use.rate)
    else:
        title, label = f"Pool: {name}", "handlers"
        parts = {"using it": in_use.mean(edges), "waiting for it": waiting.mean(edges)}
        limit = _limit(f"its size, {use.size:,}", use.size)
    drawn = [*stacked(Shape.AREA, parts, (palette.HANDLING, palette.BUFFERED), edges / SECOND), limit]
    return over_the_run(rows, title, from_zero(label, drawn), drawn)


def _limit(name: str, value: float) -> Series:
    return Series(name, Shape.LIMIT, palette.INK, np.array([float(value)]), dashes=Dashes.DASHED)


def _completions_by_consumer(rows: Rows) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the completions and the colours by label: a consumer's name or, if colours run out, its group's name."""
    names = {name: name for name in rows.consumers}
    if len(names) > len(COLOURS):
        sizes = Counter(map(rows.group_of, names))
        names = {n: f"{rows.group_of(n)} ×{sizes[rows.group_of(n)]}" if n in rows.run.replicas else n for n in names}
    completed = rows.tally(lambda fact: fact.client if fact.enters(Place.DONE) else None)
    labels = busiest_labels(names, completed, len(COLOURS))
    done = dict(rows.grouped(lambda fact: labels[fact.client] if fact.enters(Place.DONE) else None))
    colours = colours_of(labels)
    return {label: done[label] for label in colours if label in done}, colours


def _queue_label(rows: Rows, name: str) -> str:
    if name not in rows.owners:
        return name
    return "reply queues" if name in rows.run.reply_queues else f"queue of {rows.owners[name]}"
