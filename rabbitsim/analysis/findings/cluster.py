"""Findings about what the failure of a node does to queues and clients."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.findings.losses import lost_by
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.outages import UNANNOUNCED, VERBS, Period, merged, total
from rabbitsim.analysis.rows import Array
from rabbitsim.grouping import grouped
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.nodes import MAX_NODES
from rabbitsim.model.trace import MILLISECOND, SECOND, Fault, Unavailable
from rabbitsim.text import plural

USUAL_NODES = 3
STUCK = SECOND  # a shorter wait on a failed node does no harm
MANY_STUCK = 0.01  # a smaller share of a consumer's deliveries does not show in its p99
SHORT_TIMEOUT = 5 * SECOND  # for the wait for an unreachable consumer


def _queues(evidence: Evidence, names: list[str]) -> str:
    return evidence.queue(names[0]) if len(names) == 1 else "queues " + listing([f"'{each}'" for each in names], 3)


def _when(evidence: Evidence, periods: list[Period]) -> str:
    pauses = merged(periods)
    until = " until the end" if pauses[-1].end == evidence.run.end else ""
    if len(pauses) > 1:
        return f"for {span(total(pauses))} in all, in {len(pauses):,} periods from {span(pauses[0].start)} on"
    return f"for {span(total(pauses))}, from {span(pauses[0].start)}{until}"


def _unavailable(evidence: Evidence, why: Unavailable) -> dict[str, list[Period]]:
    """Return by queue the periods with this reason. A client's own queue is not meant to outlive its node."""
    rows, outages = evidence.rows, evidence.outages
    lasting = (name for name in outages.of_queues if name in rows.queues and not rows.queues[name].exclusive)
    found = {name: [p for p in outages.of_queues[name] if p.why is why and p.length] for name in lasting}
    return {name: periods for name, periods in found.items() if periods}


def no_majority(evidence: Evidence) -> Iterator[Finding]:
    """Report together the queues that have the same members, and so stopped at the same times."""
    if not (found := _unavailable(evidence, Unavailable.NO_MAJORITY)):
        return
    nodes = evidence.run.nodes
    by_members = grouped((tuple(node for node, use in nodes.items() if name in use.holds), name) for name in found)
    for members, names in by_members.items():
        periods = merged(each for name in names for each in found[name])
        faults = [each for each in evidence.outages.of_nodes if each.name in (members or nodes)]
        faults = [each for each in faults if any(each.overlaps(period) for period in periods)]
        away = sorted({each.name for each in faults})
        at_once = max((len({f.name for f in faults if f.start <= each.start < f.end}) for each in faults), default=1)
        rule = ""
        if members:
            rule = (
                f"{'Each of these queues' if names[1:] else 'The queue'} has {plural(len(members), 'member')}, one on "
                "each of its nodes, and needs more than half of them. "
            )
        yield Finding(
            "no-majority",
            f"No majority: {_queues(evidence, names)} stopped working {_when(evidence, periods)}, after the loss of "
            f"{listing(away)}{', one at a time' if at_once == 1 < len(away) else ''}. {rule}Without a majority, a "
            "queue confirms nothing and delivers nothing, and clients get no error.",
            *evidence.at(periods[0].row),
            tuple(_more_members(evidence, list(found), len(members), at_once)),
        )


def _more_members(evidence: Evidence, queues: list[str], members: int, away: int) -> Iterator[Cure]:
    if members < (enough := 2 * away + 1) <= MAX_NODES:
        changes: dict[str, Any] = {"broker.nodes": max(enough, len(evidence.run.nodes))}
        for queue in (evidence.rows.queues[each] for each in queues):
            key = "quorum-initial-group-size" if queue.type == "quorum" else "initial-cluster-size"
            if key in queue.settings or (queue.type == "quorum" and enough > USUAL_NODES):
                changes |= evidence.queue_changes(queue.name, {f"x-{key}": enough})
        yield Cure(f"To survive the loss of {plural(away, 'node')}, a queue needs {enough} members.", changes)
    if away > 1:
        yield Cure("Take down only one node at a time.")


def minority_side(evidence: Evidence) -> Iterator[Finding]:
    """Report the publishers that stayed on an isolated node, while their queue worked for the other nodes."""
    rows, outages = evidence.rows, evidence.outages
    for period in outages.of_nodes:
        if period.why is not Fault.ISOLATION or period.length < STUCK:
            continue
        elsewhere = {name for name in rows.queues if outages.homes.get(name) != period.name}
        kept = rows.where(lambda fact: fact.kind is Kind.KEPT and fact.queue in elsewhere)  # noqa: B023
        kept = kept[(kept > period.row) & (rows.times[kept] < period.end)]
        senders = (client for client, own in rows.by_publisher(kept).items() if len(own))
        stayed = [client for client in senders if outages.node_of(client, period.row) == period.name]
        if stayed:
            advice = (
                "Only the client's own code can notice this, and a scenario has no key for it: if a confirm is "
                "overdue, close the connection, connect to another node, and resend."
            )
            yield Finding(
                "no-majority",
                f"No majority: {evidence.names(stayed)} stayed connected to {period.name}, which was cut off from the "
                f"other nodes {_when(evidence, [period])}. An isolated node confirms no messages for queues that need "
                "other nodes. It still answers heartbeats, so a shorter heartbeat does not help.",
                *evidence.at(period.row),
                (Cure(advice),),
            )


