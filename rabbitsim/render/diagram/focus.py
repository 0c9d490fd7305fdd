"""Parts of a graph: what feeds one thing and what it feeds, or the way of one message."""

from collections.abc import Iterable
from dataclasses import replace

import networkx as nx

from rabbitsim.model.topology import Publication, Route, Table, Topology
from rabbitsim.render.diagram.details import binding_label, header_label
from rabbitsim.render.diagram.graph import Graph, Id, add_unroutable, build_graph, steps, target_of

Step = tuple[Id, Id]
WHOLE_PICTURE = 30  # nodes. A route through a larger graph shows only the exchanges that the message came to


def named(graph: Graph, name: str) -> list[Id]:
    """`name` may be a name, a group of replicas, or KIND:NAME where a queue and an exchange share one."""
    return [
        node
        for node, data in graph.nodes(data=True)
        if data["kind"] != "lost" and name in (data["name"], data.get("replica_of"), f"{data['kind']}:{data['name']}")
    ]


def focus_on(graph: Graph, centres: list[Id]) -> Graph:
    part = _part(graph, centres, _downstream(graph, centres) | _upstream(graph, centres))
    for centre in centres:
        part.nodes[centre]["emphasis"] = "lit"
    return part


def _downstream(graph: Graph, centres: list[Id]) -> set[Step]:
    kept: set[Step] = set()
    seen, ahead = set(centres), list(centres)
    while ahead:
        for source, target, edge in graph.out_edges(ahead.pop(), data=True):
            onward = edge["onward"]
            kept |= {(source, target), *(onward or ())}
            reached = {target} if onward is None else {end for _, end in onward if end[0] == "queue"}
            if edge["kind"] == "reply" and target[0] != "queue":
                continue  # a reply ends at its caller
            ahead += reached - seen
            seen |= reached
    return kept


def _upstream(graph: Graph, centres: list[Id]) -> set[Step]:
    kept: set[Step] = set()
    seen, ahead = set(centres), list(centres)
    doubtful: list[tuple[Step, frozenset[Step]]] = []  # they count only if their messages come this way
    while ahead:
        for source, target, edge in graph.in_edges(ahead.pop(), data=True):
            if edge["kind"] == "reply" and target[0] != "queue" and target not in centres:
                continue
            sure = edge["onward"] is None or target in centres
            doubtful.append(((source, target), frozenset() if sure else edge["onward"]))
            if sure:
                kept.add((source, target))
        if not ahead:
            kept |= {step for step, onward in doubtful if not kept.isdisjoint(onward)}
            doubtful = [each for each in doubtful if each[0] not in kept]
            ahead = list({source for source, _ in kept} - seen)
            seen.update(ahead)
    return kept


def _part(graph: Graph, nodes: Iterable[Id], kept: set[Step]) -> Graph:
    wanted = {*nodes, *(end for step in kept for end in step)}
    part = graph.copy()
    part.remove_nodes_from([node for node in graph if node not in wanted])
    part.remove_edges_from([edge for edge in part.edges(keys=True) if edge[:2] not in kept])
    return part


def highlight(topology: Topology, route: Route, headers: Table) -> Graph:
    """The way of one message is lit, and all else is dim."""
    sender = "publisher", ""  # no client has this name
    sent = Publication("", route.exchange, route.key)
    graph = build_graph(replace(topology, publications=(sent,), reply_queues=frozenset()))
    graph.nodes[sender].update(title="message", details=tuple(header_label(*each) for each in headers.items()))
    if not route.queues:
        add_unroutable(graph, route.visits[-1].exchange.name, None)
    taken = steps([route]) | {(sender, ("exchange", route.exchange))}
    visited = {("exchange", visit.exchange.name) for visit in route.visits}
    taken |= {(source, target) for source, target in graph.out_edges(visited) if target[0] == "lost"}
    beyond = nx.descendants(graph, sender)
    graph = _part(graph, [], {*taken, *graph.out_edges(beyond if len(beyond) <= WHOLE_PICTURE else visited)})
    on_the_way = {end for step in taken for end in step}
    matched: dict[Step, set[str]] = {}
    for visit in route.visits:
        for binding in visit.matched:
            step = ("exchange", binding.source), target_of(binding)
            matched.setdefault(step, set()).add(binding_label(binding, visit.exchange))
    for node, data in graph.nodes(data=True):
        data["emphasis"] = "lit" if node in on_the_way else "dim"
    for source, target, edge in graph.edges(data=True):
        step = source, target
        lit = step in taken and edge["kind"] != "shovel" and (edge["kind"] == "binding") == (step in matched)
        edge["emphasis"] = "lit" if lit else "dim"
        if lit and step in matched:
            edge["missed"] = tuple(label for label in edge["labels"] if label not in matched[step])
    return graph
