"""Findings about messages that are delivered again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rabbitsim.analysis.findings.evidence import REQUEUES, Evidence
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.rows import Array
from rabbitsim.analysis.waits import TIMEOUTS
from rabbitsim.model import routing_findings
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import DEFAULT_DELIVERY_LIMIT
from rabbitsim.model.trace import NO_FACT, Fact
from rabbitsim.text import plural

LOOP = DEFAULT_DELIVERY_LIMIT + 2  # this many deliveries of a message are a loop: more than the default limit allows
WAYS_BACK = {Kind.REQUEUED, Kind.DELAYED, Kind.DEAD_LETTERED, Kind.FORWARDED}


def retry_loop(evidence: Evidence) -> Iterator[Finding]:
    rows, reported = evidence.rows, set[int]()
    if not rows.kinds & WAYS_BACK:
        return
    for queue, delivered in rows.by_queue(lambda fact: fact.kind is Kind.DELIVERED):
        if len(delivered) < LOOP:
            continue
        numbers, counts = np.unique(rows.numbers_at(delivered), return_counts=True)
        number = int(numbers[counts.argmax()])
        if counts.max() < LOOP or number in reported:
            continue
        reported.add(number)
        turns = delivered[rows.numbers_at(delivered) == number]
        if not (advice := _loop_advice(evidence, queue, number, turns)):
            continue
        why, cure = advice
        others = int((counts >= LOOP).sum()) - 1
        state = "is in a retry loop" if _is_circling(evidence, number, turns) else "was in a retry loop"
        finding = Finding(
            "retry-loop",
            f"Message {number} {state}{f', like {others:,} more' if others else ''}: {evidence.queue(queue)} delivered "
            f"it {len(turns):,} times in {span(rows.times[turns[-1]] - rows.times[turns[0]])}. {why}",
            *evidence.at(turns[1]),
            (cure,),
        )
        # If the loop stopped the run, reuse the text of that finding, so that the loop is reported only once.
        if evidence.run.is_looping:
            finding = replace(finding, text=evidence.run.stopped or "", proposals=(cure._replace(advice=""),))
        yield finding


def _is_circling(evidence: Evidence, number: int, turns: Array) -> bool:
    """Return whether a message is still looping: its next delivery was not overdue when the run ended."""
    times, ledger = evidence.rows.times[turns], evidence.ledger
    is_settled = not evidence.run.shows(Place.HANDLING) and number not in ledger.numbers(ledger.unfinished)
    return not (is_settled or evidence.ran_dry) and bool(evidence.run.end - times[-1] <= 2 * np.diff(times).max())


def _loop_advice(evidence: Evidence, name: str, number: int, turns: Array) -> tuple[str, Cure] | None:
    """Return the cause of a loop, and its cure.

    Return None if the retries were delayed and have ended, if a limit will end them, or if another finding explains
    them.
    """
    rows, queue = evidence.rows, evidence.rows.queues[name]
    life = Counter(rows.facts[each] for each in rows.fact_ids[rows.of_message(number)].tolist())
    ways = (fact for fact, _ in life.most_common() if fact.kind in WAYS_BACK and fact.queue in (name, ""))
    way, client = next(ways, NO_FACT), rows.fact_at(turns[-1]).client
    give_up = Cure("Give up after a few attempts.", evidence.consumer_changes(client, **{"give_up.attempts": 5}))
    is_counted = way.detail is Cause.REJECT or not evidence.version.nack_is_no_failure
    is_requeue = way.detail in REQUEUES
    will_be_dropped = is_requeue and is_counted and queue.delivery_limit is not None
    if will_be_dropped or way.detail in (*TIMEOUTS, Cause.MISSED_HEARTBEATS):
        return None
    is_hot = is_requeue and way.kind is Kind.REQUEUED
    if not (is_hot or _is_circling(evidence, number, turns)):
        return None
    if is_requeue and queue.delivery_limit is not None:
        advice = "Requeue with basic.reject, or give up after a few attempts."
        cure = Cure(advice, evidence.consumer_changes(client, on_failure="reject-and-requeue"))
        return f"On RabbitMQ {evidence.version.name}, a nack does not count towards the delivery limit.", cure
    if is_requeue:
        limit = (
            "a classic queue has no delivery limit" if queue.type == "classic" else "this queue's delivery limit is off"
        )
        advice = (
            "Give up after a few attempts, or reject the message without requeue, and dead-letter it to a retry queue."
        )
        return f"A requeued message comes back at once, and {limit}.", give_up._replace(advice=advice)
    kinds = {fact.kind for fact in life}
    if Kind.FORWARDED in kinds and Kind.FAILED in kinds and Kind.GAVE_UP not in kinds:
        return "The message is published again after each failure, and nothing counts the failures.", give_up
    if way.kind is Kind.FORWARDED:
        return f"{rows.group_of(client)} keeps publishing the message to its own queue.", Cure(
            "Send the message to another queue."
        )
    if way.kind is Kind.DEAD_LETTERED:
        return "RabbitMQ never stops a dead-letter cycle in which a consumer rejects the message.", give_up
    cure = Cure("Use a quorum queue, whose delivery limit ends the loop.")
    return "The message is requeued each time its consumer's channel closes.", cure


def retry_fans_out(evidence: Evidence) -> Iterator[Finding]:
    """Report a dead letter that was routed back to several queues, including some that had not failed on it."""
    rows = evidence.rows

    def source_and_exchange(fact: Fact) -> tuple[str, str] | None:
        fans_out = fact.kind is Kind.ROUTED and fact.queue and len(fact.route.queues) > 1
        return (fact.queue, fact.route.exchange) if fans_out else None

    if not (fanned_out := list(rows.grouped(source_and_exchange))):
        return
    arrivals = dict(rows.grouped(lambda fact: fact.queue if fact.kind is Kind.ENQUEUED else None))
    failures = dict(rows.grouped(lambda f: f.queue if f.kind in (Kind.FAILED, Kind.DEAD_LETTERED) else None))
    for (source, exchange), routed in fanned_out:
        again: dict[str, Array] = {}
        failing = []
        for queue, arrived in arrivals.items():
            numbers, is_retry = (
                rows.numbers_at(arrived),
                np.isin(rows.parents[rows.copies[arrived]], rows.copies[routed]),
            )
            has_failed = np.isin(numbers, rows.numbers_at(failures.get(queue, arrived[:0])))
            if len(repeats := arrived[is_retry & ~has_failed & np.isin(numbers, numbers[~is_retry])]):
                again[queue] = repeats
            if (is_retry & has_failed).any():
                failing.append(queue)
        if again and failing:
            direct = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": failing[0]}
            queues = listing([evidence.queue(each) for each in again], 3)
            yield routing_findings.retry_fans_out(
                f"{queues} got {plural(sum(map(len, again.values())), 'message')}",
                source,
                exchange,
                evidence.queue_changes(source, direct) if len(failing) == 1 else {},
                evidence.at(min(int(arrived[0]) for arrived in again.values())),
            )
