"""Builds the routing graph from a topology and from the traffic that went through it."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx

from rabbitsim.analysis.flows import Flows
from rabbitsim.grouping import grouped
from rabbitsim.model.topology import (
    DIRECT_REPLY_TO,
    Binding,
    Publication,
    Queue,
    Route,
    ShovelEnd,
    Subscription,
    Topology,
)
from rabbitsim.render.diagram import details
from rabbitsim.render.diagram.graph import (
    Counts,
    EdgeKind,
    Graph,
    GraphEdge,
    GraphNode,
    Id,
    Label,
    NodeKind,
    NodeState,
    distinct_labels,
    hops_of,
)
from rabbitsim.render.diagram.ordering import in_order


def build_graph(
    topology: Topology,
    flows: Flows | None = None,
    *,
    live: bool = False,
    two_sided: bool = False,
    dead_letter_routes: Mapping[str, Iterable[Route]] | None = None,
    publication_routes: Mapping[Publication, Route] | None = None,
) -> Graph:
    """Return the routing graph. With `live`, leave out publishes to an exchange that has since been deleted.

    With `two_sided`, a client that receives its own messages appears twice, as publisher and as consumer. That is the
    clearest way to draw a notebook's single connection.
    """
    builder = _RoutingBuilder(topology, flows, live)
    builder.add_broker(dead_letter_routes or {})
    builder.add_clients(two_sided)
    builder.add_onward_hops(publication_routes or {})
    if flows is not None:
        builder.add_counts()
    return builder.graph(topology.vhost)


def unroutable_stop(exchange: str, messages: int | None) -> tuple[GraphNode, GraphEdge]:
    """Return the stop sign for an exchange's unroutable messages, and the edge from the exchange to that sign."""
    node = GraphNode(NodeKind.LOST, exchange, "unroutable")
    return node, GraphEdge((NodeKind.EXCHANGE, exchange), node.id, EdgeKind.LOST, messages=messages)


class GraphBuilder:
    """Collects nodes and edges. Each is created the first time that a method asks for it."""

    def __init__(self, has_counts: bool) -> None:
        self.has_counts = has_counts
        self.nodes: dict[Id, GraphNode] = {}
        self.edges: dict[tuple[Id, Id, EdgeKind], GraphEdge] = {}

    def node(self, kind: NodeKind, name: str, *phrases: str, title: str | None = None, **fields: Any) -> Id:
        if (kind, name) not in self.nodes:
            title = name if title is None else title
            self.nodes[kind, name] = GraphNode(kind, name, title or "(default)", phrases, **fields)
        return kind, name

    def edge(self, source: Id, target: Id, kind: EdgeKind, label: str = "", messages: int = 0) -> GraphEdge:
        if (source, target, kind) not in self.edges:
            count = 0 if self.has_counts and kind not in (EdgeKind.SHOVEL, EdgeKind.FEDERATION) else None
            self.edges[source, target, kind] = GraphEdge(source, target, kind, messages=count)
        edge = self.edges[source, target, kind]
        if label:
            edge.labels.append(Label(label))
        if edge.messages is not None:
            edge.messages += messages
        return edge

    def graph(self, vhost: str) -> Graph:
        for edge in self.edges.values():
            edge.labels = distinct_labels(edge.labels)
        return in_order(Graph.of(vhost, self.nodes.values(), self.edges.values()))


