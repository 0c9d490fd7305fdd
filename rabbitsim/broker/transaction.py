"""A transaction holds a channel's publishes and acknowledgements back until it commits.

It guarantees less than a database transaction: one queue can refuse its messages while other queues keep theirs.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Route


class Publish(NamedTuple):
    message: Message
    copy: int
    route: Route  # the route is decided at the publish, not at the commit
    mandatory: bool


class Settlement(NamedTuple):
    entries: list[Entry]
    rejection: Rejection | None  # None for an ack


@dataclass
class Transaction:
    publishes: list[Publish] = field(default_factory=list)
    settlements: list[Settlement] = field(default_factory=list)
