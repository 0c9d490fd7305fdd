"""x-consistent-hash: each message goes to one binding, and the same routing key always goes to the same binding.

A binding's key is its weight, which is its number of buckets. A new binding takes its share of the routing keys from
the old bindings, and no key moves between old bindings. The hash is not Erlang's, so RabbitMQ may choose another queue
for a given key.
"""

import re
from collections.abc import Sequence
from random import Random

from rabbitsim.broker.errors import precondition_failed
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange

PROPERTIES = ("correlation_id", "message_id", "timestamp")
MAX_WEIGHT = 10_000


class ConsistentHash:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.arguments, self.bindings = exchange.arguments, bindings
        firsts: dict[tuple[str, bool], Binding] = {}  # a second binding to one destination adds nothing
        for binding in bindings:
            firsts.setdefault((binding.destination, binding.to_exchange), binding)
        self.buckets = [binding for binding in firsts.values() for _ in range(int(binding.key))]

    def match(self, key: str, message: Message) -> list[Binding]:
        return [self.buckets[_jump(self._hashed(message), len(self.buckets))]] if self.buckets else []

    def _hashed(self, message: Message) -> object:
        """Return the routing key, or the header or property that the exchange names. A missing value is None."""
        if "hash-header" in self.arguments:
            return (message.properties.headers or {}).get(str(self.arguments["hash-header"]))
        if "hash-property" in self.arguments:
            return getattr(message.properties, self.arguments["hash-property"])
        return message.routing_key


def _jump(value: object, buckets: int) -> int:
    """Return a bucket by jump hashing. The value seeds ever longer jumps, and the last bucket they hit wins."""
    draw, chosen, following = Random(repr(value)).random, 0, 0
    while following < buckets:
        chosen, following = following, int((following + 1) / (1 - draw()))
    return chosen


def check_exchange(exchange: Exchange) -> None:
    if "hash-property" in exchange.arguments:
        if "hash-header" in exchange.arguments:
            raise precondition_failed("hash-header and hash-property are mutually exclusive", "hash-property")
        if (name := exchange.arguments["hash-property"]) not in PROPERTIES:
            raise precondition_failed(f"Unsupported property: {name}", "hash-property")


def check_weight(key: str) -> None:
    if not re.fullmatch("[+-]?[0-9]+", key):
        raise precondition_failed("The binding key must be an integer: " + (f'<<"{key}">>' if key else "<<>>"))
    if int(key) < 1:
        raise precondition_failed("The binding key must be greater than 0")
    if int(key) > MAX_WEIGHT:
        raise precondition_failed(f"The binding key must not exceed {MAX_WEIGHT}")
