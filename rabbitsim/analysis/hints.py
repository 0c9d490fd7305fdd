"""Habits of real clients that work in a tutorial and hurt in production, as far as a trace shows them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.run import Run
from rabbitsim.model.trace import Scope
from rabbitsim.text import plural

MOST_OF_A_KIND = 3
FLAPPING_OPENS, FLAPPING_MESSAGES = 10, 2  # so many connections or channels, with at most so many messages each


def hints(run: Run) -> list[Finding]:
    kinds, rows = (_flapping, _unlimited_prefetch, _unroutable, _never_acked), Rows(run)
    codes = "flapping", "hoarding", "unroutable", "never-acked"
    return [
        Finding(code, hint)
        for code, kind in zip(codes, kinds, strict=True)
        for hint in islice(dict.fromkeys(kind(rows)), MOST_OF_A_KIND)
    ]


def _flapping(rows: Rows) -> Iterator[str]:
    """Clients are taken together, because one without a connection name looks new each time."""
    published, closed = Counter[str](), {scope: Counter[str]() for scope in Scope}
    for fact, count in rows.counts:
        if fact.kind is Kind.PUBLISHED:
            published[fact.client] += count
        elif fact.kind is Kind.CLOSED and isinstance(fact.detail, Scope):
            closed[fact.detail][fact.client] += count
    named: set[str] = set()
    for what, counts in closed.items():
        clients = [c for c in counts if 0 < published[c] <= FLAPPING_MESSAGES * counts[c] and c not in named]
        if (opens := sum(counts[client] for client in clients)) >= FLAPPING_OPENS:
            named.update(clients)
            who = clients[0] + (f" and {len(clients) - 1:,} more" if len(clients) > 1 else "")
            yield (
                f"Flapping: {who} opened and closed {opens:,} {what}s to publish "
                f"{plural(sum(published[client] for client in clients), 'message')}. Open one {what} and keep it."
            )


def _unlimited_prefetch(rows: Rows) -> Iterator[str]:
    served = {(fact.client, fact.queue) for fact, _ in rows.counts if fact.kind is Kind.DELIVERED}
    for each in rows.run.topology().subscriptions:
        if not each.prefetch and not each.auto_ack and (each.client, each.queue) in served:
            yield (
                f"Unlimited prefetch: {each.client} consumes from '{each.queue}' with no prefetch limit of its own, "
                "so a backlog can pile up in its memory while other consumers idle. Call basic.qos before consuming."
            )


def _unroutable(rows: Rows) -> Iterator[str]:
    lost = Counter[tuple[str, str]]()
    for fact, count in rows.counts:
        if fact.kind is Kind.ROUTED and fact.client and not fact.route.queues:
            lost[fact.route.exchange, fact.route.key] += count
    for (exchange, key), count in lost.most_common():
        where, mend = (f"'{exchange}'", "Bind a queue") if exchange else ("the default exchange", "Declare the queue")
        yield (
            f"Unroutable: {plural(count, 'message')} sent to {where} with key '{key}' reached no queue. "
            f"{mend} before publishing; with mandatory set, the broker returns such messages."
        )


def _never_acked(rows: Rows) -> Iterator[str]:
    delivered, answered = Counter[tuple[str, str]](), set()
    for (kind, queue, client, detail, _), count in rows.counts:
        if kind is Kind.DELIVERED:
            delivered[client, queue] += count
        elif kind is Kind.ACKED or detail in (Cause.NACK, Cause.REJECT, Cause.REJECTED):
            answered.add((client, queue))
    for (client, queue), count in delivered.most_common():
        if (client, queue) not in answered:
            yield (
                f"Never acked: {client} got {plural(count, 'message')} from '{queue}' and acknowledged none. "
                "They return to the queue when its channel closes. Ack each one after handling it."
            )
