"""Breaks cycles: chooses what runs right to left, so that all other edges can run left to right."""

import networkx as nx

from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, Hop, Id, NodeKind

LARGE_CYCLE = 30  # nodes
MAX_LOOPS = 2  # with more retry loops, each wait queue stays in the row of its loop, and only an arrow leads back


def wait_queues(graph: Graph, part: list[Id]) -> dict[Id, Id]:
    """Return the queues in which messages wait for a retry, each with the node to which its messages return."""
    found: dict[Id, Id] = {}
    for cycle in nx.strongly_connected_components(nx.DiGraph(list(graph.out_edges(part)))):
        candidates = {}
        for node in cycle if 1 < len(cycle) <= LARGE_CYCLE else ():
            edges = graph.edge_records([node])
            if [edge.kind for edge in edges] == [EdgeKind.DEAD_LETTER] and graph.record(node).has_ttl:
                candidates[node] = edges[0].target
        found |= {node: target for node, target in candidates.items() if target not in candidates}
    return {node: found[node] for node in part if node in found} if len(set(found.values())) <= MAX_LOOPS else {}


def backward_edges(graph: Graph, part: list[Id], edges: list[GraphEdge]) -> set[Hop]:
    """Return the edges to reverse: the way of a reply to its caller, and one edge of each other cycle."""
    called_back = {edge.source for edge in edges if edge.kind is EdgeKind.REPLY and edge.source[0] is NodeKind.QUEUE}
    replies = [edge.hop for edge in edges if edge.kind is EdgeKind.REPLY and called_back.intersection(edge.hop)]
    others = [edge for edge in edges if edge.hop not in replies]
    backward = _cycle_breakers(graph, part, others)
    forward: nx.DiGraph[Id] = nx.DiGraph([edge.hop[::-1] if edge.hop in backward else edge.hop for edge in others])
    forward.add_nodes_from(part)
    for hop in replies:
        if _add_without_cycle(forward, hop, prefers_backward=True):
            backward.add(hop)
    return backward


def _add_without_cycle(forward: "nx.DiGraph[Id]", hop: Hop, prefers_backward: bool) -> bool:
    """Add the hop in its preferred direction, unless that would close a cycle. Return whether the hop was reversed."""
    source, target = hop[::-1] if prefers_backward else hop
    if nx.has_path(forward, target, source):
        source, target = target, source
    forward.add_edge(source, target)
    return (source, target) != hop


def _cycle_breakers(graph: Graph, part: list[Id], edges: list[GraphEdge]) -> set[Hop]:
    """Return the most obvious way back in each cycle, or else the edge that is farthest from the start."""

    def backward_score(edge: GraphEdge) -> int:
        """Return how clearly an edge brings messages back. The edge with the highest score in a cycle is reversed."""
        match edge.kind:
            case EdgeKind.PUBLISH if edge.source[0] is not NodeKind.SERVICE:
                return 4
            case EdgeKind.DEAD_LETTER:  # a queue with a TTL is where messages wait to be tried again
                score = 5 if edge.target in in_main_flow else 2
                return score + 1 if graph.record(edge.source).has_ttl else score
            case EdgeKind.SHOVEL | EdgeKind.FEDERATION | EdgeKind.ALTERNATE | EdgeKind.REPLY:
                return 1
        return 0

    backward = set()
    digraph = nx.DiGraph([edge.hop for edge in edges])
    in_main_flow = {edge.target for edge in edges if edge.kind is not EdgeKind.DEAD_LETTER}
    starts = [node for node in digraph if not digraph.in_degree(node)]
    depths = {node: depth for depth, layer in enumerate(nx.bfs_layers(digraph, starts)) for node in layer}
    # A service map may have no start. There, the services that send to the most partners come first.
    depths |= {node: -digraph.out_degree(node) for node in digraph if node[0] is NodeKind.SERVICE}
    order = {node: index for index, node in enumerate(part)}
    for cycle in nx.strongly_connected_components(digraph):
        if len(cycle) == 1:
            continue
        forward: nx.DiGraph[Id] = nx.DiGraph()
        members = sorted(cycle, key=order.__getitem__)
        forward.add_nodes_from(members)
        inside = [edge for edge in edges if cycle.issuperset(edge.hop) and edge.source != edge.target]
        inside.sort(key=lambda edge: order[edge.source])
        for edge in sorted(inside, key=lambda edge: (backward_score(edge), depths.get(edge.source, 0))):
            # In a large cycle, dead-letter edges that ran forwards would form a chain of hundreds of columns.
            prefers_backward = len(cycle) > LARGE_CYCLE and edge.kind is EdgeKind.DEAD_LETTER
            if _add_without_cycle(forward, edge.hop, prefers_backward):
                backward.add(edge.hop)
    return backward
