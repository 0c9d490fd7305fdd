"""Findings about the prefetch limit: none, too large, too small, or without effect."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.consumers import IDLE_ENOUGH
from rabbitsim.analysis.findings.evidence import NOTICEABLE, Evidence
from rabbitsim.analysis.formatting import number, span
from rabbitsim.analysis.rows import NO_ROWS, Array
from rabbitsim.analysis.series import Level
from rabbitsim.analysis.waits import window_of
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Fault
from rabbitsim.text import plural

# A needless wait is long if it is this many times the usual work, or this share of the whole run.
LONG_TIMES_WORK, LONG_SHARE_OF_RUN = 20, 0.2
MANY = 0.02  # this share of a consumer's messages counts as many
STARVED = 0.75  # handlers are starved if they can work for at most this share of the time
HOARD = 3  # a real client hoards if it holds this many unacked messages
NEVER_MOVED = "The broker never moves a delivered message to an idle consumer."


def out_of_memory(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for group, crashes in rows.by_group(Kind.FAULT, Fault.OUT_OF_MEMORY):
        subscription = next(each for (_, name), each in evidence.consumers.subscriptions.items() if name == group)
        client = rows.fact_at(crashes[0]).client
        yield Finding(
            "out-of-memory",
            f"{client} ran out of memory and crashed. The broker sends as many messages as the prefetch allows, even "
            f"to a slow consumer. This consumer has {window_of(subscription)}.",
            *evidence.at(crashes[0]),
            (evidence.tuning(small_prefetch(subscription), [subscription]),),
        )


def small_prefetch(subscription: Subscription) -> str:
    return f"{'Use manual acks and' if subscription.auto_ack else 'Set'} a small prefetch."


def hoarding(evidence: Evidence) -> Iterator[Finding]:
    """Report messages that waited long in one consumer's buffer while another consumer had a free handler."""
    rows, consumers = evidence.rows, evidence.consumers
    if not evidence.run.shows(Place.BUFFERED):
        return
    for queue in _shared_queues(evidence):
        idle: Level | None = None
        for group, every in consumers.of_queue(queue).items():
            subscription, pace = consumers.subscriptions[queue, group], consumers.pace(queue, group)
            if not pace or 0 < subscription.limit <= pace.prefetch:
                continue
            if pace.batch_size > 1 and evidence.max_unacked(subscription.client) <= pace.prefetch:
                continue  # the messages only waited for their batch to fill
            stages = every.sample()
            usual = np.median(consumers.lengths(stages.started, stages.ended))
            long = max(NOTICEABLE, LONG_TIMES_WORK * usual)
            very_long = max(NOTICEABLE, LONG_SHARE_OF_RUN * evidence.run.end)
            left = consumers.left_buffer(stages)
            slow = np.flatnonzero(consumers.lengths(stages.received, left) >= min(long, very_long))
            if not len(slow):
                continue
            idle = idle or _idle(evidence, queue)
            needless = idle.area(rows.time_of(left[slow])) - idle.area(rows.time_of(stages.received[slow]))
            if (needless >= long).sum() < MANY * len(left) and needless.max() < very_long:
                continue
            row = int(stages.received[slow[needless.argmax()]])
            client = rows.fact_at(row).client
            peak = evidence.max_unacked(client)
            took = f"took up to {plural(peak, 'message')}" if peak else "took more messages than it could work on"
            # If only one consumer of the queue changed, the next would hoard instead.
            everyone = (each.subscription for each in consumers.periods[queue])
            yield Finding(
                "hoarding",
                f"Hoarding: {client} has {window_of(subscription)}, and {took} from {evidence.queue(queue)}. The "
                f"messages waited in its buffer for up to {span(needless.max())}, while "
                f"{_rivals(evidence, queue, client)} had time to handle them. {NEVER_MOVED}",
                *evidence.at(row),
                (evidence.tuning(small_prefetch(subscription), everyone),),
            )


def _shared_queues(evidence: Evidence) -> list[str]:
    """Return the queues that divide their messages among several consumers."""
    queues, consumers = evidence.rows.queues, evidence.consumers
    several = (name for name in consumers.periods if len(consumers.clients_of(name)) > 1)
    return [name for name in several if name in queues and queues[name].shares_work]


