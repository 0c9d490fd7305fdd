"""The settings in effect on a queue or exchange: its arguments, one policy and one operator policy together."""

import re
from collections.abc import Iterable
from typing import Any

from rabbitsim.broker.arguments import QUEUE_ARGUMENTS
from rabbitsim.topology import Exchange, Policy, Queue, Table

LOWEST_WINS = {"expires", "message-ttl", "max-length", "max-length-bytes", "delivery-limit", "consumer-timeout"}
ONLY_ARGUMENTS = {"max-priority", "single-active-consumer"}
MODELLED = LOWEST_WINS | ONLY_ARGUMENTS | {"overflow", "dead-letter-exchange", "dead-letter-routing-key"}
APPLY_TO = {
    "exchange": ("all", "exchanges"),
    "classic": ("all", "queues", "classic_queues"),
    "quorum": ("all", "queues", "quorum_queues"),
    "stream": ("all", "queues", "streams"),
}


def _definition(policies: Iterable[Policy], name: str, kind: str, *, operator: bool) -> Table:
    """Of the policies that match, only the one with the highest priority applies. Keys are never merged."""
    matching = [
        policy
        for policy in policies
        if policy.operator == operator and policy.apply_to in APPLY_TO[kind] and re.search(policy.pattern, name)
    ]
    return max(matching, key=lambda policy: policy.priority).definition if matching else {}


def queue_settings(queue: Queue, policies: Iterable[Policy]) -> Table:
    settings = {
        name.removeprefix("x-"): value
        for name, value in queue.arguments.items()
        if name.startswith("x-") and name != "x-queue-type"
    }
    for operator in (False, True):
        for key, value in _definition(policies, queue.name, queue.type, operator=operator).items():
            if _applies(key, queue.type):
                settings[key] = _winner(key, settings[key], value, queue.type) if key in settings else value
    return settings


def _applies(key: str, queue_type: str) -> bool:
    if key in ONLY_ARGUMENTS or key in ("alternate-exchange", "queue-type"):
        return False
    return f"x-{key}" not in QUEUE_ARGUMENTS or queue_type in QUEUE_ARGUMENTS[f"x-{key}"][1]


def _winner(key: str, held: Any, from_policy: Any, queue_type: str) -> Any:
    if key in LOWEST_WINS:
        return min(held, from_policy, key=lambda limit: (limit < 0, limit))  # a negative limit is no limit
    return from_policy if key == "overflow" and queue_type == "quorum" else held


def not_modelled(queue: Queue) -> list[str]:
    """The settings of a queue that change nothing here."""
    modelled = {"consumer-timeout"} if queue.type == "stream" else MODELLED
    return [key for key in queue.settings if key not in modelled]


def alternate_exchange(exchange: Exchange, policies: Iterable[Policy]) -> str | None:
    from_policy = _definition(policies, exchange.name, "exchange", operator=False).get("alternate-exchange")
    alternate: str | None = exchange.arguments.get("alternate-exchange", from_policy)
    return alternate if exchange.name else None
