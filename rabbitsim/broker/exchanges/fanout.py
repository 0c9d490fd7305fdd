"""A fanout exchange: every binding matches, whatever the routing key."""

from collections.abc import Sequence

from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


class Fanout:
    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings

    def match(self, key: str, message: Message) -> Sequence[Binding]:
        return self.bindings
