"""The summary of a run. Counts cover the whole run. Rates and latencies cover only `Rows.window`."""

from typing import Any, NamedTuple

import numpy as np

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.order import out_of_order
from rabbitsim.analysis.outages import Outages
from rabbitsim.analysis.rows import NO_ROWS, Array, NameOf, Rows, joined, members_by_name
from rabbitsim.analysis.series import (
    NOTHING,
    Level,
    any_up,
    busy_levels,
    cores_in_use,
    drain_times,
    levels,
    pool_levels,
    uptime,
)
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.run import CpuUse
from rabbitsim.model.trace import MILLISECOND, SECOND, Flag, Scope

Json = dict[str, Any]

FAILURES = (Kind.FAILED, Kind.DEFERRED)


class _Replica(NamedTuple):
    up: float  # a share of the window, like `busy`
    busy: float
    max_unacked: int


def summarize(rows: Rows, ledger: Ledger, outages: Outages, growth: float) -> Json:
    run, completions = rows.run, rows.completions
    totals, replicas = rows.tally(lambda fact: fact.kind), _replicas(rows)
    summary = {
        "duration_s": run.end / SECOND,
        "window_s": [time / SECOND for time in rows.window],
        "published": totals[Kind.PUBLISHED],
        "completed": len(completions),
        "unfinished": len(ledger.unfinished),
        "duplicates": ledger.duplicates,
        "out_of_order": len(out_of_order(rows)),
        "throughput_per_s": rate(rows, completions),
        "latency_ms": latency(rows, completions),
        "publishers": _publishers(rows, str),
        "queues": _queues(rows, outages),
        "consumers": _consumers(rows, replicas, str),
        "groups": _groups(rows, replicas),
        "lost": {cause: len(numbers) for cause, numbers in ledger.lost.items()},
        "growth_per_s": growth,
        "stopped": run.stopped,
        "broker": _broker(rows, outages),
        "nodes": _nodes(rows, outages),
    }
    if run.pools:
        summary["resources"] = _resources(rows)
    if run.control_messages:
        summary["control_messages"] = run.control_messages
    if run.handler_errors is not None:
        keys = "consumer", "exception", "count", "message", "traceback"
        summary["handler_errors"] = [{key: getattr(each, key) for key in keys} for each in run.handler_errors]
    if run.dependents:
        summary["database"] = _database(rows)
    return summary


def rate(rows: Rows, selected: Array) -> float | None:
    start, end = rows.window
    return len(rows.in_window(selected)) * SECOND / (end - start) if end > start else None


def latency(rows: Rows, selected: Array) -> Json:
    return _statistics(rows.latencies(rows.in_window(selected)))


def _statistics(times: Array) -> Json:
    names = ("mean", "p50", "p95", "p99", "max")
    if not len(times):
        return dict.fromkeys(names)
    values = [times.mean(), *np.percentile(times, [50, 95, 99, 100], overwrite_input=True)]
    return {name: round(float(value) / MILLISECOND, 6) for name, value in zip(names, values, strict=True)}


def _mean(rows: Rows, level: Level) -> float:
    """Return a level's time average over the window, or 0 if the window is empty."""
    return float(level.mean(np.array(rows.window))[0]) if rows.window[1] > rows.window[0] else 0


def _broker(rows: Rows, outages: Outages) -> Json:
    opened = rows.tally(lambda fact: fact.detail if fact.kind is Kind.OPENED else None)
    return {
        "version": rows.run.version,
        "cpu": _cpu_share(rows, rows.run.cpu),
        "connections_opened": opened[Scope.CONNECTION],
        "channels_opened": opened[Scope.CHANNEL],
        "unavailable_s": outages.any_unavailable_time() / SECOND,
    }


def _cpu_share(rows: Rows, cpu: CpuUse | None) -> float | None:
    start, end = rows.window
    if not cpu or end <= start:
        return None
    return round(min(float(cores_in_use(cpu, np.array([start, end], np.int64))[0]) / cpu.cores, 1), 6)


def _nodes(rows: Rows, outages: Outages) -> Json:
    """Only a simulation has nodes."""
    return {
        name: {
            "up_s": (rows.run.end - outages.downtime(name)) / SECOND,
            "cpu": _cpu_share(rows, node.cpu),
            "leads": list(node.leads),
        }
        for name, node in rows.run.nodes.items()
    }


def _resources(rows: Rows) -> Json:
    result = {}
    for name, pool in rows.run.pools.items():
        in_use, waiting = pool_levels(pool)
        result[name] = {
            "size": None if pool.rate else pool.size,
            "rate_per_s": pool.rate,
            "busy": round(_mean(rows, in_use) / pool.size, 6),
            "mean_waiting": round(_mean(rows, waiting), 6),
            "max_waiting": waiting.peak,
        }
    return result


def _groups(rows: Rows, replicas: dict[str, _Replica]) -> Json:
    """Summarize all replicas of each client together. A rate covers only the time in which the group was at work."""
    publishers, consumers = _publishers(rows, rows.group_of), _consumers(rows, replicas, rows.group_of)
    for name, sent in joined(rows.published, rows.group_of).items():
        times = rows.times[rows.in_window(sent)]
        lasted = int(np.ptp(times)) if len(times) else 0
        publishers[name]["rate_per_s"] = (len(times) - 1) * SECOND / lasted if lasted else None
    for name, clients in members_by_name(rows.run.uptimes, rows.group_of).items():
        if (share := _mean(rows, any_up(rows, clients))) and consumers[name]["throughput_per_s"]:
            consumers[name]["throughput_per_s"] /= share
    for groups, clients in ((publishers, rows.publishers), (consumers, rows.consumers)):
        for name, members in members_by_name(clients, rows.group_of).items():
            groups[name]["replicas"] = sum(
                bool(rows.run.uptimes.get(each, True)) for each in members
            )  # that were ever up
    return {"publishers": publishers, "consumers": consumers}


