"""Sorts nodes, edges and labels, so that a topology gives the same picture whatever the order in its file."""

from dataclasses import replace

from rabbitsim.model.topology import Topology
from rabbitsim.render.diagram.graph import Graph, GraphEdge, GraphNode, Id, NodeKind
from rabbitsim.text import natural


def in_order(graph: Graph) -> Graph:
    nodes = sorted(graph.node_records(), key=_sort_key)
    place = {node.id: index for index, node in enumerate(nodes)}
    edges = (
        replace(edge, labels=sorted(edge.labels, key=lambda label: natural(label.text)))
        for edge in sorted(graph.edge_records(), key=lambda edge: (place[edge.target], edge.kind))
    )
    return Graph.of(graph.vhost, nodes, edges)


def named_after_owners(graph: Graph, topology: Topology) -> Graph:
    names = {(NodeKind.QUEUE, old): new for old, new in topology.names_after_owners({}).items()}

    def renamed(id: Id) -> Id:
        return id[0], names.get(id, id[1])

    def moved(edge: GraphEdge) -> GraphEdge:
        onward = edge.onward and {(source, renamed(target)) for source, target in edge.onward}
        return replace(edge, source=renamed(edge.source), target=renamed(edge.target), onward=onward)

    nodes = (replace(n, name=names[n.id], title="amq.gen-…") if n.id in names else n for n in graph.node_records())
    return in_order(Graph.of(graph.vhost, nodes, map(moved, graph.edge_records())))


def _sort_key(node: GraphNode) -> tuple[object, ...]:
    """Return a sort key: by kind and name, except that retry queues follow other queues, shortest delay first."""
    return list(NodeKind).index(node.kind), node.retry_delay or 0, natural(node.name)
