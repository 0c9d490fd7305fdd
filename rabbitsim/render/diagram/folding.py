"""Many of a kind become one node, so that a large graph stays readable.

Each pass says which nodes are alike. They fold only if they are also wired alike, so a folded picture claims no
path that does not exist. A folded node has `members`, the names that it stands for.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import Any

import networkx as nx

from rabbitsim.render.diagram.graph import Graph, Id

Data = dict[str, Any]
Likeness = Callable[[Id, Data], Hashable]  # None: it stays by itself

FEWEST = 5  # fewer than this read better one by one
ROOMY, CROWDED, HUGE = 45, 160, 400  # nodes. Past each of these, folding gives up more detail
GAP = "{…}"  # stands for the part in which names differ
SERIAL = re.compile(r"(?<=^amq\.gen-).+|(?<![A-Za-z0-9])(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}[0-9a-f]\b|\d+")


def stem(name: str) -> str:
    """The name without its numbers and ids."""
    return SERIAL.sub(GAP, name)


def fold_graph(graph: Graph) -> Graph:
    def replica(node: Id, data: Data) -> Hashable:
        return data.get("replica_of")

    def reply_queue(node: Id, data: Data) -> Hashable:
        return (frozenset(graph.successors(node)), data["state"]) if data.get("reply") else None

    def numbered(node: Id, data: Data) -> Hashable:
        return stem(data["name"])

    def sibling(node: Id, data: Data) -> Hashable:
        return _neighbours(graph, node, {})

    def no_exchange(node: Id, data: Data) -> Hashable:
        return node[0] != "exchange" or None

    def anything(node: Id, data: Data) -> Hashable:
        return True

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
    # An overview is all that is left: queues in the same place fold whatever their settings.
    queues = (node for node, data in graph.nodes(data=True) if node[0] == "queue" and "members" not in data)
    places = ((node, (_neighbours(graph, node, {}), graph.nodes[node].get("emphasis"))) for node in queues)
    folded = min(folded, _merge(graph, _collect(places, 2)), key=len)
    if len(folded) <= HUGE:
        return folded
    return min(folded, _merge(graph, _wired_alike(graph, anything, 2)), key=len)  # exchanges are the last to go


def _neighbours(graph: Graph, node: Id, group_of: dict[Id, int]) -> Hashable:
    return tuple(
        frozenset((kind, group_of.get(end, end)) for end, kinds in side[node].items() for kind in kinds)
        for side in (graph.pred, graph.succ)
    )


def _look(node: Id, data: Data, alike: Likeness) -> Hashable:
    likeness = None if data["kind"] == "lost" or "members" in data else alike(node, data)
    return node if likeness is None else (likeness, data["kind"], data["details"], data.get("emphasis"))


def _collect(classes: Iterable[tuple[Id, Hashable]], fewest: int) -> list[list[Id]]:
    groups = defaultdict(list)
    for node, each in classes:
        groups[each].append(node)
    return [group for group in groups.values() if len(group) >= fewest]


def _groups(graph: Graph, alike: Likeness, fewest: int) -> list[list[Id]]:
    return _collect(((node, _look(node, data, alike)) for node, data in graph.nodes(data=True)), fewest)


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
    merged = {group[0]: _merged_node([graph.nodes[node] for node in group]) for group in groups}
    folded: Graph = nx.MultiDiGraph(**graph.graph)
    folded.add_nodes_from((n, merged.get(n, data)) for n, data in graph.nodes(data=True) if first.get(n, n) == n)
    bundles = defaultdict(list)
    for source, target, kind, edge in graph.edges(keys=True, data=True):
        bundles[first.get(source, source), first.get(target, target), kind].append(edge)
    for (source, target, kind), edges in bundles.items():
        folded.add_edge(source, target, kind, **_merged_edge(edges))
    return folded


def _merged_node(nodes: list[Data]) -> Data:
    names = tuple(node["name"] for node in nodes)
    counts = Counter[str]()
    for node in nodes:
        counts.update(node["counts"])
    groups = {node.get("replica_of") for node in nodes}
    shared = tuple(word for word in nodes[0]["details"] if all(word in node["details"] for node in nodes))
    details = shared + ("mixed settings",) * any(node["details"] != shared for node in nodes)
    merged = {**nodes[0], "members": names, "counts": dict(counts), "details": details}
    if len(groups) == 1 and None not in groups:
        return {**merged, "title": groups.pop()}
    if len({stem(name) for name in names}) == 1:
        return {**merged, "title": _without_serials(names)}
    title, differences = _shared_words(names)
    return {**merged, "title": title, "differences": differences}


def _without_serials(names: Sequence[str]) -> str:
    """For names with one stem: a name with only the numbers that differ left out."""
    columns = zip(*(SERIAL.findall(name) for name in names), strict=False)
    serials = (column[0] if len(set(column)) == 1 else GAP for column in columns)
    return SERIAL.sub(lambda _: next(serials, GAP), names[0])


def _shared_words(names: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
    """For a.x.dlq and a.y.dlq: a.{…}.dlq, and (x, y). None if they share no word at either end."""
    split = [re.split(r"([._:/-])", name) for name in names]
    most = min(map(len, split)) - 1
    start = len(list(takewhile(lambda n: len({words[n] for words in split}) == 1, range(most))))
    end = len(list(takewhile(lambda n: len({words[-1 - n] for words in split}) == 1, range(most - start))))
    before, after = "".join(split[0][:start]), "".join(split[0][len(split[0]) - end :])
    differences = tuple("".join(words[start : len(words) - end]) for words in split)
    return (before + GAP + after if before or after else None), differences


def _merged_edge(edges: list[Data]) -> Data:
    if len(edges) == 1:
        return edges[0]
    by_stem = defaultdict(list)
    for label in dict.fromkeys(label for edge in edges for label in edge["labels"]):
        by_stem[stem(label)].append(label)
    labels = [one for many in by_stem.values() for one in (many if len(many) < FEWEST else [_without_serials(many)])]
    if len(labels) > FEWEST and len(labels) == len(edges) and (shared := _shared_words(labels)[0]):
        labels = [shared]
    counts = [edge["messages"] for edge in edges if edge["messages"] is not None]
    return {
        **edges[0],
        "labels": tuple(labels),
        "messages": sum(counts) if counts else None,
        "bindings": tuple(binding for edge in edges for binding in edge["bindings"]),
    }
