"""Who sends what to whom: where each service's messages go, and where each queue's dead letters go."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from rabbitsim.grouping import grouped
from rabbitsim.model.topology import Binding, DeadLetterTarget, Exchange, Queue, Subscription, Topology

ANY_KEY = "{…}"  # in a routing key, this stands for any words. Any other {name} stands for text without a dot


class QueueId(NamedTuple):
    vhost: str
    name: str


class Via(StrEnum):
    """A way on which a message travels, other than a binding."""

    ALTERNATE = "alternate exchange"
    SHOVEL = "shovel"
    FEDERATION = "federation link"
    TTL = "wait queue"  # a queue that nobody reads, and that dead-letters each message after its TTL


class Detour(NamedTuple):
    via: Via
    name: str
    queue: QueueId | None = None  # the wait queue


class Arrival(NamedTuple):
    """A message comes to a queue, and waits there for a reader. Or it leaves for a place that no source describes."""

    queue: QueueId | None
    key: str
    detours: tuple[Detour, ...] = ()
    is_certain: bool = True  # False if headers, a hash or an unknown part of the key decide
    elsewhere: str = ""  # without a queue: the place


class Sending(NamedTuple):
    """A service publishes with this routing key. Without arrivals, the message is unroutable."""

    service: str
    vhost: str
    exchange: str
    key: str
    arrivals: tuple[Arrival, ...]
    is_reply: bool = False


class FailurePolicy(NamedTuple):
    """What a service does with a message that it could not handle."""

    answer: str = ""  # a value of `on_failure`, or nothing if the source does not say
    republishes_to: tuple[str, ...] = ()
    attempts: int | None = None  # it gives up after this many
    max_age: int | None = None  # or when the message is this old, in nanoseconds
    parks_at: DeadLetterTarget | None = None


class ServiceNotes(NamedTuple):
    """What the sources tell about services, beyond their publishers and consumers."""

    guesses: frozenset[tuple[str, QueueId]] = frozenset()  # a service probably reads a queue, but no source says so
    repliers: frozenset[tuple[str, str]] = frozenset()  # a service, and a vhost in which it answers requests


@dataclass(frozen=True)
class Messaging:
    """Everything here is sorted, so the order of the sources does not matter."""

    vhosts: Mapping[str, Topology]
    exchanges: Mapping[tuple[str, str], Exchange]  # by vhost and name
    queues: Mapping[QueueId, Queue]
    sendings: Sequence[Sending]
    inbound: Sequence[Sending]  # what shovels and federation links bring. The `service` describes where it comes from
    readers: Mapping[QueueId, Sequence[Subscription]]  # only for queues that a service reads
    dead_letters: Mapping[QueueId, Sequence[Arrival]]  # only for queues that have a dead-letter exchange
    unread: Sequence[QueueId]  # nothing takes their messages on to a reader
    failure_policies: Mapping[tuple[str, str], FailurePolicy]  # by service and queue name
    nack_is_no_failure: bool  # in this version of RabbitMQ, basic.nack does not count towards a delivery limit
    lost_dead_letters: Mapping[QueueId, Sequence[str]]  # the keys with which a queue's dead letters reach no queue
    guesses: frozenset[tuple[str, QueueId]]
    shown: frozenset[str]  # the vhosts to describe. The others are known only so that messages can be followed there

    @cached_property
    def services(self) -> list[str]:
        reading = {each.client for id, readers in self.readers.items() if id.vhost in self.shown for each in readers}
        return sorted(reading | {each.service for each in self.sendings})

    @cached_property
    def arriving(self) -> Mapping[QueueId, Sequence[tuple[Sending, Arrival]]]:
        """What comes to each queue."""
        arrivals = ((sending, arrival) for sending in (*self.sendings, *self.inbound) for arrival in sending.arrivals)
        return grouped((arrival.queue, (sending, arrival)) for sending, arrival in arrivals if arrival.queue)

    @cached_property
    def dead_lettered_from(self) -> Mapping[QueueId, Sequence[QueueId]]:
        """For each queue, the other queues whose dead letters come to it. Wait queues are left out."""
        found: dict[QueueId, list[QueueId]] = {}
        for source, arrivals in self.dead_letters.items():
            if source in self.readers or source in self.unread:
                for queue in {each.queue for each in arrivals if each.queue and each.queue != source}:
                    found.setdefault(queue, []).append(source)
        return found

    @cached_property
    def bindings_to(self) -> Mapping[QueueId, Sequence[Binding]]:
        bindings = ((vhost, each) for vhost, topology in self.vhosts.items() for each in topology.bindings)
        return grouped((QueueId(vhost, each.destination), each) for vhost, each in bindings if not each.to_exchange)

    def receivers(self, arrival: Arrival) -> list[str]:
        return sorted({each.client for each in self.readers.get(arrival.queue, ())}) if arrival.queue else []

    def queues_of(self, service: str) -> list[QueueId]:
        read = (queue for queue, readers in self.readers.items() if any(each.client == service for each in readers))
        return [queue for queue in read if queue.vhost in self.shown]

    def main_vhost(self, service: str | None = None) -> str:
        """Return the vhost that a service uses most, or without a service the vhost that has the most queues."""
        counts = Counter(each.vhost for each in (self.queues if service is None else self.queues_of(service)))
        counts.update(each.vhost for each in self.sendings if each.service == service)
        return max(sorted(self.shown), key=counts.__getitem__, default="/")

    def in_vhost(self, vhost: str, main: str = "/") -> str:
        """Return the words that tell a vhost from the others. The main vhost and an only vhost need none."""
        return f"in vhost {vhost}" if vhost != main and len(self.vhosts) > 1 else ""
