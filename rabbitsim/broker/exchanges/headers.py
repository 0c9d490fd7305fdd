"""A headers exchange: a binding's arguments are conditions on the message's headers, and the key is ignored."""

from collections.abc import Sequence
from typing import Any

from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange, Table

X_MATCH = ("all", "any", "all-with-x", "any-with-x")


class Headers:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings

    def match(self, key: str, message: Message) -> list[Binding]:
        headers = message.properties.headers or {}
        return [binding for binding in self.bindings if headers_match(binding, headers)]


def header_holds(name: str, wanted: Any, headers: Table) -> bool:
    """Return whether a header has the wanted value. If `wanted` is None, the header only has to exist."""
    return name in headers and (wanted is None or same_value(wanted, headers[name]))


def headers_match(binding: Binding, headers: Table) -> bool:
    combine = any if binding.needs_any else all
    return combine(header_holds(name, wanted, headers) for name, wanted in binding.conditions.items())


def same_value(one: Any, other: Any) -> bool:
    """Compare two values as AMQP does. In Python 1, 1.0 and True are equal, but in AMQP they are not."""
    return bool(one == other) and all(isinstance(one, kind) == isinstance(other, kind) for kind in (bool, float))
