"""The x- arguments of a declaration: which values are valid, and when two declarations are the same."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

from rabbitsim.broker.errors import AmqpError, Code, precondition_failed
from rabbitsim.broker.matching import X_MATCH, same_value
from rabbitsim.model.topology import Binding, Exchange, Queue, Table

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
    "x-queue-master-locator": (str, ("classic",)),
}
# Argument: the values it can have, and RabbitMQ's complaint about any other.
CHOICES: dict[str, tuple[tuple[Any, ...], str]] = {
    "x-queue-type": (QUEUE_TYPES, "\"unsupported queue type '{}'\""),
    "x-overflow": (OVERFLOW_MODES, "invalid_overflow"),
    "x-dead-letter-strategy": (("at-most-once", "at-least-once"), "invalid_dlx_strategy"),
    "x-queue-mode": (("default", "lazy"), "\"unsupported queue mode '{}'\""),
    "x-queue-version": ((1, 2), "\"unsupported queue version '{}'\""),
    "x-queue-leader-locator": (("client-local", "balanced", "random", "least-leaders"), "invalid_queue_locator_arg"),
}
CONSUMER_ARGUMENTS = {
    "x-priority": ("classic", "quorum"),
    "x-stream-offset": ("stream",),
    "x-stream-filter": ("stream",),
    "x-stream-match-unfiltered": ("stream",),
}


def check_queue(queue: Queue, what: str) -> None:
    """A new queue. `what` names it as RabbitMQ's errors do."""
    arguments = queue.arguments
    _check_exchange_name("x-dead-letter-exchange", arguments, what)
    if not queue.name and queue.type in ("quorum", "stream"):
        raise precondition_failed(f"Cannot declare a server-named queue for type rabbit_{queue.type}_queue")
    own = _arguments_of(queue.type)
    for name in ("x-queue-type", *own):
        if name in arguments:
            orphan = name == "x-dead-letter-routing-key" and "x-dead-letter-exchange" not in arguments
            if problem := problem_with(name, arguments[name]) or orphan * "routing_key_but_no_dlx_defined":
                raise precondition_failed(f"invalid arg '{name}' for {what}: {problem}", name)
    for name in arguments:
        if name in QUEUE_ARGUMENTS and name not in own:
            raise _not_for_type(name, queue, what)
    if queue.type != "classic":
        flags = {"auto-delete": queue.auto_delete, "exclusive-owner": queue.exclusive, "non-durable": not queue.durable}
        for flag, is_set in flags.items():
            if is_set:
                raise precondition_failed(f"invalid property '{flag}' for {what}")


def check_consumer(arguments: Table, queue: Queue, what: str) -> None:
    for name in arguments:
        if queue.type not in CONSUMER_ARGUMENTS.get(name, QUEUE_TYPES):
            raise _not_for_type(name, queue, what)
    if problem := _not_an_integer(arguments.get("x-priority", 0)):
        raise precondition_failed(f"invalid arg 'x-priority' for {what}: {problem}", "x-priority")


def check_exchange(exchange: Exchange, what: str) -> None:
    check_name("exchange", exchange.name)
    _check_exchange_name("alternate-exchange", exchange.arguments, what)


def _arguments_of(queue_type: str) -> list[str]:
    return [name for name, (_, types) in QUEUE_ARGUMENTS.items() if queue_type in types]


def _not_for_type(name: str, queue: Queue, what: str) -> AmqpError:
    return precondition_failed(f"invalid arg '{name}' for {what} of queue type rabbit_{queue.type}_queue", name)


def _check_exchange_name(name: str, arguments: Table, what: str) -> None:
    if not isinstance(value := arguments.get(name, ""), str):
        raise precondition_failed(f"invalid type '{wire_type(value)}' for arg '{name}' in {what}", name)


def _not_an_integer(value: Any) -> str | None:
    return None if wire_type(value) in ("signedint", "long") else f'"expected integer, got {wire_type(value)}"'


def problem_with(name: str, value: Any) -> str | None:
    """What is wrong with the value of a queue argument, in RabbitMQ's words."""
    wanted = str if name == "x-queue-type" else QUEUE_ARGUMENTS[name][0]
    if wanted is int:
        if problem := _not_an_integer(value):
            return problem
        if value < 0 and name != "x-delivery-limit":
            return f"{{value_negative,{value}}}"
    elif wire_type(value) != wire_type(wanted()):
        return f"{{unacceptable_type,{wire_type(value)}}}"
    if name in CHOICES and value not in CHOICES[name][0]:
        return CHOICES[name][1].format(value)
    if name in ("x-expires", "x-quorum-initial-group-size", "x-initial-cluster-size") and value == 0:
        return "{value_zero,0}"
    if name in ("x-expires", "x-message-ttl") and value > LONGEST_TTL:
        return f"{{value_too_large,{value}}}"
    if name == "x-max-priority" and value > 255:
        return f"{{max_value_exceeded,{value}}}"
    if name == "x-dead-letter-routing-key" and len(value.encode()) > 255:
        return "longer than a routing key can be"
    return None


def check_binding(binding: Binding, source: Exchange) -> None:
    x_match = binding.arguments.get("x-match", "all")
    if source.type != "headers" or x_match in X_MATCH:
        return
    if not isinstance(x_match, str):
        value = "undefined" if x_match is None else str(x_match).lower()
        problem = f"type {wire_type(x_match)} (value {value}); expected longstr"
    else:
        shown = f'<<"{x_match}">>' if x_match else "<<>>"
        problem = f"value {shown}; expected all, any, all-with-x, or any-with-x"
    raise precondition_failed(f"Invalid x-match field {problem}", "x-match")


def check_name(kind: str, name: str) -> None:
    if name.startswith("amq."):
        raise AmqpError(Code.ACCESS_REFUSED, f"{kind} name '{name}' contains reserved prefix 'amq.*'")


def check_same_queue(new: Queue, old: Queue, what: str) -> None:
    if not old.exclusive:
        _check_same("durable", new.durable, old.durable, what)
    _check_same("auto_delete", new.auto_delete, old.auto_delete, what)
    for name in _arguments_of(old.type):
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
        return f"the value {text} of type '{wire_type(value)}'" if None in (received, current) else text

    if not same_value(received, current):
        raise precondition_failed(
            f"inequivalent arg '{name}' for {what}: received {show(received)} but current is {show(current)}",
            name if name.startswith("x-") or name == "alternate-exchange" else None,
        )


def wire_type(value: Any) -> str:
    """RabbitMQ's name for the type in which pika sends a value."""
    if isinstance(value, int) and not isinstance(value, bool):
        return "signedint" if abs(value) < 2**31 else "long"
    names = {bool: "bool", str: "longstr", float: "double", Decimal: "decimal", datetime: "timestamp"}
    containers = {list: "array", dict: "table", bytes: "binary", bytearray: "binary"}
    return next((name for kind, name in (names | containers).items() if isinstance(value, kind)), "void")
