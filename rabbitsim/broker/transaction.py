"""A transaction holds a channel's publishes and acknowledgements back until it commits.

It guarantees less than a database transaction: one queue can refuse its messages while other queues keep theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.model.life import Cause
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

    def joined_settlements(self) -> Iterator[Settlement]:
        """RabbitMQ joins neighbouring calls with the same effect, and settles them in the order of the tags."""
        for _, group in groupby(self.settlements, _effect):
            calls = list(group)
            entries = [entry for call in calls for entry in call.entries]
            yield Settlement(sorted(entries, key=lambda entry: entry.delivery_tag), calls[0].rejection)


def _effect(call: Settlement) -> object:
    return call.rejection and (call.rejection.cause is Cause.REJECTED, call.rejection.failed)
