"""Follows a message from an exchange to the queues where it waits for a reader.

The broker's own matchers decide each step. Unlike the broker's router, this also goes through shovels, federation
links and wait queues, and it takes a message whose key or headers are only partly known.
"""

import re
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from rabbitsim.broker.exchanges import MATCHERS, Matcher
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.messaging import ANY_KEY, Arrival, Detour, QueueId, Via
from rabbitsim.model.topology import Binding, Exchange, Shovel, ShovelEnd, Table, Topology
from rabbitsim.scenario.definitions.shovels import AS_PUBLISHED

PLACEHOLDER = re.compile(r"\{[^{}]*\}")
BY_MATCHING = ("direct", "fanout", "topic", "headers")  # every other type of exchange may choose any of its bindings


class Stop(NamedTuple):
    """An exchange or a queue that a message comes to."""

    vhost: str
    name: str
    is_exchange: bool
    key: str
    published_to: str = ""  # the exchange that the message was last published to
    detours: tuple[Detour, ...] = ()
    is_certain: bool = True
    elsewhere: str = ""  # describes the stop if no source has its vhost


class Follower:
    def __init__(self, vhosts: Mapping[str, Topology], read: Container[QueueId]) -> None:
        """`read` has the queues that some service reads."""
        self.read = read
        self.exchanges = {(vhost, each.name): each for vhost in vhosts for each in vhosts[vhost].exchanges}
        self.queues = {QueueId(vhost, each.name): each for vhost in vhosts for each in vhosts[vhost].queues}
        self.bindings: dict[tuple[str, str], list[Binding]] = defaultdict(list)
        self.shovels: dict[tuple[str, str, bool], list[tuple[str, Shovel]]] = defaultdict(list)  # by their source
        self.inbound: list[tuple[str, Shovel]] = []  # the shovels and links from places that no source describes
        self._vhost_at = {f"in vhost {vhost}": vhost for vhost in vhosts}  # by `ShovelEnd.elsewhere`
        self._matchers: dict[tuple[str, str], Matcher | None] = {}
        for vhost, topology in vhosts.items():
            for binding in sorted(topology.bindings, key=lambda each: (each.destination, each.to_exchange, each.key)):
                self.bindings[vhost, binding.source].append(binding)
            for shovel in sorted(topology.shovels, key=repr):
                if shovel.is_federation and shovel.destination.elsewhere in self._vhost_at:
                    continue  # the downstream vhost has the same link
                if (source := self._vhost_of(shovel.source, vhost)) is None:
                    self.inbound.append((vhost, shovel))
                else:
                    self.shovels[source, shovel.source.name, shovel.source.is_exchange].append((vhost, shovel))

    def _vhost_of(self, end: ShovelEnd, owner: str) -> str | None:
        return self._vhost_at.get(end.elsewhere) if end.elsewhere else owner

    def follow(
        self, vhost: str, exchange: str, key: str, headers: Table | None = None, *, expires: bool = False
    ) -> list[Arrival]:
        """Return where a message ends up. `headers` is None if they are not known. `expires` means it has a TTL."""
        return self._walk(Stop(vhost, exchange, True, key, exchange), headers, expires)

    def follow_dead_letter(self, queue: QueueId, exchange: str, key: str) -> list[Arrival]:
        """Return where a dead letter ends up. Someone has rejected it, so its queue counts as read."""
        return self._walk(Stop(queue.vhost, exchange, True, key, exchange), None, False, queue)

    def follow_inbound(self, vhost: str, shovel: Shovel) -> list[Arrival]:
        """Return where the messages end up that a shovel or a link brings from elsewhere."""
        start = Stop(vhost, shovel.source.name, shovel.source.is_exchange, ANY_KEY, shovel.source.name)
        return self._walk(self._through(shovel, vhost, start, True), None, False)

    def _walk(self, start: Stop, headers: Table | None, expires: bool, home: QueueId | None = None) -> list[Arrival]:
        arrivals: list[Arrival] = []
        waits: list[Arrival] = []  # at the queues that the message leaves when a TTL ends
        seen = set()

        def is_read(queue: QueueId | None) -> bool:
            return queue is None or queue == home or queue in self.read

        # The certain ways are taken first, so a queue that is reached in two ways is reported with the surer way.
        certain, uncertain = deque([start]), deque[Stop]()
        while certain or uncertain:
            stop = (certain or uncertain).popleft()
            last_wait = next((each.queue for each in reversed(stop.detours) if each.queue), None)
            if (place := (stop.vhost, stop.name, stop.is_exchange, stop.key, stop.elsewhere, last_wait)) in seen:
                continue
            seen.add(place)
            if stop.elsewhere:
                arrivals.append(Arrival(None, stop.key, stop.detours, stop.is_certain, stop.elsewhere))
                continue
            queue = QueueId(stop.vhost, stop.name)
            arrival = Arrival(queue, stop.key, stop.detours, stop.is_certain)
            onward = list(self._from_exchange(stop, headers) if stop.is_exchange else self._shovelled(stop))
            if not (stop.is_exchange or onward or is_read(queue)) and (onward := self._expired(stop, expires)):
                waits.append(arrival)
            elif not stop.is_exchange and (is_read(queue) or not onward):
                arrivals.append(arrival)
            for each in onward:
                (certain if each.is_certain else uncertain).append(each)
        # A queue with a TTL is a wait queue only if it leads to a reader. Otherwise it is a queue that nobody reads.
        for wait in reversed(waits):
            behind = [each for each in arrivals if any(detour.queue == wait.queue for detour in each.detours)]
            if not any(is_read(each.queue) for each in behind):
                arrivals = [*(each for each in arrivals if each not in behind), wait]
        return arrivals

    def _from_exchange(self, stop: Stop, headers: Table | None) -> Iterator[Stop]:
        if (exchange := self.exchanges.get((stop.vhost, stop.name))) is None and stop.name:
            return
        matches = self._matching(stop, headers)
        for binding, is_certain in matches.items():
            name, is_exchange = binding.destination, binding.to_exchange
            yield stop._replace(name=name, is_exchange=is_exchange, is_certain=stop.is_certain and is_certain)
        if exchange is None:
            return
        certainties = list(matches.values())
        for owner, shovel in self.shovels[stop.vhost, stop.name, True]:
            if shovel.is_federation:  # a link carries only what the bindings at its far end ask for
                far = self._through(shovel, owner, stop, True)
                has_links = any(each.is_federation for _, each in self.shovels[far.vhost, far.name, True])
                found = [True] if self._matching(far, headers) else [False] if has_links else []
            else:  # a shovel binds a queue of its own
                own = [Binding(stop.name, shovel.name, shovel.source.key or "")]
                found = list(_matches(exchange, own, _matcher(exchange, own), stop.key, headers).values())
            certainties += found
            # Where a link goes on to further links, their own bindings decide how certain the message is to arrive.
            yield from (self._through(shovel, owner, stop, each or shovel.is_federation) for each in found)
        always_chooses = exchange.routes_as not in BY_MATCHING and bool(certainties)
        if exchange.alternate is not None and not any(certainties) and not always_chooses:
            detours = (*stop.detours, Detour(Via.ALTERNATE, exchange.alternate))
            is_certain = stop.is_certain and not certainties
            yield stop._replace(name=exchange.alternate, detours=detours, is_certain=is_certain)

    def _matching(self, stop: Stop, headers: Table | None) -> dict[Binding, bool]:
        """Return the bindings of this exchange that can take the message, each with whether it is certain to."""
        if not stop.name:  # the default exchange has an implied binding for each queue
            if (stop.vhost, stop.key) in self.queues:
                return {Binding("", stop.key): True}
            names = (name for vhost, name in self.queues if vhost == stop.vhost and stop.key != ANY_KEY)
            return {Binding("", name): False for name in names if _fits(stop.key, name)}
        if (exchange := self.exchanges.get(id := (stop.vhost, stop.name))) is None:
            return {}
        if id not in self._matchers:
            self._matchers[id] = _matcher(exchange, self.bindings[id])
        return _matches(exchange, self.bindings[id], self._matchers[id], stop.key, headers)

    def _shovelled(self, stop: Stop) -> Iterator[Stop]:
        id = QueueId(stop.vhost, stop.name)
        queue, shovels = self.queues.get(id), self.shovels[stop.vhost, stop.name, False]
        # A shovel is one more consumer of the queue, so it shares the messages with the other consumers.
        gets_all = len(shovels) + (id in self.read) == 1 or bool(queue and queue.type == "stream")
        for owner, shovel in shovels:
            yield self._through(shovel, owner, stop, gets_all)

    def _expired(self, stop: Stop, expires: bool) -> list[Stop]:
        """Return where the message goes when its TTL in this queue ends, if it has a TTL and somewhere to go."""
        queue = self.queues.get(id := QueueId(stop.vhost, stop.name))
        waited_in = [each.queue for each in stop.detours if each.queue]
        if queue is None or (target := queue.dead_letter_target) is None or id in waited_in:
            return []
        if "message-ttl" not in queue.settings and (waited_in or not expires):  # a dead letter loses its own TTL
            return []
        detours, key = (*stop.detours, Detour(Via.TTL, id.name, id)), target.key_for(stop.key)
        return [Stop(stop.vhost, target.exchange, True, key, target.exchange, detours, stop.is_certain)]

    def _through(self, shovel: Shovel, owner: str, stop: Stop, is_certain: bool) -> Stop:
        """Return the far end of a shovel or a federation link."""
        end, vhost = shovel.destination, self._vhost_of(shovel.destination, owner)
        name = stop.published_to if end.name == AS_PUBLISHED else end.name
        key = (stop.key if end.key is None else end.key) if end.is_exchange else end.name
        detours = (*stop.detours, Detour(Via.FEDERATION if shovel.is_federation else Via.SHOVEL, shovel.name))
        published_to, elsewhere = name if end.is_exchange else "", described(end) if vhost is None else ""
        is_certain &= stop.is_certain
        return Stop(vhost or owner, name, end.is_exchange, key, published_to, detours, is_certain, elsewhere)


