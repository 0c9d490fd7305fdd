"""The summary of a run. Counts cover all of it; rates and latencies cover the window."""

from collections import Counter
from typing import Any

import numpy as np

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.series import change, levels
from rabbitsim.analysis.words import number
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact, Kind

Json = dict[str, Any]

FAILURES = (Kind.FAILED, Kind.DEFERRED)


def summarize(rows: Rows, ledger: Ledger) -> Json:
    trace = rows.trace
    totals = rows.tally(lambda fact: fact.kind)
    completions = rows.where(lambda fact: fact.kind in rows.completions)
    summary = {
        "duration_s": trace.end / SECOND,
        "window_s": [time / SECOND for time in rows.window],
        "published": totals[Kind.PUBLISHED],
        "completed": len(completions),
        "unfinished": len(ledger.unfinished),
        "duplicates": ledger.duplicates,
        "throughput_per_s": _rate(rows, completions),
        "latency_ms": _latency(rows, completions),
        "publishers": _publishers(rows),
        "queues": _queues(rows),
        "consumers": _consumers(rows),
        "lost": {cause: len(numbers) for cause, numbers in ledger.lost.items()},
        "growth_per_s": _growth(rows),
        "stopped": trace.stopped,
    }
    if trace.dependents:
        summary["database"] = _database(rows)
    return {**summary, "warnings": _warnings(rows, summary)}


def _rate(rows: Rows, own: Array) -> float | None:
    start, end = rows.window
    return len(rows.in_window(own)) * SECOND / (end - start) if end > start else None


def _latency(rows: Rows, own: Array) -> Json:
    times = rows.latencies(rows.in_window(own))
    names = ("mean", "p50", "p95", "p99", "max")
    if not len(times):
        return dict.fromkeys(names)
    values = [times.mean(), *np.percentile(times, [50, 95, 99, 100], overwrite_input=True)]
    return {name: round(float(value) / MILLISECOND, 6) for name, value in zip(names, values, strict=True)}


def _publishers(rows: Rows) -> Json:
    counts = rows.tally(lambda fact: (fact.client, fact.kind))
    published = dict(rows.grouped(lambda fact: fact.client if fact.kind is Kind.PUBLISHED else None))
    answered = dict(rows.grouped(lambda fact: fact.client if fact.kind is Kind.ANSWERED else None))
    none = np.empty(0, np.uint32)
    return {
        name: {
            "published": counts[name, Kind.PUBLISHED],
            "rate_per_s": _rate(rows, published.get(name, none)),
            "confirmed": counts[name, Kind.CONFIRMED],
            "nacked": counts[name, Kind.NACKED],
            "returned": counts[name, Kind.RETURNED],
            "resent": counts[name, Kind.RESENT],
            "replies": counts[name, Kind.ANSWERED],
            "timeouts": counts[name, Kind.TIMED_OUT],
            "reply_ms": _latency(rows, answered.get(name, none)),
        }
        for name in rows.publishers
    }


def _queues(rows: Rows) -> Json:
    counts = rows.tally(lambda fact: (fact.queue, fact.kind))
    left = Counter[tuple[str, str]]()
    for fact, count in rows.counts:
        for stage in ("ready", "unacked"):
            left[fact.queue, stage] += count * change(stage, fact, rows.streams)
    peaks = {name: level.peak for name, level in levels(rows, "ready", lambda fact: fact.queue)}
    return {
        name: {
            "enqueued": counts[name, Kind.ENQUEUED],
            "acked": counts[name, Kind.ACKED],
            "dead_lettered": counts[name, Kind.DEAD_LETTERED],
            "dropped": counts[name, Kind.DROPPED],
            "ready": left[name, "ready"],
            "unacked": left[name, "unacked"],
            "max_ready": peaks.get(name, 0),
        }
        for name in rows.queues
    }


