"""Whether work arrives faster than it is handled, and by how much."""

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND, Fact

WAITING = (Place.READY, Place.IN_FLIGHT, Place.BUFFERED, Place.INBOX)
PARTS = 40  # into which the time of publishing is cut
CLEAR_RISE = 2.5  # times a backlog's swing. A random walk rises this clearly once in 200 runs


def growth_per_s(rows: Rows) -> float:
    """How fast work piles up before the consumers, over the second half of scheduled publishing.

    A flood is meant to pile up, so only publishers with a rate count. Each queue is judged alone, or one that drains
    would hide one that grows.
    """
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in rows.run.scheduled)
    if not len(sent):
        return 0
    first, last = rows.times[sent[0]], rows.times[sent[-1]]
    if last - first < PARTS:
        return 0
    edges, half = np.linspace(first, last, PARTS + 1).round().astype(np.int64), PARTS // 2
    growing = (rises for rises in _rises(rows, edges) if _is_growing(rises) or _is_growing(rises[half:]))
    total = sum(max(0, int(rises[half:].sum())) for rises in growing)
    return total * SECOND / int(last - edges[half]) if total else 0


def _rises(rows: Rows, edges: Array) -> list[Array]:
    """For each queue that has a consumer, and each reader of a stream: how much more waits after each part."""
    bounds = np.searchsorted(rows.times, edges, "right")
    parts = [np.bincount(part, minlength=len(rows.facts)) for part in np.split(rows.fact_ids, bounds)[1:-1]]
    readers = rows.tally(lambda fact: (fact.queue, fact.client) if fact.kind is Kind.RECEIVED else None)
    lines: dict[str, dict[str, Array]] = {}  # by queue, and for a stream by reader
    for queue, reader in readers:
        lines.setdefault(queue, {})[reader if queue in rows.streams else ""] = np.zeros(PARTS, np.int64)
    for fact, counts in zip(rows.facts, np.transpose(parts), strict=True):
        if fact.queue in lines and (step := _step(fact, fact.queue in rows.streams)):
            for reader, rises in lines[fact.queue].items():
                if not reader or fact.client in ("", reader):
                    rises += step * counts
    return [rises for by_reader in lines.values() for rises in by_reader.values()]


def _step(fact: Fact, in_stream: bool) -> int:
    """What a row does to the work that waits."""
    if fact.detail in (Cause.OVERFLOW, Cause.EXPIRED):  # to shed load hides an overload, and does not end it
        return 1 if fact.kind is Kind.LOST else 0
    taken_from_log = in_stream and fact.begins_copy and bool(fact.client)
    return sum(fact.change(place) for place in WAITING) - taken_from_log


def _is_growing(rises: Array) -> bool:
    """Whether a backlog rises by much more than it swings about the straight line from its start to its end.

    One that comes and goes by chance does not, and nor does one that jumped once and is being worked off.
    """
    swing = np.ptp(np.cumsum(rises - rises.mean()))
    return bool(rises.sum() > CLEAR_RISE * max(1, swing))
