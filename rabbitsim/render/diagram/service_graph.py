"""Builds graphs of who talks to whom: the map of all services, and the picture of one service."""

from collections.abc import Mapping
from typing import Any

from rabbitsim.model.messaging import ANY_KEY, Arrival, Messaging, QueueId, Sending, Via
from rabbitsim.render.diagram import details
from rabbitsim.render.diagram.build import GraphBuilder
from rabbitsim.render.diagram.graph import EdgeKind, Emphasis, Graph, Id, NodeKind, NodeState

NO_READER, HOLDS_DEAD_LETTERS = "no reader", "holds dead letters"
# The kind of arrow for a message that takes a detour. With several detours, the first of these decides.
DETOURS = {
    Via.FEDERATION: EdgeKind.FEDERATION,
    Via.SHOVEL: EdgeKind.SHOVEL,
    Via.TTL: EdgeKind.DELAYED,
    Via.ALTERNATE: EdgeKind.ALTERNATE,
}


def service_graph(messaging: Messaging) -> Graph:
    """Return a graph with a node for each service, and an edge wherever the messages of one service reach another.

    It also has the queues that nobody reads, and a stop sign for the keys that reach no queue.
    """
    builder = _ServiceBuilder(messaging, messaging.main_vhost())
    for service in messaging.services:
        builder.node(NodeKind.SERVICE, service)
    for queue in messaging.unread:
        builder.queue(queue, *[HOLDS_DEAD_LETTERS] * (queue in messaging.dead_lettered_from), NO_READER)
    for sending in messaging.sendings:
        source = NodeKind.SERVICE, sending.service
        for target, kind, key in builder.destinations(sending, NodeKind.SERVICE):
            if target != source or kind is not EdgeKind.DELAYED:  # a service's own retries are no conversation
                builder.edge(source, target, kind, _key_label(sending, key))
    for sending in messaging.inbound:
        source = builder.node(NodeKind.SERVICE, sending.service, state=NodeState.ELSEWHERE)
        for target, kind, key in builder.destinations(sending, NodeKind.SERVICE):
            builder.edge(source, target, kind, _key_label(sending, key))
    for queue, arrivals in messaging.dead_letters.items():
        for reader in messaging.readers.get(queue, ()) if queue.vhost in messaging.shown else ():
            # Nobody is meant to read most dead-letter queues, and an arrow to each would hide the conversations.
            receivers = {name for arrival in arrivals for name in messaging.receivers(arrival)} - {reader.client}
            for receiver in receivers:
                source, target = (NodeKind.SERVICE, reader.client), builder.node(NodeKind.SERVICE, receiver)
                builder.edge(source, target, EdgeKind.DEAD_LETTER, f"from {queue.name}")
    return builder.graph("/")


def one_service_graph(messaging: Messaging, service: str) -> Graph:
    """Return what a service reads and from whom, where its failures go, and who gets what it publishes.

    The service has one box as a consumer and one as a publisher, so the picture is only three boxes wide.
    """
    builder = _ServiceBuilder(messaging, messaging.main_vhost(service))
    own = messaging.queues_of(service)
    for queue in own:
        source, guess = builder.queue(queue), "a guess" * ((service, queue) in messaging.guesses)
        builder.edge(source, builder.node(NodeKind.CONSUMER, service, emphasis=Emphasis.LIT), EdgeKind.CONSUME, guess)
        builder.add_dead_letters(queue, own)
        for sending, arrival in messaging.arriving.get(queue, ()):
            state = NodeState.REAL if sending.service in messaging.services else NodeState.ELSEWHERE
            sender = builder.node(NodeKind.PUBLISHER, sending.service, state=state)
            builder.edge(sender, source, _kind(sending, arrival), _key_label(sending, arrival.key))
        for failing in messaging.dead_lettered_from.get(queue, ()):
            if failing not in own:
                builder.edge(builder.queue(failing), source, EdgeKind.DEAD_LETTER)
    # In the publishing half, the service's boxes have another name. Otherwise its own messages would join the halves.
    twin = f"{service} "
    for sending in (each for each in messaging.sendings if each.service == service):
        exchange = builder.exchange(sending.vhost, sending.exchange)
        sender = builder.node(NodeKind.PUBLISHER, twin, title=service, emphasis=Emphasis.LIT)
        builder.edge(sender, exchange, EdgeKind.PUBLISH)
        for target, kind, key in builder.destinations(sending, NodeKind.CONSUMER, {service: twin}):
            builder.edge(exchange, target, kind, "" if key in ("", ANY_KEY) else _key_label(sending, key))
    return builder.graph("/")


