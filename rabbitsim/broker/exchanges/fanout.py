"""A fanout exchange: every binding matches, whatever the routing key."""

from collections.abc import Sequence

from rabbitsim.model.topology import Binding, Table


class Fanout:
    def __init__(self, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings

    def match(self, key: str, headers: Table) -> Sequence[Binding]:
        return self.bindings
