"""A plot with a lane for each consumer: when it works, when it waits, and which messages it holds."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from rabbitsim.analysis import series
from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.render import palette
from rabbitsim.render.plots.axes import legend, literal, show_empty_note, style
from rabbitsim.render.plots.time_axis import mark_faults

MAX_LANES = 12
WHOLE_RUN = 400  # messages. Unless an end is given, a run with more messages is cut short
MESSAGES_SHOWN = 30  # the cut comes when the busiest consumer has started this many messages
MAX_STEPS = 1500
WAITING = "#E4E7EB"
STRIP, PILE = 0.28, 0.52  # heights within a lane


def height(rows: Rows) -> float:
    return 1.9 + 0.75 * min(len(rows.consumers), MAX_LANES)


def timeline(ax: Axes, rows: Rows, start: int, end: int | None) -> None:
    names = rows.consumers[:MAX_LANES]
    starts = dict(rows.grouped(lambda f: f.client if f.kind is Kind.STARTED and f.client in names else None))
    began = {name: rows.times[selected][rows.times[selected] >= start] for name, selected in starts.items()}
    if end is None:
        cuts = [each[MESSAGES_SHOWN] for each in began.values() if len(each) > MESSAGES_SHOWN]
        end = int(min(cuts)) if cuts and sum(map(len, began.values())) > WHOLE_RUN else rows.run.end
    end = max(end, start + 1)
    unit, label = (SECOND, "time (s)") if end >= 2 * SECOND else (MILLISECOND, "time (ms)")

    served = {fact.queue for fact in rows.facts if fact.kind is Kind.RECEIVED and fact.client in names}
    levels = {
        s: dict(series.levels(rows, s, lambda f: f.client if f.client in names else None))
        for s in (Place.IN_FLIGHT, Place.BUFFERED, Place.HANDLING)
    }
    levels[Place.READY] = dict(series.levels(rows, Place.READY, lambda fact: "" if fact.queue in served else None))
    changes = [each.times[(each.times > start) & (each.times < end)] for by in levels.values() for each in by.values()]
    edges = np.unique(np.concatenate([[start, end], *changes]))
    if len(edges) > MAX_STEPS:
        edges = np.unique(np.linspace(start, end, MAX_STEPS // 3).astype(np.int64))
    x = edges / unit

    def level(stage: Place, name: str) -> np.ndarray:
        return levels[stage].get(name, series.NOTHING).mean(edges)

    # All consumers' piles share one scale, so that a consumer that hoards messages stands out.
    tallest = max([1, *((level(Place.BUFFERED, n) + level(Place.IN_FLIGHT, n)).max() for n in names)])

    def pile(values: np.ndarray, base: np.ndarray | float, colour: str) -> np.ndarray:
        top: np.ndarray = base + values / tallest * PILE
        ax.stairs(top, x, baseline=base, fill=True, color=colour, linewidth=0)
        return top

    ready, busy_levels = level(Place.READY, ""), series.busy_levels(rows)
    pile(ready * tallest / max(tallest, ready.max()), 0.0, palette.READY)
    ax.axhline(0, color=palette.GREY, linewidth=0.6)
    ticks = {PILE / 2: f"queue\nup to {ready.max():,.0f} ready" if ready.any() else "queue\nempty"}
    for index, name in enumerate(names):
        floor = -(index + 1.0)
        ax.axhspan(floor, floor + STRIP, color=WAITING, linewidth=0, zorder=0)
        working = busy_levels.get(name, series.NOTHING).mean(edges) / rows.run.handlers.get(name, 1)
        ax.stairs(floor + working * STRIP, x, baseline=floor, fill=True, color=palette.HANDLING, linewidth=0)
        buffered = level(Place.BUFFERED, name)
        pile(level(Place.IN_FLIGHT, name), pile(buffered, floor + STRIP + 0.03, palette.BUFFERED), palette.IN_FLIGHT)
        selected = began.get(name, np.empty(0))
        selected = selected[(selected <= end) & (levels[Place.HANDLING].get(name, series.NOTHING).at(selected - 1) > 0)]
        if len(selected) > 1 and np.median(np.diff(selected)) > (end - start) / 120:  # separate back-to-back messages
            ax.vlines(selected / unit, floor, floor + STRIP, color="white", linewidth=0.8)
        first = int(np.argmax(working > 0))  # the wait for the very first message says nothing about prefetch
        busy = np.average(working[first:], weights=np.diff(edges)[first:])
        held = f", up to {buffered.max():,.0f} buffered" if buffered.max() >= 0.5 else ""
        ticks[floor + 0.3] = f"{literal(name)}\n{busy:.0%} busy{held}"

    more = f" (the first {MAX_LANES} of {len(rows.consumers):,})" if len(rows.consumers) > MAX_LANES else ""
    style(ax, f"What each consumer does{more}", "", label)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.tick_params(axis="y", length=0)
    ax.grid(visible=False, axis="y")
    ax.spines["left"].set_visible(False)
    ax.set(xlim=(x[0], x[-1]), ylim=(-len(names) - 0.15, PILE + 0.3))
    if not starts:
        show_empty_note(ax, "no simulated consumer did any work")
    mark_faults(ax, rows, unit)
    colours = {"ready": palette.READY, "in flight": palette.IN_FLIGHT, "buffered": palette.BUFFERED}
    colours |= {"working": palette.HANDLING, "waiting": WAITING}
    legend(ax, [(Patch(color=colour), name) for name, colour in colours.items()])
