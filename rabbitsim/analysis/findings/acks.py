"""Findings about acks that come too late, or never."""

from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.consumers import Deliveries
from rabbitsim.analysis.findings.evidence import REQUEUES, Evidence
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.frameworks import holds_until_due
from rabbitsim.analysis.rows import Array
from rabbitsim.analysis.waits import TIMEOUTS
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import MILLISECOND, SECOND, Fact
from rabbitsim.text import plural

REJECTIONS = (*REQUEUES, Cause.REJECTED, Cause.DELIVERY_LIMIT)
CUT_OFF = (Cause.MISSED_HEARTBEATS, Cause.RESTART, Cause.QUEUE_DELETED, *TIMEOUTS)  # the broker ended the delivery
OVERDUE = 3  # a delivery is overdue after this many times the wait for the slowest ack
SEVERAL = 3
BUFFER_COUNTS = "The timeout includes the wait in the consumer's buffer"


def never_acked(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers, sees_handlers = evidence.rows, evidence.consumers, evidence.run.shows(Place.HANDLING)
    if sees_handlers and Kind.FAILED not in rows.kinds:
        return
    blocked = set(map(rows.group_of, consumers.blocks))
    for (queue, group), stages in consumers.deliveries.items():
        if holds_until_due(evidence.run, group, queue) or group in blocked:
            continue
        is_held = stages.settled == consumers.never
        is_answered = ~is_held & rows.lookup(_is_answer, bool, np.minimum(stages.settled, consumers.never - 1))
        subscription = consumers.subscriptions.get((queue, group))
        limit = subscription and (subscription.limit or consumers.shared_prefetch(subscription, consumers.never))
        forgotten = (_left_after_failure if sees_handlers else _passed_over)(evidence, stages, is_answered)
        if not len(forgotten):
            continue
        first = int(stages.delivered[forgotten[0]])
        client = rows.fact_at(first).client
        held = consumers.held(queue, client, int(stages.settled[forgotten[0]]) - 1)
        is_stuck = bool(limit) and held >= (limit or 0) and bool(evidence.summary["queues"][queue]["ready"])
        # If a client acks other messages, a few unacked ones may be long tasks. In a notebook, the clock may not have
        # moved since the delivery.
        has_had_time = not is_held.all() or evidence.run.end > rows.times[first]
        if not (sees_handlers or is_stuck or (len(forgotten) >= SEVERAL if is_answered.any() else has_had_time)):
            continue
        count = f"{len(forgotten):,} of them" if is_answered.any() else "any of them"
        effect = "An unacked message returns to the queue only when its channel closes."
        if is_stuck and len(forgotten) >= (limit or 0) - 1:
            effect = (
                f"The unacked messages use up its prefetch of {limit:,}, so {group} gets no more messages until its "
                "channel closes."
            )
        advice = "Ack or reject each message, even when the handler fails."
        yield Finding(
            "never-acked",
            f"Never acked: {group} got {plural(len(is_held), 'message')} from {evidence.queue(queue)}, and did not "
            f"ack {count}. {effect}",
            *evidence.at(first),
            (Cure(advice, evidence.consumer_changes(group, on_failure="reject")),),
        )


def _is_answer(fact: Fact) -> bool:
    return fact.kind is Kind.ACKED or fact.detail in REJECTIONS


def _left_after_failure(evidence: Evidence, stages: Deliveries, is_answered: Array) -> Array:
    """Return the deliveries on which a simulated handler failed, unless it reported any failure to the broker."""
    rows, consumers = evidence.rows, evidence.consumers
    ended = np.flatnonzero((stages.ended < consumers.never) & (stages.ended < stages.settled))
    failed = ended[rows.lookup(lambda fact: fact.kind is Kind.FAILED, bool, stages.ended[ended])]
    if not len(failed) or is_answered[failed].any():
        return failed[:0]
    # Unless the run ended because no work was left, a nack may still have been on its way.
    ran_dry = evidence.ran_dry and stages.settled[failed[0]] == consumers.never
    is_overdue = consumers.lengths(stages.ended[failed], stages.settled[failed]).max() >= SECOND
    return failed if ran_dry or is_overdue or is_answered[failed[0] :].any() else failed[:0]


def _passed_over(evidence: Evidence, stages: Deliveries, is_answered: Array) -> Array:
    """Return the deliveries that a real client never answered, or left open long after it answered later ones."""
    rows, consumers = evidence.rows, evidence.consumers
    if not is_answered.any():
        causes = {fact.detail for fact in rows.facts_in(stages.settled[stages.settled < consumers.never])}
        has_crashed = Cause.CONNECTION_LOST in causes and len(is_answered) < SEVERAL
        return np.arange(0 if has_crashed or causes.intersection(CUT_OFF) else len(is_answered))
    next_answers = np.minimum.accumulate(np.where(is_answered, stages.settled, consumers.never)[::-1])[::-1]
    passed = np.flatnonzero(~is_answered & (next_answers < stages.settled))
    times = consumers.lengths(stages.delivered, stages.settled)
    if not len(passed) or np.median(times[passed]) < OVERDUE * times[is_answered].max():
        return passed[:0]
    return np.union1d(passed, np.flatnonzero(stages.settled == consumers.never))


def ack_timeout(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    late = rows.grouped(lambda f: (f.queue, rows.group_of(f.client)) if f.detail in TIMEOUTS else None)
    for (queue, group), taken in late:
        stages, subscription = consumers.deliveries[queue, group], consumers.subscriptions.get((queue, group))
        row, fact = int(taken[0]), rows.fact_at(taken[0])
        oldest = int(np.flatnonzero(stages.settled == row)[0])
        age = int(consumers.lengths(stages.delivered[oldest], stages.settled[oldest]))
        timeout = subscription.timeout if subscription and subscription.timeout else age
        act = "closed its channel" if fact.detail is Cause.ACK_TIMEOUT else "cancelled the consumer"
        why, cures = _why_late(evidence, queue, group, row, oldest, timeout)
        yield Finding(
            "ack-timeout",
            f"{fact.client} did not ack within the timeout of {span(timeout)}, so the broker {act} and returned "
            f"{plural(len(taken), 'message')} to {evidence.queue(queue)}. {why}",
            *evidence.at(row),
            cures,
        )


def _why_late(
    evidence: Evidence, queue: str, group: str, row: int, oldest: int, timeout: int
) -> tuple[str, tuple[Cure, ...]]:
    rows, consumers = evidence.rows, evidence.consumers
    stages, pace, client = consumers.deliveries[queue, group], consumers.pace(queue, group), rows.fact_at(row).client
    held, subscription = consumers.held(queue, client, row - 1), consumers.subscriptions.get((queue, group))
    if any(block.start < row <= block.stop for block in consumers.blocks.get(client, ())):
        return "An alarm had blocked the consumer's connection, so the broker did not read its acks.", ()
    if not (pace and subscription):
        queued = (
            f"{BUFFER_COUNTS}, and the consumer held {held:,} messages. Lower the prefetch, ack" if held > 1 else "Ack"
        )
        return f"{queued} sooner, or raise consumer-timeout.", ()
    if stages.ended[oldest] < row and consumers.lengths(stages.ended[oldest], stages.settled[oldest]) > timeout / 2:
        has_failed = rows.fact_at(stages.ended[oldest]).kind is Kind.FAILED
        changes = evidence.consumer_changes(group, **({"on_failure": "reject"} if has_failed else {"ack_every": 1}))
        return "The handler had finished long before the timeout.", (
            Cure("Ack or reject each message as soon as its handler ends.", changes),
        )
    longest = int(consumers.lengths(stages.started, np.maximum(stages.started, stages.ended)).max())
    enough = max(1, round(2 * max(longest + pace.round_trip, timeout) / SECOND)) * SECOND
    changes = evidence.prefetch_changes(subscription, pace.handlers)
    if "consumer-timeout" in rows.queues[queue].settings:
        changes |= evidence.queue_changes(queue, {"x-consumer-timeout": enough // MILLISECOND})
    else:
        changes["broker.consumer_timeout"] = f"{enough // SECOND}s"
    longer_timeout = Cure("Split the work, or raise the timeout.", changes)
    if longest < timeout and held > pace.handlers:
        backlog = evidence.max_unacked(client)
        shared = f", shared by {pace.handlers:,} handlers," if pace.handlers > 1 else ""
        return (
            f"{BUFFER_COUNTS}: {backlog:,} messages with {span(pace.work)} of work each{shared} take "
            f"{span(backlog * pace.work / pace.handlers)}."
        ), (evidence.tuning("Lower the prefetch.", [subscription]), longer_timeout)
    takes = f"{span(longest)}{'' if longest >= timeout else f', and the round trip took {span(pace.round_trip)}'}"
    return f"The work itself took up to {takes}.", (longer_timeout,)
