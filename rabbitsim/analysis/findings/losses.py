"""Findings about lost messages. Only what the ledger counts as lost is reported."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.rows import Array
from rabbitsim.analysis.sentences import shadowed_policy
from rabbitsim.model import routing_findings
from rabbitsim.model.finding import Changes, Cure, Finding
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Queue, Route
from rabbitsim.model.trace import MILLISECOND, Fact
from rabbitsim.text import plural

Groups = list[tuple[str, Array]]

CONFIRM_BATCH = 100
BREAK_THE_CYCLE = "Break the cycle: send the dead letters to a queue that keeps them."
WHY_HELD = {
    Cause.TARGET_FULL: (
        "the queue that should receive them is full",
        "Consume from the full queue, or raise its limit.",
    ),
    Cause.UNROUTABLE_DEAD_LETTER: (
        "the dead-letter exchange routes them to no queue",
        "Bind a queue to the dead-letter exchange.",
    ),
    Cause.DEAD_LETTER_CYCLE: ("the dead-letter route is a cycle", BREAK_THE_CYCLE),
}


def lost_by(evidence: Evidence, cause: Cause, key: Callable[[Fact], str], at: Kind | None = None) -> Groups:
    """Return the rows in which jobs were lost for a cause, grouped by `key`, with the largest group first.

    With `at`, return the lost copies' rows of that kind instead.
    """
    rows, copies = evidence.rows, evidence.ledger.lost.get(cause)
    if copies is None:
        return []
    copies = copies[copies < len(rows.parents)]  # the ledger added the others, for unread messages of a stream
    is_wanted = np.zeros(len(rows.times) + 1, bool)  # by row, and one more for "no such row"
    is_wanted[rows.row_by_copy(lambda fact: fact.kind is at if at else fact.enters(Place.LOST))[copies]] = True
    keys = {fact: key(fact) for fact in rows.facts_in(is_wanted[:-1])}
    groups = [(name, found[is_wanted[found]]) for name, found in rows.grouped(keys.get)]
    return sorted(groups, key=lambda each: -len(each[1]))


def dead_end(routes: list[Route]) -> tuple[str, str]:
    """Return why these routes from one exchange reach no queue, and how to fix that."""
    route, keys = routes[0], listing(list(dict.fromkeys(f"'{each.key}'" for each in routes)), 3)
    if not route.visits:
        return f"there is no exchange '{route.exchange}'", "Declare the exchange, and bind a queue to it."
    if not route.exchange:
        return f"the default exchange has no queue named {keys}", "Declare the queue first."
    last = route.visits[-1]
    name = f"exchange '{last.exchange.name}'"
    if not last.bindings:
        return f"{name} had no bindings", "Bind a queue first."
    fix = "Correct or add a binding, or give the exchange an alternate-exchange."
    if last.exchange.routes_as == "headers":
        return f"no binding of {name} matched their headers", fix
    bound = listing(list(dict.fromkeys(f"'{each.key}'" for each in last.bindings)), 3)
    return f"no binding of {name} matched the key {keys} (existing binding keys: {bound})", fix


def unroutable(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for _, lost in lost_by(evidence, Cause.UNROUTABLE, lambda fact: fact.route.exchange, Kind.ROUTED):
        routes = [fact.route for fact in rows.facts_in(lost)]
        why, fix = dead_end(routes)
        returned = int(rows.lookup(lambda fact: fact.is_return, bool, lost + 1).sum())  # the next row is the loss
        fate = ""
        if returned:
            fate = (
                f"The broker returned {'them' if returned == len(lost) else f'{returned:,} of them'}, because the "
                "publisher set `mandatory`."
            )
        senders = evidence.names(fact.client for fact in rows.facts_in(lost) if fact.client) or "a delayed exchange"
        if rows.fact_at(lost[0]).leaves(Place.HELD):
            fate = "The publisher is not told, because its message is routed only after the delay."
        what = f"{plural(len(lost), 'message')} from {senders} reached no queue"
        last = routes[0].visits[-1].exchange.name if routes[0].visits else None
        yield replace(routing_findings.unroutable(what, why, fix, fate, evidence.at(lost[0])), exchange=last)


def dead_letters_lost(evidence: Evidence) -> Iterator[Finding]:
    for queue, lost in lost_by(evidence, Cause.UNROUTABLE_DEAD_LETTER, lambda fact: fact.queue, Kind.ROUTED):
        why, fix = dead_end([fact.route for fact in evidence.rows.facts_in(lost)])
        what = f"Lost: {plural(len(lost), 'dead letter')} of {evidence.queue(queue)}"
        yield routing_findings.dead_letters_lost(what, why, fix, evidence.at(lost[0]))
    for queue, lost in lost_by(evidence, Cause.DEAD_LETTER_CYCLE, lambda fact: fact.queue):
        yield Finding(
            "dead-letters-lost",
            f"Lost: {plural(len(lost), 'dead letter')} on the way back to {evidence.queue(queue)}. The broker drops a "
            "dead letter that goes round a cycle of queues, unless a consumer rejects it on the way. "
            f"{BREAK_THE_CYCLE}",
            *evidence.at(lost[0]),
        )


def dead_letters_held(evidence: Evidence) -> Iterator[Finding]:
    rows, copies = evidence.rows, evidence.ledger.copies
    for queue, held in rows.grouped(lambda fact: fact.queue if fact.kind is Kind.HELD and fact.queue else None):
        if len(left := held[copies.at(Place.HELD)[rows.copies[held]]]):
            why, fix = WHY_HELD[Cause(str(rows.fact_at(held[0]).detail))]
            yield Finding(
                "dead-letters-held",
                f"Stuck, but not lost: {evidence.queue(queue)} still holds {plural(len(left), 'dead letter')}, because "
                f"{why}. With at-least-once dead-lettering, the broker tries again every 3 minutes. Meanwhile the "
                f"dead letters count towards the length limit of {evidence.queue(queue)}. {fix}",
                *evidence.at(left[0]),
            )


def how_to_keep(queues: Iterable[Queue]) -> str:
    """Return the advice for queues that drop messages because they have no dead-letter exchange."""
    shadowed = (shadowed_policy(each, "dead-letter-exchange") for each in queues)
    usual = "To keep such messages, set x-dead-letter-exchange, or dead-letter-exchange in a policy."
    return next(filter(None, shadowed), usual)


def dropped(evidence: Evidence) -> Iterator[Finding]:
    """Report the messages that a queue dropped because it has no dead-letter exchange."""
    rows = evidence.rows
    for cause in (Cause.DELIVERY_LIMIT, Cause.OVERFLOW, Cause.EXPIRED, Cause.REJECTED):
        for name, lost in lost_by(evidence, cause, lambda fact: fact.queue):
            if name not in rows.queues:
                continue
            queue, first = rows.queue_at(name, lost[0]), rows.fact_at(lost[0])
            what = f"Lost: {evidence.queue(name)} dropped {plural(len(lost), 'message')}"
            why, fix = f"that {rows.group_of(first.client)} rejected without requeue", how_to_keep([queue])
            if cause is Cause.DELIVERY_LIMIT:
                yield routing_findings.poison_dropped(what, str(queue.delivery_limit), fix, evidence.at(lost[0]))
                continue
            if cause is Cause.EXPIRED:
                ttl = queue.settings.get("message-ttl")
                why = (
                    "whose TTL expired"
                    if ttl is None
                    else f"that expired, with a TTL of at most {span(ttl * MILLISECOND)}"
                )
            elif cause is Cause.OVERFLOW and first.kind is Kind.LOST:
                why = "that arrived while the queue was at its length limit"
                fix = (
                    "A publisher learns of this loss only if it uses confirms. Raise the limit, or resend after a nack."
                )
                if evidence.ledger.copies.began_as(Kind.ROUTED, Kind.HELD)[rows.parents[rows.copies[lost[0]]]]:
                    fix = (
                        "They were dead letters or delayed messages, so no publisher learns of this loss. Raise the "
                        "limit."
                    )
            elif cause is Cause.OVERFLOW:
                why = "to stay within its length limit, the oldest first"
            yield Finding("dropped", f"{what} {why}. {fix}", *evidence.at(lost[0]))


def auto_ack_loss(evidence: Evidence) -> Iterator[Finding]:
    whys = {Cause.AUTO_ACK_CRASH: "was holding when it went down", Cause.AUTO_ACK_FAILURE: "failed to handle"}
    for cause, why in whys.items():
        for group, lost in lost_by(evidence, cause, lambda fact: evidence.rows.group_of(fact.client)):
            yield Finding(
                "auto-ack-loss",
                f"Lost: {plural(len(lost), 'message')} that {group} {why}. With auto-ack, the broker deletes a "
                "message as soon as it sends the message.",
                *evidence.at(lost[0]),
                (Cure("Use manual acks, and ack after the work.", evidence.consumer_changes(group, auto_ack=False)),),
            )


def lost_in_restart(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for name, lost in lost_by(evidence, Cause.RESTART, lambda fact: fact.queue if fact.kind is Kind.DROPPED else ""):
        if name not in rows.queues or rows.queues[name].exclusive:  # an exclusive queue is not meant to survive
            continue
        senders = [client for client, own in rows.by_publisher(lost).items() if len(own)]
        changes = evidence.publisher_changes(*senders, persistent=True)
        why, fix = "they were not persistent", "Publish with delivery_mode 2, which is `persistent`."
        if not rows.queues[name].durable:
            why, fix = "the queue is not durable", "Declare the queue as durable, and publish with delivery_mode 2."
            changes |= {f"queues.{name}.durable": True} if evidence.run.clients else {}
        yield Finding(
            "lost-in-restart",
            f"Lost: {plural(len(lost), 'message')} in {evidence.queue(name)} when the broker restarted, because "
            f"{why}. Only a persistent message in a durable queue survives a restart.",
            *evidence.at(lost[0]),
            (Cure(fix, changes),),
        )


def lost_unconfirmed(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows
    for group, lost in lost_by(evidence, Cause.CONNECTION_LOST, lambda fact: rows.group_of(fact.client)):
        is_publisher = rows.fact_at(lost[0]).client in evidence.run.publishers
        # A publisher that already has confirms only lacks the resend. Waiting for each confirm would slow it down.
        settings: list[Changes] = [{"resend": True}, {"confirm": CONFIRM_BATCH, "resend": True}] if is_publisher else []
        advice = "Use publisher confirms, and resend the unconfirmed messages."
        cures = tuple(Cure(advice, evidence.publisher_changes(group, **each)) for each in settings)
        yield Finding(
            "lost-unconfirmed",
            f"Lost: {plural(len(lost), 'message')} that {group} sent on a channel that had already closed. Only a "
            "confirm proves that the broker has a message.",
            *evidence.at(lost[0]),
            cures or (Cure(advice),),
        )