def _key_label(sending: Sending, key: str) -> str:
    """Return the routing key with which a message arrives. If the message has none, its exchange says more."""
    if sending.is_reply:
        return ""
    if key in ("", ANY_KEY):
        return f"via {sending.exchange}" if sending.exchange else details.EMPTY_KEY
    return key


def _kind(sending: Sending, arrival: Arrival) -> EdgeKind:
    if sending.is_reply:
        return EdgeKind.REPLY
    if not arrival.is_certain:
        return EdgeKind.POSSIBLE
    ways = {each.via for each in arrival.detours}
    return next((kind for via, kind in DETOURS.items() if via in ways), EdgeKind.PUBLISH)


class _ServiceBuilder(GraphBuilder):
    def __init__(self, messaging: Messaging, main_vhost: str) -> None:
        super().__init__(has_counts=False)
        self.messaging, self.main_vhost = messaging, main_vhost

    def vhost_node(self, kind: NodeKind, vhost: str, name: str, *phrases: str, **fields: Any) -> Id:
        """Return the node of a queue or an exchange. One graph has all the vhosts, so the node's id names its vhost."""
        unique_name = f"{name} {self.messaging.in_vhost(vhost)}".strip()
        place = self.messaging.in_vhost(vhost, self.main_vhost)
        return self.node(kind, unique_name, *filter(None, (*phrases, place)), **fields)

    def queue(self, id: QueueId, *notes: str) -> Id:
        declared = self.messaging.queues.get(id)
        phrases = details.queue_details(declared) if declared and not notes else notes
        title = "amq.gen-…" if id.name.startswith("amq.") else id.name
        return self.vhost_node(NodeKind.QUEUE, id.vhost, id.name, *phrases, title=title, queue=declared)

    def exchange(self, vhost: str, name: str) -> Id:
        declared = self.messaging.exchanges.get((vhost, name))
        kind = "by queue name" if not name else declared.type if declared else "not defined"
        return self.vhost_node(NodeKind.EXCHANGE, vhost, name, kind, title=name)

    def ends(self, arrival: Arrival, kind: NodeKind, renamed: Mapping[str, str] = {}) -> list[Id]:
        """Return the nodes that get a message: its readers, the queue where it stays, or the place that it goes to."""
        if arrival.queue is None:
            return [self.node(kind, arrival.elsewhere, state=NodeState.ELSEWHERE)]
        readers = [self.node(kind, renamed.get(name, name), title=name) for name in self.messaging.receivers(arrival)]
        return readers or [self.queue(arrival.queue, NO_READER)]

    def destinations(
        self, sending: Sending, kind: NodeKind, renamed: Mapping[str, str] = {}
    ) -> list[tuple[Id, EdgeKind, str]]:
        """Return each node that gets the message, with the kind of arrow and the key with which it arrives."""
        if not sending.arrivals:
            return [(self.node(NodeKind.LOST, "", title="reaches no queue"), EdgeKind.LOST, sending.key)]
        return [
            (end, _kind(sending, each), each.key) for each in sending.arrivals for end in self.ends(each, kind, renamed)
        ]

    def add_dead_letters(self, queue: QueueId, own: list[QueueId]) -> None:
        """Add the way of a queue's dead letters. The exchanges on the way are left out, but wait queues are not."""
        if queue not in self.messaging.dead_letters:
            return
        if not (arrivals := self.messaging.dead_letters[queue]):
            self.edge(self.queue(queue), self.node(NodeKind.LOST, "dead", title="dropped"), EdgeKind.DEAD_LETTER)
        for arrival in arrivals:
            source = self.queue(queue)
            for detour in arrival.detours:
                if detour.queue:
                    wait = self.queue(detour.queue)
                    self.edge(source, wait, EdgeKind.DEAD_LETTER)
                    source = wait
            if arrival.queue is None:
                [target] = self.ends(arrival, NodeKind.QUEUE)
            elif arrival.queue in own:
                target = self.queue(arrival.queue)
            else:
                readers = self.messaging.receivers(arrival)
                target = self.queue(arrival.queue, f"read by {', '.join(readers)}" if readers else NO_READER)
            self.edge(source, target, EdgeKind.DEAD_LETTER)
