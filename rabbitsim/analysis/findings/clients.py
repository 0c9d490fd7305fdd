"""Findings about how clients treat their connections and channels, and how the broker treats them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import combinations

import numpy as np

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.sentences import sentence
from rabbitsim.analysis.waits import callers
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.trace import SECOND, Fact, Fault, Refusal, Scope
from rabbitsim.text import plural

FLAPS, FLAPS_AFTER_NACKS = 10, 5  # this many short-lived connections or channels count as flapping
FEW_MESSAGES = 2  # a connection or channel is short-lived if it publishes at most this many messages


def refused(evidence: Evidence) -> Iterator[Finding]:
    """Report each refusal once, however many clients got it."""
    rows = evidence.rows
    refusals = rows.grouped(lambda f: f.detail if isinstance(f.detail, Refusal) and _is_mistake(f.detail) else None)
    for refusal, repeats in sorted(refusals, key=lambda each: not each[0].is_deprecation):
        text = sentence(rows.fact_at(repeats[0])) + (
            f" This happened {len(repeats):,} times." if len(repeats) > 1 else ""
        )
        yield Finding("refused-by-version" if refusal.is_deprecation else "refused", text, *evidence.at(repeats[0]))


def _is_mistake(refusal: Refusal) -> bool:
    """Return False for a passive declare, which only asks a question, and for an ack timeout (see `acks`)."""
    is_question = refusal.code == 404 and refusal.method.endswith(".declare")
    return not is_question and bool(refusal.method or refusal.closes is Scope.CONNECTION)


def blocked_by_alarm(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    if not consumers.blocks:
        return
    ackers = {each.connection for periods in consumers.periods.values() for each, _ in periods if not each.auto_ack}
    for also_acks in (True, False):
        if not (blocks := {name: spans for name, spans in consumers.blocks.items() if (name in ackers) == also_acks}):
            continue
        block = max((each for spans in blocks.values() for each in spans), key=consumers.duration)
        raised = rows.where(lambda f: f.kind is Kind.FAULT and f.detail in (Fault.MEMORY_ALARM, Fault.DISK_ALARM))
        alarm = rows.fact_at(raised[raised < block.start][-1]).detail
        length = "until the end" if block.stop == consumers.never else f"for {span(consumers.duration(block))}"
        rule = (
            "During an alarm the broker reads nothing from a connection that has published, so its acks are not read "
            "either, its window stays full and its queue cannot drain. Publish on a connection of its own."
            if also_acks
            else "During an alarm the broker stops reading from connections that publish. It refuses nothing, so they "
            "just hang. Free what ran short, and let publishers listen for connection.blocked."
        )
        text = f"The {alarm} blocked {evidence.names(blocks)} {length}. {rule}"
        yield Finding("blocked-by-alarm", text, *evidence.at(block.start))


def missed_heartbeats(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    missed = rows.tally(lambda f: (rows.group_of(f.client), f.kind) if f.detail is Cause.MISSED_HEARTBEATS else None)
    for group, drops in rows.by_group(Kind.CLOSED, Cause.MISSED_HEARTBEATS):
        times = f" {len(drops):,} times" if len(drops) > 1 else ""
        back = missed[group, Kind.REQUEUED] + missed[group, Kind.DELAYED]
        effect = f", and took back {plural(back, 'unacked message')} to deliver again" if back else ""
        yield Finding(
            "missed-heartbeats",
            f"Missed heartbeats: the broker dropped the connection of {group}{times}{effect}. It takes a client that "
            "is silent for two heartbeat intervals for dead, and code that blocks the connection's thread sends "
            "nothing. Do long work on another thread, or raise the heartbeat above the longest work.",
            *evidence.at(drops[0]),
            evidence.consumer_cure(group, blocking=False),
        )


def flapping(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    if Kind.CLOSED not in rows.kinds:
        return
    counts = rows.tally(lambda fact: (fact.client, fact.kind))
    brief = _brief_lives(evidence)
    for (scope, _), lives in sorted(brief.items(), key=lambda each: -each[1].total()):
        opens = lives.total()
        nacks, refusals = (sum(counts[client, kind] for client in lives) for kind in (Kind.NACKED, Kind.REFUSED))
        follows_nacks = scope is Scope.CHANNEL and 2 * nacks >= opens
        if opens - refusals < (FLAPS_AFTER_NACKS if follows_nacks else FLAPS):
            continue
        cost = "seven round trips and a new process" if scope is Scope.CONNECTION else "two round trips and a process"
        fix = "A nack leaves the channel usable, so keep it." if follows_nacks else f"Open one {scope} and keep it."
        first = next(iter(lives))
        yield Finding(
            "flapping",
            f"Flapping: {evidence.names(lives)} opened and closed {opens:,} {scope}s, each for a message or two. "
            f"Such {scope} churn costs {cost} in the broker each time, far more than the publish. {fix}",
            *evidence.at(rows.published[first][0]),
            evidence.publisher_cure(first, lifecycle="long-lived"),
        )


def _brief_lives(evidence: Evidence) -> dict[tuple[Scope, Hashable], Counter[str]]:
    """Return how many connections or channels each client closed after only a few publishes.

    A real client without a name looks like a new client on each connection. So real clients that publish to the same
    place are grouped together.
    """
    rows, published = evidence.rows, evidence.rows.published
    targets = {each.client: each.exchange or each.key for each in evidence.run.trace.publications()}

    def closing(fact: Fact) -> tuple[str, Scope] | None:
        is_wanted = fact.kind is Kind.CLOSED and fact.client in published
        return (fact.client, fact.detail) if is_wanted and isinstance(fact.detail, Scope) else None

    brief = Counter[tuple[str, Scope]]()
    for (client, scope), closes in rows.grouped(closing):
        sent = np.diff(np.searchsorted(published[client], closes), prepend=0)
        brief[client, scope] = int(((sent > 0) & (sent <= FEW_MESSAGES)).sum())
    found = defaultdict[tuple[Scope, Hashable], Counter[str]](Counter)
    for (client, scope), count in brief.items():
        if scope is Scope.CHANNEL:  # do not count the channels that closed with their connection
            count -= brief[client, Scope.CONNECTION]
        if count > 0 and client not in evidence.run.handlers:
            found[scope, rows.group_of(client) if evidence.run.clients else targets.get(client)][client] = count
    return found


def shared_reply_queue(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    for queue in sorted(evidence.run.reply_queues):
        periods = consumers.periods.get(queue, [])
        if len(periods) < 2 or not consumers.of_queue(queue):
            continue
        readers = [each for each in periods if each.subscription.connection in rows.publishers]
        pair = next((pair for pair in combinations(readers, 2) if pair[0].span.overlaps(pair[1].span)), None)
        if not pair:
            continue
        connections = {each.client: each.connection for each, _ in periods}
        delivered = np.sort(
            np.concatenate([stages.delivered for stages in consumers.of_queue(queue).values()])
        ).tolist()
        asked = callers(rows)
        astray = [
            row
            for row in delivered
            if asked.get(rows.number_at(row)) not in (None, connections.get(rows.fact_at(row).client))
        ]
        harm = f", and {len(astray):,} of its {len(delivered):,} replies went to the wrong one" if astray else ""
        yield Finding(
            "shared-reply-queue",
            f"{listing([each.subscription.client for each in pair])} both read the reply "
            f"{evidence.queue(queue)}{harm}. The broker ignores correlation ids, and gives each reply to the "
            "consumer whose turn it is. Give each caller an exclusive reply queue, or use direct reply-to.",
            *evidence.at((astray or delivered)[0]),
        )


def rpc_timeout(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for group, timeouts in rows.by_group(Kind.TIMED_OUT):
        done = rows.completions[np.isin(rows.numbers_at(rows.completions), rows.numbers_at(timeouts))]
        why, cure = "No server completed them. Look at where the requests went.", {}
        if len(done):
            slowest = int(rows.latencies(done).max())
            why = (
                f"The server still did {len(done):,} of them, after up to {span(slowest)}: a timeout cancels nothing "
                "in the broker. Raise the timeout or add servers, and give requests an expiration."
            )
            cure = evidence.publisher_cure(group, timeout=f"{math.ceil(2 * slowest / SECOND)}s")
        text = f"{group} stopped waiting for {plural(len(timeouts), 'call')}. {why}"
        yield Finding("rpc-timeout", text, *evidence.at(timeouts[0]), cure)
