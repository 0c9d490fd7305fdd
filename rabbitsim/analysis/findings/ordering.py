"""Findings about which message goes first: priorities, TTLs, and the order of completions."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis import order
from rabbitsim.analysis.findings.evidence import REQUEUES, Evidence
from rabbitsim.analysis.findings.prefetch import small_prefetch
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.queue_stays import Stays, has_priorities, priority_rule, stays_in
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.waits import window_of
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.text import plural

UNSET_IN_QUORUM = 4  # a quorum queue with 32 priorities gives this priority to a message that has none
PRIORITY, TTL = 1, 2  # columns of `Rows.priority_and_ttl`
LATE = 0.1  # a message expires late if it stays for this share of its TTL longer


def _stays_with(evidence: Evidence, column: int) -> Iterator[tuple[str, Stays]]:
    """Yield the stays of each queue in which some message had a PRIORITY or a TTL, as `column` says."""
    rows = evidence.rows
    arrivals = evidence.ledger.copies.began[rows.priority_and_ttl[rows.priority_and_ttl[:, column] >= 0, 0]]
    return stays_in(rows, {rows.facts[each].queue for each in np.unique(arrivals)} & rows.queues.keys())


def priorities(evidence: Evidence) -> Iterator[Finding]:
    """Report a message that waited, in a queue or a consumer's buffer, while lower priorities were served."""
    rows, never = evidence.rows, evidence.consumers.never
    sees_buffers = evidence.run.shows(Place.BUFFERED)
    serving = Kind.STARTED if sees_buffers else Kind.ACKED
    for name, stays in _stays_with(evidence, PRIORITY):
        queue = rows.queues[name]
        # A requeued message goes first whatever its priority.
        stays = Stays(*(column[rows.lookup(lambda f: f.kind is Kind.ENQUEUED, bool, stays.came)] for column in stays))
        unset = UNSET_IN_QUORUM if queue.type == "quorum" and evidence.version.has_strict_priorities else 0
        levels = np.where(stays.priorities < 0, unset, stays.priorities)
        if levels.min() == levels.max():
            continue
        delivered = rows.row_by_copy(lambda fact: fact.kind is Kind.DELIVERED)[stays.copies]
        served = rows.row_by_copy(lambda fact: fact.kind is serving)[stays.copies]
        served = np.where((delivered == never) & (stays.left < never), stays.left, served)  # dropped messages
        in_queue = _lower_between(levels, stays.came, stays.left, delivered)
        anywhere = _lower_between(levels, stays.came, served, np.where(delivered < never, served, never))
        ignored = in_queue if has_priorities(queue) else np.maximum(in_queue, anywhere - (not sees_buffers))
        if ignored.any():
            worst = int(ignored.argmax())
            highest = min(int(levels.max()), 255)
            cure = Cure("Use a queue for each priority.")
            if queue.type == "classic":
                changes = evidence.queue_changes(name, {"x-max-priority": highest})
                cure = Cure("Declare the queue with x-max-priority set to the highest priority that you use.", changes)
            yield Finding(
                "priority-ignored",
                f"Message {rows.number_at(stays.came[worst])} has priority {levels[worst]}, and waited for "
                f"{plural(int(ignored[worst]), 'message')} of lower priority in {evidence.queue(name)}. "
                f"{priority_rule(queue, evidence.version)}",
                *evidence.at(stays.came[worst]),
                (cure,),
            )
        elif has_priorities(queue):
            yield from _behind_prefetch(evidence, name, stays, levels, anywhere, delivered)


def _lower_between(levels: Array, starts: Array, stops: Array, events: Array) -> Array:
    """Return for each message how many messages of a lower level have their event between its start and stop."""
    counts = np.zeros(len(levels), np.int64)
    for level in np.unique(levels)[1:]:
        at_level, lower = levels == level, np.sort(events[levels < level])
        counts[at_level] = np.searchsorted(lower, stops[at_level]) - np.searchsorted(lower, starts[at_level])
    return counts


