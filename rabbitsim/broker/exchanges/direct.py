"""A direct exchange: a binding matches if its key equals the routing key."""

from collections.abc import Sequence

from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


class Direct:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self._by_key: dict[str, list[Binding]] = {}
        for binding in bindings:
            self._by_key.setdefault(binding.key, []).append(binding)

    def match(self, key: str, message: Message) -> Sequence[Binding]:
        return self._by_key.get(key, ())
