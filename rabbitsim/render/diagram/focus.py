"""Selects part of a graph: everything upstream and downstream of a node, or the route of one message."""

import glob
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import networkx as nx

from rabbitsim.errors import InputError, suggest
from rabbitsim.model.topology import Publication, Route, Table, Topology
from rabbitsim.render.diagram.build import build_graph, unroutable_stop
from rabbitsim.render.diagram.details import header_label
from rabbitsim.render.diagram.graph import EdgeKind, Emphasis, Graph, GraphEdge, Hop, Id, NodeKind, hops_of

WHOLE_PICTURE = 30  # nodes. In a larger graph, a route or a diff shows only the part that it concerns
CLIENTS = (NodeKind.PUBLISHER, NodeKind.CONSUMER)


def focused(graphs: Sequence[Graph], names: Iterable[str], around: Callable[[Graph, set[Id]], Graph]) -> list[Graph]:
    """Return the part of each graph that is `around` any of these names."""
    by_graph = zip(*(_centres(graphs, name) for name in names), strict=True)
    centres = (set[Id]().union(*found) for found in by_graph)
    return [around(graph, found) for graph, found in zip(graphs, centres, strict=True) if found]


def _centres(graphs: Sequence[Graph], name: str) -> list[set[Id]]:
    """Return for each graph what `name` means: a node, a group of replicas, or KIND:NAME if a name is ambiguous.

    If nothing has exactly that name, * stands for any text and ? for one character.
    """
    for pattern in (glob.escape(name), name.replace("[", "[[]")):
        if any(found := [_named(graph, pattern) for graph in graphs]):
            return found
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
    clients = {centre for centre in centres if centre[0] in CLIENTS}
    hops = _downstream(graph, centres - clients) | _of_clients(graph, clients) | _upstream(graph, centres)
    return _lit_part(graph, centres, hops)


def partners_of(graph: Graph, centres: set[Id]) -> Graph:
    """Return the centres and their neighbours. In a service map, nearly everything is upstream or downstream."""
    return _lit_part(graph, centres, {edge.hop for edge in graph.edge_records() if centres.intersection(edge.hop)})


def _lit_part(graph: Graph, centres: set[Id], hops: set[Hop]) -> Graph:
    part = part_of(graph, centres, hops)
    nodes = (replace(node, emphasis=Emphasis.LIT) if node.id in centres else node for node in part.node_records())
    return Graph.of(graph.vhost, nodes, part.edge_records())


def _ends_at_caller(edge: GraphEdge) -> bool:
    """Return whether the edge delivers a reply. The flow ends there: a reply does not cause the caller's publishes."""
    return edge.kind is EdgeKind.REPLY and edge.target[0] is not NodeKind.QUEUE


def _of_clients(graph: Graph, clients: set[Id]) -> set[Hop]:
    """Return where these clients' messages go, and where the dead letters of the queues that they read go.

    The dead letters of another client's queue belong in that client's picture, unless a run has counted some.
    """
    readings = [edge for edge in graph.edge_records() if edge.kind is EdgeKind.CONSUME]
    own = {edge.source for edge in readings if edge.target in clients}
    foreign = {edge.source for edge in readings} - own

    def is_followed(edge: GraphEdge) -> bool:
        return edge.kind is not EdgeKind.DEAD_LETTER or edge.source not in foreign or bool(edge.messages)

    def is_failure(edge: GraphEdge) -> bool:
        return is_followed(edge) and not (edge.kind is EdgeKind.CONSUME and edge.source in own)

    return _downstream(graph, clients, is_followed) | _downstream(graph, own, is_failure)


