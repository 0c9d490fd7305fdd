"""Habits of real clients that work in a tutorial and hurt in production, as far as a trace shows them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from rabbitsim.model.trace import Kind, Trace

MOST_OF_A_KIND = 3
FLAPPING_OPENS, FLAPPING_MESSAGES = 10, 2  # so many connections or channels, with at most so many messages each


def hints(trace: Trace) -> list[str]:
    kinds = (_flapping, _unlimited_prefetch, _unroutable, _never_acked)
    rows = Counter(trace.fact_ids)
    return [hint for kind in kinds for hint in islice(kind(trace, rows), MOST_OF_A_KIND)]


def _messages(count: int) -> str:
    return f"{count:,} message{'s' * (count != 1)}"


def _flapping(trace: Trace, rows: Counter[int]) -> Iterator[str]:
    """Clients are taken together, because one without a connection name looks new each time."""
    published, closed = Counter[str](), {"connection": Counter[str](), "channel": Counter[str]()}
    for index, count in rows.items():
        fact = trace.facts[index]
        if fact.kind is Kind.PUBLISHED:
            published[fact.client] += count
        elif fact.kind is Kind.CLOSED:
            closed[fact.detail][fact.client] += count
    named: set[str] = set()
    for what, counts in closed.items():
        clients = [c for c in counts if 0 < published[c] <= FLAPPING_MESSAGES * counts[c] and c not in named]
        if (opens := sum(counts[client] for client in clients)) >= FLAPPING_OPENS:
            named.update(clients)
            who = clients[0] + (f" and {len(clients) - 1:,} more" if len(clients) > 1 else "")
            yield (
                f"Flapping: {who} opened and closed {opens:,} {what}s to publish "
                f"{_messages(sum(published[client] for client in clients))}. Open one {what} and keep it."
            )


def _unlimited_prefetch(trace: Trace, rows: Counter[int]) -> Iterator[str]:
    served = {(fact.client, fact.queue) for index in rows if (fact := trace.facts[index]).kind is Kind.DELIVERED}
    for each in trace.topology().subscriptions:
        if not each.prefetch and not each.auto_ack and (each.client, each.queue) in served:
            yield (
                f"Unlimited prefetch: {each.client} consumes from '{each.queue}' with no prefetch limit of its own, "
                "so a backlog can pile up in its memory while other consumers idle. Call basic.qos before consuming."
            )


def _unroutable(trace: Trace, rows: Counter[int]) -> Iterator[str]:
    lost = Counter[tuple[str, str]]()
    for index, count in rows.items():
        fact = trace.facts[index]
        if fact.kind is Kind.ROUTED and fact.client and not fact.detail.queues:
            lost[fact.detail.exchange, fact.detail.key] += count
    for (exchange, key), count in lost.most_common():
        where, mend = (f"'{exchange}'", "Bind a queue") if exchange else ("the default exchange", "Declare the queue")
        yield (
            f"Unroutable: {_messages(count)} sent to {where} with key '{key}' reached no queue. "
            f"{mend} before publishing; with mandatory set, the broker returns such messages."
        )


def _never_acked(trace: Trace, rows: Counter[int]) -> Iterator[str]:
    delivered, answered = Counter[tuple[str, str]](), set()
    for index, count in rows.items():
        kind, queue, client, detail = trace.facts[index]
        if kind is Kind.DELIVERED:
            delivered[client, queue] += count
        elif kind is Kind.ACKED or (client and detail in ("nack", "rejected")):
            answered.add((client, queue))
    for (client, queue), count in delivered.most_common():
        if (client, queue) not in answered:
            yield (
                f"Never acked: {client} got {_messages(count)} from '{queue}' and acknowledged none. "
                "They return to the queue when its channel closes. Ack each one after handling it."
            )
