"""Gives a queue's dead letters a routing key, if the key that they carry would not take them where the arrows lead.

An arrow straight to a queue makes that queue's name the routing key. The next exchange rarely has a binding for it.
"""

from collections.abc import Iterator

from rabbitsim.broker.exchanges.topic import Topic, words
from rabbitsim.model.topology import Binding, Exchange
from rabbitsim.playground.editing.parts import Part, exchange_type, get, put
from rabbitsim.playground.editing.references import DEAD_LETTER_KEY, Reference, references
from rabbitsim.scenario.document import Bare, Map

ANY_WORD = "retry"  # stands for a wildcard of a topic binding


def route_dead_letters(data: Map, ends: list[Part]) -> None:
    """Set the missing keys around a new arrow's ends. So a retry loop works whichever arrow is drawn last."""
    arrows = [each for each in references(data) if each.arrow]
    for arrow in arrows:
        queue, exchange = arrow.owner, arrow.target
        is_dead_letter_arrow = (queue.section, exchange.section) == ("queues", "exchanges")
        is_affected = is_dead_letter_arrow and (queue in ends or exchange == ends[0])
        if not is_affected or get(data, queue.path(DEAD_LETTER_KEY)) is not None:
            continue
        if (key := _better_key(data, arrows, queue, exchange)) is not None:
            put(data, queue.path(DEAD_LETTER_KEY), Bare(key))


def _better_key(data: Map, arrows: list[Reference], queue: Part, exchange: Part) -> str | None:
    """Return a key that leads back to the queue that the messages came from, or else a key that any binding matches."""
    kind = exchange_type(data, exchange)
    leaving = [each for each in arrows if each.target == exchange and each.arrow and each.arrow[0] == exchange]
    origins = _origins(arrows, queue)
    wanted = [each for each in leaving if each.arrow and each.arrow[1] in origins]
    senders = [each for each in arrows if each.arrow == (each.owner, exchange)]
    is_loop = origins and any(each.owner.section == "publishers" for each in senders)
    if not wanted and not is_loop:  # a loop waits for its own binding, or else its retries would go to another queue
        wanted = leaving
    patterns = [key for each in wanted for key in each.routing_keys(data)]
    carried = list(_carried_keys(data, arrows, queue))
    if kind not in ("direct", "topic") or not patterns or not carried:
        return None

    def is_routed(key: str) -> bool:
        if kind == "direct":
            return key in patterns
        return bool(Topic(Exchange(""), [Binding("", "", pattern) for pattern in patterns]).match(key))

    if any(map(is_routed, carried)):
        return None
    published = [key for each in senders for key in each.routing_keys(data)]
    filled_in = ".".join(ANY_WORD if word in ("*", "#") else word for word in words(patterns[0]))
    return next(filter(is_routed, [*published, patterns[0] if kind == "direct" else filled_in]), None)


def _origins(arrows: list[Reference], queue: Part) -> list[Part]:
    """Return the queues whose messages go on to this queue: directly, or through a consumer or an exchange."""
    found = [queue]
    for part in found:  # the list grows
        for arrow in arrows:
            if arrow.arrow and arrow.arrow[1] == part and arrow.arrow[0] not in found:
                source = arrow.arrow[0]
                is_retry_exchange = part == queue and source.section == "exchanges"
                if source.section in ("queues", "consumers") or is_retry_exchange:
                    found.append(source)
    return [part for part in found[1:] if part.section == "queues"]


def _carried_keys(data: Map, arrows: list[Reference], queue: Part) -> Iterator[str]:
    """Yield the keys that a queue's messages are known to have. Other exchange types let many keys through."""
    for arrow in arrows:
        if arrow.arrow and arrow.arrow[1] == queue:
            if arrow.owner.section != "bindings":
                yield queue.name  # through the default exchange
            elif exchange_type(data, arrow.target) == "direct":
                yield from arrow.routing_keys(data)