def _idle(evidence: Evidence, queue: str) -> Level:
    """Return a level that is 1 while some consumer of the queue has a free handler."""
    rows, periods = evidence.rows, defaultdict[str, list[int]](list)
    for subscription, period in evidence.consumers.periods[queue]:
        periods[subscription.client] += period
    steps = np.array([fact.change(Place.HANDLING) for fact in rows.facts], np.int8)
    work = dict(rows.grouped(lambda f: f.client if f.client in periods and f.change(Place.HANDLING) else None))
    changes = np.zeros(len(rows.times) + 1, np.int8)  # by row: the change in how many consumers have a free handler
    for client, edges in periods.items():
        work_rows = work.get(client, NO_ROWS)
        is_full = np.cumsum(steps[rows.fact_ids[work_rows]], dtype=np.int32) >= evidence.run.handlers[client]
        # A handler that goes straight on to the next message was never free.
        lasts = np.append(np.diff(rows.times[work_rows]) > 0, True)[: len(work_rows)]
        flips = work_rows[lasts][np.diff(is_full[lasts], prepend=False)]
        at = np.union1d(flips, edges)
        is_free = np.searchsorted(sorted(edges), at, "right") % 2 > np.searchsorted(flips, at, "right") % 2
        changes[at] = np.diff(is_free.astype(np.int8), prepend=0)
    at = np.flatnonzero(changes[:-1])
    return Level(rows.times[at], (np.cumsum(changes[at]) > 0).astype(np.int8))


def _rivals(evidence: Evidence, queue: str, client: str) -> str:
    others = evidence.consumers.clients_of(queue) - {client}
    return others.pop() if len(others) == 1 else "other consumers"


def hoarding_by_real_clients(evidence: Evidence) -> Iterator[Finding]:
    """Report a real client only if it has no prefetch limit, because the trace does not show its handlers."""
    consumers = evidence.consumers
    if evidence.run.shows(Place.BUFFERED):
        return
    for queue in _shared_queues(evidence):
        for client, stages in consumers.of_queue(queue).items():
            subscription = consumers.subscriptions.get((queue, client))
            if not subscription or subscription.prefetch or subscription.auto_ack:
                continue
            held, row, rival = max(_held_as_others_idle(evidence, queue, client), default=(0, 0, ""))
            if held >= HOARD and not consumers.shared_prefetch(subscription, row):
                yield Finding(
                    "hoarding",
                    f"Hoarding: {client} has {window_of(subscription)}, and held {plural(held, 'message')} of "
                    f"{evidence.queue(queue)} while {rival} had none. {NEVER_MOVED} Call basic.qos with a small "
                    "prefetch before consuming.",
                    int(evidence.rows.times[row]),
                    evidence.rows.number_at(stages.delivered[stages.delivered <= row][-1]),
                    row,
                )


def _held_as_others_idle(evidence: Evidence, queue: str, client: str) -> Iterator[tuple[int, int, str]]:
    """Yield for each rival the most that `client` held when the rival was idle, that row, and the rival's name."""
    deliveries = evidence.consumers.of_queue(queue)

    def held(name: str, at: Array) -> Array:
        if name not in deliveries:
            return np.zeros(len(at), int)
        stages = deliveries[name]
        return np.searchsorted(stages.delivered, at, "right") - np.searchsorted(np.sort(stages.settled), at, "right")

    pauses = np.array([*evidence.rows.trace.pauses, len(evidence.rows.times)], np.int64)
    for rival, (start, stop) in evidence.consumers.periods[queue]:
        if rival.client != client and not rival.auto_ack:
            at = np.append(start, deliveries[rival.client].settled) if rival.client in deliveries else np.array([start])
            at = pauses[np.searchsorted(pauses, at[(start <= at) & (at < stop)], "right")] - 1  # end of each call
            if len(at := at[(at < stop) & (held(rival.client, at) == 0)]):
                counts = held(client, at)
                yield int(counts.max()), int(at[counts.argmax()]), rival.client


def prefetch_too_small(evidence: Evidence) -> Iterator[Finding]:
    """Report messages that waited in the queue while a full prefetch window kept handlers idle."""
    consumers = evidence.consumers
    for (queue, group), subscription in consumers.subscriptions.items():
        limit, had_backlog = subscription.limit, evidence.summary["queues"].get(queue, {}).get("max_ready")
        if not (subscription.prefetch and limit and had_backlog) or not (pace := consumers.pace(queue, group)):
            continue
        share = pace.rate(limit) / pace.rate(0)
        busy = evidence.summary["consumers"][subscription.client]["busy"] or 0  # this includes work on its other queues
        if max(share, busy - IDLE_ENOUGH) > STARVED or not pace.batch_size <= limit < pace.prefetch:
            continue
        stages, began = consumers.deliveries[queue, group], consumers.periods[queue][0].span.start
        waits = consumers.lengths(np.maximum(stages.ready, began), stages.delivered)
        if waits.mean() < NOTICEABLE:
            continue
        why = (
            f"it works for {span(pace.work)} on a message, but the round trip for the next message takes "
            f"{span(pace.round_trip)}"
        )
        if limit < pace.handlers:
            why = f"it can work on {pace.handlers:,} messages at once, but the broker sends only {limit:,}"
        sharers = {each for each in consumers.clients_of(queue) if evidence.rows.group_of(each) == group}
        count = len(sharers) if evidence.rows.queues[queue].shares_work and group not in evidence.run.autoscaled else 1
        who = f"{f'the {count:,} replicas' if count > 1 else 'each replica'} of {group}" if len(sharers) > 1 else group
        yield Finding(
            "prefetch-too-small",
            f"Prefetch {limit:,} limits {who} to {number(count * pace.rate(limit))} messages a second, while messages "
            f"wait up to {span(waits.max())} in {evidence.queue(queue)}. A consumer is idle {1 - share:.0%} of the "
            f"time: {why}.",
            *evidence.at(stages.delivered[waits.argmax()]),
            (evidence.tuning("Raise the prefetch.", [subscription]),),
        )


