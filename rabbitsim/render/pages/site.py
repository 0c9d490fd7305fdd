"""All pages and pictures of a topology, by their paths."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from rabbitsim.checksums import with_checksum
from rabbitsim.model.finding import Finding
from rabbitsim.model.messaging import Messaging
from rabbitsim.render.diagram.graph import EdgeKind, Graph, GraphEdge, GraphNode, NodeKind
from rabbitsim.render.diagram.picture import Diagram
from rabbitsim.render.pages import pictures
from rabbitsim.render.pages.exchange_page import exchange_page, queues_behind
from rabbitsim.render.pages.file_names import file_names
from rabbitsim.render.pages.index_page import index_page
from rabbitsim.render.pages.markdown import image
from rabbitsim.render.pages.service_page import service_page
from rabbitsim.render.pages.wording import Wording
from rabbitsim.text import natural

INDEX, MAP, OVERVIEW = "index.md", "service-map.svg", "overview.svg"
FOLDERS = SERVICES, EXCHANGES = "services", "exchanges"
ARROWS = (
    "An arrow means that one service's messages reach another. Its label has the routing keys with which they arrive."
)
DOTS = "A dot means that the messages of the row's service reach the column's service. A service's page has the keys."


def signature(path: str) -> bytes:
    """Return the comment that marks a file as part of a site. A copy under another name is thus someone's own file."""
    return f"<!-- rabbitsim docs: {re.sub('-+', '-', path)} -->".encode()


def site(messaging: Messaging, graphs: Sequence[Graph], findings: Sequence[Finding]) -> dict[str, bytes]:
    """`graphs` are the routing graphs of the vhosts that have no services. Those get a page for each exchange."""
    contents = {}
    for path, content in _files(messaging, graphs, findings):
        if isinstance(content, Diagram):
            data = content.to_svg().encode().replace(b"</svg>", signature(path) + b"\n</svg>")
        else:
            data = content.encode() + b"\n" + signature(path) + b"\n"
        contents[path] = with_checksum(data, PurePosixPath(path).suffix)
    return contents


def _files(
    messaging: Messaging, graphs: Sequence[Graph], findings: Sequence[Finding]
) -> Iterator[tuple[str, str | Diagram]]:
    services = file_names({name: name for name in sorted(messaging.services, key=natural)})
    words = Wording(messaging, {name: f"{SERVICES}/{stem}.md" for name, stem in services.items()}, {})
    by_vhost = {graph.vhost: _with_default_exchange(words, graph) for graph in sorted(graphs, key=lambda g: g.vhost)}
    exchanges = file_names(
        {
            (vhost, node.name): f"{'' if vhost == '/' else vhost} {node.name or 'default'}".strip()
            for vhost, graph in by_vhost.items()
            for node in graph.node_records()
            if node.kind is NodeKind.EXCHANGE and (node.exchange or not node.name)
        }
    )
    words = replace(words, exchange_pages={key: f"{EXCHANGES}/{stem}.md" for key, stem in exchanges.items()})

    section = []
    if services:
        yield MAP, (picture := pictures.map_picture(messaging))
        description = f"{picture.description}. The table of services below says who talks to whom."
        section = ["## Service map", DOTS if picture.is_table else ARROWS, image(description, MAP)]
    elif overview := pictures.overview_picture(sorted(graphs, key=lambda graph: graph.vhost)):
        yield OVERVIEW, overview
        section = ["## Overview", image("Diagram of the exchanges, and the queues that they route to.", OVERVIEW)]
    yield INDEX, index_page(replace(words, main_vhost=messaging.main_vhost()), section, findings)

    words = replace(words, root="../")
    for service, stem in services.items():
        yield f"{SERVICES}/{stem}.svg", pictures.service_picture(messaging, service)
        own_words = replace(words, main_vhost=messaging.main_vhost(service))
        yield f"{SERVICES}/{stem}.md", service_page(own_words, service, f"{stem}.svg")
    for (vhost, name), stem in exchanges.items():
        yield f"{EXCHANGES}/{stem}.svg", pictures.exchange_picture(by_vhost[vhost], name)
        yield f"{EXCHANGES}/{stem}.md", exchange_page(replace(words, main_vhost=vhost), vhost, name, f"{stem}.svg")


def _with_default_exchange(words: Wording, graph: Graph) -> Graph:
    """Return the graph with an edge from the default exchange to each queue that has no binding, so each has a page."""
    default = GraphNode(NodeKind.EXCHANGE, "", "(default)", ("by queue name",))
    queues = [(NodeKind.QUEUE, each.name) for each in queues_behind(words, graph.vhost, "")]
    edges = [GraphEdge(default.id, queue, EdgeKind.BINDING) for queue in queues]
    return Graph.of(graph.vhost, [*[default] * bool(edges), *graph.node_records()], [*edges, *graph.edge_records()])