def _downstream(graph: Graph, centres: set[Id], is_followed: Callable[[GraphEdge], bool] | None = None) -> set[Hop]:
    kept: set[Hop] = set()
    seen, to_visit = set(centres), list(centres)
    while to_visit:
        for edge in filter(is_followed, graph.edge_records([to_visit.pop()])):
            kept |= {edge.hop, *(edge.onward or ())}
            if _ends_at_caller(edge):
                continue
            reached = {edge.target}
            if edge.onward is not None:  # the route through the exchanges is known, so continue from its queues
                reached = {end for _, end in edge.onward if end[0] is NodeKind.QUEUE}
            to_visit += reached - seen
            seen |= reached
    return kept


def _upstream(graph: Graph, centres: set[Id]) -> set[Hop]:
    kept: set[Hop] = set()
    seen, to_visit = set(centres), list(centres)
    pending: list[GraphEdge] = []  # such an edge is kept only after one of its onward hops has been kept
    while to_visit:
        for edge in graph.edges_into(to_visit.pop()):
            if edge.target in centres or (edge.onward is None and not _ends_at_caller(edge)):
                kept.add(edge.hop)
            elif edge.onward:
                pending.append(edge)
        if not to_visit:
            kept |= {edge.hop for edge in pending if not kept.isdisjoint(edge.onward or ())}
            pending = [edge for edge in pending if edge.hop not in kept]
            to_visit = list({source for source, _ in kept} - seen)
            seen.update(to_visit)
    return kept


def part_of(graph: Graph, ids: Iterable[Id], hops: set[Hop]) -> Graph:
    """Return the subgraph that has only these nodes, these hops, and the ends of the hops."""
    wanted = {*ids, *(end for hop in hops for end in hop)}
    nodes = (node for node in graph.node_records() if node.id in wanted)
    return Graph.of(graph.vhost, nodes, (edge for edge in graph.edge_records() if edge.hop in hops))


def highlight(topology: Topology, route: Route, headers: Table) -> Graph:
    """Return the graph with the route of one message highlighted, and everything else dimmed."""
    sender = NodeKind.PUBLISHER, ""  # no client has this name
    sent = Publication("", route.exchange, route.key)
    graph = build_graph(replace(topology, publications=(sent,), reply_queues=frozenset()))
    nodes, edges = {node.id: node for node in graph.node_records()}, graph.edge_records()
    phrases = tuple(header_label(name, value) for name, value in headers.items())
    nodes[sender] = replace(nodes[sender], title="message", details=phrases)
    taken = hops_of([route]) | {(sender, (NodeKind.EXCHANGE, route.exchange))}
    if not route.queues:
        stop, last_edge = unroutable_stop(route.visits[-1].exchange.name, None)
        nodes[stop.id] = stop
        edges.append(last_edge)
        taken.add(last_edge.hop)
    on_route = {end for hop in taken for end in hop}
    matched = {binding for visit in route.visits for binding in visit.matched}
    used_alternate = {(NodeKind.EXCHANGE, visit.exchange.name) for visit in route.visits if visit.alternate is not None}

    def emphasised(edge: GraphEdge) -> GraphEdge:
        if not matched.isdisjoint(edge.bindings):
            labels = [label._replace(missed=matched.isdisjoint(label.bindings)) for label in edge.labels]
            return replace(edge, emphasis=Emphasis.LIT, labels=labels)
        if edge.kind is EdgeKind.ALTERNATE:
            lit = edge.source in used_alternate
        else:
            lit = edge.kind in (EdgeKind.PUBLISH, EdgeKind.LOST)  # all such edges belong to this message
        return replace(edge, emphasis=Emphasis.LIT if lit else Emphasis.DIM)

    graph = Graph.of(
        graph.vhost,
        (replace(node, emphasis=Emphasis.LIT if id in on_route else Emphasis.DIM) for id, node in nodes.items()),
        map(emphasised, edges),
    )
    shown = nx.descendants(graph, sender)
    if len(shown) > WHOLE_PICTURE:
        shown = {(NodeKind.EXCHANGE, visit.exchange.name) for visit in route.visits}
    return part_of(graph, [], taken | {edge.hop for edge in graph.edge_records(shown)})
