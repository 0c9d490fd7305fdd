"""Works out who sends what to whom, from the topologies of all vhosts and what their services say of themselves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rabbitsim.model.messaging import ANY_KEY, Arrival, Messaging, QueueId, Sending, ServiceNotes
from rabbitsim.model.topology import Publication, Subscription, Topology
from rabbitsim.model.versions import Version
from rabbitsim.preflight.following import Follower, described
from rabbitsim.preflight.services import MessageFacts, as_written, failure_policies, message_facts
from rabbitsim.scenario import Scenario

NO_NOTES = ServiceNotes()
TO_THE_CALLER = Arrival(None, "", elsewhere="the caller")  # a reply to a service that no source describes


def messaging_of(
    outlines: Iterable[Topology],
    scenario: Scenario | None,
    version: Version,
    notes: ServiceNotes = NO_NOTES,
    linked: Sequence[Topology] = (),
) -> Messaging:
    """`scenario` has the clients of all the outlines. It knows their headers, and how they answer a failure.

    Messages are followed through the `linked` vhosts too, but those vhosts are not described.
    """
    topologies = [as_written(each, scenario) if scenario else each for each in (*outlines, *linked)]
    vhosts = {each.vhost: _by_service(each) for each in sorted(topologies, key=lambda each: each.vhost)}
    readers: dict[QueueId, list[Subscription]] = defaultdict(list)
    for vhost, topology in vhosts.items():
        for each in sorted(topology.subscriptions, key=lambda each: (each.queue, each.client, repr(each))):
            readers[QueueId(vhost, each.queue)].append(each)
    survey = _Survey(vhosts, dict(readers))
    sendings = survey.sendings(message_facts(scenario) if scenario else {})
    unanswered = notes.repliers - {(each.service, each.vhost) for each in sendings if each.is_reply}
    sendings += [Sending(service, vhost, "", "", (TO_THE_CALLER,), True) for service, vhost in sorted(unanswered)]
    shown = frozenset(vhosts) - {each.vhost for each in linked}
    inbound = [
        each._replace(arrivals=arrivals)
        for each in (*survey.inbound(), *(each for each in sendings if each.vhost not in shown))
        if (arrivals := tuple(one for one in each.arrivals if one.queue and one.queue.vhost in shown))
    ]
    exchanges, queues = (dict(sorted(survey.follower.exchanges.items())), dict(sorted(survey.follower.queues.items())))
    dead_letters = {id: survey.dead_letters(id) for id, queue in queues.items() if queue.dead_letter_target}
    unread = [id for id in queues if id.vhost in shown and survey.is_unread(id)]
    return Messaging(
        vhosts=vhosts,
        exchanges=exchanges,
        queues=queues,
        sendings=[each for each in sendings if each.vhost in shown],
        inbound=inbound,
        readers=survey.readers,
        dead_letters=dead_letters,
        unread=unread,
        failure_policies=failure_policies(scenario) if scenario else {},
        nack_is_no_failure=version.nack_is_no_failure,
        lost_dead_letters=survey.lost,
        guesses=notes.guesses,
        shown=shown,
    )


def _by_service(topology: Topology) -> Topology:
    """Return the topology with one name for all replicas of a client, and for the queues that the broker named."""

    def service(client: str) -> str:
        return topology.replicas.get(client, client)

    names = topology.names_after_owners(topology.replicas)

    def queue(name: str) -> str:
        return names.get(name, name)

    subscriptions = (
        replace(each, client=service(each.client), queue=queue(each.queue), connection="", channel=0, tag="")
        for each in topology.subscriptions
    )
    publications = (
        Publication(service(each.client), each.exchange, each.key if each.exchange else queue(each.key))
        for each in topology.publications
    )
    bindings = (
        each if each.to_exchange else replace(each, destination=queue(each.destination)) for each in topology.bindings
    )
    return replace(
        topology,
        queues=tuple({queue(each.name): replace(each, name=queue(each.name)) for each in topology.queues}.values()),
        bindings=tuple(dict.fromkeys(bindings)),
        publications=tuple(dict.fromkeys(publications)),
        subscriptions=tuple(dict.fromkeys(subscriptions)),
        reply_queues=frozenset(map(queue, topology.reply_queues)),
        replicas={},
    )


class _Survey:
    def __init__(self, vhosts: Mapping[str, Topology], readers: dict[QueueId, list[Subscription]]) -> None:
        self.vhosts, self.readers = vhosts, readers
        self.follower = Follower(vhosts, readers)
        self.arriving: dict[QueueId, set[str]] = defaultdict(set)  # the keys with which services reach each queue
        self.lost: dict[QueueId, list[str]] = {}  # the keys with which each queue's dead letters reach no queue
        self.waited_in: set[QueueId] = set()  # the queues that a service's messages leave when a TTL ends
        self.bound: dict[QueueId, set[str]] = defaultdict(set)  # the keys that each queue's bindings let through
        for (vhost, name), bindings in self.follower.bindings.items():
            for each in bindings:
                if not each.to_exchange:
                    routes_as = self.follower.exchanges[vhost, name].routes_as
                    self.bound[QueueId(vhost, each.destination)].add(_admitted(each.key, routes_as))

    def keys_in(self, queue: QueueId) -> list[str]:
        """Return the keys of a queue's messages: those that services send, or else all that could come."""
        return sorted(self.arriving[queue] or self.bound[queue] or {queue.name})

    def sendings(self, facts: Mapping[Publication, Sequence[MessageFacts]]) -> list[Sending]:
        found: dict[tuple[str, str, str, str], Sending] = {}
        forwards = []
        for vhost, topology in self.vhosts.items():
            for each in topology.publications:
                kinds = facts.get(each) or [MessageFacts()]
                if any(kind.keeps_key_from for kind in kinds):
                    forwards.append((vhost, each, kinds))
                else:
                    sending = self._sending(vhost, each, kinds)
                    found[sending[:4]] = sending
        # A consumer that forwards keeps the keys that reach it, and those may come from another consumer that forwards.
        # Its bindings tell the keys only if, in the end, no service has reached it.
        for keys_in in (self.arriving.__getitem__, self.keys_in):
            while new := {
                (each.client, vhost, each.exchange, key): kinds
                for vhost, each, kinds in forwards
                for queue in (queue for kind in kinds for queue in kind.keeps_key_from)
                for key in keys_in(QueueId(vhost, queue))
                if (each.client, vhost, each.exchange, key) not in found
            }:
                for (client, vhost, exchange, key), kinds in new.items():
                    found[client, vhost, exchange, key] = self._sending(
                        vhost, Publication(client, exchange, key), kinds
                    )
        return [found[each] for each in sorted(found)]

    def _sending(self, vhost: str, publication: Publication, kinds: Sequence[MessageFacts]) -> Sending:
        exchange, key = publication.exchange, publication.key
        declared = self.follower.exchanges.get((vhost, exchange))
        if not key and exchange and declared and declared.routes_as in ("direct", "topic"):
            is_bound = any(not each.key for each in self.follower.bindings[vhost, exchange])
            key = key if is_bound or all(kind.is_key_stated for kind in kinds) else ANY_KEY
        arrivals = [
            arrival
            for kind in kinds
            for arrival in self.follower.follow(vhost, exchange, key, kind.headers, expires=kind.expires)
        ]
        for arrival in arrivals:
            self.waited_in |= {each.queue for each in arrival.detours if each.queue}
            if arrival.queue:
                self.arriving[arrival.queue].add(arrival.key)
        is_reply = not exchange and key in self.vhosts[vhost].reply_queues
        return Sending(publication.client, vhost, exchange, key, _sorted(arrivals), is_reply)

    def inbound(self) -> list[Sending]:
        found = []
        for vhost, shovel in self.follower.inbound:
            arrivals = _sorted(each for each in self.follower.follow_inbound(vhost, shovel) if each.queue)
            for queue, key in ((each.queue, each.key) for each in arrivals if each.queue):
                self.arriving[queue].update([key] if ANY_KEY not in key else self.bound[queue])
            if arrivals:
                found.append(Sending(described(shovel.source), vhost, shovel.name, ANY_KEY, arrivals))
        return found

    def dead_letters(self, queue: QueueId) -> tuple[Arrival, ...]:
        target = self.follower.queues[queue].dead_letter_target
        assert target
        keys = sorted(set(map(target.key_for, self.keys_in(queue))))
        by_key = {key: self.follower.follow_dead_letter(queue, target.exchange, key) for key in keys}
        # A message's own empty key may mean that no source states the key.
        if lost := [key for key, arrivals in by_key.items() if not arrivals and (key or target.key is not None)]:
            self.lost[queue] = [key.replace("{word}", "*").replace(ANY_KEY, "#") for key in lost]
        return _sorted(each for arrivals in by_key.values() for each in arrivals)

    def is_unread(self, queue: QueueId) -> bool:
        """A shovel's queue and a retry's wait queue have no reader either, but their messages go on to a reader."""
        if queue in self.readers or self.follower.shovels[queue.vhost, queue.name, False]:
            return False
        declared = self.follower.queues[queue]
        if declared.dead_letter_target is None or "message-ttl" not in declared.settings:
            return queue not in self.waited_in
        return not any(each.queue is None or each.queue in self.readers for each in self.dead_letters(queue))


def _admitted(binding_key: str, exchange_type: str) -> str:
    """Return a template of the routing keys that a binding lets through."""
    if exchange_type == "topic":
        return ".".join({"*": "{word}", "#": ANY_KEY}.get(word, word) for word in binding_key.split("."))
    return binding_key if exchange_type == "direct" else ANY_KEY


def _sorted(arrivals: Iterable[Arrival]) -> tuple[Arrival, ...]:
    return tuple(sorted(set(arrivals), key=lambda each: (each.queue or ("", ""), each.key, repr(each))))
