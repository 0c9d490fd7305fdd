"""A run with traffic, as the page shows it: figures, curves and findings, the player's moves, and a comparison."""

import numpy as np

from rabbitsim.analysis import series
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.summary import Json, latency
from rabbitsim.analysis.words import milliseconds, number
from rabbitsim.api.compare import Comparison, runner
from rabbitsim.api.parallel import Job, summary_of
from rabbitsim.api.result import Result
from rabbitsim.api.sweep import settings_of
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.playground.canvas import View, canvas
from rabbitsim.playground.draft import Draft
from rabbitsim.playground.help import COLUMNS
from rabbitsim.render import palette
from rabbitsim.render.player import parts
from rabbitsim.simulation import Progress
from rabbitsim.text import printable

MOST_ROWS = 60_000  # that the player is given


def figures(result: Result) -> Json:
    summary, rows = result.summary, Rows(result.run)
    count = len(rows.due)
    edges = series.bin_edges(result.run.end, count, min(25, max(10, count / 8)))  # or a steady trickle would zigzag
    queued = {place: _level(rows, place) for place in (Place.READY, Place.UNACKED)}
    published = series.per_second(rows, rows.where(lambda fact: fact.kind is Kind.PUBLISHED), edges)
    median, tail = _latencies(rows, rows.completions, edges)
    delays = [("p99", palette.VERMILION, tail), ("median", palette.SKY, median)]
    delay = f"p99 {milliseconds(summary['latency_ms']['p99'])}"
    if len(replies := rows.where(lambda fact: fact.kind is Kind.ANSWERED)):
        delays.append(("until the reply, median", palette.PUBLISHER, _latencies(rows, replies, edges)[0]))
        delay += f", reply {milliseconds(latency(rows, replies)['p50'])}"
    plots = {
        ("Throughput", "per second", f"{number(summary['throughput_per_s'])}/s"): [
            ("done", palette.HANDLING, series.per_second(rows, rows.completions, edges)),
            ("published", palette.PUBLISHER, published),
        ],
        ("Depth", "messages", f"peak {queued[Place.READY].peak:,} ready"): [
            ("ready", palette.READY, queued[Place.READY].mean(edges)),
            ("unacked", palette.UNACKED, queued[Place.UNACKED].mean(edges)),
        ],
        ("Latency", "ms", delay): delays,
    }
    return {
        "seconds": _listed((edges[:-1] + edges[1:]) / 2 / SECOND),
        "end": max(result.run.end, 1) / SECOND,
        "plots": [
            {"title": title, "unit": unit, "figure": figure}
            | {"lines": [{"name": name, "colour": colour, "values": _listed(values)} for name, colour, values in lines]}
            for (title, unit, figure), lines in plots.items()
        ],
        "faults": [fault.start / SECOND for fault in series.faults(rows)[:50]],
        "counts": result.headline()[0],
        "findings": [printable(each.text) for each in result.findings],
        "summary": summary,
    }


def _level(rows: Rows, place: Place) -> series.Level:
    return dict(series.levels(rows, place, lambda fact: "all")).get("all", series.NOTHING)


def _latencies(rows: Rows, own: Array, edges: Array) -> Array:
    """The median and p99 of each bin."""
    values = rows.latencies(own) / MILLISECOND
    return series.median_and_tail(rows.times[own], values, edges).T


def _listed(values: Array) -> list[float | None]:
    return [None if np.isnan(each) else float(f"{each:.5g}") for each in values]


def played(draft: Draft, result: Result, view: View) -> Json:
    rows = Rows(result.run)
    chapters = parts.chapters_of(rows, result.findings)
    moves = parts.recording(rows, parts.choose(rows, None, None), chapters, None, MOST_ROWS)
    return canvas(draft, rows, result.diagram().graphs[0], view) | {"moves": moves}


def compared(draft: Draft, progress: Progress) -> Json:
    def one_by_one(jobs: list[Job]) -> list[Json]:
        def within(index: int) -> Progress:
            return lambda share: progress((index + min(share or 0, 1)) / len(jobs))

        return [summary_of(job, within(index)) for index, job in enumerate(jobs)]

    settings = settings_of([draft.runnable.origin.data], {}, None, {})
    comparison = Comparison(settings, [], runner(settings, None, one_by_one), [])
    chosen = [index for index, row in enumerate(comparison.rows) if row in comparison.recommended]
    return {
        "advice": comparison.recommendation.splitlines(),
        "table": (table := comparison.tables()[0])._asdict(),
        "key": " ".join(COLUMNS[title] for title in table.header if title in COLUMNS),
        "prefetches": [row["prefetch"] for row in comparison.rows],
        "chosen": chosen[0] if chosen else None,
        "notes": comparison.headline(),
        "warnings": comparison.warnings,
    }
