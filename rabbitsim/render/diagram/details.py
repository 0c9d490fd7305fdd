"""Settings and bindings in a few words each, as a diagram shows them."""

import json
from collections.abc import Callable
from typing import Any

from rabbitsim.model.topology import Binding, Exchange, Queue, Subscription
from rabbitsim.text import plural

DURATIONS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1))
SIZES = (("GiB", 2**30), ("GB", 10**9), ("MiB", 2**20), ("MB", 10**6), ("KiB", 2**10), ("kB", 1000), ("B", 1))
EMPTY_KEY = "(empty key)"


def in_units(value: Any, units: tuple[tuple[str, int], ...]) -> str:
    """Format a duration or a size in the largest unit that keeps the value exact."""
    if not isinstance(value, int):
        return str(value)
    unit, size = next((each for each in units if value and value % each[1] == 0), units[-1])
    return f"{value // size:,} {unit}"


SETTING_PHRASES: dict[str, Callable[[Any], str]] = {  # a value that has no effect gives an empty phrase
    "message-ttl": lambda value: f"TTL {in_units(value, DURATIONS)}",
    "max-length": lambda value: f"max {plural(value, 'msg')}" if isinstance(value, int) else f"max {value} msgs",
    "max-length-bytes": lambda value: f"max {in_units(value, SIZES)}",
    "overflow": lambda value: value if value != "drop-head" else "",
    "max-age": lambda value: f"max age {value}",
    "delivery-limit": lambda value: f"delivery limit {value}" if value >= 0 else "no delivery limit",
    "max-priority": lambda value: f"priority 0–{value}" if value else "",
    "single-active-consumer": lambda value: "single active consumer" if value else "",
    "expires": lambda value: f"expires {in_units(value, DURATIONS)}",
}


def queue_details(queue: Queue, *, shows_classic_type: bool = False) -> list[str]:
    details = [queue.type] if shows_classic_type or queue.type != "classic" else []
    details += ["exclusive"] if queue.exclusive else _lifetime(queue)
    details += [phrase(queue.settings[key]) for key, phrase in SETTING_PHRASES.items() if key in queue.settings]
    details.append(delayed_retry(queue))
    if any(key.startswith("federation-upstream") for key in queue.settings):
        details.append("federated")
    return [phrase for phrase in details if phrase]


def delayed_retry(queue: Queue) -> str:
    kind, lowest, highest = (queue.settings.get(f"delayed-retry-{key}") for key in ("type", "min", "max"))
    after = {"all": "", "failed": " after a failure", "returned": " after a nack"}
    if kind not in after or not lowest or lowest < 0:
        return ""
    delays = [lowest] if not highest or highest < 0 else [min(lowest, highest), highest]
    return f"retry delay {' to '.join(in_units(each, DURATIONS) for each in dict.fromkeys(delays))}{after[kind]}"


def _lifetime(declared: Queue | Exchange) -> list[str]:
    words = [] if declared.durable else ["transient"]
    return [*words, "auto-delete"] if declared.auto_delete else words


def exchange_details(exchange: Exchange) -> list[str]:
    details = [exchange.type]
    if routes_as := exchange.arguments.get("x-delayed-type"):
        details.append(f"as {routes_as}")
    details += [f"hashes {exchange.arguments[k]}" for k in ("hash-header", "hash-property") if k in exchange.arguments]
    if exchange.internal:
        details.append("internal")
    return details + _lifetime(exchange)


def other_settings(declared: Queue | Exchange) -> list[str]:
    """Return the type, and the settings that may be missing from the details and arrows, spelled as in a policy."""
    settings = {key.removeprefix("x-"): value for key, value in declared.arguments.items()}
    shown = [*SETTING_PHRASES, "queue-type", "dead-letter-exchange", "dead-letter-routing-key", "alternate-exchange"]
    shown += ["delayed-type", "hash-header", "hash-property"]
    if isinstance(declared, Queue):
        settings |= declared.settings
    return [declared.type, *(header_label(key, settings[key]) for key in sorted(settings) if key not in shown)]


def subscription_label(subscription: Subscription, queue_type: str) -> str:
    if subscription.auto_ack:
        return "auto-ack"
    if not subscription.is_prefetch_known:
        return ""
    if subscription.prefetch:
        return f"prefetch {subscription.prefetch:,}"
    if subscription.shared_prefetch:
        return f"shared prefetch {subscription.shared_prefetch:,}"
    return "no prefetch limit" if queue_type == "classic" else "no prefetch set"  # a quorum queue has its own limit


def binding_label(binding: Binding, source: Exchange) -> str:
    """Return the part of a binding that its exchange uses: the key, a weight, header conditions or nothing."""
    routes_as = source.routes_as
    if routes_as in ("fanout", "x-modulus-hash"):
        return ""
    if routes_as == "x-consistent-hash":
        return f"weight {binding.key}"
    if routes_as != "headers":
        return binding.key or EMPTY_KEY
    conditions = [
        f"has {name}" if value is None else header_label(name, value)
        for name, value in sorted(binding.conditions.items())
    ]
    if binding.needs_any:
        return " or ".join(conditions) or "(matches nothing)"
    return " and ".join(conditions) or "(every message)"


def header_label(name: str, value: Any) -> str:
    """Return "name = value". A string is quoted if it could be mistaken for a number, a boolean or several words."""
    if isinstance(value, str) and value[:1].isalpha() and " " not in value and value not in ("true", "false"):
        return f"{name} = {value}"
    return f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}"