def _consumers(rows: Rows) -> Json:
    counts = rows.tally(lambda fact: (fact.client, fact.kind))
    redelivered = rows.tally(lambda fact: fact.client if fact.kind is Kind.DELIVERED and fact.detail else None)
    peaks = {name: level.peak for name, level in levels(rows, "unacked", lambda fact: fact.client)}
    busy = dict.fromkeys(rows.trace.consumers, 0.0) if rows.window[1] > rows.window[0] else {}
    for name, level in levels(rows, "handling", lambda fact: fact.client if fact.client in busy else None):
        busy[name] = round(float(level.mean(np.array(rows.window))[0]) / rows.trace.consumers[name], 6)
    completed = dict(rows.grouped(lambda fact: fact.client if fact.kind in rows.completions else None))
    none = np.empty(0, np.uint32)
    return {
        name: {
            "delivered": counts[name, Kind.DELIVERED],
            "redelivered": redelivered[name],
            "completed": len(completed.get(name, none)),
            "failed": sum(counts[name, kind] for kind in FAILURES),
            "gave_up": counts[name, Kind.GAVE_UP],
            "throughput_per_s": _rate(rows, completed.get(name, none)),
            "busy": busy.get(name),
            "max_unacked": peaks.get(name, 0),
            "latency_ms": _latency(rows, completed.get(name, none)),
        }
        for name in rows.consumers
    }


def _database(rows: Rows) -> Json:
    """For consumers with `needs`. A healthy message is one whose parents were stored before it was due."""
    dependents = set(rows.trace.dependents)
    counts = rows.tally(lambda fact: fact.kind if fact.client in dependents else None)
    stored = rows.where(lambda fact: fact.client in dependents and fact.kind in rows.completions)
    return {
        "stored": len(stored),
        "given_up": counts[Kind.GAVE_UP],
        "attempts": len(stored) + sum(counts[kind] for kind in FAILURES),
        "writes": rows.trace.database_writes,
        "latency_ms": _latency(rows, stored),
        "healthy_latency_ms": _latency(rows, stored[rows.lookup(lambda fact: fact.detail is True, bool, stored)]),
    }


def _growth(rows: Rows) -> float:
    """How fast work piles up in the queues that have consumers, over the second half of scheduled publishing.

    0 if that is within chance or not steady, or if no publisher has a rate: a flood is meant to pile up.
    """
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in rows.trace.scheduled)
    if not len(sent) or (elapsed := int(rows.times[sent[-1]] - rows.times[sent[0]])) < 4:
        return 0
    served = {fact.queue for fact in rows.facts if fact.kind is Kind.RECEIVED} - rows.streams

    def step(fact: Fact) -> int:
        if fact.queue not in served:
            return 0
        if fact.kind in (Kind.DEAD_LETTERED, Kind.DROPPED, Kind.LOST):
            if fact.detail in ("overflow", "expired"):  # shedding load hides an overload, and does not end it
                return fact.kind is Kind.LOST
            return 0 if fact.detail == "given up" else -1
        return (fact.kind is Kind.ENQUEUED) - (fact.kind in (*rows.completions, Kind.GAVE_UP))

    half, late, end = np.searchsorted(rows.times, rows.times[sent[-1]] - np.array([elapsed // 2, elapsed // 4, 0]))
    steps = rows.lookup(step, np.int8)
    third, fourth = int(steps[half:late].sum()), int(steps[late:end].sum())
    chance = 2 * np.count_nonzero(steps[half:end] > 0) ** 0.5
    steady = min(third, fourth) > max(third, fourth) / 5
    return (third + fourth) * SECOND / (elapsed / 2) if steady and third + fourth > max(10, chance) else 0


def _warnings(rows: Rows, summary: Json) -> list[str]:
    found = [summary["stopped"]] if summary["stopped"] else []
    if summary["growth_per_s"]:
        found.append(
            f"Overloaded: while the publishers ran, about {number(summary['growth_per_s'])} more messages a second "
            "arrived than were handled. A queue grows, or drops them, for as long as that lasts."
        )
    for name in rows.tally(lambda f: f.client if f.kind is Kind.FAULT and f.detail == "out of memory" else None):
        found.append(f"{name} ran out of memory and crashed. A prefetch limit with manual acks bounds its buffer.")
    if 0 < rows.window[0] == rows.window[1]:
        found.append("The work ended within the warmup, so the run has no rates or latencies.")
    return found + rows.trace.warnings
