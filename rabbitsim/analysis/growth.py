"""Whether work arrives faster than it is handled, and by how much."""

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND, Fact

WAITING = (Place.READY, Place.IN_FLIGHT, Place.BUFFERED, Place.INBOX)
PARTS = 40  # the time of publishing is divided into this many parts
CLEAR_RISE = 2.5  # a backlog grows if it rises this many times its swing. A random walk does so once in 200 runs


def growth_per_s(rows: Rows) -> float:
    """Return how fast unhandled messages pile up, in the second half of the time of scheduled publishing.

    Only publishers with a rate count, because the others are meant to build a backlog. Each queue is judged alone.
    Otherwise a queue that drains would hide a queue that grows.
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
    """Return how much the backlog rose in each part, for each queue with a consumer and each reader of a stream."""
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
    """Return how a row changes the number of waiting messages."""
    if fact.detail in (Cause.OVERFLOW, Cause.EXPIRED):  # dropping messages hides an overload but does not end it
        return 1 if fact.kind is Kind.LOST else 0
    taken_from_log = in_stream and fact.begins_copy and bool(fact.client)
    return sum(fact.change(place) for place in WAITING) - taken_from_log


def _is_growing(rises: Array) -> bool:
    """Return whether a backlog rises by much more than it swings around the line from its start to its end.

    That is false for a backlog that varies by chance, and for a backlog that jumped once and is now shrinking.
    """
    swing = np.ptp(np.cumsum(rises - rises.mean()))
    return bool(rises.sum() > CLEAR_RISE * max(1, swing))
