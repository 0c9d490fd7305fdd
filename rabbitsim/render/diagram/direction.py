"""Which edges run right to left, so that all the others can run left to right."""

import networkx as nx

from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, Hop, Id, NodeKind

KNOT = 30  # a cycle of more nodes than this is a knot


def backward_edges(graph: Graph, part: list[Id]) -> set[Hop]:
    """In each cycle, the edge that most plainly brings messages back, or else the one farthest from the start."""

    def returning(edge: GraphEdge) -> int:
        """How plainly an edge brings messages back. The highest in a cycle is turned round."""
        match edge.kind:
            case EdgeKind.REPLY:
                return 1 if edge.target[0] is NodeKind.QUEUE else 7
            case EdgeKind.PUBLISH:
                return 4
            case EdgeKind.DEAD_LETTER:  # a queue with a TTL is where messages wait to be tried again
                rank = 5 if edge.target in in_main_flow else 2
                return rank + 1 if graph.record(edge.source).has_ttl else rank
            case EdgeKind.SHOVEL | EdgeKind.ALTERNATE:
                return 1
        return 0

    backward = set()
    plain = nx.DiGraph(list(graph.out_edges(part)))
    in_main_flow = {edge.target for edge in graph.edge_records(part) if edge.kind is not EdgeKind.DEAD_LETTER}
    starts = [node for node in plain if not plain.in_degree(node)]
    depths = {node: depth for depth, layer in enumerate(nx.bfs_layers(plain, starts)) for node in layer}
    order = {node: index for index, node in enumerate(part)}
    for cycle in nx.strongly_connected_components(plain):
        if len(cycle) == 1:
            continue
        forward: nx.DiGraph[Id] = nx.DiGraph()
        members = sorted(cycle, key=order.__getitem__)
        forward.add_nodes_from(members)
        inside = [edge for edge in graph.edge_records(members) if edge.target in cycle and edge.source != edge.target]
        for edge in sorted(inside, key=lambda edge: (returning(edge), depths.get(edge.source, 0))):
            source, target = edge.hop
            # In a knot, dead letters that ran forwards would chain into hundreds of columns.
            knotted = len(cycle) > KNOT and edge.kind is EdgeKind.DEAD_LETTER
            if (knotted and not nx.has_path(forward, source, target)) or nx.has_path(forward, target, source):
                backward.add((source, target))
                forward.add_edge(target, source)
            else:
                forward.add_edge(source, target)
    return backward
