"""Findings about too few consumers for the load: an overload, an outage, a blind autoscaler and a hot shard."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.capacity import Load
from rabbitsim.analysis.findings.evidence import NOTICEABLE, Evidence
from rabbitsim.analysis.findings.prefetch import small_prefetch
from rabbitsim.analysis.formatting import listing, number, span
from rabbitsim.analysis.rows import NO_ROWS
from rabbitsim.analysis.series import NOTHING, Level, any_up, levels, uptime
from rabbitsim.analysis.waits import window_of
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import SECOND
from rabbitsim.text import plural

HEADROOM = 1.2
LONG_OUTAGE, LONG_WAIT_FOR_START = SECOND, 10 * SECOND  # shorter outages are reported only if they lose messages
HASHES = ("x-consistent-hash", "x-modulus-hash")
HOT_SHARE, FEWEST_TO_JUDGE = 0.7, 20  # one key is hot if it has this share of at least this many messages
SPREAD_KEYS = 1000


def overloaded(evidence: Evidence) -> Iterator[Finding]:
    """Report all overloaded queues together. A queue whose consumers are all down is left to `consumer_down`."""
    behind = sorted((each for each in evidence.loads if each.growth and each.working), key=lambda each: -each.growth)
    if not behind:
        return
    worst, queues = behind[0], dict.fromkeys(evidence.queue(each.queue) for each in behind)
    limit = ""
    if worst.capacity is not None and worst.capacity < worst.offered:
        limit = (
            f", and {evidence.names(each.client for each in worst.working)} can handle only {number(worst.capacity)} a "
            "second"
        )
    why = ""
    if group := _behind_its_inbox(evidence, worst):
        why = (
            f" The backlog is in the inbox table of {group}. All replicas share one poller, which handles one message "
            f"at a time, and completes only {number(worst.offered - worst.growth)} a second. The replicas look idle, "
            "because they only write to the table. More replicas will not help, but shorter work will."
        )
    cures = [cure for load in behind if (cure := more_handlers(evidence, load))]
    changes = {path: value for cure in reversed(cures) for path, value in cure.changes.items()}
    others = f" Also overloaded: {listing(list(queues)[1:], 3)}." if len(queues) > 1 else ""
    yield Finding(
        "overloaded",
        f"Overloaded: {evidence.queue(worst.queue)} gets {number(worst.offered)} messages a second{limit}. The "
        f"backlog grows by about {number(worst.growth)} messages a second while this load lasts.{why}{others}",
        *evidence.at(worst.row),
        (cures[0]._replace(changes=changes),) if cures else (),
    )


def _behind_its_inbox(evidence: Evidence, load: Load) -> str | None:
    """Return the consumer whose inbox table holds most of a queue's backlog, if there is such a consumer."""
    rows, stored = evidence.rows, Counter[str]()
    if Kind.STORED not in rows.kinds:
        return None
    facts = [(fact, count) for fact, count in rows.counts if fact.queue == load.queue]
    for fact, count in facts:
        stored[rows.group_of(fact.client)] += count * fact.change(Place.INBOX)
    elsewhere = sum(count * (fact.change(Place.READY) + fact.change(Place.BUFFERED)) for fact, count in facts)
    if load.queue in rows.streams:  # its log keeps the messages that have been read
        elsewhere = 0
    return next((group for group, count in stored.most_common(1) if count > elsewhere), None)


def more_handlers(evidence: Evidence, load: Load) -> Cure | None:
    """Propose enough handlers for the load. The trial shows whether handlers are what is missing."""
    rows = evidence.rows
    if owner := _behind_its_inbox(evidence, load):
        advice = "Remove `inbox`, so that the handlers of all replicas do the work."
        return Cure(advice, evidence.consumer_changes(owner, inbox=None))
    subscriptions = {rows.group_of(each.client): each for each in load.working}
    paces = {
        group: pace._replace(work=max(pace.work, mean.time)) if (mean := evidence.mean_work.get(group)) else pace
        for group in subscriptions
        if (pace := evidence.consumers.pace(load.queue, group))
    }
    if not paces:
        return None
    rates = {group: pace.rate(subscriptions[group].limit) for group, pace in paces.items()}  # of one replica
    replicas = Counter(rows.group_of(each.client) for each in load.working)
    capacity = min(sum(rates[each] * replicas[each] for each in rates), load.offered - load.growth)
    group = max(rates, key=rates.__getitem__)
    pace, missing = paces[group], math.ceil(round((HEADROOM * load.offered - capacity) / rates[group], 1))

    if rows.queues[load.queue].exclusive or not rows.queues[load.queue].shares_work:
        needed = max(pace.handlers + 1, math.ceil(round(HEADROOM * load.offered * pace.work / SECOND, 1)))
        changes = evidence.consumer_changes(
            group,
            concurrency=math.ceil(needed / pace.batch_size),
            prefetch=pace._replace(handlers=needed).prefetch,
            **({"blocking": False} if group in evidence.run.blocking else {}),
        )
        return Cure(
            f"Replicas do not share this queue's work. Give {group} more handlers, or shorten the work.", changes
        )
    needed, key = replicas[group] + missing, "replicas"
    if group in evidence.run.autoscaled:
        key = "autoscale.max" if needed > len(evidence.replicas(group)) else "autoscale.min"
    elif down := len(evidence.replicas(group)) - replicas[group]:
        needed += down
    return Cure(
        f"Run more replicas of {group}, or shorten the work.", evidence.consumer_changes(group, **{key: needed})
    )


