"""Groups a broker's consumers into services. A replica is a channel, and a service's replicas are all alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from rabbitsim.model.topology import Binding
from rabbitsim.remote.management.replies import ChannelReply, ConnectionReply, ConsumerReply, QueueReply
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.topology import Layout
from rabbitsim.scenario.values import MAX_QUEUES

LONGEST_NAME = 60


@dataclass(eq=False)
class Service:
    name: str
    application: str  # what its connections call themselves, or ""
    prefetch: int
    subscribes: list[Binding]  # if each replica has a queue of its own, the bindings of one of those queues
    replicas: list[list[ConsumerReply]] = field(default_factory=list)  # the consumers of each replica
    queues: list[QueueReply] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)  # its share of the deliveries of each of its queues
    rate: float = 0  # deliveries per second, to all replicas

    @property
    def sample(self) -> ConsumerReply:
        return self.replicas[0][0]

    @property
    def consumers(self) -> list[ConsumerReply]:
        return [each for replica in self.replicas for each in replica]

    def share_of(self, figure: Callable[[QueueReply], float]) -> float:
        """Add up the service's share of a figure that the API gives only for a whole queue."""
        return sum(self.shares[each.name] * figure(each) for each in self.queues)


class Names:
    """Gives each client a name of its own. No name ends like a replica's name, such as `worker-2`."""

    def __init__(self) -> None:
        self.taken, self.tries = {"broker", "node", "default"}, Counter[str]()

    def new(self, wish: str, fallback: str = "") -> str:
        wishes = [re.sub(r"-(?=\d+$)", "_", _slug(each)) for each in (wish, fallback)]
        stem = name = next((each for each in wishes if each and each not in self.taken), wishes[1] or wishes[0])
        while name in self.taken:
            self.tries[stem] += 1
            name = f"{stem}_{self.tries[stem] + 1}"
        self.taken.add(name)
        return name


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text).encode()[:LONGEST_NAME].decode(errors="ignore").strip("-")


def application_of(connection: ConnectionReply | None) -> str:
    """Return a connection's name without what tells replicas apart: `billing-7d9f8-x2k4p` gives `billing`."""
    name = connection.user_provided_name if connection else ""
    if "://" in name:  # a URL may hold a password
        return ""
    first, *others = _slug(re.split("[@#(]", name)[0]).split("-")
    if re.fullmatch(r"[0-9a-f]*[0-9][0-9a-f]*", first):  # an id or an address
        return ""
    end = next((index for index, word in enumerate(others) if re.search(r"\d", word)), len(others))
    return "-".join([first.rstrip("0123456789") if len(first) > 4 else first, *others[:end]])


def is_reply_queue(queue: QueueReply, layout: Layout) -> bool:
    """A private queue with no binding gets only what is sent to its name, which a client learns from `reply_to`."""
    return queue.is_private and not layout.bindings_to[queue.name]


def services_of(snapshot: Snapshot, layout: Layout, names: Names) -> list[Service]:
    """Return the services, the busiest first. Clients that wait for replies are not among them."""
    readers = Counter(each.queue for each in snapshot.consumers)
    by_replica: dict[tuple[Hashable, ...], list[ConsumerReply]] = defaultdict(list)
    repeats = Counter[tuple[str, str]]()
    for each in sorted(snapshot.consumers, key=lambda each: each.queue):
        queue, channel = snapshot.queues[each.queue], snapshot.channels.get(each.channel)
        if not is_reply_queue(queue, layout):
            prefetch = each.prefetch_count or (channel.global_prefetch_count if channel else 0)
            own = each.queue if readers[each.queue] == 1 and _can_subscribe(queue, layout) else ""
            settings = prefetch, each.ack_required, each.exclusive, repr(sorted(each.arguments.items()))
            repeats[each.channel, each.queue] += 1  # a channel's second consumer of one queue is another replica
            by_replica[settings, own, each.channel, repeats[each.channel, each.queue]].append(each)

    services: dict[Hashable, Service] = {}
    for (settings, own, *_), every in by_replica.items():  # type: ignore[assignment]
        for start in range(0, len(every), MAX_QUEUES):
            consumers = every[start : start + MAX_QUEUES]
            application = application_of(snapshot.connections.get(consumers[0].connection))
            bindings = layout.bindings_to[own] if own else []
            bound = repr([(each.source, each.key, each.arguments) for each in bindings])
            key = application, settings, bound if own else tuple(each.queue for each in consumers)
            services.setdefault(key, Service("", application, settings[0], bindings)).replicas.append(consumers)
    _share_deliveries(services.values(), snapshot)
    ordered = sorted(services.values(), key=lambda each: -each.rate)
    for service in ordered:
        source = service.subscribes[0].source if service.subscribes else layout.names[service.sample.queue]
        role = "subscriber" if service.subscribes else "consumer"
        fallback = f"{service.application}-{source}" if service.application else f"{_slug(source)}-{role}"
        service.name = names.new(service.application, fallback)
    return ordered


def _can_subscribe(queue: QueueReply, layout: Layout) -> bool:
    """Whether the scenario's `subscribe` makes the same queue: one exchange, and no limits of its own."""
    kinds = {(each.source, repr(each.arguments)) for each in layout.bindings_to[queue.name]}
    return queue.is_private and len(kinds) == 1 and queue.arguments.keys() <= {"x-queue-type", "x-expires"}


def _share_deliveries(services: Iterable[Service], snapshot: Snapshot) -> None:
    """A queue's deliveries are counted for each channel, and not for each consumer."""
    on_channel = Counter(each.channel for each in snapshot.consumers)

    def weight(consumer: ConsumerReply) -> float:
        channel = snapshot.channels.get(consumer.channel)
        return consumer.active * (channel.delivered.rate / on_channel[consumer.channel] if channel else 1)

    weights: dict[tuple[str, bool], float] = defaultdict(float)
    for each in snapshot.consumers:
        weights[each.queue, each.ack_required] += weight(each)
    for service in services:
        for each in service.consumers:
            share = weight(each) / (weights[each.queue, each.ack_required] or 1)
            service.shares[each.queue] = service.shares.get(each.queue, 0) + share
            queue = snapshot.queues[each.queue]
            service.rate += share * (queue.delivered if each.ack_required else queue.auto_acked).rate
        service.queues = [snapshot.queues[name] for name in service.shares]


def channels_of(service: Service, snapshot: Snapshot) -> list[ChannelReply]:
    names = dict.fromkeys(each.channel for each in service.consumers)
    return [snapshot.channels[name] for name in names if name in snapshot.channels]
