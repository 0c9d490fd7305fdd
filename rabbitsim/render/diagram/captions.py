"""The lines of text on each node and edge. Every format shows the same ones."""

import re
from collections import Counter
from dataclasses import replace

from rabbitsim.render.diagram.graph import (
    Change,
    Counts,
    EdgeKind,
    Graph,
    GraphEdge,
    GraphNode,
    Label,
    Line,
    NodeKind,
    NodeState,
    TextStyle,
)
from rabbitsim.text import plural, printable

WIDEST_NAME, WIDEST_DETAILS, WIDEST_LABEL = 34, 32, 44  # characters, before a line is broken
WIDEST_TITLE = 60
MOST_LABELS = 4  # on one edge
MOST_MEMBER_LINES = 6
MOST_NAMED_PATHS = 4  # edges of one kind. If there are more, only the legend names the kind
SIGNS = {Change.ADDED: "+", Change.REMOVED: "−", Change.CHANGED: "~"}
PATH_NAMES = {
    EdgeKind.DEAD_LETTER: "dead letters",
    EdgeKind.ALTERNATE: "no match",
    EdgeKind.REPLY: "reply",
    EdgeKind.SHOVEL: "shovel",
}


def captioned(graph: Graph, *, live: bool, fold: bool) -> Graph:
    """A copy of the graph in which every node and edge has its `lines`."""
    kinds = Counter(edge.kind for edge in graph.edge_records())
    read = {edge.source for edge in graph.edge_records() if edge.kind is EdgeKind.CONSUME}

    def path_name(edge: GraphEdge) -> list[Line]:
        if edge.kind not in PATH_NAMES or kinds[edge.kind] > MOST_NAMED_PATHS:
            return []
        # A wait queue has a TTL and no consumer. That can be told only where consumers are known at all, and a
        # definitions file names none.
        is_unread = bool(read) and edge.source not in read
        if edge.kind is EdgeKind.DEAD_LETTER and is_unread and graph.record(edge.source).has_ttl:
            return [Line("after the TTL", TextStyle.NOTE)]
        return [Line(PATH_NAMES[edge.kind], TextStyle.PATH)]

    nodes = (replace(node, lines=tuple(_node_lines(node, live))) for node in graph.node_records())
    edges = (replace(edge, lines=(*path_name(edge), *_edge_lines(edge, live, fold))) for edge in graph.edge_records())
    return Graph.of(graph.vhost, nodes, edges)


def live_counts(node: GraphNode) -> Counts | None:
    """The counts by which a live picture shows a queue filling. Other nodes have none."""
    return node.counts if node.kind is NodeKind.QUEUE and node.state is NodeState.REAL else None


def _node_lines(node: GraphNode, live: bool) -> list[Line]:
    title, words = node.title, list(node.details)
    if node.state is NodeState.PSEUDO:
        title = "direct reply-to"
    elif node.members:
        how_many = plural(len(node.members), f"reply {node.kind}" if node.takes_replies else node.kind)
        if title:
            words.insert(0, how_many)
        else:
            title = how_many
    lines = wrapped(title, TextStyle.TITLE, WIDEST_NAME) + _listing(node.differences)
    lines += _joined(words, TextStyle.DETAIL, max(WIDEST_DETAILS, len(lines[0].text)))
    if node.change:
        lines += _signed([Label(node.change, change=node.change), *node.amendments])
    ready, unacked, dropped, delayed = node.counts or Counts()
    counts = {
        "stored" if node.is_stream else "ready": ready,
        "delayed": delayed,
        "unacked": unacked,
        "dropped": dropped,
    }
    waiting = [f"{count:,} {what}" for what, count in counts.items() if count]
    if live and live_counts(node) is not None and not (ready or delayed or unacked):
        waiting.insert(0, "empty")
    return lines + _joined(waiting, TextStyle.COUNT, WIDEST_DETAILS + 8)


def _edge_lines(edge: GraphEdge, live: bool, fold: bool) -> list[Line]:
    most = MOST_LABELS if fold else len(edge.labels)
    lines = _first_few([label for label in edge.labels if not (label.missed or label.change)], TextStyle.KEY, most)
    if edge.change:
        # On an arrow, a minus alone would pass for a piece of the line.
        changed = [label._replace(text=f"{label.change}: {label.text}") for label in edge.labels if label.change]
        lines += _signed(changed or [Label(edge.change, change=edge.change)])
    lines += _first_few([label for label in edge.labels if label.missed], TextStyle.MISSED, most)
    count = edge.messages
    if count is not None and (count or not live):
        # A message may be delivered more than once, so deliveries are not called messages.
        text = f"{count:,} delivered" if edge.kind is EdgeKind.CONSUME else plural(count, "msg")
        lines.append(Line(text, TextStyle.COUNT))
    return lines


def _signed(labels: list[Label]) -> list[Line]:
    """A sign tells each change, so that colour is not needed."""
    lines = []
    for change in (Change.CHANGED, Change.REMOVED, Change.ADDED):
        signed = [Label(f"{SIGNS[change]} {label.text}") for label in labels if label.change is change]
        lines += _first_few(signed, TextStyle(change), 3 * MOST_LABELS)
    return lines


def heading(title: str, summary: str = "") -> list[Line]:
    """The lines above a picture."""
    lines = wrapped(title, TextStyle.HEADING, WIDEST_TITLE) if title else []
    return [*lines, Line(summary, TextStyle.MEMBER)] if summary else lines


def wrapped(text: str, style: TextStyle, width: int) -> list[Line]:
    """A name stays whole, and so searchable, unless it is very long. Then it breaks after a dot or the like."""
    text = printable(text)
    if len(text) <= width * 1.4:
        return [Line(text, style)]
    lines = [""]
    for piece in re.findall(rf"[^ ._:/-]{{1,{width}}}[ ._:/-]?|.", text):
        if len(lines[-1]) + len(piece) > width + 1:
            lines.append("")
        lines[-1] += piece
    return [Line(line, style) for line in (lines if len(lines) < 10 else [*lines[:8], "…"])]


def _joined(phrases: list[str], style: TextStyle, width: int) -> list[Line]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + len(phrase) + 3 <= width:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return [piece for line in lines for piece in wrapped(line, style, width)]


def _first_few(labels: list[Label], style: TextStyle, most: int) -> list[Line]:
    """One label over `most` is still shown, since "and 1 more" would take the same room."""
    if len(labels) > most + 1:
        return [*_first_few(labels[:most], style, most), Line(f"and {len(labels) - most:,} more", TextStyle.NOTE)]
    return [
        line._replace(bindings=label.bindings) for label in labels for line in wrapped(label.text, style, WIDEST_LABEL)
    ]


def _listing(names: tuple[str, ...]) -> list[Line]:
    lines: list[str] = []
    for shown, name in enumerate(map(printable, names)):
        if lines and len(lines[-1]) + len(name) + 2 <= WIDEST_LABEL:
            lines[-1] += f", {name}"
        elif len(lines) < MOST_MEMBER_LINES:
            lines.append(name)
        else:
            return [*_listing(names[:shown]), Line(f"and {len(names) - shown:,} more", TextStyle.NOTE)]
    return [piece for line in lines for piece in wrapped(line, TextStyle.MEMBER, WIDEST_LABEL)]
