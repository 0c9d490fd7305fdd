"""One order for nodes, edges and labels, whatever their order in a file, so that a topology has one picture."""

import re
from dataclasses import replace

from rabbitsim.render.diagram.graph import Graph, GraphNode, NodeKind

Natural = tuple[list[str | int], str]


def natural(text: str) -> Natural:
    """Sorts as a reader would: shard-2 before shard-10, and without regard to case."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def in_order(graph: Graph) -> Graph:
    nodes = sorted(graph.node_records(), key=_rank)
    place = {node.id: index for index, node in enumerate(nodes)}
    edges = (
        replace(edge, labels=sorted(edge.labels, key=lambda label: natural(label.text)))
        for edge in sorted(graph.edge_records(), key=lambda edge: (place[edge.target], edge.kind))
    )
    return Graph.of(graph.vhost, nodes, edges)


def _rank(node: GraphNode) -> tuple[int, int, Natural]:
    """By kind and name, but queues that delay a retry follow the others, the shortest delay first."""
    return list(NodeKind).index(node.kind), node.retry_delay or 0, natural(node.name)