def described(end: ShovelEnd) -> str:
    return f"{'exchange' if end.is_exchange else 'queue'} '{end.name}' {end.elsewhere}"


def _matcher(exchange: Exchange, bindings: Sequence[Binding]) -> Matcher | None:
    return MATCHERS[exchange.routes_as](exchange, bindings) if exchange.routes_as in BY_MATCHING else None


def _matches(
    exchange: Exchange, bindings: Sequence[Binding], matcher: Matcher | None, key: str, headers: Table | None
) -> dict[Binding, bool]:
    """Return the bindings that can take the message, each with whether it is certain to."""
    if matcher is None:
        return dict.fromkeys(bindings, len(bindings) == 1)
    message = Message(exchange.name, key, b"", BasicProperties(headers=headers))
    certain = [binding for each in message.routing_keys for binding in matcher.match(each, message)]
    possible: Sequence[Binding] = ()
    if exchange.routes_as == "headers" and headers is None:
        possible = bindings
    elif exchange.routes_as == "direct" and PLACEHOLDER.search(key):
        possible = [each for each in bindings if _fits(key, each.key)]
    elif exchange.routes_as == "topic" and PLACEHOLDER.search(key):
        words = tuple(key.split("."))
        starts = ("",) if PLACEHOLDER.search(words[0]) else (words[0], "*", "#")  # a quick test rules out most bindings
        near = (each for each in bindings if each.key.startswith(starts))
        possible = [each for each in near if _can_meet(words, tuple(each.key.split(".")))]
        certain = [each for each in certain if ANY_KEY not in key or "#" in each.key]
    return dict.fromkeys(possible, False) | dict.fromkeys(certain, True)


def _fits(template: str, text: str) -> bool:
    """Return whether some values for the template's placeholders give this text."""
    return fnmatchcase(text, "*".join(re.sub(r"[*?[]", r"[\g<0>]", part) for part in PLACEHOLDER.split(template)))


@cache
def _can_meet(key: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Return whether some values for the key's placeholders make its words match a topic pattern's words."""
    if key[:1] == (ANY_KEY,) or pattern[:1] == ("#",):
        return (bool(key) and _can_meet(key[1:], pattern)) or (bool(pattern) and _can_meet(key, pattern[1:]))
    if not (key and pattern):
        return not (key or pattern)
    return (pattern[0] == "*" or _fits(key[0], pattern[0])) and _can_meet(key[1:], pattern[1:])