def _behind_prefetch(
    evidence: Evidence, queue: str, stays: Stays, levels: Array, passed_by: Array, delivered: Array
) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    passed_by = np.where(delivered < consumers.never, passed_by, 0)
    worst = int(passed_by.argmax())
    if passed_by[worst] < 2:  # a single message may already have been in flight or in the handler
        return
    group = rows.group_of(rows.fact_at(delivered[worst]).client)
    subscription, pace = consumers.subscriptions.get((queue, group)), consumers.pace(queue, group)
    fitting = pace.prefetch if pace else 1
    if not subscription or 0 < subscription.limit <= fitting:
        return
    if pace and passed_by[worst] <= fitting * len(consumers.subscribed(queue, delivered[worst])):
        return
    yield Finding(
        "priority-behind-prefetch",
        f"Message {rows.number_at(stays.came[worst])} has priority {levels[worst]}, and waited for "
        f"{plural(int(passed_by[worst]), 'message')} of lower priority that were already delivered to {group}. This "
        f"consumer has {window_of(subscription)}. A queue sorts only its ready messages by priority, and prefetched "
        "messages are not reordered.",
        *evidence.at(stays.came[worst]),
        (Cure(small_prefetch(subscription), evidence.prefetch_changes(subscription, fitting)),),
    )


def consumer_priority_ignored(evidence: Evidence) -> Iterator[Finding]:
    """Report a client that sets x-priority on several queues, none of which has consumers of different priorities."""
    periods, by_connection = evidence.consumers.periods, defaultdict[str, dict[str, Subscription]](dict)
    for (queue, _), each in evidence.consumers.subscriptions.items():
        by_connection[each.connection][queue] = each
    for connection, by_queue in by_connection.items():
        if len(by_queue) < 2 or not any(each.priority for each in by_queue.values()):
            continue
        if all(len({each.subscription.priority for each in periods[queue]}) == 1 for queue in by_queue):
            queues = listing([f"'{queue}' with x-priority {each.priority}" for queue, each in by_queue.items()], 3)
            yield Finding(
                "priority-ignored",
                f"{evidence.rows.group_of(connection)} reads {queues}, but these priorities have no effect. "
                "x-priority ranks the consumers of one queue, not the queues of one consumer. Use one queue with "
                "x-max-priority and message priorities.",
                *evidence.at(periods[next(iter(by_queue))][0].span.start),
            )


