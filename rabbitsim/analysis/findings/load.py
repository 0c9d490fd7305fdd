"""Findings about how much work there is, and about the run as a whole."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.findings.evidence import Cure, Evidence
from rabbitsim.analysis.formatting import number
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND
from rabbitsim.text import plural

HEADROOM = 1.2
# If one of these findings is present, more handlers would not help.
BOTTLENECKS = (
    *("resource-bound", "link-bound", "prefetch-too-small", "retry-loop", "out-of-memory"),
    *("blocked-by-alarm", "never-acked", "ack-timeout", "missed-heartbeats"),
)


def stopped(evidence: Evidence) -> Iterator[Finding]:
    if evidence.run.stopped:
        yield Finding("stopped", evidence.run.stopped, evidence.run.end)


def handler_raised(evidence: Evidence) -> Iterator[Finding]:
    for error in sorted(evidence.run.handler_errors or (), key=lambda each: (not each.is_mistake, -each.count)):
        meaning = "That looks like a mistake in its code" if error.is_mistake else "The attempt counts as failed"
        yield Finding(
            "handler-raised",
            f"The handler of {error.consumer} raised {error.exception} {plural(error.count, 'time')}, first on message "
            f"{error.message}{error.line and f' at `{error.line}`'}{error.text and f': {error.text}'}. {meaning}. "
            "The traceback is in summary['handler_errors'].",
            message=error.message,
        )


def handler_stuck(evidence: Evidence) -> Iterator[Finding]:
    if stuck := sorted(evidence.run.stuck_handlers, key=lambda each: each.since):
        first, others = stuck[0], f" In all, {len(stuck):,} handlers are stuck." if len(stuck) > 1 else ""
        yield Finding(
            "handler-stuck",
            f"The handler of {first.consumer} never finishes message {first.message}: it still waits"
            f"{first.line and f' at `{first.line}`'}.{others} If handlers take several resources, take them in the "
            "same order everywhere. Otherwise two handlers can wait for each other, which is a deadlock.",
            first.since,
            first.message,
        )


def overloaded(evidence: Evidence) -> Iterator[Finding]:
    if not (growth := evidence.summary["growth_per_s"]):
        return
    rows = evidence.rows
    sent = rows.where(lambda fact: fact.kind is Kind.PUBLISHED and fact.client in evidence.run.scheduled)
    start, stop = int(np.searchsorted(rows.times, (rows.times[sent[0]] + rows.times[sent[-1]]) // 2)), int(sent[-1])
    came, went = Counter[str](), Counter[str]()
    for fact, count in zip(rows.facts, np.bincount(rows.fact_ids[start:stop]).tolist(), strict=False):
        if fact.kind is Kind.ENQUEUED or (fact.kind is Kind.LOST and fact.detail is Cause.OVERFLOW):
            came[fact.queue] += count
        elif fact.leaves(Place.HANDLING) and fact.kind is not Kind.FAILED:
            went[fact.queue] += count
    read = [name for name in rows.queues if evidence.consumers.of_queue(name)]
    queue = max(read, key=lambda name: came[name] - went[name] / _copies_owed(evidence, name))
    rate = came[queue] * SECOND / max(1, rows.times[stop] - rows.times[start])
    fix, cure = "More consumers are not the cure: see the other findings.", Cure()
    if not evidence.has_found(*BOTTLENECKS):
        fix, cure = _more_handlers(evidence, queue, rate, stop)
    where = f", and {evidence.queue(queue)}"
    if len(read) > 1:
        where = f", in all queues together. Furthest behind is {evidence.queue(queue)}, which"
    yield Finding(
        "overloaded",
        f"Overloaded: about {number(growth)} more messages a second arrived than were handled{where} "
        f"gets {number(rate)} a second. A backlog grows for as long as that lasts. {fix}",
        *evidence.at(stop),
        cure,
    )


def _copies_owed(evidence: Evidence, queue: str) -> int:
    """Return how often each message must be handled: once, or in a stream once by each reader."""
    return len(evidence.consumers.clients_of(queue)) if queue in evidence.rows.streams else 1


def _more_handlers(evidence: Evidence, queue: str, rate: float, row: int) -> tuple[str, Cure]:
    rows, consumers = evidence.rows, evidence.consumers
    subscribed = consumers.subscribed(queue, row)
    replicas = Counter(rows.group_of(each.client) for each in subscribed)
    paces = {group: pace for group in replicas if (pace := consumers.pace(queue, group))}
    if not paces:
        return "It had no consumer at work by then. Keep one running.", {}
    rates = {group: pace.handlers * SECOND / pace.work for group, pace in paces.items()}  # for each replica
    if rows.queues[queue].exclusive or not rows.queues[queue].shares_work:
        group = min(rates, key=rates.__getitem__)
        needed = math.ceil(HEADROOM * rate * paces[group].work / SECOND)
        if needed > paces[group].handlers:
            prefetch = paces[group]._replace(handlers=needed).prefetch
            needed = math.ceil(needed / paces[group].batch_size)
            advice, threads = f"Give it a concurrency of {needed:,}", {}
            if group in evidence.run.blocking:
                advice, threads = f"{advice} with `blocking` off", {"blocking": False}
            return (
                f"{group} can do {number(rates[group])}, and replicas do not share this queue's work. "
                f"{advice} and a prefetch of {prefetch:,}, or shorten the work."
            ), evidence.consumer_cure(group, concurrency=needed, prefetch=prefetch, **threads)
    elif (capacity := sum(rates[group] * replicas[group] for group in rates)) < HEADROOM * rate:
        group = max(rates, key=rates.__getitem__)
        pace, limit = paces[group], consumers.subscriptions[queue, group].limit
        each = min(rates[group], limit * SECOND / (pace.work + pace.round_trip)) if limit else rates[group]
        capacity -= (rates[group] - each) * replicas[group]
        needed = replicas[group] + math.ceil((HEADROOM * rate - capacity) / each)
        verb, key = ("Allow", "autoscale.max") if group in evidence.run.autoscaled else ("Run", "replicas")
        fix = f"Its consumers can do {number(capacity)}. {verb} {needed:,} replicas of {group}, or shorten the work."
        if evidence.run.ids and not evidence.run.dependents and replicas.total() == pace.handlers == 1:
            fix += " A second consumer gives up the order of its messages. To keep that, spread them over more queues."
        return fix, evidence.consumer_cure(group, **{key: needed})
    return "Its handlers could do that many, so look at what else takes their time: failures, acks, the broker.", {}


def warmup_too_long(evidence: Evidence) -> Iterator[Finding]:
    start, end = evidence.rows.window
    if 0 < start == end:
        text = "The work ended within the warmup, so the run has no rates or latencies. Shorten `warmup`."
        yield Finding("warmup-too-long", text, cure={"warmup": "0s"})
