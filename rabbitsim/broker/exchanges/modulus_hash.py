"""x-modulus-hash: each message goes to one binding, at the index hash(routing key) modulo the number of bindings.

Binding keys are ignored. Adding or removing a binding moves most routing keys. The hash is not Erlang's, so RabbitMQ
may choose another queue for a given key.
"""

from collections.abc import Sequence
from hashlib import blake2b

from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


class ModulusHash:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self._sorted = sorted(bindings, key=lambda binding: (not binding.to_exchange, binding.destination))

    def match(self, key: str, message: Message) -> list[Binding]:
        hashed = int.from_bytes(blake2b(repr(message.routing_keys).encode(), digest_size=8).digest())
        return [self._sorted[hashed % len(self._sorted)]] if self._sorted else []
