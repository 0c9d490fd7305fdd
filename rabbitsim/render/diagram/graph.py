"""The routing graph of one vhost: a networkx graph with a typed record on each node and edge.

A node's id is `(kind, name)`, so a queue and an exchange may share a name. An edge's key is its kind.
A record changes only while its graph is built. Focus, folding and captions each make a new graph.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx

from rabbitsim.grouping import grouped
from rabbitsim.model.topology import Binding, Exchange, Queue, Route, Subscription


class Word(StrEnum):
    """An enum whose members equal and print as their text, so that a networkx user can write `("queue", "tasks")`."""

    def __repr__(self) -> str:
        return repr(self.value)


class NodeKind(Word):
    PUBLISHER = "publisher"
    EXCHANGE = "exchange"
    QUEUE = "queue"
    CONSUMER = "consumer"
    SERVICE = "service"  # in a service map, which has one box for all that a service publishes and reads
    MARKED = "marked"  # stands for the queues that share a dead-letter exchange. It is named after that exchange
    LOST = "lost"  # where unroutable messages end. The node is named after the last exchange that they reached
    SERVER = "server"  # in a sequence diagram: the broker or a proxy, with which a client makes its handshake


SIGNS = (NodeKind.MARKED, NodeKind.LOST)  # these nodes explain the picture, and are no part of the topology


class EdgeKind(Word):
    PUBLISH = "publish"
    BINDING = "binding"
    CONSUME = "consume"
    DEAD_LETTER = "dead-letter"
    ALTERNATE = "alternate"
    REPLY = "reply"
    SHOVEL = "shovel"
    FEDERATION = "federation"
    DELAYED = "delayed"  # in a service map: through a queue in which the messages wait for their TTL
    POSSIBLE = "possible"  # in a service map: the key alone does not decide whether a message arrives
    LOST = "lost"


class NodeState(Word):
    REAL = ""
    MISSING = "missing"  # the topology refers to the node, but does not define it
    ELSEWHERE = "elsewhere"  # the far end of a shovel
    PSEUDO = "pseudo"  # direct reply-to, which has no queue


class Emphasis(Word):
    PLAIN = ""
    LIT = "lit"
    DIM = "dim"


class Change(Word):
    """How a node, an edge or a label differs between two versions of a topology."""

    NONE = ""
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


class TextStyle(Word):
    HEADING = "heading"  # the heading of the whole picture
    TITLE = "title"
    MEMBER = "member"  # names in a folded node
    DETAIL = "detail"
    PATH = "path"  # the name of an edge's kind
    KEY = "key"
    MISSED = "missed"  # a key that did not match
    NOTE = "note"
    MARK = "mark"  # on a queue, in place of the arrow to its dead-letter exchange
    QUIET = "quiet"  # in a player: a detail, a note or a path, as large as a key
    COUNT = "count"
    CELL = "cell"
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


Id = tuple[NodeKind, str]
Hop = tuple[Id, Id]  # a source and a target


class Line(NamedTuple):
    """One line of text on a node or an edge."""

    text: str
    style: TextStyle
    bindings: tuple[Binding, ...] = ()  # the bindings that the line describes


class Label(NamedTuple):
    """A routing key, header condition or prefetch on an edge, before it is broken into lines."""

    text: str
    bindings: tuple[Binding, ...] = ()  # the bindings that the label describes
    missed: bool = False  # in the picture of a route: none of these bindings matched
    change: Change = Change.NONE


class Counts(NamedTuple):
    ready: int = 0  # for a stream, all the messages that it stores
    unacked: int = 0
    dropped: int = 0
    delayed: int = 0
    held: int = 0  # by a delayed exchange, or as dead letters


@dataclass
class GraphNode:
    kind: NodeKind
    name: str
    title: str  # the name as it is shown. It is empty for folded names that have nothing in common
    details: tuple[str, ...] = ()  # type and settings, a few words each
    state: NodeState = NodeState.REAL
    queue: Queue | None = None
    exchange: Exchange | None = None
    replica_of: str | None = None
    takes_replies: bool = False
    stays_apart: bool = False  # if true, the node is never folded
    counts: Counts | None = None  # None in a picture without traffic
    bodies: Sequence[tuple[str, bool]] = ()  # for a live queue, head first: (message body, whether it is unacked)
    emphasis: Emphasis = Emphasis.PLAIN
    members: tuple["GraphNode", ...] = ()  # the nodes that were folded into this one
    differences: tuple[str, ...] = ()  # the parts of the members' names that the title leaves out
    change: Change = Change.NONE
    setting_changes: tuple[Label, ...] = ()  # the settings that a changed node has lost and gained
    marks: tuple[str, ...] = ()  # where a queue's dead letters go, if no arrow of its own shows that
    lines: tuple[Line, ...] = ()

    @property
    def id(self) -> Id:
        return self.kind, self.name

    @property
    def unfolded(self) -> tuple["GraphNode", ...]:
        return self.members or (self,)

    @property
    def is_stream(self) -> bool:
        return all(node.queue and node.queue.type == "stream" for node in self.unfolded)

    @property
    def retry_delay(self) -> int | None:
        """Return the TTL in milliseconds if the node is a queue that dead-letters its expired messages, else None."""
        settings = self.queue.settings if self.queue else {}
        return settings.get("message-ttl") if "dead-letter-exchange" in settings else None

    @property
    def has_ttl(self) -> bool:
        """Return whether the node is a queue with a message TTL, or a fold of queues that all have the same TTL."""
        ttls = [node.queue.settings.get("message-ttl") if node.queue else None for node in self.unfolded]
        return all(ttl is not None and ttl == ttls[0] for ttl in ttls)


@dataclass
class GraphEdge:
    source: Id
    target: Id
    kind: EdgeKind
    labels: list[Label] = field(default_factory=list)
    messages: int | None = None  # how many messages took this edge. None in a picture without traffic
    bindings: list[Binding] = field(default_factory=list)
    subscriptions: list[Subscription] = field(default_factory=list)
    onward: set[Hop] | None = None  # the hops that its messages take next. None if that depends on the message
    emphasis: Emphasis = Emphasis.PLAIN
    change: Change = Change.NONE
    lines: tuple[Line, ...] = ()

    @property
    def hop(self) -> Hop:
        return self.source, self.target


if TYPE_CHECKING:
    _MultiDiGraph = nx.MultiDiGraph[Id]
else:
    _MultiDiGraph = nx.MultiDiGraph


class Graph(_MultiDiGraph):
    @classmethod
    def of(cls, vhost: str, nodes: Iterable[GraphNode], edges: Iterable[GraphEdge]) -> "Graph":
        """Build a graph. An edge is left out unless both its ends are among the nodes."""
        graph = cls(vhost=vhost)
        graph.add_nodes_from((node.id, {"record": node}) for node in nodes)
        for edge in edges:
            if edge.source in graph and edge.target in graph:
                graph.add_edge(edge.source, edge.target, edge.kind, record=edge)
        return graph

    @property
    def vhost(self) -> str:
        return str(self.graph["vhost"])

    def record(self, id: Id) -> GraphNode:
        node: GraphNode = self.nodes[id]["record"]
        return node

    def node_records(self) -> list[GraphNode]:
        return [self.record(id) for id in self]

    def edge_records(self, sources: Iterable[Id] | None = None) -> list[GraphEdge]:
        """Return the edges that leave the nodes in `sources`, or all edges by default."""
        return [data["record"] for _, _, data in self.out_edges(sources, data=True)]

    def edges_into(self, target: Id) -> list[GraphEdge]:
        return [data["record"] for _, _, data in self.in_edges([target], data=True)]


def to_networkx(graphs: Sequence[Graph]) -> "nx.MultiDiGraph[Any]":
    """Return one plain networkx graph, with record fields as attributes. With several vhosts, ids end in the vhost."""
    whole: nx.MultiDiGraph[Any] = nx.MultiDiGraph(**graphs[0].graph) if len(graphs) == 1 else nx.MultiDiGraph()
    for graph in graphs:
        ids = {id: id if len(graphs) == 1 else (*id, graph.vhost) for id in graph}
        for node in graph.node_records():
            shown = ("kind", "name", "details", "state", "queue", "exchange", "replica_of", "change")
            counts = node.counts._asdict() if node.counts else {}
            whole.add_node(ids[node.id], counts=counts, **{name: getattr(node, name) for name in shown})
        for edge in graph.edge_records():
            whole.add_edge(
                ids[edge.source],
                ids[edge.target],
                edge.kind,
                kind=edge.kind,
                labels=tuple(label.text for label in edge.labels),
                messages=edge.messages,
                change=edge.change,
                bindings=tuple(edge.bindings),
                subscriptions=tuple(edge.subscriptions),
            )
    return whole


def needs_frames(graphs: Sequence[Graph]) -> bool:
    """Return whether a picture must show which vhost each part is in."""
    return len(graphs) > 1 or any(graph.vhost != "/" for graph in graphs)


def joined_label(text: str, labels: Sequence[Label]) -> Label:
    """Return one label that stands for all of `labels`."""
    bindings = tuple(binding for label in labels for binding in label.bindings)
    return Label(text, bindings, all(label.missed for label in labels), labels[0].change)


def distinct_labels(labels: Iterable[Label]) -> list[Label]:
    """Return the labels, with labels that have the same text and change merged into one."""
    by_text = grouped(((label.text, label.change), label) for label in labels)
    return [joined_label(text, same) for (text, _), same in by_text.items()]


def hops_of(routes: Iterable[Route]) -> set[Hop]:
    """Return the hops that these routes take from one exchange to the next, and to their queues."""
    taken: set[Hop] = set()
    for visit in (visit for route in routes for visit in route.visits):
        source = NodeKind.EXCHANGE, visit.exchange.name
        for binding in visit.matched:
            taken.add((source, (NodeKind.EXCHANGE if binding.to_exchange else NodeKind.QUEUE, binding.destination)))
        if visit.alternate is not None:
            taken.add((source, (NodeKind.EXCHANGE, visit.alternate)))
    return taken