def ttl_behind_head(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    for name, stays in _stays_with(evidence, TTL):
        ttls = stays.ttls * MILLISECOND
        overdue = consumers.lengths(stays.came, stays.left) - ttls
        late = np.flatnonzero((stays.ttls >= 0) & (overdue > LATE * ttls))
        if not len(late):
            continue
        worst = int(late[overdue[late].argmax()])
        deadline, head = stays.ttl_blocker(rows, worst)
        if head is None:
            continue  # the broker was down
        number = rows.number_at(stays.came[worst])
        others = f" The same happened to {plural(len(late) - 1, 'other message')}." if len(late) > 1 else ""
        yield Finding(
            "ttl-behind-head",
            f"Message {number} stayed in {evidence.queue(name)} for {span(overdue[worst])} after its TTL of "
            f"{span(ttls[worst])} had ended, because message {head} was ahead of it.{others} A queue expires only the "
            "message at its head (the front). Use a separate queue for each delay, with x-message-ttl.",
            deadline,
            number,
        )


def out_of_order(evidence: Evidence) -> Iterator[Finding]:
    """Report messages that finished out of order, if `ids` or a single active consumer show that order matters."""
    rows, run = evidence.rows, evidence.run
    ordered = {name for name, queue in rows.queues.items() if queue.settings.get("single-active-consumer")}
    if not evidence.summary["out_of_order"] or not (run.ids or ordered):
        return
    has_entity = np.zeros(len(rows.due), bool)
    has_entity[rows.numbers_at(rows.where(lambda f: f.kind is Kind.PUBLISHED and f.client in run.ids))] = True
    late = order.out_of_order(rows)
    late = late[has_entity[rows.numbers_at(late)] | rows.lookup(lambda fact: fact.queue in ordered, bool, late)]
    late = late[rows.lookup(lambda fact: fact.client not in run.dependents, bool, late)]  # their ids mean parent rows
    for queue in dict.fromkeys(fact.queue for fact in rows.facts_in(late)):
        in_queue = late[rows.lookup(lambda fact: fact.queue == queue, bool, late)]  # noqa: B023
        number = rows.number_at(in_queue[0])
        overtakers = order.overtakers(rows, in_queue[0])
        origin = _where_overtaken(rows, queue, number, overtakers[0])
        why, cure = _why_out_of_order(evidence, origin, number)
        if origin != queue:
            why = f"The messages were already out of order when they left {evidence.queue(origin)}. {why}"
        yield Finding(
            "out-of-order",
            f"Out of order: {plural(len(in_queue), 'message')} of {evidence.queue(queue)} finished after a newer "
            f"message{' about the same entity' if has_entity[number] else ''}. For example, message {number} finished "
            f"after {'messages' if len(overtakers) > 1 else 'message'} {listing(map(str, overtakers))}. {why}",
            *evidence.at(in_queue[0]),
            (cure,),
        )


def _where_overtaken(rows: Rows, queue: str, late: int, early: int) -> str:
    """Follow a late message back through a pipeline, to the last queue that it entered ahead of the early message."""
    late_life, early_life = ([(row, rows.fact_at(row)) for row in rows.of_message(each)] for each in (late, early))
    before = len(rows.times)
    while True:
        late_came, early_came = (
            next((row for row, fact in life if fact.kind is Kind.ENQUEUED and fact.queue == queue), before)
            for life in (late_life, early_life)
        )
        stages = [fact.queue for row, fact in late_life if row < late_came and fact.enters(Place.DONE)]
        if late_came < early_came or late_came >= before or not stages:
            return queue
        queue, before = stages[-1], late_came


def _why_out_of_order(evidence: Evidence, queue: str, number: int) -> tuple[str, Cure]:
    rows, consumers = evidence.rows, evidence.consumers
    life = [rows.fact_at(row) for row in rows.of_message(number)]
    kinds = {fact.kind for fact in life if fact.queue == queue}
    if kinds & {Kind.DEAD_LETTERED, Kind.DELAYED} or any(fact.detail is Cause.EXPIRED for fact in life):
        return "Newer messages overtake a message that is waiting for its retry.", Cure(
            "To keep the order, retry inside the handler."
        )

    changes, clients = dict[str, object](), consumers.clients_of(queue)
    for subscription, _ in consumers.periods.get(queue, ()):
        changes |= evidence.prefetch_changes(subscription, 1)
        if evidence.run.handlers.get(subscription.client, 1) > 1:
            changes |= evidence.consumer_changes(subscription.client, concurrency=1)
    fix, are_several = "Use prefetch 1", len(clients) > 1 and rows.queues[queue].shares_work
    if are_several:
        changes |= evidence.queue_changes(queue, {"x-single-active-consumer": True})
        fix = "Use x-single-active-consumer with prefetch 1"
    advice = f"{fix}. For more throughput, use several such queues behind a consistent-hash exchange."
    cure = Cure(advice, changes)

    if requeue := next((fact for fact in life if fact.queue == queue and fact.kind is Kind.REQUEUED), None):
        if requeue.detail in REQUEUES:
            return "The messages that are already prefetched overtake a requeued message.", cure
        return (
            f"The unacked messages of {requeue.client} went back to the queue only when its channel closed. By then, "
            "the queue had delivered newer messages."
        ), cure
    if (rows.priority_and_ttl[:, PRIORITY] > 0).any() and has_priorities(rows.queues[queue]):
        return "A message with a higher priority goes first.", Cure(
            "Give the messages about one entity the same priority."
        )
    who = f"{len(clients):,} replicas" if are_several else "handlers"
    return (
        f"A queue delivers in order, but the {who} of {evidence.names(sorted(clients))} work in parallel, and can "
        "finish in any order."
    ), cure
