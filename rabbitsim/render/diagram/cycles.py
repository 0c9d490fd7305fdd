"""Breaks cycles: chooses the edges that run right to left, so that all other edges can run left to right."""

import networkx as nx

from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, Hop, Id, NodeKind

LARGE_CYCLE = 30  # nodes


def backward_edges(graph: Graph, part: list[Id]) -> set[Hop]:
    """Return the edges to reverse: in each cycle, the most obvious way back, or else the farthest from the start."""

    def backward_score(edge: GraphEdge) -> int:
        """Return how clearly an edge brings messages back. The edge with the highest score in a cycle is reversed."""
        match edge.kind:
            case EdgeKind.REPLY:
                return 1 if edge.target[0] is NodeKind.QUEUE else 7
            case EdgeKind.PUBLISH:
                return 4
            case EdgeKind.DEAD_LETTER:  # a queue with a TTL is where messages wait to be tried again
                score = 5 if edge.target in in_main_flow else 2
                return score + 1 if graph.record(edge.source).has_ttl else score
            case EdgeKind.SHOVEL | EdgeKind.ALTERNATE:
                return 1
        return 0

    backward = set()
    digraph = nx.DiGraph(list(graph.out_edges(part)))
    in_main_flow = {edge.target for edge in graph.edge_records(part) if edge.kind is not EdgeKind.DEAD_LETTER}
    starts = [node for node in digraph if not digraph.in_degree(node)]
    depths = {node: depth for depth, layer in enumerate(nx.bfs_layers(digraph, starts)) for node in layer}
    order = {node: index for index, node in enumerate(part)}
    for cycle in nx.strongly_connected_components(digraph):
        if len(cycle) == 1:
            continue
        forward: nx.DiGraph[Id] = nx.DiGraph()
        members = sorted(cycle, key=order.__getitem__)
        forward.add_nodes_from(members)
        inside = [edge for edge in graph.edge_records(members) if edge.target in cycle and edge.source != edge.target]
        for edge in sorted(inside, key=lambda edge: (backward_score(edge), depths.get(edge.source, 0))):
            source, target = edge.hop
            # In a large cycle, dead-letter edges that ran forwards would form a chain of hundreds of columns.
            prefers_backward = len(cycle) > LARGE_CYCLE and edge.kind is EdgeKind.DEAD_LETTER
            if (prefers_backward and not nx.has_path(forward, source, target)) or nx.has_path(forward, target, source):
                backward.add((source, target))
                forward.add_edge(target, source)
            else:
                forward.add_edge(source, target)
    return backward
