"""The x- arguments of a declaration: which values are valid, and when two declarations are the same."""

import json
from typing import Any

from rabbitsim.broker.errors import AmqpError, Code, precondition_failed
from rabbitsim.broker.matching import X_MATCH, same_value
from rabbitsim.topology import Binding, Exchange, Queue, Table

QUEUE_TYPES = ("classic", "quorum", "stream")
OVERFLOW_MODES = ("drop-head", "reject-publish", "reject-publish-dlx")
LONGEST_TTL = 315_360_000_000  # ten years, in milliseconds

# Argument: its type, and the queue types that take it.
QUEUE_ARGUMENTS: dict[str, tuple[type, tuple[str, ...]]] = {
    "x-expires": (int, ("classic", "quorum")),
    "x-message-ttl": (int, ("classic", "quorum")),
    "x-dead-letter-exchange": (str, ("classic", "quorum")),
    "x-dead-letter-routing-key": (str, ("classic", "quorum")),
    "x-dead-letter-strategy": (str, ("quorum",)),
    "x-max-length": (int, ("classic", "quorum")),
    "x-max-length-bytes": (int, QUEUE_TYPES),
    "x-max-in-memory-length": (int, ("quorum",)),
    "x-max-in-memory-bytes": (int, ("quorum",)),
    "x-max-priority": (int, ("classic",)),
    "x-overflow": (str, ("classic", "quorum")),
    "x-queue-mode": (str, ("classic",)),
    "x-queue-version": (int, ("classic",)),
    "x-single-active-consumer": (bool, ("classic", "quorum")),
    "x-quorum-initial-group-size": (int, ("quorum",)),
    "x-delivery-limit": (int, ("quorum",)),
    "x-max-age": (str, ("stream",)),
    "x-stream-max-segment-size-bytes": (int, ("stream",)),
    "x-initial-cluster-size": (int, ("stream",)),
    "x-queue-leader-locator": (str, QUEUE_TYPES),
}


def check_queue(queue: Queue, what: str) -> None:
    """`what` names the queue as RabbitMQ's errors do."""
    for name, value in queue.arguments.items():
        if name in QUEUE_ARGUMENTS and (problem := _problem(name, value, queue.arguments)):
            raise precondition_failed(f"invalid arg '{name}' for {what}: {problem}")
    if queue.type not in QUEUE_TYPES:
        raise precondition_failed(f"invalid arg 'x-queue-type' for {what}: unsupported queue type '{queue.type}'")


def check_queue_type(queue: Queue, what: str) -> None:
    for name in queue.arguments:
        if name in QUEUE_ARGUMENTS and queue.type not in QUEUE_ARGUMENTS[name][1]:
            raise precondition_failed(f"invalid arg '{name}' for {what} of queue type rabbit_{queue.type}_queue")
    if queue.type != "classic":
        flags = {"auto-delete": queue.auto_delete, "exclusive-owner": queue.exclusive, "non-durable": not queue.durable}
        for flag, is_set in flags.items():
            if is_set:
                raise precondition_failed(f"invalid property '{flag}' for {what}")


def _problem(name: str, value: Any, arguments: Table) -> str | None:
    wanted = QUEUE_ARGUMENTS[name][0]
    if wanted is int and wire_type(value) not in ("signedint", "long"):
        return f'"expected integer, got {wire_type(value)}"'
    if not isinstance(value, wanted):
        return f"{{unacceptable_type,{wire_type(value)}}}"
    if wanted is int and value < 0 and name != "x-delivery-limit":  # type: ignore[operator]
        return f"{{value_negative,{value}}}"
    if name == "x-expires" and value == 0:
        return "{value_zero,0}"
    if name in ("x-expires", "x-message-ttl") and arguments[name] > LONGEST_TTL:
        return f"{{value_too_large,{value}}}"
    if name == "x-max-priority" and arguments[name] > 255:
        return f"{{max_value_exceeded,{value}}}"
    if name == "x-overflow" and value not in OVERFLOW_MODES:
        return "invalid_overflow"
    if name == "x-dead-letter-routing-key" and "x-dead-letter-exchange" not in arguments:
        return "routing_key_but_no_dlx_defined"
    return None


def check_binding(binding: Binding, source: Exchange) -> None:
    x_match = binding.arguments.get("x-match", "all")
    if source.type == "headers" and x_match not in X_MATCH:
        raise precondition_failed(
            f'Invalid x-match field value <<"{x_match}">>; expected all, any, all-with-x, or any-with-x'
        )


def check_name(kind: str, name: str) -> None:
    if name.startswith("amq."):
        raise AmqpError(Code.ACCESS_REFUSED, f"{kind} name '{name}' contains reserved prefix 'amq.*'")


def check_expiration(expiration: str) -> None:
    if not (expiration.isascii() and expiration.isdigit()):
        raise precondition_failed(f"invalid expiration '{expiration}': no_integer")


def check_same_queue(new: Queue, old: Queue, what: str) -> None:
    if not old.exclusive:
        _check_same("durable", new.durable, old.durable, what)
    _check_same("auto_delete", new.auto_delete, old.auto_delete, what)
    for name in QUEUE_ARGUMENTS:
        _check_same(name, new.arguments.get(name), old.arguments.get(name), what)
    _check_same("x-queue-type", new.type, old.type, what)


def check_same_exchange(new: Exchange, old: Exchange, what: str) -> None:
    for name in ("type", "durable", "auto_delete", "internal"):
        _check_same(name, getattr(new, name), getattr(old, name), what)
    name = "alternate-exchange"
    _check_same(name, new.arguments.get(name), old.arguments.get(name), what)


def _check_same(name: str, received: Any, current: Any, what: str) -> None:
    def show(value: Any) -> str:
        if value is None:
            return "none"
        text = f"'{json.dumps(value) if isinstance(value, bool) else value}'"
        alike = wire_type(received) == wire_type(current)
        return text if alike else f"the value {text} of type '{wire_type(value)}'"

    if not same_value(received, current):
        raise precondition_failed(
            f"inequivalent arg '{name}' for {what}: received {show(received)} but current is {show(current)}"
        )


def wire_type(value: Any) -> str:
    """RabbitMQ's name for the type in which pika sends a value."""
    if isinstance(value, int) and not isinstance(value, bool):
        return "signedint" if abs(value) < 2**31 else "long"
    names = {bool: "bool", str: "longstr", float: "double", list: "array", dict: "table"}
    return names.get(type(value), "void")