class _RoutingBuilder(GraphBuilder):
    def __init__(self, topology: Topology, flows: Flows | None, live: bool) -> None:
        super().__init__(has_counts=flows is not None)
        self.topology, self.flows, self.live = topology, flows or Flows(), live
        self.exchanges = {exchange.name: exchange for exchange in topology.exchanges}
        self.queues = {queue.name: queue for queue in topology.queues}
        # A file's diagram never says "classic". Otherwise, adding a first quorum queue would change every queue's text.
        self.shows_classic_type = self.has_counts and any(queue.type != "classic" for queue in topology.queues)

    def exchange(self, name: str) -> Id:
        exchange = self.exchanges.get(name)
        if not name:
            return self.node(NodeKind.EXCHANGE, "", "by queue name", exchange=exchange)
        if exchange is None:
            return self.node(NodeKind.EXCHANGE, name, "not defined", state=NodeState.MISSING)
        return self.node(NodeKind.EXCHANGE, name, *details.exchange_details(exchange), exchange=exchange)

    def queue(self, name: str) -> Id:
        if (NodeKind.QUEUE, name) in self.nodes:
            return NodeKind.QUEUE, name
        if name not in self.queues:
            return self.node(NodeKind.QUEUE, name, "not defined", state=NodeState.MISSING)
        if name.startswith(DIRECT_REPLY_TO):
            return self.node(NodeKind.QUEUE, name, "no real queue", state=NodeState.PSEUDO, takes_replies=True)
        queue = self.queues[name]
        phrases = details.queue_details(queue, shows_classic_type=self.shows_classic_type)
        return self.node(NodeKind.QUEUE, name, *phrases, queue=queue, takes_replies=name in self.topology.reply_queues)

    def client(self, kind: NodeKind, name: str) -> Id:
        return self.node(kind, name, replica_of=self.topology.replicas.get(name))

    def bind(self, binding: Binding, label: str) -> GraphEdge:
        target = (self.exchange if binding.to_exchange else self.queue)(binding.destination)
        edge = self.edge(self.exchange(binding.source), target, EdgeKind.BINDING)
        edge.bindings.append(binding)
        if label:
            edge.labels.append(Label(label, (binding,)))
        if self.has_counts:
            edge.messages = self.flows.routed[binding.source, binding.destination, binding.to_exchange]
        return edge

    def add_broker(self, dead_letter_routes: Mapping[str, Iterable[Route]]) -> None:
        for name in self.exchanges:
            if name and not name.startswith("amq."):  # built-in exchanges appear only if they are used
                self.exchange(name)
        for name in self.queues:
            self.queue(name)
        for binding in self.topology.bindings:
            self.bind(binding, details.binding_label(binding, self.exchanges[binding.source]))
        for queue in self.topology.queues:
            self.add_dead_letters(queue, dead_letter_routes.get(queue.name))
        for shovel in self.topology.shovels:
            source, target = self.shovel_end(shovel.source), self.shovel_end(shovel.destination)
            edge = self.edge(
                source, target, EdgeKind.FEDERATION if shovel.is_federation else EdgeKind.SHOVEL, shovel.name
            )
            edge.labels += [Label(f"key {end.key}") for end in (shovel.source, shovel.destination) if end.key]
        published_to = {publication.exchange for publication in self.topology.publications}
        for name, exchange in self.exchanges.items():
            if exchange.alternate is not None and ((NodeKind.EXCHANGE, name) in self.nodes or name in published_to):
                count = self.flows.alternated[name]
                self.edge(self.exchange(name), self.exchange(exchange.alternate), EdgeKind.ALTERNATE, "", count)

    def add_dead_letters(self, queue: Queue, routes: Iterable[Route] | None) -> None:
        exchange, key = queue.dead_letter_target or (None, None)
        source, count = self.queue(queue.name), self.flows.dead_lettered[queue.name]
        if exchange == "" and key is not None:  # skip the default exchange, or too many lines meet there
            self.edge(source, self.queue(key), EdgeKind.DEAD_LETTER, "", count)
        elif exchange is not None:
            label = "" if key is None else f"key {key}" if key else details.EMPTY_KEY
            edge = self.edge(source, self.exchange(exchange), EdgeKind.DEAD_LETTER, label, count)
            edge.onward = None if routes is None else hops_of(routes)
            if not exchange:
                reached = [name for route in routes or () for name in route.queues]
                reached += [name for from_queue, name in self.flows.dead_lettered_to if from_queue == queue.name]
                for name in filter(self.queues.__contains__, reached):
                    self.bind(Binding("", name, name), "").messages = None

    def shovel_end(self, end: ShovelEnd) -> Id:
        if end.elsewhere:
            kind = NodeKind.EXCHANGE if end.is_exchange else NodeKind.QUEUE
            name = f"{end.name} {end.elsewhere}"  # this vhost may have a queue or exchange of the same name
            return self.node(kind, name, end.elsewhere, title=end.name, state=NodeState.ELSEWHERE)
        if not end.is_exchange and end.name not in self.queues:
            return self.node(NodeKind.QUEUE, end.name, "declared by the shovel")
        return self.exchange(end.name) if end.is_exchange else self.queue(end.name)

    def readers(self) -> dict[tuple[str, str], list[Subscription]]:
        """Return the subscriptions by (queue, client). The list is empty for a client that polls or has cancelled."""
        readers = grouped(((each.queue, each.client), each) for each in self.topology.subscriptions)
        for pair in self.flows.delivered:
            if pair[0] in self.queues and (pair not in self.flows.subscribed or self.flows.unacked[pair]):
                readers.setdefault(pair, [])
        return readers

    def add_clients(self, two_sided: bool) -> None:
        readers = self.readers()
        senders = {each.client for each in self.topology.publications if not self.is_reply(each)}
        callers = dict.fromkeys(
            pair for pair in readers if pair[0] in self.topology.reply_queues and pair[1] in senders
        )
        for (queue, client), subscriptions in readers.items():
            if (queue, client) not in callers:
                self.add_reader(queue, client, subscriptions)

        # A client that both consumes and publishes is drawn once, as a consumer that forwards.
        forwarders = {client for client in senders if (NodeKind.CONSUMER, client) in self.nodes}
        if two_sided:
            forwarders -= {client for client in forwarders if self.receives_own_messages(client)}
        for publication in self.topology.publications:
            is_responder = (NodeKind.CONSUMER, publication.client) in self.nodes and self.is_reply(publication)
            kind = NodeKind.CONSUMER if is_responder or publication.client in forwarders else NodeKind.PUBLISHER
            self.add_publication(publication, kind)

        for queue, client in callers:
            caller = self.client(NodeKind.CONSUMER if client in forwarders else NodeKind.PUBLISHER, client)
            edge = self.edge(self.queue(queue), caller, EdgeKind.REPLY, "", self.flows.delivered[queue, client])
            edge.subscriptions = readers[queue, client]

    def add_reader(self, queue: str, client: str, subscriptions: list[Subscription]) -> None:
        count = self.flows.delivered[queue, client]
        edge = self.edge(self.queue(queue), self.client(NodeKind.CONSUMER, client), EdgeKind.CONSUME, "", count)
        edge.subscriptions = subscriptions
        texts = (details.subscription_label(each, self.queues[queue].type) for each in subscriptions)
        edge.labels = [Label(text) for text in texts if text]
        if client in self.topology.services:
            edge.onward = set()
        if not subscriptions:
            edge.labels = [Label("cancelled" if (queue, client) in self.flows.subscribed else "basic.get")]

    def is_reply(self, publication: Publication) -> bool:
        return not publication.exchange and publication.key in self.topology.reply_queues

    def receives_own_messages(self, client: str) -> bool:
        """Return whether a message that this consumer publishes can be routed back to the consumer."""
        upstream = nx.ancestors(nx.DiGraph([edge.hop for edge in self.edges.values()]), (NodeKind.CONSUMER, client))
        return any(
            ((NodeKind.EXCHANGE, each.exchange) if each.exchange else (NodeKind.QUEUE, each.key)) in upstream
            for each in self.topology.publications
            if each.client == client
        )

    def add_publication(self, publication: Publication, kind: NodeKind) -> None:
        exchange, key, count = publication.exchange, publication.key, self.flows.published[publication]
        sender = self.client(kind, publication.client)
        if self.is_reply(publication):
            if key in self.queues:
                self.edge(sender, self.queue(key), EdgeKind.REPLY, "", count)
        elif not exchange and kind is NodeKind.CONSUMER and key in self.queues:
            self.edge(sender, self.queue(key), EdgeKind.PUBLISH, "via default exchange", count)
        elif not exchange:
            edge = self.edge(sender, self.exchange(""), EdgeKind.PUBLISH, key or details.EMPTY_KEY, count)
            edge.onward = edge.onward or set()
            if key in self.queues:
                implied = self.edge(self.exchange(""), self.queue(key), EdgeKind.BINDING)
                implied.bindings = [Binding("", key, key)]
                edge.onward.add(implied.hop)
                if implied.messages is not None:
                    # A live queue may have been declared after some messages were already sent to its name.
                    implied.messages = min(implied.messages + count, self.flows.routed["", key, False])
        elif exchange in self.exchanges or not self.live:
            self.edge(sender, self.exchange(exchange), EdgeKind.PUBLISH, key, count)

    def add_onward_hops(self, routes: Mapping[Publication, Route]) -> None:
        """Set `onward` on each edge from a client to an exchange, if the routes of all its routing keys are known."""
        by_sender = grouped(((each.client, each.exchange), routes.get(each)) for each in self.topology.publications)
        for edge in self.edges.values():
            if edge.kind is EdgeKind.PUBLISH and edge.target[0] is NodeKind.EXCHANGE:
                found = by_sender.get((edge.source[1], edge.target[1]), [])
                if all(found):
                    edge.onward = hops_of(filter(None, found))

    def add_counts(self) -> None:
        flows = self.flows
        for name in self.queues:
            counts = Counts(ready=flows.ready[name], dropped=flows.dropped[name], delayed=flows.delayed[name])
            self.nodes[NodeKind.QUEUE, name].counts = counts
        for (queue, exchange), count in flows.held.items():
            if count and (node := self.nodes.get((NodeKind.QUEUE, queue) if queue else (NodeKind.EXCHANGE, exchange))):
                node.counts = (node.counts or Counts())._replace(held=count)
        for (queue, client), count in flows.unacked.items():
            for holder in (self.nodes.get((NodeKind.QUEUE, queue)), self.nodes.get((NodeKind.CONSUMER, client))):
                if count and holder and queue in self.queues:
                    counts = holder.counts or Counts()
                    holder.counts = counts._replace(unacked=counts.unacked + count)
        for name, count in flows.unroutable.items():
            if (NodeKind.EXCHANGE, name) in self.nodes:
                node, edge = unroutable_stop(name, count)
                self.nodes[node.id], self.edges[edge.source, edge.target, edge.kind] = node, edge