def _send_times(rows: Rows, published: dict[str, Array]) -> dict[str, Json]:
    """Return statistics of how long each publisher waited in its publish calls. Only a simulation knows this."""
    if rows.run.send_times is None:
        return {}
    by_message = rows.send_times()
    times = {name: by_message[rows.numbers_at(rows.in_window(sent))] for name, sent in published.items()}
    return {name: _statistics(sent[sent >= 0]) for name, sent in times.items()}


def _publishers(rows: Rows, name_of: NameOf) -> Json:
    counts = rows.tally(lambda fact: (name_of(fact.client), fact.kind))
    answered = dict(rows.grouped(lambda fact: name_of(fact.client) if fact.kind is Kind.ANSWERED else None))
    published, completed = joined(rows.published, name_of), joined(rows.by_publisher(rows.completions), name_of)
    sends = _send_times(rows, published)
    return {
        name: {
            "published": counts[name, Kind.PUBLISHED],
            "rate_per_s": rate(rows, published.get(name, NO_ROWS)),
            "confirmed": counts[name, Kind.CONFIRMED],
            "nacked": counts[name, Kind.NACKED],
            "returned": counts[name, Kind.RETURNED],
            "resent": counts[name, Kind.RESENT],
            "replies": counts[name, Kind.ANSWERED],
            "timeouts": counts[name, Kind.TIMED_OUT],
            "reply_ms": latency(rows, answered.get(name, NO_ROWS)),
            "latency_ms": latency(rows, completed.get(name, NO_ROWS)),
            "send_ms": sends.get(name) or _statistics(NO_ROWS),
        }
        for name in members_by_name(rows.publishers, name_of)
    }


def _queues(rows: Rows, outages: Outages) -> Json:
    counts = rows.tally(lambda fact: (fact.queue, fact.kind))
    ready, delayed, unacked = (
        rows.left_in(place, lambda fact: fact.queue) for place in (Place.READY, Place.DELAYED, Place.UNACKED)
    )
    peaks = {name: level.peak for name, level in levels(rows, Place.READY, lambda fact: fact.queue)}
    drained = {name: time / SECOND for name, time in drain_times(rows)}
    return {
        name: {
            "enqueued": counts[name, Kind.ENQUEUED],
            "acked": counts[name, Kind.ACKED],
            "dead_lettered": counts[name, Kind.DEAD_LETTERED],
            "dropped": counts[name, Kind.DROPPED],
            "ready": ready[name],
            "delayed": delayed[name],
            "unacked": unacked[name],
            "max_ready": peaks.get(name, 0),
            "drained_s": drained.get(name),
            "unavailable_s": outages.unavailable_time(rows.queues[name]) / SECOND,
        }
        for name in rows.queues
    }


def _replicas(rows: Rows) -> dict[str, _Replica]:
    peaks = {name: level.peak for name, level in levels(rows, Place.UNACKED, lambda fact: fact.client)}
    run, occupied = rows.run, busy_levels(rows)
    return {
        name: _Replica(
            _mean(rows, uptime(rows, name)) if name in run.uptimes else 0,
            _mean(rows, occupied.get(name, NOTHING)) / run.handlers.get(name, 1),
            peaks.get(name, 0),
        )
        for name in rows.consumers
    }


def _consumers(rows: Rows, replicas: dict[str, _Replica], name_of: NameOf) -> Json:
    counts = rows.tally(lambda fact: (name_of(fact.client), fact.kind))
    redelivered = rows.tally(lambda fact: name_of(fact.client) if fact.detail is Flag.REDELIVERED else None)
    completed = dict(rows.grouped(lambda fact: name_of(fact.client) if fact.enters(Place.DONE) else None))
    result, seconds = {}, (rows.window[1] - rows.window[0]) / SECOND
    for name, clients in members_by_name(rows.consumers, name_of).items():
        up = sum(replicas[each].up for each in clients)
        result[name] = {
            "delivered": counts[name, Kind.DELIVERED],
            "redelivered": redelivered[name],
            "completed": len(completed.get(name, NO_ROWS)),
            "failed": sum(counts[name, kind] for kind in FAILURES),
            "gave_up": counts[name, Kind.GAVE_UP],
            "throughput_per_s": rate(rows, completed.get(name, NO_ROWS)),
            "busy": round(min(1.0, sum(replicas[each].busy for each in clients) / up), 6) if up else None,
            "up_s": round(up * seconds, 9) if rows.run.uptimes else None,
            "max_unacked": max(replicas[each].max_unacked for each in clients),
            "latency_ms": latency(rows, completed.get(name, NO_ROWS)),
        }
    return result


def _database(rows: Rows) -> Json:
    """Summarize the consumers with `needs`. A message is healthy if its parents were stored before it was due."""
    dependents = rows.run.dependents
    counts = rows.tally(lambda fact: fact.kind if fact.client in dependents else None)
    stored = rows.where(lambda fact: fact.client in dependents and fact.enters(Place.DONE))
    return {
        "stored": len(stored),
        "given_up": counts[Kind.GAVE_UP],
        "attempts": len(stored) + sum(counts[kind] for kind in FAILURES),
        "writes": rows.run.database_writes,
        "latency_ms": latency(rows, stored),
        "healthy_latency_ms": latency(rows, stored[np.isin(rows.copies[stored], list(rows.run.healthy))]),
    }
