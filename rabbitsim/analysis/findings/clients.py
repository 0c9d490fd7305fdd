"""Findings about how clients treat their connections and channels, and how the broker treats them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from rabbitsim.analysis.churn import FEW_MESSAGES, FLAPS, FLAPS_AFTER_NACKS
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.findings.load import more_handlers
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.sentences import sentence
from rabbitsim.analysis.waits import callers
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.trace import SECOND, Fact, Fault, Refusal, Scope
from rabbitsim.text import plural

CHURN_COSTS = {
    Scope.CONNECTION: "Each new connection takes seven round trips, or eight with TLS.",
    Scope.CHANNEL: "Each new channel takes two round trips.",
}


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
            "During an alarm, the broker stops reading from every connection that has published. So the broker does "
            "not read the acks on that connection, and the consumer gets no new messages. Use separate connections to "
            "publish and to consume."
            if also_acks
            else (
                "During an alarm, the broker stops reading from connections that publish. The publishers get no error: "
                "they just wait. Free up memory or disk space, and let publishers listen for connection.blocked."
            )
        )
        text = f"The {alarm} blocked {evidence.names(blocks)} {length}. {rule}"
        yield Finding("blocked-by-alarm", text, *evidence.at(block.start))


def missed_heartbeats(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    missed = rows.tally(lambda f: (rows.group_of(f.client), f.kind) if f.detail is Cause.MISSED_HEARTBEATS else None)
    for group, drops in rows.by_group(Kind.CLOSED, Cause.MISSED_HEARTBEATS):
        times = f" {len(drops):,} times" if len(drops) > 1 else ""
        back = missed[group, Kind.REQUEUED] + missed[group, Kind.DELAYED]
        effect = f", and requeued {plural(back, 'unacked message')}" if back else ""
        advice = "Do long work on another thread, or make the heartbeat timeout longer than the longest work."
        yield Finding(
            "missed-heartbeats",
            f"Missed heartbeats: the broker dropped the connection of {group}{times}{effect}. The broker treats a "
            "client as dead after two heartbeat intervals of silence. A client sends no heartbeats while its code "
            "blocks the connection's thread.",
            *evidence.at(drops[0]),
            (Cure(advice, evidence.consumer_changes(group, blocking=False)),),
        )


def flapping(evidence: Evidence) -> Iterator[Finding]:
    """Report all flapping clients together, because they load the same broker."""
    rows = evidence.rows
    if Kind.CLOSED not in rows.kinds:
        return
    counts = rows.tally(lambda fact: (fact.client, fact.kind))
    opened, flappers, fix = [], dict[str, Scope](), ""
    for (scope, _), lives in sorted(_brief_lives(evidence).items(), key=lambda each: -each[1].total()):
        nacks, refusals = (sum(counts[client, kind] for client in lives) for kind in (Kind.NACKED, Kind.REFUSED))
        follows_nacks = scope is Scope.CHANNEL and 2 * nacks >= lives.total()
        if lives.total() - refusals >= (FLAPS_AFTER_NACKS if follows_nacks else FLAPS):
            opened.append(f"{evidence.names(lives)} opened and closed {lives.total():,} {scope}s")
            flappers |= dict.fromkeys(lives, scope)
            fix = fix or ("The channel still works after a nack, so keep using it." if follows_nacks else "")
    if not flappers:
        return
    scopes = [scope for scope in Scope if scope in flappers.values()]
    long_lived, proxied = dict[str, object](), dict[str, object]()
    for client, scope in flappers.items():
        long_lived |= evidence.publisher_changes(client, lifecycle="long-lived")
        proxied |= evidence.publisher_changes(client, proxy={}) if scope is Scope.CONNECTION else {}
    cures = [Cure(fix or f"Open one {' and one '.join(scopes)}, and keep using it.", long_lived)]
    if Scope.CONNECTION in scopes:
        advice = "If you cannot change the client, let a local proxy such as amqproxy keep the connection open."
        cures.append(Cure(advice, proxied, is_fallback=True))
    yield Finding(
        "flapping",
        f"Flapping: {listing(opened)}, each for only one or two messages. "
        f"{' '.join(CHURN_COSTS[each] for each in scopes)} The opening and closing costs the broker much more than "
        "the publishing.",
        *evidence.at(rows.published[next(iter(flappers))][0]),
        tuple(cures),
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
        # A reader that has not called yet still takes its turn at the replies of a reader that has.
        calling = (each for each in periods if each.subscription.connection in rows.publishers)
        pairs = ((one, other) for one in calling for other in periods if one is not other)
        if not (pair := next((pair for pair in pairs if pair[0].span.overlaps(pair[1].span)), None)):
            continue
        connections = {each.client: each.connection for each, _ in periods}
        delivered = sorted(row for stages in consumers.of_queue(queue).values() for row in stages.delivered.tolist())
        asked = callers(rows)
        astray = [
            row
            for row in delivered
            if asked.get(rows.number_at(row)) not in (None, connections.get(rows.fact_at(row).client))
        ]
        harm = f", and {len(astray):,} of its {len(delivered):,} replies went to the wrong caller" if astray else ""
        yield Finding(
            "shared-reply-queue",
            f"{listing([each.subscription.client for each in pair])} both read the reply "
            f"{evidence.queue(queue)}{harm}. The broker ignores correlation ids, and gives each reply to the next "
            "consumer in turn. Give each caller an exclusive reply queue, or use direct reply-to.",
            *evidence.at((astray or delivered or [pair[1].span.start])[0]),
        )


def rpc_timeout(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for group, timeouts in rows.by_group(Kind.TIMED_OUT):
        done = rows.completions[np.isin(rows.numbers_at(rows.completions), rows.numbers_at(timeouts))]
        why, cure = "No server completed those requests.", Cure("Check which queue the requests reached.")
        if len(done):
            slowest = int(rows.latencies(done).max())
            why = (
                f"The server still completed {len(done):,} of those requests, after up to {span(slowest)}. A timeout "
                "in the client does not remove the request from the queue."
            )
            changes = evidence.publisher_changes(group, timeout=f"{math.ceil(2 * slowest / SECOND)}s")
            cure = Cure("Raise the timeout or add servers, and give requests an expiration.", changes)
        asked = {
            queue
            for f, _ in rows.counts
            if f.kind is Kind.ROUTED and rows.group_of(f.client) == group
            for queue in f.route.queues
        }
        overloads = (each for each in evidence.loads if each.growth and each.queue in asked)
        more_servers = filter(None, (more_handlers(evidence, each) for each in overloads))
        text = f"{plural(len(timeouts), 'RPC call')} of {group} timed out. {why}"
        yield Finding("rpc-timeout", text, *evidence.at(timeouts[0]), (*more_servers, cure))
