"""A direct exchange: a binding matches if its key equals the routing key."""

from collections.abc import Sequence

from rabbitsim.grouping import grouped
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


class Direct:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self._by_key = grouped((binding.key, binding) for binding in bindings)

    def match(self, key: str, message: Message) -> Sequence[Binding]:
        return self._by_key.get(key, ())
