"""The pictures of the pages. Each is laid out to be read in a column of 800 pixels, on a light or a dark page."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from rabbitsim.model.messaging import Messaging
from rabbitsim.render.diagram.captions import PRINTED, Limits
from rabbitsim.render.diagram.dead_letter_marks import with_marks
from rabbitsim.render.diagram.focus import partners_of
from rabbitsim.render.diagram.folding import CROWDED, ROOMY, fold_graph, fold_siblings
from rabbitsim.render.diagram.geometry import Spacing
from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, GraphNode, NodeKind
from rabbitsim.render.diagram.picture import Diagram
from rabbitsim.render.diagram.service_graph import one_service_graph, service_graph
from rabbitsim.render.diagram.service_map import ServiceMap
from rabbitsim.render.diagram.service_table import WIDEST
from rabbitsim.render.diagram.themes import ANY_PAGE
from rabbitsim.text import plural

MARKED = 3  # from this many dead-letter arrows to one place on, the queues are marked instead
SIBLINGS = 13  # this many boxes with the same neighbours become one. The page's tables name them all

# Each step makes a picture narrower: first by breaking long names into lines, and then by breaking routing keys too.
WHOLE_NAMES = Limits(named_paths=0)
BROKEN_NAMES = Limits(name=14, details=18, label=22, members=22, named_paths=0)
BROKEN_KEYS = BROKEN_NAMES._replace(name=11, label=12)
AIRY = Spacing(along=18, bend=3.2, across=10, is_one_column=True)  # has room between the columns for arrows that cross
TIGHT = AIRY._replace(along=16, bend=0.9)
TIGHT_MAP = ServiceMap.spacing._replace(across=5)
# The ways to draw a picture, in the order in which they are tried.
WAYS = (
    (WHOLE_NAMES, AIRY, "right"),
    (BROKEN_NAMES, AIRY, "right"),
    (BROKEN_NAMES, TIGHT, "right"),
    (WHOLE_NAMES, AIRY, "down"),
    (BROKEN_KEYS, TIGHT, "right"),
    (BROKEN_KEYS, TIGHT, "down"),
)
MAP_WAYS = (
    (PRINTED, ServiceMap.spacing),
    (Limits(name=14, labels=2), TIGHT_MAP),
    (Limits(name=14, labels=2, label=11), TIGHT_MAP),
)


class _PageDiagram(Diagram):
    def _simplified(self, graph: Graph) -> Graph:
        graph = fold_siblings(graph, SIBLINGS)
        return with_marks(fold_graph(graph) if len(graph) > ROOMY else graph, MARKED)


class _Table(ServiceMap):
    is_table = True


def _fitted(graphs: Sequence[Graph]) -> Diagram:
    """Return the first way to draw the graphs that fits the column, or else the narrowest way."""
    pictures = [
        _PageDiagram(graphs, theme=ANY_PAGE, direction=direction, limits=limits, spacing=spacing)
        for limits, spacing, direction in WAYS
    ]
    fitting = (each for each in pictures if each.layout.width <= WIDEST)
    return next(fitting, None) or min(pictures, key=lambda each: each.layout.width)


def map_picture(messaging: Messaging) -> ServiceMap:
    graphs = [service_graph(messaging)]
    for (limits, spacing), direction in product(MAP_WAYS, ("right", "down")):
        picture = ServiceMap(graphs, theme=ANY_PAGE, direction=direction, limits=limits, spacing=spacing)
        if picture.is_table or picture.layout.width <= WIDEST:
            return picture
    return _Table(graphs, theme=ANY_PAGE) if graphs[0].number_of_edges() else picture


def service_picture(messaging: Messaging, service: str) -> Diagram:
    return _fitted([one_service_graph(messaging, service)])


def exchange_picture(graph: Graph, name: str) -> Diagram:
    """Return an exchange with its direct neighbours, as `graph` has them."""
    part = partners_of(graph, {(NodeKind.EXCHANGE, name)})
    return _fitted([Graph.of("/", part.node_records(), part.edge_records())])  # the page's text names the vhost


def overview_picture(graphs: Sequence[Graph]) -> Diagram | None:
    """Return the whole routing graph if that can be read, or else only its exchanges. Too many exchanges give None."""
    for each in (graphs, [_exchanges_only(graph) for graph in graphs]):
        if 0 < sum(map(len, each)) <= CROWDED and (picture := _fitted(each)).layout.width <= WIDEST:
            return picture
    return None


def _exchanges_only(graph: Graph) -> Graph:
    """Return the exchanges, each with one box for all its queues."""
    nodes = [node for node in graph.node_records() if node.kind is NodeKind.EXCHANGE]
    edges = graph.edge_records()
    counts = Counter(
        edge.source for edge in edges if edge.kind is EdgeKind.BINDING and edge.target[0] is NodeKind.QUEUE
    )
    between = [edge for edge in edges if edge.source[0] is edge.target[0] is NodeKind.EXCHANGE]
    for source, count in counts.items():
        nodes.append(GraphNode(NodeKind.QUEUE, source[1], plural(count, "queue"), stays_apart=True))
        between.append(GraphEdge(source, nodes[-1].id, EdgeKind.BINDING))
    return Graph.of(graph.vhost, nodes, between)
