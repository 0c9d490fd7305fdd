"""The finding about clients that wait on a frozen node until their heartbeat ends the wait."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rabbitsim.analysis.findings.cluster import STUCK
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.outages import Period
from rabbitsim.analysis.rows import NO_ROWS
from rabbitsim.analysis.series import NOTHING, levels, uptime
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import SECOND, Fault

SHORT_HEARTBEAT = "5s"
NOTICED_BY = 20 * SECOND  # with the short heartbeat, a client has given up on a frozen node by then
PILE = 20  # if this many more messages wait in a queue, its other consumers did not keep up


def silent_node(evidence: Evidence) -> Iterator[Finding]:
    """Report the clients that kept waiting on a frozen node."""
    rows, outages = evidence.rows, evidence.outages
    for period in (each for each in outages.of_nodes if each.why is Fault.FREEZE and len(evidence.run.nodes) > 1):
        if not (waits := dict(_waits_on(evidence, period))):
            continue
        longest = max(waits, key=waits.__getitem__)
        ending = "and noticed nothing"
        if waits[longest] < period.length:
            ending = "before giving up on it"
        yield Finding(
            "silent-node",
            f"Silent node: {evidence.names(waits)} waited for {'up to ' if len(waits) > 1 else ''}"
            f"{span(waits[longest])} on {period.name}, which froze at {span(period.start)}, {ending}. A frozen node "
            "closes no socket, so a client notices it only by missed heartbeats. With the default heartbeat of 60 s, "
            "that takes 65 to 130 s. Without heartbeats, the client never notices.",
            *evidence.at(period.row),
            tuple(_shorter_heartbeat(evidence, [client for client, wait in waits.items() if wait > NOTICED_BY])),
            client=rows.group_of(next(iter(waits))),
        )


def _waits_on(evidence: Evidence, freeze: Period) -> Iterator[tuple[str, int]]:
    """Yield each client that held up messages by waiting on a frozen node, and its wait. Publishers come first."""
    rows, consumers, outages = evidence.rows, evidence.consumers, evidence.outages
    gave_up = dict(rows.grouped(lambda f: f.client if f.kind is Kind.UNANSWERED and f.detail == freeze.name else None))
    on_node = {each for each in rows.run.clients if outages.node_of(each, freeze.row) == freeze.name}
    ready = dict(levels(rows, Place.READY, lambda fact: fact.queue))

    def is_missed(consumer: str, end: int) -> bool:
        """Return whether one of the consumer's queues had no consumer on another node, or fell behind."""
        return any(
            clients <= on_node or np.diff(ready.get(queue, NOTHING).at(np.array([freeze.start, end - 1])))[0] >= PILE
            for queue in consumers.periods
            if consumer in (clients := consumers.clients_of(queue))
        )

    for client in (each for each in dict.fromkeys([*rows.published, *rows.consumers]) if each in on_node):
        times = rows.times[gave_up.get(client, NO_ROWS)]
        end = int(times[times >= freeze.start].min(initial=freeze.end))
        if client in rows.run.publishers:
            due = rows.due[rows.numbers_at(rows.published[client])]
            is_affected = bool(((freeze.start <= due) & (due < end)).any())
        else:
            is_affected = bool(uptime(rows, client).at(np.array([freeze.start]))[0]) and is_missed(client, end)
        # A client that gave up this soon has a short heartbeat already.
        if is_affected and end - freeze.start > (NOTICED_BY if end < freeze.end else STUCK):
            yield client, end - freeze.start


def _shorter_heartbeat(evidence: Evidence, clients: list[str]) -> Iterator[Cure]:
    """A publisher that gives up on a node loses its unconfirmed messages, unless it resends them."""
    changes: dict[str, Any] = {}
    confirming = evidence.rows.tally(lambda fact: fact.client if fact.kind is Kind.CONFIRMED else None)
    advice = "Use a shorter `heartbeat`, so that a client moves to another node sooner."
    for client in clients:
        if client in evidence.run.publishers:
            confirms = {} if client in confirming else {"confirm": "async"}
            changes |= evidence.publisher_changes(client, heartbeat=SHORT_HEARTBEAT, **confirms, resend=True)
        else:
            changes |= evidence.consumer_changes(client, heartbeat=SHORT_HEARTBEAT)
    if not set(clients).isdisjoint(evidence.run.publishers):
        advice += " A publisher must then resend its unconfirmed messages, which can make duplicates."
    if changes:
        yield Cure(advice, changes)
