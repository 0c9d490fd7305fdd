"""The lanes of a sequence diagram: boxes of the routing graph and, for a handshake, the broker and a proxy."""

from collections.abc import Sequence
from typing import NamedTuple

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.topology import DIRECT_REPLY_TO, Route
from rabbitsim.render.diagram import details
from rabbitsim.render.diagram.captions import captioned
from rabbitsim.render.diagram.graph import Graph, GraphNode, Line, NodeKind, NodeState, TextStyle

Id = tuple[str, str]  # a lane's kind and name


class Peer(NamedTuple):
    """The other end of a client's connection. The routing graph has no box for it."""

    name: str

    @property
    def kind(self) -> str:
        return "server"

    @property
    def id(self) -> Id:
        return self.kind, self.name

    @property
    def lines(self) -> tuple[Line, ...]:
        return (Line(self.name, TextStyle.TITLE),)


Lane = GraphNode | Peer
PEERS = (Peer("proxy"), Peer("broker"))


def lanes_of(ids: Sequence[Id], rows: Rows) -> list[Lane]:
    """Return the lanes in the order in which the message meets them. The peers stand next to the publisher."""
    nodes = (_node(kind, name, rows) for kind, name in ids if isinstance(kind, NodeKind))
    first, *others = captioned(Graph.of("", nodes, ()), live=False, fold=False).node_records()
    return [first, *(peer for peer in PEERS if peer.id in ids), *others]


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