def queue_home_down(evidence: Evidence) -> Iterator[Finding]:
    """Report together the classic queues that are on the same node."""
    rows, outages = evidence.rows, evidence.outages
    found = _unavailable(evidence, Unavailable.HOME_DOWN)
    arrived, unwritten = (
        dict(lost_by(evidence, cause, lambda fact: fact.queue)) for cause in (Cause.HOME_DOWN, Cause.NOT_ON_DISK)
    )
    by_home = defaultdict[str, list[str]](list)
    changes: dict[str, Any] = {"broker.nodes": max(USUAL_NODES, len(evidence.run.nodes))}
    for name in {**found, **arrived, **unwritten}:
        if name in rows.queues and not rows.queues[name].exclusive:
            by_home[outages.homes.get(name, "")].append(name)
            changes |= {f"queues.{name}.type": "quorum", f"queues.{name}.durable": True}
    for names in by_home.values():
        periods = sorted((each for name in names for each in found.get(name, ())), key=lambda each: each.row)
        states = dict.fromkeys("cut off from the other nodes" if each.is_cut_off else "down" for each in periods)
        state = f"{' or '.join(states)} {_when(evidence, periods)}" if periods else "out of a publisher's reach"
        sentences = [
            f"Queue unavailable: the node that holds classic {_queues(evidence, names)} was {state}. A classic queue "
            "exists on only one node, and does not move to another node."
        ]
        if lost := sum(len(arrived.get(name, ())) for name in names):
            sentences.append(
                f"Lost: {plural(lost, 'message')} that arrived in that time. A publisher learns of this loss only if "
                "it uses confirms."
            )
        if lost := sum(len(unwritten.get(name, ())) for name in names):
            sentences.append(
                f"Lost: {plural(lost, 'persistent message')} that the queue had not yet written to disk. Only a "
                "confirm proves that a message is on disk."
            )
        yield Finding(
            "queue-home-down",
            " ".join(sentences),
            *evidence.at(periods[0].row if periods else (arrived | unwritten)[names[0]][0]),
            (Cure("Use a quorum queue on three nodes.", changes),),
        )


def _stuck(evidence: Evidence, period: Period, queue: str, group: str) -> tuple[Array, int]:
    """Return the rows of the deliveries that got stuck on a failed node, and the longest time that one was stuck."""
    rows, outages, stages = evidence.rows, evidence.outages, evidence.consumers.deliveries[queue, group]
    is_open = (stages.settled > period.row) & (rows.times[stages.delivered] < period.end)
    delivered, settled = stages.delivered[is_open], stages.settled[is_open]
    waits = np.minimum(rows.time_of(settled), period.end) - np.maximum(rows.times[delivered], period.start)
    standstill = total(each for each in outages.of_queues.get(queue, ()) if each.overlaps(period))
    late = np.flatnonzero(waits >= STUCK + standstill)
    clients = ((rows.fact_at(row).client, row) for row in delivered[late].tolist())
    late = late[np.array([outages.node_of(*each) == period.name for each in clients], bool)]
    return delivered[late], int(waits[late].max(initial=0))


def unreachable_consumer(evidence: Evidence) -> Iterator[Finding]:
    rows, outages, reported = evidence.rows, evidence.outages, set()
    for period in (each for each in outages.of_nodes if each.why in UNANNOUNCED):
        for queue, group in evidence.consumers.deliveries:
            if (queue, group) in reported or queue in rows.owners or queue in rows.streams or queue not in rows.queues:
                continue
            stuck, longest = _stuck(evidence, period, queue, group)
            if len(stuck):
                reported.add((queue, group))
                rule, cures = _why_stuck(evidence, period, queue, group, stuck)
                yield Finding(
                    "unreachable-consumer",
                    f"Unreachable consumer: {plural(len(stuck), 'message')} of {evidence.queue(queue)} stayed unacked "
                    f"for up to {span(longest)} at {group} on {period.name}, which {VERBS[period.why]} at "
                    f"{span(period.start)}. {rule}",
                    period.start,  # the message was delivered earlier, but only the fault made it stuck
                    rows.number_at(stuck[0]),
                    period.row,
                    cures,
                    client=group,
                )


def _why_stuck(
    evidence: Evidence, period: Period, queue: str, group: str, stuck: Array
) -> tuple[str, tuple[Cure, ...]]:
    """Every cure here has settings, so that none is offered unless its trial shows that it helps."""
    rows, rules, cures = evidence.rows, [], []
    is_crash = period.why is Fault.NODE_CRASH
    if not is_crash:
        rules.append("The other nodes wait about a minute before they treat a silent node as down.")
    given_up = rows.times[rows.where(lambda fact: fact.kind is Kind.DISCONNECTED and fact.client == period.name)]
    is_known_down = is_crash or ((period.start <= given_up) & (given_up < period.end)).any()
    if is_known_down and evidence.version.waits_for_unreachable_consumers and rows.queues[queue].type == "quorum":
        rules.append(
            "From RabbitMQ 4.3, a quorum queue waits for an unreachable consumer before it requeues the messages (one "
            "minute by default)."
        )
        key, timeout = "consumer-disconnected-timeout", SHORT_TIMEOUT // MILLISECOND
        if rows.queues[queue].settings.get(key, timeout + 1) > timeout:
            advice = f"Shorten that wait with the queue argument `x-{key}`."
            cures.append(Cure(advice, evidence.queue_changes(queue, {f"x-{key}": timeout})))
    subscription = evidence.consumers.subscriptions.get((queue, group))
    handlers = evidence.run.handlers.get(rows.fact_at(stuck[0]).client, 1)
    is_many = len(stuck) > max(handlers, MANY_STUCK * len(evidence.consumers.deliveries[queue, group].delivered))
    if subscription and is_many and not 0 < subscription.limit <= handlers:
        advice = "With a smaller prefetch, fewer messages get stuck at an unreachable consumer."
        cures.append(Cure(advice, evidence.prefetch_changes(subscription, handlers)))
    return " ".join(rules), tuple(cures)
