"""Findings that need no traffic: what a topology will do to messages once they come."""

from collections import defaultdict
from collections.abc import Iterator

from rabbitsim.broker.node import Node
from rabbitsim.model.finding import Finding


def risks(node: Node) -> list[Finding]:
    return [*dead_ends(node)]


def dead_ends(node: Node) -> Iterator[Finding]:
    """Dead-letter and alternate targets that are not defined. RabbitMQ drops what is sent there."""
    vhost = node.vhost
    senders: dict[tuple[str, str], list[str]] = defaultdict(list)
    for exchange in vhost.exchanges.values():
        if exchange.alternate is not None and exchange.alternate not in vhost.exchanges:
            senders["alternate exchange", exchange.alternate].append(exchange.name)
    for name, queue in vhost.queues.items():
        settings = queue.definition.settings
        target, key = settings.get("dead-letter-exchange"), settings.get("dead-letter-routing-key")
        if target is not None and target not in vhost.exchanges:
            senders["dead-letter exchange", target].append(name)
        elif target == "" and key is not None and key not in vhost.queues:
            senders["dead-letter queue", key].append(name)
    for (role, target), (first, *others) in senders.items():
        yield Finding(
            "unroutable" if role == "alternate exchange" else "dead-letters-lost",
            f"The {role} '{target}' of '{first}'{f' and {len(others)} more' if others else ''} is not defined "
            f"in vhost '{vhost.name}', so what is sent there is lost.",
        )
