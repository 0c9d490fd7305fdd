"""The settings in effect on a queue or exchange: its arguments, one policy and one operator policy together."""

import re
from collections.abc import Iterable
from typing import Any

from rabbitsim.broker.arguments import QUEUE_ARGUMENTS, QUEUE_TYPES, problem_with
from rabbitsim.broker.errors import precondition_failed
from rabbitsim.model.topology import Exchange, Policy, Queue, Table

LOWEST_WINS = {"expires", "message-ttl", "max-length", "max-length-bytes", "delivery-limit", "consumer-timeout"}
ONLY_ARGUMENTS = {"max-priority", "single-active-consumer", "queue-type"}
QUEUE_KEYS = LOWEST_WINS | {"overflow", "dead-letter-exchange", "dead-letter-routing-key"}
NOT_FOR_OPERATORS = {"dead-letter-exchange", "dead-letter-routing-key", "alternate-exchange", "consumer-timeout"}
APPLY_TO = {
    "exchange": ("all", "exchanges"),
    "classic": ("all", "queues", "classic_queues"),
    "quorum": ("all", "queues", "quorum_queues"),
    "stream": ("all", "queues", "streams"),
}
# The queue types that can have a key, where that is not all of them.
TYPES_WITH_KEY = {name.removeprefix("x-"): types for name, (_, types) in QUEUE_ARGUMENTS.items()} | {
    "target-group-size": ("quorum",),
    "queue-version": QUEUE_TYPES,
}


def check(policy: Policy) -> None:
    """A key that is unknown here may be a plugin's, so it is reported and not refused."""
    try:
        re.compile(policy.pattern)
    except re.error as error:
        raise precondition_failed(f"the pattern of policy '{policy.name}' is no regular expression: {error}") from None
    if not any(policy.apply_to in targets for targets in APPLY_TO.values()):
        raise precondition_failed(f"policy '{policy.name}' cannot apply to '{policy.apply_to}'")
    if not policy.definition:
        raise precondition_failed(f"policy '{policy.name}' sets nothing")
    for key, value in policy.definition.items():
        if key in ONLY_ARGUMENTS or (policy.operator and key in NOT_FOR_OPERATORS):
            raise precondition_failed(f"'{key}' is not a recognised {'operator ' * policy.operator}policy setting")
        checked_as = {"alternate-exchange": "dead-letter-exchange", "consumer-timeout": "message-ttl"}.get(key, key)
        if checked_as in QUEUE_KEYS and problem_with(f"x-{checked_as}", value):
            raise precondition_failed(f"{value!r} is not a valid {key} in policy '{policy.name}'")


def unsupported(policy: Policy, name: str, kind: str) -> list[str] | None:
    """None if the policy does not match. Else its keys that this type of queue lacks: one is enough to rule it out."""
    if policy.apply_to not in APPLY_TO[kind] or not re.search(policy.pattern, name):
        return None
    return [key for key in policy.definition if kind not in ("exchange", *TYPES_WITH_KEY.get(key, QUEUE_TYPES))]


def _definition(policies: Iterable[Policy], name: str, kind: str, *, operator: bool) -> Table:
    """Of the policies that fit, only the one with the highest priority applies. Keys are never merged."""
    fitting = [policy for policy in policies if policy.operator == operator and unsupported(policy, name, kind) == []]
    return max(fitting, key=lambda policy: policy.priority).definition if fitting else {}


def queue_settings(queue: Queue, policies: Iterable[Policy]) -> Table:
    arguments = {
        key: value
        for name, value in queue.arguments.items()
        if (key := name.removeprefix("x-")) != name and (key not in LOWEST_WINS or isinstance(value, int))
    }
    policy, operator = (_definition(policies, queue.name, queue.type, operator=each) for each in (False, True))
    from_policies = _merge(policy, operator)
    settings = _merge(from_policies, arguments)
    if queue.type == "quorum" and "overflow" in from_policies:
        settings["overflow"] = from_policies["overflow"]
    return {key: value for key, value in settings.items() if key not in ("queue-type", "alternate-exchange")}


def _merge(weaker: Table, stronger: Table) -> dict[str, Any]:
    merged = {**weaker, **stronger}
    for key in LOWEST_WINS & weaker.keys() & stronger.keys():
        merged[key] = min(weaker[key], stronger[key], key=lambda limit: (limit < 0, limit))  # negative: no limit
    return merged


def not_modelled(queue: Queue) -> list[str]:
    """The settings of a queue that change nothing here."""
    modelled = {"consumer-timeout"} if queue.type == "stream" else QUEUE_KEYS | ONLY_ARGUMENTS
    return [key for key in queue.settings if key not in modelled]


def not_modelled_for_exchange(exchange: Exchange, policies: Iterable[Policy]) -> list[str]:
    from_policy = _definition(policies, exchange.name, "exchange", operator=False)
    keys = [*exchange.arguments, *(key for key in from_policy if key not in QUEUE_KEYS and key not in TYPES_WITH_KEY)]
    return [key for key in keys if key != "alternate-exchange"]


def alternate_exchange(exchange: Exchange, policies: Iterable[Policy]) -> str | None:
    """The default exchange can neither have one nor be one."""
    from_policy = _definition(policies, exchange.name, "exchange", operator=False).get("alternate-exchange")
    alternate: str | None = exchange.arguments.get("alternate-exchange", from_policy)
    return alternate if exchange.name and alternate else None
