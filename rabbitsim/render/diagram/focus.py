"""Parts of a graph: what feeds one thing and what it feeds, or the way of one message."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import networkx as nx

from rabbitsim.errors import InputError, suggest
from rabbitsim.model.topology import Publication, Route, Table, Topology
from rabbitsim.render.diagram.build import build_graph, unroutable
from rabbitsim.render.diagram.details import header_label
from rabbitsim.render.diagram.graph import EdgeKind, Emphasis, Graph, GraphEdge, Hop, Id, NodeKind, hops_of

WHOLE_PICTURE = 30  # nodes. A route through a larger graph shows only the exchanges that the message came to


def focused(graphs: Sequence[Graph], name: str) -> list[Graph]:
    """`name` may be a name, a group of replicas, or KIND:NAME where a queue and an exchange share one.

    If nothing has that very name, * stands for any text and ? for one character.
    """
    for pattern in (glob.escape(name), name.replace("[", "[[]")):
        if parts := [focus_on(graph, centres) for graph in graphs if (centres := _named(graph, pattern))]:
            return parts
    known = dict.fromkeys(each for graph in graphs for _, each in graph if each)
    raise InputError(f"There is nothing named '{name}' to focus on. {suggest(name, known)}")


def _named(graph: Graph, pattern: str) -> set[Id]:
    return {
        node.id
        for node in graph.node_records()
        for name in (node.name, node.replica_of or node.name)
        if node.kind is not NodeKind.LOST
        and (fnmatchcase(name, pattern) or fnmatchcase(name, pattern.removeprefix(f"{node.kind}:")))
    }


def focus_on(graph: Graph, centres: set[Id]) -> Graph:
    part = part_of(graph, centres, _downstream(graph, centres) | _upstream(graph, centres))
    nodes = (replace(node, emphasis=Emphasis.LIT) if node.id in centres else node for node in part.node_records())
    return Graph.of(graph.vhost, nodes, part.edge_records())


def _ends_at_caller(edge: GraphEdge) -> bool:
    """A reply goes no further than its caller: it does not feed what the caller publishes."""
    return edge.kind is EdgeKind.REPLY and edge.target[0] is not NodeKind.QUEUE


def _downstream(graph: Graph, centres: set[Id]) -> set[Hop]:
    kept: set[Hop] = set()
    seen, ahead = set(centres), list(centres)
    while ahead:
        for edge in graph.edge_records([ahead.pop()]):
            kept |= {edge.hop, *(edge.onward or ())}
            if _ends_at_caller(edge):
                continue
            reached = {edge.target}
            if edge.onward is not None:  # the way through the exchanges is known, so the search goes on at its queues
                reached = {end for _, end in edge.onward if end[0] is NodeKind.QUEUE}
            ahead += reached - seen
            seen |= reached
    return kept


def _upstream(graph: Graph, centres: set[Id]) -> set[Hop]:
    kept: set[Hop] = set()
    seen, ahead = set(centres), list(centres)
    doubtful: list[GraphEdge] = []  # such an edge is kept only once one of its onward hops is
    while ahead:
        for edge in graph.edges_into(ahead.pop()):
            if edge.target in centres or (edge.onward is None and not _ends_at_caller(edge)):
                kept.add(edge.hop)
            elif edge.onward:
                doubtful.append(edge)
        if not ahead:
            kept |= {edge.hop for edge in doubtful if not kept.isdisjoint(edge.onward or ())}
            doubtful = [edge for edge in doubtful if edge.hop not in kept]
            ahead = list({source for source, _ in kept} - seen)
            seen.update(ahead)
    return kept


def part_of(graph: Graph, ids: Iterable[Id], hops: set[Hop]) -> Graph:
    """Only these nodes and hops, and the ends of the hops."""
    wanted = {*ids, *(end for hop in hops for end in hop)}
    nodes = (node for node in graph.node_records() if node.id in wanted)
    return Graph.of(graph.vhost, nodes, (edge for edge in graph.edge_records() if edge.hop in hops))


def highlight(topology: Topology, route: Route, headers: Table) -> Graph:
    """The graph with the way of one message lit, and all else dim."""
    sender = NodeKind.PUBLISHER, ""  # no client has this name
    sent = Publication("", route.exchange, route.key)
    graph = build_graph(replace(topology, publications=(sent,), reply_queues=frozenset()))
    nodes, edges = {node.id: node for node in graph.node_records()}, graph.edge_records()
    words = tuple(header_label(name, value) for name, value in headers.items())
    nodes[sender] = replace(nodes[sender], title="message", details=words)
    taken = hops_of([route]) | {(sender, (NodeKind.EXCHANGE, route.exchange))}
    if not route.queues:
        stop, last_edge = unroutable(route.visits[-1].exchange.name, None)
        nodes[stop.id] = stop
        edges.append(last_edge)
        taken.add(last_edge.hop)
    on_the_way = {end for hop in taken for end in hop}
    matched = {binding for visit in route.visits for binding in visit.matched}
    passed_on = {(NodeKind.EXCHANGE, visit.exchange.name) for visit in route.visits if visit.alternate is not None}

    def emphasised(edge: GraphEdge) -> GraphEdge:
        if not matched.isdisjoint(edge.bindings):
            labels = [label._replace(missed=matched.isdisjoint(label.bindings)) for label in edge.labels]
            return replace(edge, emphasis=Emphasis.LIT, labels=labels)
        if edge.kind is EdgeKind.ALTERNATE:
            lit = edge.source in passed_on
        else:
            lit = edge.kind in (EdgeKind.PUBLISH, EdgeKind.LOST)  # the only such edges are this message's
        return replace(edge, emphasis=Emphasis.LIT if lit else Emphasis.DIM)

    graph = Graph.of(
        graph.vhost,
        (replace(node, emphasis=Emphasis.LIT if id in on_the_way else Emphasis.DIM) for id, node in nodes.items()),
        map(emphasised, edges),
    )
    shown = nx.descendants(graph, sender)
    if len(shown) > WHOLE_PICTURE:
        shown = {(NodeKind.EXCHANGE, visit.exchange.name) for visit in route.visits}
    return part_of(graph, [], taken | {edge.hop for edge in graph.edge_records(shown)})
