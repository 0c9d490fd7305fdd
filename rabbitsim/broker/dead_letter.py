"""What dead-lettering does to a message."""

from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from rabbitsim.model.life import Cause
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Queue

# The name of each cause in the x-death header.
REASONS = {
    Cause.REJECTED: "rejected",
    Cause.EXPIRED: "expired",
    Cause.OVERFLOW: "maxlen",
    Cause.DELIVERY_LIMIT: "delivery_limit",
}


def dead_letter(message: Message, queue: Queue, cause: Cause, time: datetime, delivery_count: int) -> Message:
    """Return the message as it is published to the queue's dead-letter exchange."""
    make = _dead_letter if message.body else _shared_dead_letter
    return make(message, queue, cause, time, delivery_count)


def _dead_letter(message: Message, queue: Queue, cause: Cause, time: datetime, delivery_count: int) -> Message:
    reason, properties = REASONS[cause], message.properties
    visible_keys = replace(message, bcc=()).routing_keys
    death: dict[str, Any] = {
        "count": 1,
        "reason": reason,
        "queue": queue.name,
        "time": time,
        "exchange": message.exchange,
        "routing-keys": list(visible_keys),
    }
    if properties.expiration is not None:
        death["original-expiration"] = properties.expiration

    # x-death has one entry per queue and reason, the latest first.
    others = []
    for earlier in message.deaths:
        if (earlier["queue"], earlier["reason"]) == (queue.name, reason):
            death = {**earlier, "count": earlier["count"] + 1}
        else:
            others.append(earlier)
    deaths = (death, *others)

    headers = {**(properties.headers or {}), "x-death": [dict(each) for each in deaths]}
    for field, value in (("queue", queue.name), ("reason", reason), ("exchange", message.exchange)):
        headers.setdefault(f"x-first-death-{field}", value)
        headers[f"x-last-death-{field}"] = value
    target = queue.dead_letter_target
    assert target

    return replace(
        message,
        exchange=target.exchange,
        routing_key=target.key_for(message.routing_key),
        bcc=message.bcc if target.key is None else (),
        rerouted=message.rerouted or target.key is not None,
        properties=replace(properties, headers=headers, expiration=None),  # otherwise it would expire again at once
        deaths=deaths,
        delivery_count=delivery_count,
    )


# Equal simulated messages share one object. This cache lets their dead letters share one too, because each has 1.5 kB
# of headers. A message with a real body is not cached, because the cache would keep the body in memory.
_shared_dead_letter = lru_cache(256)(_dead_letter)


def is_cycle(message: Message, queue: str) -> bool:
    """Return whether a dead letter would come back to a queue although no client rejected it on the way."""
    for death in message.deaths:
        if death["reason"] == "rejected":
            return False
        if death["queue"] == queue:
            return True
    return False
