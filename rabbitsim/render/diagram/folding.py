"""Folding merges many similar nodes into one node, so that a large graph stays readable.

Each pass defines which nodes are similar. Similar nodes fold only if they are also wired alike, so a folded picture
shows no path that does not exist. A folded node has `members`, the nodes that it stands for.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from rabbitsim.grouping import grouped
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

Similarity = Callable[[GraphNode], Hashable]  # nodes with equal keys are similar. A key of None means "do not fold"

MIN_FOLD = 5  # nodes or labels. Fewer than this are easier to read separately
ROOMY, CROWDED, HUGE = 45, 160, 400  # nodes. Above each of these sizes, folding drops more detail
GAP = "{…}"  # stands for the part in which names differ
SERIAL = re.compile(r"(?<=^amq\.gen-).+|(?<![A-Za-z0-9])(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}[0-9a-f]\b|\d+")


def stem(name: str) -> str:
    """Return the name with its numbers and ids replaced by GAP."""
    return SERIAL.sub(GAP, name)


def fold_graph(graph: Graph) -> Graph:
    def reply_queue(node: GraphNode) -> Hashable:
        return (frozenset(graph.successors(node.id)), node.state) if node.takes_replies else None

    def unless_exchange(node: GraphNode) -> Hashable:
        return None if node.kind is NodeKind.EXCHANGE else node.kind

    graph = _merge(graph, _groups(graph, lambda node: node.replica_of, MIN_FOLD))
    graph = _merge(graph, _groups(graph, reply_queue, 2))
    graph = _merge(graph, _wired_alike(graph, lambda node: stem(node.name), MIN_FOLD))
    if len(graph) > ROOMY:
        graph = fold_siblings(graph, 12)
    if len(graph) <= CROWDED:
        return graph
    for min_size in (MIN_FOLD, 2):
        if len(folded := _merge(graph, _wired_alike(graph, unless_exchange, min_size))) <= CROWDED:
            return folded
    # Only an overview can be read at this size, so queues with the same neighbours fold whatever their settings.
    single = (node for node in graph.node_records() if not (node.members or node.change))
    queues = (node for node in single if node.kind is NodeKind.QUEUE)
    wiring = ((node.id, (_neighbours(graph, node.id, {}), node.emphasis)) for node in queues)
    folded = min(folded, _merge(graph, _group_by_key(wiring, 2)), key=len)
    if len(folded) <= HUGE:
        return folded
    return min(folded, _merge(graph, _wired_alike(graph, lambda node: node.kind, 2)), key=len)  # exchanges fold last


def fold_siblings(graph: Graph, min_size: int) -> Graph:
    """Fold the nodes that have the same settings and the same neighbours."""
    return _merge(graph, _groups(graph, lambda node: _neighbours(graph, node.id, {}), min_size))


def _neighbours(graph: Graph, node: Id, group_of: dict[Id, int]) -> Hashable:
    """Return the edges into and out of a node. A neighbour that is in a group counts as that group."""
    return tuple(
        frozenset(
            (kind, edge["record"].change, group_of.get(end, end))
            for end, edges in side[node].items()
            for kind, edge in edges.items()
        )
        for side in (graph.pred, graph.succ)
    )


def _fold_key(node: GraphNode, alike: Similarity) -> Hashable:
    """Return what nodes must have in common to fold together. A node that must not fold gets its unique id."""
    similarity = None if node.kind is NodeKind.LOST or node.members or node.stays_apart else alike(node)
    if similarity is None:
        return node.id
    return similarity, node.kind, node.details, node.emphasis, node.change, node.setting_changes


def _group_by_key(classes: Iterable[tuple[Id, Hashable]], min_size: int) -> list[list[Id]]:
    groups = grouped((key, node) for node, key in classes)
    return [group for group in groups.values() if len(group) >= min_size]


def _groups(graph: Graph, alike: Similarity, min_size: int) -> list[list[Id]]:
    return _group_by_key(((node.id, _fold_key(node, alike)) for node in graph.node_records()), min_size)


def _wired_alike(graph: Graph, alike: Similarity, min_size: int) -> list[list[Id]]:
    """Split the groups until all members of each have the same edges to the same groups (colour refinement)."""
    groups = _groups(graph, alike, min_size)
    while True:
        group_of = {node: index for index, group in enumerate(groups) for node in group}
        wiring = ((node, (index, _neighbours(graph, node, group_of))) for node, index in group_of.items())
        refined = _group_by_key(wiring, min_size)
        if refined == groups:
            return groups
        groups = refined


def _merge(graph: Graph, groups: list[list[Id]]) -> Graph:
    if not groups:
        return graph
    first = {node: node for node in graph} | {node: group[0] for group in groups for node in group}
    merged = {group[0]: _merged_node([graph.record(node) for node in group]) for group in groups}
    nodes = (merged.get(node.id, node) for node in graph.node_records() if first[node.id] == node.id)
    bundles = grouped(((first[edge.source], first[edge.target], edge.kind), edge) for edge in graph.edge_records())
    edges = (replace(_merged_edge(each), source=source, target=target) for (source, target, _), each in bundles.items())
    return Graph.of(graph.vhost, nodes, edges)


def _merged_node(nodes: list[GraphNode]) -> GraphNode:
    """Return one node that stands for all these nodes. It takes the id of the first."""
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
    """Return shard-{…}.v2 for shard-1.v2 and shard-7.v2. All the names must have the same stem."""
    columns = zip(*(SERIAL.findall(name) for name in names), strict=False)
    serials = (column[0] if len(set(column)) == 1 else GAP for column in columns)
    return SERIAL.sub(lambda _: next(serials, GAP), names[0])


def _shared_words(names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Return a.{…}.dlq and (x, y) for a.x.dlq and a.y.dlq. The title is empty without a shared prefix or suffix."""
    split = [re.split(r"([._:/-])", name) for name in names]
    limit = min(map(len, split)) - 1
    start = len(list(takewhile(lambda n: len({words[n] for words in split}) == 1, range(limit))))
    end = len(list(takewhile(lambda n: len({words[-1 - n] for words in split}) == 1, range(limit - start))))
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
    """Return the labels folded like names: by their stem or, with one label per edge, by the words that they share."""
    distinct = distinct_labels(label for edge in edges for label in edge.labels)
    by_stem = grouped(((stem(label.text), label.missed, label.change), label) for label in distinct)
    labels = []
    for alike in by_stem.values():
        if len(alike) < MIN_FOLD:
            labels += alike
        else:
            labels.append(joined_label(_without_serials([label.text for label in alike]), alike))
    if len(labels) > MIN_FOLD and len(labels) == len(edges) and len({label.change for label in labels}) == 1:
        shared, _ = _shared_words([label.text for label in labels])
        if shared:
            return [joined_label(shared, labels)]
    return labels
