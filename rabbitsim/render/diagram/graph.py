"""A topology as a networkx graph. Nothing here needs matplotlib.

A node is `(kind, name)`, so a queue and an exchange may share a name. Its attributes:

    kind     publisher, exchange, queue, consumer, or lost (where unroutable messages end)
    name
    details  type and settings, a few words each
    state    "", or why it is no real part of this vhost: missing, elsewhere, pseudo
    counts   ready, unacked and dropped messages, where there was traffic

An edge's key is its kind: publish, binding, consume, dead-letter, alternate, reply, shovel or lost. Its attributes:

    labels    routing keys, header conditions or prefetch
    messages  how many went this way, or None without traffic
    bindings  the bindings that it stands for
    onward    the (source, target) steps that messages take after this one, or None if that depends on the message
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx

from rabbitsim.analysis.flows import Flows
from rabbitsim.model.topology import DIRECT_REPLY_TO, Binding, Publication, Queue, Route, ShovelEnd, Topology
from rabbitsim.render.diagram import details

Id: TypeAlias = tuple[str, str]
if TYPE_CHECKING:
    Graph: TypeAlias = nx.MultiDiGraph[Id]
else:
    Graph = nx.MultiDiGraph

DEFAULT_EXCHANGE: Id = ("exchange", "")


def target_of(binding: Binding) -> Id:
    return "exchange" if binding.to_exchange else "queue", binding.destination


def needs_frames(graphs: Sequence[Graph]) -> bool:
    """Whether a picture must say which vhost each part is in."""
    return len(graphs) > 1 or any(graph.graph["vhost"] != "/" for graph in graphs)


def steps(routes: Iterable[Route]) -> frozenset[tuple[Id, Id]]:
    """The (source, target) pairs that these routes take."""
    taken = set()
    for visit in (visit for route in routes for visit in route.visits):
        source = "exchange", visit.exchange.name
        taken |= {(source, target_of(binding)) for binding in visit.matched}
        if visit.alternate is not None:
            taken.add((source, ("exchange", visit.alternate)))
    return frozenset(taken)


def build_graph(
    topology: Topology,
    flows: Flows | None = None,
    *,
    live: bool = False,
    two_sided: bool = False,
    dead_letter_routes: Mapping[str, Iterable[Route]] | None = None,
) -> Graph:
    """With `live`, consumers that have left are not shown.

    With `two_sided`, a client that receives its own messages appears twice, as publisher and as consumer. That is
    how a notebook's single connection reads best.
    """
    builder = _Builder(topology, flows, live)
    builder.add_broker(dead_letter_routes or {})
    builder.add_clients(two_sided)
    builder.add_counts()
    return builder.graph


class _Builder:
    def __init__(self, topology: Topology, flows: Flows | None, live: bool) -> None:
        self.topology, self.live = topology, live
        self.counted, self.flows = flows is not None, flows or Flows()
        self.exchanges = {exchange.name: exchange for exchange in topology.exchanges}
        self.queues = {queue.name: queue for queue in topology.queues}
        self.mixed_types = any(queue.type != "classic" for queue in topology.queues)
        self.graph: Graph = nx.MultiDiGraph(vhost=topology.vhost)

    def node(self, kind: str, name: str, words: tuple[str, ...] = (), state: str = "", **more: Any) -> Id:
        if (kind, name) not in self.graph:
            self.graph.add_node((kind, name), kind=kind, name=name, details=words, state=state, counts={}, **more)
        return kind, name

    def exchange(self, name: str) -> Id:
        if not name:
            return self.node("exchange", "", ("by queue name",))
        if name not in self.exchanges:
            return self.node("exchange", name, ("not defined",), "missing")
        return self.node("exchange", name, details.exchange_details(self.exchanges[name]))

    def queue(self, name: str) -> Id:
        if ("queue", name) in self.graph:
            return "queue", name
        if name not in self.queues:
            return self.node("queue", name, ("not defined",), "missing")
        if name.startswith(DIRECT_REPLY_TO):
            return self.node("queue", name, ("no real queue",), "pseudo", reply=True)
        queue = self.queues[name]
        words = ("classic",) * (self.mixed_types and queue.type == "classic") + details.queue_details(queue)
        return self.node("queue", name, words, reply=name in self.topology.reply_queues)

    def client(self, kind: str, name: str) -> Id:
        return self.node(kind, name, replica_of=self.topology.replicas.get(name))

    def edge(self, source: Id, target: Id, kind: str, label: str = "", messages: int = 0) -> dict[str, Any]:
        if not self.graph.has_edge(source, target, kind):
            count = 0 if self.counted and kind != "shovel" else None
            self.graph.add_edge(source, target, kind, kind=kind, labels=[], messages=count, bindings=[], onward=None)
        edge: dict[str, Any] = self.graph.edges[source, target, kind]
        if label:
            edge["labels"].append(label)
        if edge["messages"] is not None:
            edge["messages"] += messages
        return edge

    def bind(self, binding: Binding, label: str) -> None:
        target = (self.exchange if binding.to_exchange else self.queue)(binding.destination)
        edge = self.edge(self.exchange(binding.source), target, "binding", label)
        edge["bindings"].append(binding)
        if self.counted:
            edge["messages"] = self.flows.routed[binding.source, binding.destination, binding.to_exchange]

    def add_broker(self, dead_letter_routes: Mapping[str, Iterable[Route]]) -> None:
        for name in self.exchanges:
            if name and not name.startswith("amq."):  # the built-in ones appear only if they are used
                self.exchange(name)
        for name in self.queues:
            self.queue(name)
        for binding in self.topology.bindings:
            self.bind(binding, details.binding_label(binding, self.exchanges[binding.source]))
        for queue in self.topology.queues:
            self.add_dead_letters(queue, dead_letter_routes.get(queue.name))
        for shovel in self.topology.shovels:
            edge = self.edge(self.shovel_end(shovel.source), self.shovel_end(shovel.destination), "shovel", shovel.name)
            edge["labels"] += [f"key {end.key}" for end in (shovel.source, shovel.destination) if end.key]
        published_to = {publication.exchange for publication in self.topology.publications}
        for name, exchange in self.exchanges.items():
            if exchange.alternate is not None and (("exchange", name) in self.graph or name in published_to):
                count = self.flows.alternated[name]
                self.edge(self.exchange(name), self.exchange(exchange.alternate), "alternate", "", count)

    def add_dead_letters(self, queue: Queue, routes: Iterable[Route] | None) -> None:
        exchange, key = queue.settings.get("dead-letter-exchange"), queue.settings.get("dead-letter-routing-key")
        source, count = ("queue", queue.name), self.flows.dead_lettered[queue.name]
        if exchange == "" and key is not None:  # drawn straight, or the default exchange would be a knot of lines
            self.edge(source, self.queue(key), "dead-letter", "", count)
        elif exchange is not None:
            label = "" if key is None else f"key {key}" if key else details.EMPTY_KEY
            edge = self.edge(source, self.exchange(exchange), "dead-letter", label, count)
            edge["onward"] = None if routes is None else steps(routes)
            if not exchange:
                for from_queue, name in self.flows.dead_lettered_to:
                    if from_queue == queue.name and name in self.queues:
                        self.bind(Binding("", name, name), "")
                        self.graph.edges[DEFAULT_EXCHANGE, ("queue", name), "binding"]["messages"] = None

    def shovel_end(self, end: ShovelEnd) -> Id:
        if end.elsewhere:
            kind = "exchange" if end.is_exchange else "queue"
            return self.node(kind, f"{end.name} {end.elsewhere}", (end.elsewhere,), "elsewhere", title=end.name)
        if not end.is_exchange and end.name not in self.queues:
            return self.node("queue", end.name, ("declared by the shovel",))
        return self.exchange(end.name) if end.is_exchange else self.queue(end.name)

    def readers(self) -> dict[tuple[str, str], list[str]]:
        """By (queue, client): how it reads."""
        readers: dict[tuple[str, str], list[str]] = {}
        for each in self.topology.subscriptions:
            label = details.subscription_label(each, self.queues[each.queue].type)
            readers.setdefault((each.queue, each.client), []).append(label)
        for pair in self.flows.delivered:
            if pair not in readers and pair[0] in self.queues:
                if pair not in self.flows.subscribed:
                    readers[pair] = ["basic.get"]
                elif self.flows.unacked[pair]:
                    readers[pair] = ["cancelled"]
        return readers

    def add_clients(self, two_sided: bool) -> None:
        replies = self.topology.reply_queues
        readers = self.readers()
        senders = {each.client for each in self.topology.publications if not self.is_reply(each)}
        for (queue, client), labels in readers.items():
            if queue not in replies or client not in senders:
                for label in labels:
                    edge = self.edge(self.queue(queue), self.client("consumer", client), "consume", label)
                edge["messages"] = self.flows.delivered[queue, client] if self.counted else None

        forwarders = {client for client in senders if ("consumer", client) in self.graph}
        if two_sided:
            forwarders -= {client for client in forwarders if self.hears_itself(client)}
        for publication in self.topology.publications:
            is_consumer = ("consumer", publication.client) in self.graph
            answers = is_consumer and self.is_reply(publication)
            self.add_publication(
                publication, "consumer" if answers or publication.client in forwarders else "publisher"
            )

        for queue, client in readers:
            if queue in replies and client in senders:
                caller = self.client("consumer" if client in forwarders else "publisher", client)
                self.edge(self.queue(queue), caller, "reply", "", self.flows.delivered[queue, client])

    def is_reply(self, publication: Publication) -> bool:
        return not publication.exchange and publication.key in self.topology.reply_queues

    def hears_itself(self, client: str) -> bool:
        feeders = nx.ancestors(self.graph, ("consumer", client))
        sent = (each for each in self.topology.publications if each.client == client)
        return any((("exchange", each.exchange) if each.exchange else ("queue", each.key)) in feeders for each in sent)

    def add_publication(self, publication: Publication, kind: str) -> None:
        exchange, key, count = publication.exchange, publication.key, self.flows.published[publication]
        sender = self.client(kind, publication.client)
        if self.is_reply(publication):
            if key in self.queues:
                self.edge(sender, self.queue(key), "reply", "", count)
        elif not exchange and kind == "consumer" and key in self.queues:
            self.edge(sender, self.queue(key), "publish", "via default exchange", count)
        elif not exchange:
            edge = self.edge(sender, self.exchange(""), "publish", key or details.EMPTY_KEY, count)
            edge["onward"] = edge["onward"] or set()
            if key in self.queues:
                edge["onward"].add((DEFAULT_EXCHANGE, ("queue", key)))
                implied = self.edge(DEFAULT_EXCHANGE, self.queue(key), "binding")
                implied["bindings"] = [Binding("", key, key)]
                if implied["messages"] is not None:
                    # A live queue may be younger than some of what was sent to its name.
                    implied["messages"] = min(implied["messages"] + count, self.flows.routed["", key, False])
        elif exchange in self.exchanges or not self.live:
            self.edge(sender, self.exchange(exchange), "publish", key, count)

    def add_counts(self) -> None:
        for _, _, edge in self.graph.edges(data=True):
            edge["labels"], edge["bindings"] = tuple(dict.fromkeys(edge["labels"])), tuple(edge["bindings"])
        if not self.counted:
            return
        flows, nodes = self.flows, self.graph.nodes
        for name in self.queues:
            nodes["queue", name]["counts"] = {"ready": flows.ready[name], "unacked": 0, "dropped": flows.dropped[name]}
        for (queue, client), count in flows.unacked.items():
            for holder in (("queue", queue), ("consumer", client)):
                if count and holder in nodes and queue in self.queues:
                    nodes[holder]["counts"]["unacked"] = nodes[holder]["counts"].get("unacked", 0) + count
        for name, count in flows.unroutable.items():
            if ("exchange", name) in self.graph:
                add_unroutable(self.graph, name, count)


def add_unroutable(graph: Graph, exchange: str, messages: int | None) -> None:
    lost = "lost", exchange
    graph.add_node(lost, kind="lost", name=exchange, title="unroutable", details=(), state="", counts={})
    graph.add_edge(
        ("exchange", exchange), lost, "lost", kind="lost", labels=(), messages=messages, bindings=(), onward=None
    )