def batch_never_fills(evidence: Evidence) -> Iterator[Finding]:
    """Report a prefetch below the size of a batch, and messages that wait for a batch that has no timeout."""
    consumers = evidence.consumers
    for (queue, group), subscription in consumers.subscriptions.items():
        batch, stages = evidence.run.batches.get(subscription.client), consumers.deliveries.get((queue, group))
        if not batch or not stages:
            continue
        if batch.timeout is not None:
            windows = [each.limit for (_, name), each in consumers.subscriptions.items() if name == group]
            if all(windows) and sum(windows) < batch.size:
                yield Finding(
                    "batch-never-fills",
                    f"A batch of {group} never fills: the batch size is {batch.size:,}, but the prefetch lets the "
                    f"broker send only {plural(sum(windows), 'unacked message')}. So every batch waits for its "
                    f"timeout of {span(batch.timeout)}.",
                    *evidence.at(stages.delivered[0]),
                    (evidence.tuning("Raise the prefetch to at least the size of a batch.", [subscription]),),
                )
            continue
        left = stages.received[(stages.received < consumers.never) & (stages.started == stages.settled)]
        pace = consumers.pace(queue, group)
        long = max(NOTICEABLE, LONG_SHARE_OF_RUN * evidence.run.end, 2 * pace.work if pace else 0)
        is_partial = 0 < len(left) < batch.size * len(evidence.replicas(group))
        if is_partial and (evidence.ran_dry or evidence.run.end - evidence.rows.times[left[0]] >= long):
            changes = evidence.consumer_changes(group, **{"batch.timeout": "1s"})
            yield Finding(
                "batch-never-fills",
                f"The last batch of {group} never fills: {plural(len(left), 'message')} of {evidence.queue(queue)} "
                "stayed unacked in its buffer, because a batch without a timeout starts only when it has "
                f"{batch.size:,} messages.",
                *evidence.at(left[0]),
                (Cure("Give the batch a timeout.", changes),),
            )


def prefetch_ignored(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    for (queue, group), subscription in consumers.subscriptions.items():
        asked = subscription.prefetch or subscription.shared_prefetch
        stages = consumers.deliveries.get((queue, group))
        if not (stages and subscription.auto_ack and asked) or queue in evidence.run.reply_queues:
            continue
        to_client = rows.lookup(lambda fact, client=subscription.client: fact.client == client, bool, stages.delivered)  # type: ignore[misc]
        came = stages.delivered[to_client]
        if evidence.run.shows(Place.HANDLING):
            finished = np.searchsorted(np.sort(stages.ended[to_client]), came)
        else:  # for a real client, the trace shows only how many messages it was sent at one instant
            finished = np.searchsorted(rows.times[came], rows.times[came])
        held = np.arange(1, len(came) + 1) - finished
        if held.max(initial=0) > asked:
            yield Finding(
                "prefetch-ignored",
                f"Prefetch {asked:,} has no effect on {group}, which held "
                f"{plural(int(held.max()), 'unfinished message')} of {evidence.queue(queue)}. Prefetch limits only "
                "unacked messages, and with auto-ack no message is unacked. So the backlog waits inside the consumer, "
                "and is lost if the consumer crashes.",
                *evidence.at(came[held.argmax()]),
                (Cure("Use manual acks.", evidence.consumer_changes(group, auto_ack=False)),),
            )


def quorum_prefetch_cap(evidence: Evidence) -> Iterator[Finding]:
    consumers, summary = evidence.consumers, evidence.summary
    for (queue, group), subscription in consumers.subscriptions.items():
        limit = subscription.limit
        if subscription.prefetch or not limit or not (stages := consumers.of_queue(queue).get(group)):
            continue
        peak = max(evidence.max_unacked(name) for name in summary["consumers"] if evidence.rows.group_of(name) == group)
        had_more = summary["queues"][queue]["ready"] or len(stages.delivered) > limit
        if min(peak, len(stages.delivered)) >= limit and had_more:
            yield Finding(
                "quorum-prefetch-cap",
                f"{group} asked for no prefetch limit, but got only {limit:,} messages at a time from "
                f"{evidence.queue(queue)}. A quorum queue treats prefetch 0 as prefetch {limit:,}.",
                *evidence.at(stages.delivered[limit - 1]),
                (evidence.tuning("Set the prefetch explicitly.", [subscription]),),
            )
