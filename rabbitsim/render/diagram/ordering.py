"""One order for nodes, edges and labels, whatever their order in a file, so that a topology has one picture."""

import re
from dataclasses import replace

from rabbitsim.model.topology import Topology
from rabbitsim.render.diagram.graph import Graph, GraphEdge, GraphNode, Id, NodeKind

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


def named_after_owners(graph: Graph, topology: Topology) -> Graph:
    """A queue that the broker names has a number by the order in which clients come. Its owner's name is steadier."""
    owners = (each for each in topology.subscriptions if each.queue.startswith("amq."))
    names: dict[Id, str] = {
        (
            NodeKind.QUEUE,
            each.queue,
        ): f"amq.gen-{each.client}{'.replies' if each.queue in topology.reply_queues else ''}"
        for each in owners
    }

    def renamed(id: Id) -> Id:
        return id[0], names.get(id, id[1])

    def moved(edge: GraphEdge) -> GraphEdge:
        onward = edge.onward and {(source, renamed(target)) for source, target in edge.onward}
        return replace(edge, source=renamed(edge.source), target=renamed(edge.target), onward=onward)

    nodes = (replace(n, name=names[n.id], title="amq.gen-…") if n.id in names else n for n in graph.node_records())
    return in_order(Graph.of(graph.vhost, nodes, map(moved, graph.edge_records())))


def _rank(node: GraphNode) -> tuple[int, int, Natural]:
    """By kind and name, but queues that delay a retry follow the others, the shortest delay first."""
    return list(NodeKind).index(node.kind), node.retry_delay or 0, natural(node.name)
