"""Which edges run right to left, so that all the others can run left to right."""

import networkx as nx

from rabbitsim.render.diagram.graph import Graph, Id

KNOT = 30  # nodes that all reach each other


def backward_edges(graph: Graph, part: list[Id]) -> set[tuple[Id, Id]]:
    """In each cycle, the edge that most plainly brings messages back."""

    def returning(edge: tuple[Id, Id, str]) -> int:
        source, target, kind = edge
        if kind == "dead-letter":  # a queue with a TTL is where messages wait to be tried again
            return 3 if any(word.startswith("TTL") for word in graph.nodes[source]["details"]) else 2
        return {"reply": 1 if target[0] == "queue" else 5, "publish": 4, "shovel": 1, "alternate": 1}.get(kind, 0)

    backward = set()
    plain = nx.DiGraph(list(graph.out_edges(part)))
    order = {node: index for index, node in enumerate(part)}
    for cycle in nx.strongly_connected_components(plain):
        if len(cycle) == 1:
            continue
        forward: nx.DiGraph[Id] = nx.DiGraph()
        members = sorted(cycle, key=order.__getitem__)
        forward.add_nodes_from(members)
        inside = [(a, b, kind) for a, b, kind in graph.out_edges(members, keys=True) if b in cycle and a != b]
        for source, target, kind in sorted(inside, key=returning):
            # In a large knot, dead letters that ran forwards would chain into hundreds of columns.
            rather_back = len(cycle) > KNOT and kind == "dead-letter" and not nx.has_path(forward, source, target)
            if rather_back or nx.has_path(forward, target, source):
                backward.add((source, target))
                forward.add_edge(target, source)
            else:
                forward.add_edge(source, target)
    return backward