def consumer_down(evidence: Evidence) -> Iterator[Finding]:
    """Report a queue whose consumers were all down while messages came, or too many of them for the load."""
    rows, run, consumers = evidence.rows, evidence.run, evidence.consumers
    ever_down = {name for name, times in run.uptimes.items() if list(times) != [0]}
    ever_down -= {name for name in ever_down if rows.group_of(name) in run.autoscaled}
    queues = [name for name in consumers.periods if consumers.clients_of(name) & ever_down]
    if not (queues := [name for name in queues if name in rows.queues.keys() - rows.streams - rows.owners.keys()]):
        return
    ready = dict(levels(rows, Place.READY, lambda fact: fact.queue))
    expiries = dict(rows.grouped(lambda f: f.queue if f.detail in (Cause.EXPIRED, Cause.OVERFLOW) else None))
    for queue in queues:
        clients, level = sorted(consumers.clients_of(queue)), ready.get(queue, NOTHING)
        gone_at = rows.times[expiries.get(queue, NO_ROWS)]
        for start, end in _outages(evidence, clients) if ever_down.issuperset(clients) else ():
            waiting, gone = (
                int(level.at(np.array([max(start, end - 1)]))[0]),
                ((start <= gone_at) & (gone_at < end)).sum(),
            )
            waited = Level(level.times, np.minimum(level.values, 1)).area(np.array([start, end]))
            is_long = np.diff(waited)[0] >= (LONG_OUTAGE if start else LONG_WAIT_FOR_START)
            if gone or is_long or (end == run.end and level.at(np.array([end]))[0]):
                yield _all_down(evidence, queue, clients, start, end, waiting, int(gone))
                break
    for load in (each for each in evidence.loads if each.growth and each.working and each.queue in queues):
        now = rows.times[[load.row]]
        down = sorted(
            each for each in consumers.clients_of(load.queue) & ever_down if not uptime(rows, each).at(now)[0]
        )
        if down and rows.queues[load.queue].shares_work:
            text = (
                f"{listing(down, 3)} stayed down, and the other consumers of {evidence.queue(load.queue)} fell behind."
            )
            cure = Cure("Restart a consumer that goes down, and run enough consumers to keep up while one is down.")
            yield Finding("consumer-down", text, *evidence.at(load.row), (cure,))


def _outages(evidence: Evidence, clients: list[str]) -> list[tuple[int, int]]:
    """Return the times in which none of these clients was up, the longest first."""
    times, is_up = any_up(evidence.rows, clients)
    spans = zip(times[is_up == 0].tolist(), np.append(times[1:], evidence.run.end)[is_up == 0].tolist(), strict=True)
    return sorted(spans, key=lambda each: each[0] - each[1])


def _all_down(
    evidence: Evidence, queue: str, clients: list[str], start: int, end: int, waiting: int, gone: int
) -> Finding:
    when = f"for {span(end - start)}, from {span(start) if start else 'the start'}"
    if end == evidence.run.end:
        when = f"from {span(start)} until the end"
    effects = [f"{plural(waiting, 'message')} piled up"] if waiting else []
    effects += [f"{plural(gone, 'message')} expired or exceeded the length limit"] if gone else []
    cure = Cure("Run a second consumer that does not go down at the same time, or restart the consumer sooner.")
    if not start:
        cure = Cure("Start the consumer before the messages arrive.", evidence.consumer_changes(*clients, start="0s"))
    return Finding(
        "consumer-down",
        f"No consumer: {evidence.names(clients)} was down {when}. Nobody read {evidence.queue(queue)} in that time"
        f"{', so ' + listing(effects) if effects else ''}.",
        start,
        proposals=(cure,),
    )


