"""The finding about a client that opens a channel for each message, and never closes it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.churn import FEW_MESSAGES, channels_opened
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.trace import Fact, Fault, Scope

LEAKED = 10  # this many channels, besides one for each connection, count as a leak
COST = "Each open channel uses four Erlang processes and about 30 kB in the broker."  # as observed on RabbitMQ 4.0.5


def channel_leak(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    exhausted = dict(rows.by_group(Kind.FAULT, Fault.OUT_OF_CHANNELS))
    for group, leaks in _leaks(rows).items():
        peak, row = max(leaks)
        if group in exhausted:
            row = exhausted[group][0]
            limit = (
                f"The connection reached its channel limit at {span(rows.times[row])}. After that, the client library "
                "refuses new channels, so publishing fails until the connection closes."
            )
        else:
            limit = (
                "At the channel limit (2,047 by default), the client library refuses new channels, and publishing "
                "fails."
            )
        yield Finding(
            "channel-leak",
            f"Channel leak: {group} opened a channel for each message, and left {peak:,} channels open on one "
            f"connection. {limit} {COST}",
            *evidence.at(row),
            (Cure("Open one channel, and reuse it.", evidence.publisher_changes(group, lifecycle="long-lived")),),
        )


def _leaks(rows: Rows) -> dict[str, list[tuple[int, int]]]:
    """Return for each replica that leaks, by group: its most open channels, and the row in which it had them."""
    found = defaultdict[str, list[tuple[int, int]]](list)
    suspects = {
        client for client, count in channels_opened(rows).items() if count > LEAKED and client in rows.published
    }
    for client, own in rows.grouped(lambda fact: fact.client if fact.client in suspects and _change(fact) else None):
        changes = rows.lookup(_change, np.int8, own)
        # Real clients may share a name, so one channel for each open connection is not counted.
        surplus = np.cumsum(changes)
        openings = own[rows.lookup(lambda f: f.kind is Kind.OPENED and f.detail is Scope.CHANNEL, bool, own)]
        if surplus.max() >= LEAKED and _has_one_for_each_message(rows.published[client], openings):
            found[rows.group_of(client)].append((int(surplus.max()) + 1, int(own[surplus.argmax()])))
    return found


def _change(fact: Fact) -> int:
    """Return how a fact changes the number of open channels less the number of open connections."""
    if fact.kind not in (Kind.OPENED, Kind.CLOSED):
        return 0
    change = 1 if fact.kind is Kind.OPENED else -1
    return -change if fact.detail in (Scope.CONNECTION, Cause.MISSED_HEARTBEATS) else change


def _has_one_for_each_message(published: Array, openings: Array) -> bool:
    """Tell a leak from a pool, which opens its channels all at once or reuses them."""
    sent = np.diff(np.searchsorted(published, openings), append=len(published))
    return bool(np.count_nonzero(sent) >= LEAKED and len(published) <= FEW_MESSAGES * len(openings))
