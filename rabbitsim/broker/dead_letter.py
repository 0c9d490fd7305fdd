"""What dead-lettering does to a message."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from rabbitsim.broker.message import Message
from rabbitsim.model.topology import Queue

# The cause as the trace words it, and the reason as x-death does.
REASONS = {"rejected": "rejected", "expired": "expired", "overflow": "maxlen", "delivery limit": "delivery_limit"}


def dead_letter(message: Message, queue: Queue, cause: str, time: datetime, failed_deliveries: int) -> Message:
    """The message as it is published to the queue's dead-letter exchange."""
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
    new_key = queue.settings.get("dead-letter-routing-key")

    return replace(
        message,
        exchange=queue.settings["dead-letter-exchange"],
        routing_key=message.routing_key if new_key is None else new_key,
        bcc=message.bcc if new_key is None else (),
        rerouted=message.rerouted or new_key is not None,
        properties=replace(properties, headers=headers, expiration=None),  # or it would expire again at once
        deaths=deaths,
        failed_deliveries=failed_deliveries,
    )


def is_cycle(message: Message, queue: str) -> bool:
    """Whether it would return to a queue with no rejection on the way: a loop that no client has a hand in."""
    for death in message.deaths:
        if death["reason"] == "rejected":
            return False
        if death["queue"] == queue:
            return True
    return False