def autoscaler_blind(evidence: Evidence) -> Iterator[Finding]:
    """Report an autoscaler that missed work because the work was unacked, and only ready messages count."""
    rows, consumers = evidence.rows, evidence.consumers
    kills = dict(rows.by_group(Kind.KILLED)) if evidence.run.autoscaled else {}
    for (queue, group), subscription in consumers.subscriptions.items():
        if group not in evidence.run.autoscaled or (queue, group) not in consumers.deliveries:
            continue
        rule = "By default an autoscaler counts only ready messages"
        count_all = Cure("Count unacked messages too.", evidence.consumer_changes(group, **{"autoscale.count": "all"}))
        if len(killed := kills.get(group, NO_ROWS)):
            text = (
                f"The autoscaler stopped a replica of {group} in the middle of its work, "
                f"{plural(len(killed), 'time')}. {rule}. A message that is being handled is unacked, so the queue "
                "looks empty and the autoscaler scales down."
            )
            yield Finding("autoscaler-blind", text, *evidence.at(killed[0]), (count_all,))
            continue
        stages, pace = consumers.deliveries[queue, group].sample(), consumers.pace(queue, group)
        waits = consumers.lengths(stages.received, consumers.left_buffer(stages))
        row, replicas = int(stages.received[waits.argmax()]), evidence.replicas(group)
        if pace and row < consumers.never and waits.max() >= max(LONG_OUTAGE, 10 * pace.work):
            up = sum(int(uptime(rows, each).at(rows.times[[row]])[0]) for each in replicas)
            if up < len(replicas):
                peak = max(map(evidence.max_unacked, replicas))  # with auto-ack it is 0
                held = f"up to {peak:,} messages" if peak else "messages"
                advice = f"{small_prefetch(subscription).removesuffix('.')}, so that the backlog stays in the queue."
                yield Finding(
                    "autoscaler-blind",
                    f"The autoscaler of {group} ran {up:,} of its {len(replicas):,} replicas, while {held} waited "
                    f"inside one replica. {rule}. This consumer has {window_of(subscription)}, so the backlog moves "
                    "out of the queue and is not counted.",
                    *evidence.at(row),
                    (evidence.tuning(advice, [subscription]), count_all),
                )


def hot_shard(evidence: Evidence) -> Iterator[Finding]:
    """Report a hash exchange that sends most messages to one queue, where they wait, because they have one key."""
    rows, consumers = evidence.rows, evidence.consumers
    counts = defaultdict[str, Counter[tuple[str, str]]](Counter)  # by exchange, then by key and queue
    senders, shards = defaultdict[tuple[str, str], list[str]](list), dict[str, int]()
    for fact, count in rows.counts:
        for visit in fact.route.visits if fact.kind is Kind.ROUTED else ():
            exchange = visit.exchange
            if exchange.routes_as in HASHES and visit.matched and len(visit.bindings) > 1:
                is_by_key = not exchange.arguments.keys() & {"hash-header", "hash-property"}
                key = fact.route.key if is_by_key else ""
                counts[exchange.name][key, visit.matched[0].destination] += count
                shards[exchange.name] = len(visit.bindings)
                senders[exchange.name, key] += (
                    [fact.client] if is_by_key and fact.client in evidence.run.publishers else []
                )
    for name, by_key in counts.items():
        [((key, queue), count)] = by_key.most_common(1)
        if by_key.total() < FEWEST_TO_JUDGE or count < HOT_SHARE * by_key.total() or queue not in rows.queues:
            continue
        waits = [consumers.waits(queue, group).mean() for group in consumers.of_queue(queue)]
        if max(waits, default=0) < NOTICEABLE and evidence.summary["queues"][queue]["ready"] < FEWEST_TO_JUDGE:
            continue
        keys = {"routing_key": None, "routing_key_template": "key.{id}", "ids": SPREAD_KEYS}
        changes = evidence.publisher_changes(*senders[name, key], **keys)
        yield Finding(
            "hot-shard",
            f"Hot shard: exchange '{name}' sent {count / by_key.total():.0%} of its messages to "
            f"{evidence.queue(queue)}, one of its {shards[name]:,} queues, because those messages have the same "
            f"{f'routing key {key!r}' if key else 'value to hash'}. The same key always goes to the same queue, so "
            "more queues will not help.",
            *evidence.at(rows.where(lambda fact: fact.kind is Kind.ENQUEUED and fact.queue == queue)[-1]),  # noqa: B023
            (Cure("Hash a key that has many values, such as an order's id.", changes),),
        )
