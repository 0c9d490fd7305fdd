"""Works out which client publishes which flow.

By default the API counts the publishes of each channel and of each exchange, and does not link the two. But the broker
feeds both counters from the same reports, so an exchange's counter rises just like those of its publishers.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations

from rabbitsim.grouping import grouped
from rabbitsim.remote.management.keys import Flow
from rabbitsim.remote.management.replies import ChannelReply
from rabbitsim.remote.management.series import RECENT, Series, total
from rabbitsim.remote.management.services import Service, application_of, is_reply_queue
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.topology import Layout

TOLERANCE = 0.15  # two rates that differ by less than this share may be the same traffic
FEW = 12  # of this many senders and targets, each two and each three are added up and compared
NEAREST = 20  # a sender is compared with this many targets above its rate, and as many below


@dataclass(eq=False)
class Sender:
    """The publishing channels of one application, or of one service."""

    application: str
    service: Service | None
    channels: list[ChannelReply]
    published: Series = field(init=False)
    left: float = field(init=False)  # the part of its rate that has no target yet

    def __post_init__(self) -> None:
        self.published = total(each.published for each in self.channels)
        self.left = self.published.rate


@dataclass(eq=False)
class Target:
    """What the API counts publishes to: an exchange or, through the default exchange, a queue."""

    flows: list[Flow]
    published: Series
    rate: float = field(init=False)
    left: float = field(init=False)
    unassigned: list[Flow] = field(init=False)  # the flows, or the parts of flows, that have no sender yet
    queues: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.rate = self.left = sum(each.rate for each in self.flows)
        self.unassigned = self.flows
        self.queues = frozenset(name for each in self.flows for name in each.queues)

    def take(self, rate: float) -> list[Flow]:
        """Assign flows with this rate in all. Whole flows are the simplest fit. Otherwise take a part of each flow."""
        flows, rest = self.unassigned, self.left - rate

        def error(chosen: Iterable[Flow]) -> float:
            return abs(sum(each.rate for each in chosen) - rate)

        largest = sorted(flows, key=lambda each: -each.rate)[:FEW]
        for size in (1, 2, 3):
            whole = min(combinations(largest, size), key=error, default=())
            if whole and error(whole) < TOLERANCE * min(rate, rest):
                self.unassigned = [each for each in flows if each not in whole]
                self.left = sum(each.rate for each in self.unassigned)
                return list(whole)
        share = min(1, rate / self.left) if self.left else 0
        self.unassigned = [replace(each, rate=each.rate * (1 - share)) for each in flows if share < 1]
        self.left = max(0, rest)
        return [replace(each, rate=each.rate * share) for each in flows if share]


@dataclass
class Traffic:
    forwards: dict[Service, Flow] = field(default_factory=dict)
    publishes: list[tuple[Sender | None, list[Flow]]] = field(default_factory=list)  # None: its channel was not seen
    answering: set[Service] = field(default_factory=set)  # the services that reply to their messages


def traffic_of(flows: list[Flow], services: list[Service], snapshot: Snapshot, layout: Layout) -> Traffic:
    return _Matcher(flows, services, snapshot, layout).match()


def are_close(a: float, b: float) -> bool:
    return abs(a - b) <= TOLERANCE * max(a, b)


def _noise(counter: Series) -> float:
    """By how many messages two counts of the same traffic differ, because they are not taken at the same instant."""
    return 1 + 0.025 * counter.rate


class _Matcher:
    def __init__(self, flows: list[Flow], services: list[Service], snapshot: Snapshot, layout: Layout) -> None:
        self.snapshot, self.traffic = snapshot, Traffic()
        exchanges = {each.name: each.published for each in snapshot.exchanges}
        by_target = grouped(((flow.exchange, "" if flow.exchange else next(iter(flow.queues))), flow) for flow in flows)
        self.targets = [
            Target(every, exchanges[exchange] if exchange else snapshot.queues[queue].published)
            for (exchange, queue), every in by_target.items()
            if exchange or not is_reply_queue(snapshot.queues[queue], layout)
        ]
        self.targets.sort(key=lambda each: each.rate)
        self.senders = _senders(services, snapshot)
        # The lists were read one after the other, so the newest sample may be missing from some.
        self.times = sorted({time for each in self.targets for time in each.published.samples})[-RECENT:-1]
        self.next_queues: dict[str, set[str]] = defaultdict(set)  # where the consumers of each queue publish
        self.given: dict[Sender | None, list[Flow]] = defaultdict(list)
        # Replies go through the default exchange, to a reply queue or to no queue at all.
        to_queues = sum(each.rate for each in self.targets if not each.flows[0].exchange)
        self.reply_rate = exchanges.get("", Series()).rate - to_queues

    def match(self) -> Traffic:
        """The surest evidence is used first."""
        self._match_twins()
        self._match_sums()
        for sender in self.senders:
            if sender.service and self._only_answers(sender):
                self.traffic.answering.add(sender.service)
                self.reply_rate, sender.left = self.reply_rate - sender.left, 0
        for sender in self.senders:
            if targets := self._of_like_rate(sender):
                self._pair([sender], [min(targets, key=lambda each: abs(each.rate - sender.left))])
        self._share_out()
        for owner, flows in self.given.items():
            service, [flow, *others] = owner.service if owner else None, flows
            is_first = service and service not in self.traffic.forwards
            if service and is_first and not (others or flow.headers) and are_close(flow.rate, service.rate):
                self.traffic.forwards[service] = flow
            else:
                self.traffic.publishes.append((owner, flows))
        return self.traffic

    def _of_like_rate(self, sender: Sender) -> list[Target]:
        middle = bisect(self.targets, sender.left, key=lambda each: each.rate)
        nearest = self.targets[max(0, middle - NEAREST) : middle + NEAREST] if sender.left else []
        return [t for t in nearest if t.left and are_close(sender.left, t.rate) and self._may_publish(sender, t)]

    def _match_twins(self) -> None:
        """Pair the counters that rise together.

        So do all counters along a quick pipeline, and there a later stage has counted slightly fewer messages. So the
        pairs are made from the lowest count upwards. Services go first, because they have less choice.
        """
        for sender in sorted(self.senders, key=lambda each: (each.service is None, self._level(each.published))):
            distances = {each: sender.published.distance(each.published) for each in self._of_like_rate(sender)}
            limit = min(_noise(sender.published), min(distances.values(), default=0) + 0.5)
            if twins := [each for each, distance in distances.items() if distance <= limit]:
                self._pair([sender], [min(twins, key=lambda each: self._level(each.published))])

    def _level(self, counter: Series) -> float:
        return sum(counter.at(self.times))

    def _match_sums(self) -> None:
        """Find a sender that rises like several targets together, and a target that rises like several senders."""
        senders = sorted((each for each in self.senders if each.left), key=lambda each: -each.left)[:FEW]
        targets = sorted((each for each in self.targets if each.left), key=lambda each: -each.left)[:FEW]
        groups = [([one], list(many)) for size in (2, 3) for one in senders for many in combinations(targets, size)]
        groups += [(list(many), [one]) for size in (2, 3) for one in targets for many in combinations(senders, size)]
        fits = []
        for group in groups:
            if are_close(*(sum(each.left for each in side) for side in group)):
                sent, received = (total(each.published for each in side) for side in group)
                if (distance := sent.distance(received)) <= _noise(sent):
                    fits.append((distance, group))
        for _, (senders, targets) in sorted(fits, key=lambda each: each[0]):
            if all(s.left and t.left and self._may_publish(s, t) for s in senders for t in targets):
                self._pair(senders, targets)

    def _share_out(self) -> None:
        """Only the rates are left to go by, so the largest sender fills the largest targets."""
        for sender in sorted((each for each in self.senders if each.left), key=lambda each: -each.left):
            for target in sorted(self.targets, key=lambda each: -each.left):
                noise = TOLERANCE * min(target.left, sender.published.rate)
                if target.left and sender.left > noise / 2 and self._may_publish(sender, target):
                    self._give(sender, target, target.left if target.left - sender.left < noise else sender.left)
        for target in self.targets:
            if target.left:
                self._give(None, target, target.left)

    def _pair(self, senders: list[Sender], targets: list[Target]) -> None:
        """These senders publish all messages of these targets, and no others."""
        for index, sender in enumerate(senders):
            share = sender.published.rate / sum(each.published.rate for each in senders[index:])
            for target in targets:
                self._give(sender, target, target.left * share)
            sender.left = 0

    def _only_answers(self, sender: Sender) -> bool:
        is_one_for_one = sender.service is not None and sender.left and are_close(sender.left, sender.service.rate)
        return bool(is_one_for_one) and self.reply_rate > (1 - 2 * TOLERANCE) * sender.left

    def _may_publish(self, sender: Sender, target: Target) -> bool:
        known = [self.snapshot.exchanges_of.get(each.name) for each in sender.channels]
        if all(known) and not any(target.flows[0].exchange in each for each in known if each):
            return False
        if sender.service is None or not are_close(sender.published.rate, sender.service.rate):
            return True
        # A service that passed on every message to a queue that leads back to it would never come to an end.
        reached, ahead = set(target.queues), list(target.queues)
        while ahead:
            new = self.next_queues[ahead.pop()] - reached
            reached |= new
            ahead += new
        return not reached & sender.service.shares.keys()

    def _give(self, sender: Sender | None, target: Target, rate: float) -> None:
        if not (flows := target.take(rate)):
            return
        self.given[sender] += flows
        if sender:
            sender.left = max(0, sender.left - rate)
            for queue in sender.service.shares if sender.service else ():
                self.next_queues[queue].update(*(each.queues for each in flows))


def _senders(services: list[Service], snapshot: Snapshot) -> list[Sender]:
    """A channel publishes for a service if it shares a channel, a connection or a name with that service alone."""
    owners: dict[str, set[Service]] = defaultdict(set)
    for service in services:
        for consumer in service.consumers:
            for key in filter(None, (consumer.channel, consumer.connection, service.application)):
                owners[key].add(service)
    by_sender: dict[tuple[str, Service | None, bool], list[ChannelReply]] = defaultdict(list)
    for channel in sorted(snapshot.channels.values(), key=lambda each: each.published.rate):
        if channel.published.rate:
            application = application_of(snapshot.connections.get(channel.connection))
            found = (owners[key] for key in (channel.name, channel.connection, application))
            owner = next((next(iter(each)) for each in found if len(each) == 1), None)
            by_sender[application, owner, channel.confirm].append(channel)
    senders = []
    for (application, owner, _), channels in by_sender.items():
        groups = [channels[:1]]
        for channel in channels[1:]:  # channels with no name and no service are replicas if their rates are alike
            if application or owner or are_close(channel.published.rate, groups[-1][0].published.rate):
                groups[-1].append(channel)
            else:
                groups.append([channel])
        senders += [Sender(application, owner, each) for each in groups]
    return senders
