"""Many of a kind become one node, so that a large graph stays readable.

Each pass says which nodes are alike. They fold only if they are also wired alike, so a folded picture claims no
path that does not exist. A folded node has `members`, the nodes that it stands for.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from rabbitsim.render.diagram.graph import (
    Change,
    Counts,
    Graph,
    GraphEdge,
    GraphNode,
    Id,
    Label,
    NodeKind,
    distinct_labels,
    joined_label,
)

Likeness = Callable[[GraphNode], Hashable]  # nodes with equal results are alike. One with None stays by itself

FEWEST = 5  # nodes or labels in a fold. Fewer read better one by one
ROOMY, CROWDED, HUGE = 45, 160, 400  # nodes. Past each of these, folding gives up more detail
GAP = "{…}"  # stands for the part in which names differ
SERIAL = re.compile(r"(?<=^amq\.gen-).+|(?<![A-Za-z0-9])(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}[0-9a-f]\b|\d+")


def stem(name: str) -> str:
    """The name without its numbers and ids."""
    return SERIAL.sub(GAP, name)


def fold_graph(graph: Graph) -> Graph:
    def replica(node: GraphNode) -> Hashable:
        return node.replica_of

    def reply_queue(node: GraphNode) -> Hashable:
        return (frozenset(graph.successors(node.id)), node.state) if node.takes_replies else None

    def numbered(node: GraphNode) -> Hashable:
        return stem(node.name)

    def sibling(node: GraphNode) -> Hashable:
        return _neighbours(graph, node.id, {})

    def no_exchange(node: GraphNode) -> Hashable:
        return None if node.kind is NodeKind.EXCHANGE else node.kind

    def anything(node: GraphNode) -> Hashable:
        return node.kind

    graph = _merge(graph, _groups(graph, replica, FEWEST))
    graph = _merge(graph, _groups(graph, reply_queue, 2))
    graph = _merge(graph, _wired_alike(graph, numbered, FEWEST))
    if len(graph) > ROOMY:
        graph = _merge(graph, _groups(graph, sibling, 12))
    if len(graph) <= CROWDED:
        return graph
    for fewest in (FEWEST, 2):
        if len(folded := _merge(graph, _wired_alike(graph, no_exchange, fewest))) <= CROWDED:
            return folded
    # Only an overview can be read at this size, so queues with the same neighbours fold whatever their settings.
    queues = (
        node for node in graph.node_records() if node.kind is NodeKind.QUEUE and not (node.members or node.change)
    )
    places = ((node.id, (_neighbours(graph, node.id, {}), node.emphasis)) for node in queues)
    folded = min(folded, _merge(graph, _collect(places, 2)), key=len)
    if len(folded) <= HUGE:
        return folded
    return min(folded, _merge(graph, _wired_alike(graph, anything, 2)), key=len)  # exchanges are the last to go


def _neighbours(graph: Graph, node: Id, group_of: dict[Id, int]) -> Hashable:
    """The edges into a node and out of it. A neighbour that is in a group counts as that group."""
    return tuple(
        frozenset(
            (kind, edge["record"].change, group_of.get(end, end))
            for end, edges in side[node].items()
            for kind, edge in edges.items()
        )
        for side in (graph.pred, graph.succ)
    )


def _look(node: GraphNode, alike: Likeness) -> Hashable:
    """What nodes must have in common to fold. For a node that cannot fold it is its id, which no other has."""
    likeness = None if node.kind is NodeKind.LOST or node.members or node.stays_apart else alike(node)
    return (
        node.id
        if likeness is None
        else (likeness, node.kind, node.details, node.emphasis, node.change, node.amendments)
    )


def _collect(classes: Iterable[tuple[Id, Hashable]], fewest: int) -> list[list[Id]]:
    groups = defaultdict(list)
    for node, each in classes:
        groups[each].append(node)
    return [group for group in groups.values() if len(group) >= fewest]


def _groups(graph: Graph, alike: Likeness, fewest: int) -> list[list[Id]]:
    return _collect(((node.id, _look(node, alike)) for node in graph.node_records()), fewest)


def _wired_alike(graph: Graph, alike: Likeness, fewest: int) -> list[list[Id]]:
    """Split the groups until all members of each have the same edges to the same groups (colour refinement)."""
    groups = _groups(graph, alike, fewest)
    while True:
        group_of = {node: index for index, group in enumerate(groups) for node in group}
        wiring = ((node, (index, _neighbours(graph, node, group_of))) for node, index in group_of.items())
        refined = _collect(wiring, fewest)
        if refined == groups:
            return groups
        groups = refined


def _merge(graph: Graph, groups: list[list[Id]]) -> Graph:
    if not groups:
        return graph
    first = {node: group[0] for group in groups for node in group}
    merged = {group[0]: _merged_node([graph.record(node) for node in group]) for group in groups}
    nodes = (merged.get(node.id, node) for node in graph.node_records() if first.get(node.id, node.id) == node.id)
    bundles = defaultdict(list)
    for edge in graph.edge_records():
        bundles[first.get(edge.source, edge.source), first.get(edge.target, edge.target), edge.kind].append(edge)
    edges = (replace(_merged_edge(each), source=source, target=target) for (source, target, _), each in bundles.items())
    return Graph.of(graph.vhost, nodes, edges)


def _merged_node(nodes: list[GraphNode]) -> GraphNode:
    """The fold takes the id of its first member."""
    names, first = [node.name for node in nodes], nodes[0]
    counted = [node.counts for node in nodes if node.counts is not None]
    counts = Counts(*map(sum, zip(*counted, strict=True))) if counted else None
    details = tuple(word for word in first.details if all(word in node.details for node in nodes))
    if any(node.details != details for node in nodes):
        details += ("mixed settings",)
    merged = replace(first, members=tuple(nodes), counts=counts, details=details, bodies=())
    if first.replica_of is not None and all(node.replica_of == first.replica_of for node in nodes):
        return replace(merged, title=first.replica_of)
    if len({stem(name) for name in names}) == 1:
        return replace(merged, title=_without_serials(names))
    title, differences = _shared_words(names)
    return replace(merged, title=title, differences=differences)


def _without_serials(names: Sequence[str]) -> str:
    """For shard-1.v2 and shard-7.v2: shard-{…}.v2. The names must have one stem."""
    columns = zip(*(SERIAL.findall(name) for name in names), strict=False)
    serials = (column[0] if len(set(column)) == 1 else GAP for column in columns)
    return SERIAL.sub(lambda _: next(serials, GAP), names[0])


def _shared_words(names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """For a.x.dlq and a.y.dlq: a.{…}.dlq, and (x, y). The first is empty if they share no word at either end."""
    split = [re.split(r"([._:/-])", name) for name in names]
    most = min(map(len, split)) - 1
    start = len(list(takewhile(lambda n: len({words[n] for words in split}) == 1, range(most))))
    end = len(list(takewhile(lambda n: len({words[-1 - n] for words in split}) == 1, range(most - start))))
    before, after = "".join(split[0][:start]), "".join(split[0][len(split[0]) - end :])
    differences = tuple("".join(words[start : len(words) - end]) for words in split)
    return (before + GAP + after if before or after else ""), differences


def _merged_edge(edges: list[GraphEdge]) -> GraphEdge:
    if len(edges) == 1:
        return edges[0]
    counts = [edge.messages for edge in edges if edge.messages is not None]
    return replace(
        edges[0],
        labels=_merged_labels(edges),
        messages=sum(counts) if counts else None,
        change=edges[0].change if len({edge.change for edge in edges}) == 1 else Change.CHANGED,
        bindings=[binding for edge in edges for binding in edge.bindings],
        subscriptions=[subscription for edge in edges for subscription in edge.subscriptions],
    )


def _merged_labels(edges: list[GraphEdge]) -> list[Label]:
    """Labels fold as names do: by their stem or, if each edge brings its own, by the words that they share."""
    by_stem = defaultdict(list)
    for label in distinct_labels(label for edge in edges for label in edge.labels):
        by_stem[stem(label.text), label.missed, label.change].append(label)
    labels = []
    for alike in by_stem.values():
        if len(alike) < FEWEST:
            labels += alike
        else:
            labels.append(joined_label(_without_serials([label.text for label in alike]), alike))
    if len(labels) > FEWEST and len(labels) == len(edges) and len({label.change for label in labels}) == 1:
        shared, _ = _shared_words([label.text for label in labels])
        if shared:
            return [joined_label(shared, labels)]
    return labels
