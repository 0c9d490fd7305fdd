"""The lanes of a sequence diagram: boxes of the routing graph and, for a handshake, the broker and a proxy."""

from collections.abc import Sequence

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.topology import DIRECT_REPLY_TO, Route
from rabbitsim.render.diagram import details
from rabbitsim.render.diagram.captions import captioned
from rabbitsim.render.diagram.graph import Graph, GraphNode, Id, NodeKind, NodeState

SERVERS = ((NodeKind.SERVER, "proxy"), (NodeKind.SERVER, "broker"))


def lanes_of(ids: Sequence[Id], rows: Rows) -> list[GraphNode]:
    """Return the lanes in the order in which the message meets them. The servers stand next to the publisher."""
    first, *others = (id for id in ids if id not in SERVERS)
    nodes = (_node(kind, name, rows) for kind, name in (first, *(id for id in SERVERS if id in ids), *others))
    return captioned(Graph.of("", nodes, ()), live=False, fold=False).node_records()


def _node(kind: NodeKind, name: str, rows: Rows) -> GraphNode:
    lane = GraphNode(kind, name, name or "(default)")
    if kind is NodeKind.QUEUE and name.startswith(DIRECT_REPLY_TO):
        lane.state = NodeState.PSEUDO
    elif kind is NodeKind.QUEUE and (queue := rows.queues.get(name)):
        lane.details = tuple(details.queue_details(queue))
    elif kind is NodeKind.EXCHANGE and name:
        visits = (visit for fact in rows.facts if isinstance(fact.detail, Route) for visit in fact.detail.visits)
        if exchange := next((visit.exchange for visit in visits if visit.exchange.name == name), None):
            lane.details = (exchange.type,)
        else:
            lane.details, lane.state = ("not defined",), NodeState.MISSING
    return lane
