"""Where many queues share a dead-letter exchange, each queue gets a mark, and one arrow stands for all their arrows."""

from dataclasses import replace

from rabbitsim.grouping import grouped
from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, GraphNode, NodeKind, NodeState
from rabbitsim.text import plural

MIN_MARKED = 6  # arrows to one place. Fewer than this are easier to follow than marks
MAX_KEYS = 3  # in the mark of a folded queue


def with_marks(graph: Graph, min_marked: int = MIN_MARKED) -> Graph:
    """Return the graph with marks in place of shared dead-letter arrows. An arrow that a diff shows is kept."""
    dead_letters = (edge for edge in graph.edge_records() if edge.kind is EdgeKind.DEAD_LETTER and not edge.change)
    shared = grouped((edge.target, edge) for edge in dead_letters if not graph.record(edge.target).members)
    shared = {target: arrows for target, arrows in shared.items() if len(arrows) >= min_marked}
    if not shared:
        return graph
    nodes = {node.id: node for node in graph.node_records()}
    edges = {(edge.hop, edge.kind): edge for edge in graph.edge_records()}
    for target, arrows in shared.items():
        mark = f"dead letters → {nodes[target].title}"
        for arrow in arrows:
            queue = nodes[arrow.source]
            nodes[queue.id] = replace(queue, marks=(*queue.marks, mark, *_facts(arrow)))
            del edges[arrow.hop, arrow.kind]
        source = GraphNode(NodeKind.MARKED, " ".join(target), "queues marked", state=NodeState.ELSEWHERE, marks=(mark,))
        nodes[source.id] = replace(source, emphasis=arrows[0].emphasis)
        counts = [arrow.messages for arrow in arrows if arrow.messages is not None]
        one = replace(arrows[0], source=source.id, labels=[], messages=sum(counts) if counts else None)
        edges[one.hop, one.kind] = one
    return Graph.of(graph.vhost, nodes.values(), edges.values())


def _facts(arrow: GraphEdge) -> list[str]:
    """Return what the arrow's label would have said."""
    keys = [label.text for label in arrow.labels]
    facts = keys if len(keys) <= MAX_KEYS else [plural(len(keys), "key")]
    return [*facts, plural(arrow.messages, "msg")] if arrow.messages else facts
