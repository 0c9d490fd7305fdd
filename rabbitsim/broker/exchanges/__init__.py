"""The exchange types. Each type only decides which of an exchange's bindings match a message."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from rabbitsim.broker.exchanges.consistent_hash import ConsistentHash
from rabbitsim.broker.exchanges.direct import Direct
from rabbitsim.broker.exchanges.fanout import Fanout
from rabbitsim.broker.exchanges.headers import Headers
from rabbitsim.broker.exchanges.modulus_hash import ModulusHash
from rabbitsim.broker.exchanges.topic import Topic
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


class Matcher(Protocol):
    """A matcher is built from an exchange and its bindings, and is rebuilt when they change."""

    bindings: Sequence[Binding]

    def match(self, key: str, message: Message) -> Iterable[Binding]: ...


MATCHERS: dict[str, Callable[[Exchange, Sequence[Binding]], Matcher]] = {
    "direct": Direct,
    "fanout": Fanout,
    "topic": Topic,
    "headers": Headers,
    "x-consistent-hash": ConsistentHash,
    "x-modulus-hash": ModulusHash,
}
