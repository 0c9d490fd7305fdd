"""A direct exchange: a binding matches if its key equals the routing key."""

from collections.abc import Sequence

from rabbitsim.model.topology import Binding, Table


class Direct:
    def __init__(self, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self._by_key: dict[str, list[Binding]] = {}
        for binding in bindings:
            self._by_key.setdefault(binding.key, []).append(binding)

    def match(self, key: str, headers: Table) -> Sequence[Binding]:
        return self._by_key.get(key, ())
