"""The lines of text on each node and edge. All file formats show the same lines."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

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
from rabbitsim.text import packed, plural, printable

WIDEST_TITLE = 60  # characters
SIGNS = {Change.ADDED: "+", Change.REMOVED: "−", Change.CHANGED: "~"}
PATH_NAMES = {
    EdgeKind.DEAD_LETTER: "dead letters",
    EdgeKind.ALTERNATE: "no match",
    EdgeKind.REPLY: "reply",
    EdgeKind.SHOVEL: "shovel",
    EdgeKind.FEDERATION: "federation",
    EdgeKind.DELAYED: "after a TTL",
    EdgeKind.POSSIBLE: "maybe",
}


class Limits(NamedTuple):
    """How much text a node or an edge gets. The widths are in characters, and a longer line is broken."""

    name: int = 34
    details: int = 32
    label: int = 44
    path: int = 44  # the name of an edge's kind
    members: int = 44  # the names in a folded node
    labels: int = 4  # how many labels an edge shows
    member_lines: int = 6
    named_paths: int = 4  # with more edges of one kind than this, only the legend names the kind


PRINTED = Limits()


def captioned(graph: Graph, *, live: bool, fold: bool, limits: Limits = PRINTED) -> Graph:
    """Return a copy of the graph in which every node and edge has its `lines`."""
    kinds = Counter(edge.kind for edge in graph.edge_records())
    consumed = {edge.source for edge in graph.edge_records() if edge.kind is EdgeKind.CONSUME}

    def path_name(edge: GraphEdge) -> list[Line]:
        if edge.kind not in PATH_NAMES or kinds[edge.kind] > limits.named_paths:
            return []
        # A wait queue has a TTL and no consumer. We can recognise such a queue only if the graph has consumers at all,
        # and a definitions file lists no consumers.
        has_no_consumer = bool(consumed) and edge.source not in consumed
        if edge.kind is EdgeKind.DEAD_LETTER and has_no_consumer and graph.record(edge.source).has_ttl:
            return wrapped("after the TTL", TextStyle.NOTE, limits.path)
        return wrapped(PATH_NAMES[edge.kind], TextStyle.PATH, limits.path)

    nodes = (replace(node, lines=tuple(_node_lines(node, live, limits))) for node in graph.node_records())
    edges = (
        replace(edge, lines=(*path_name(edge), *_edge_lines(edge, live, fold, limits))) for edge in graph.edge_records()
    )
    return Graph.of(graph.vhost, nodes, edges)


def live_counts(node: GraphNode) -> Counts | None:
    """Return the message counts that a live picture shows in a real queue, or None for any other node."""
    return node.counts if node.kind is NodeKind.QUEUE and node.state is NodeState.REAL else None


def _node_lines(node: GraphNode, live: bool, limits: Limits) -> list[Line]:
    title, phrases = node.title, list(node.details)
    if node.state is NodeState.PSEUDO:
        title = "direct reply-to"
    elif node.members:
        how_many = plural(len(node.members), f"reply {node.kind}" if node.takes_replies else node.kind)
        if title:
            phrases.insert(0, how_many)
        else:
            title = how_many
    lines = wrapped(title, TextStyle.TITLE, limits.name) + _name_lines(node.differences, limits)
    lines += _joined(phrases, TextStyle.DETAIL, max(limits.details, len(lines[0].text)))
    lines += _joined(list(node.marks), TextStyle.MARK, limits.details + 8)
    if node.change:
        lines += _signed([Label(node.change, change=node.change), *node.setting_changes])
    ready, unacked, dropped, delayed, held = node.counts or Counts()
    ready_name = "stored" if node.is_stream else "ready"
    counts = {ready_name: ready, "delayed": delayed, "unacked": unacked, "held": held, "dropped": dropped}
    waiting = [f"{count:,} {state}" for state, count in counts.items() if count]
    if live and live_counts(node) is not None and not (ready or delayed or unacked or held):
        waiting.insert(0, "empty")
    return lines + _joined(waiting, TextStyle.COUNT, limits.details + 8)


def _edge_lines(edge: GraphEdge, live: bool, fold: bool, limits: Limits) -> list[Line]:
    if not fold:
        limits = limits._replace(labels=len(edge.labels))
    lines = _label_lines([label for label in edge.labels if not (label.missed or label.change)], TextStyle.KEY, limits)
    if edge.change:
        # Beside an arrow, a minus sign alone would look like a piece of the line.
        changed = [label._replace(text=f"{label.change}: {label.text}") for label in edge.labels if label.change]
        lines += _signed(changed or [Label(edge.change, change=edge.change)])
    lines += _label_lines([label for label in edge.labels if label.missed], TextStyle.MISSED, limits)
    count = edge.messages
    if count is not None and (count or not live):
        # A message may be delivered more than once, so deliveries are not called messages.
        text = f"{count:,} delivered" if edge.kind is EdgeKind.CONSUME else plural(count, "msg")
        lines.append(Line(text, TextStyle.COUNT))
    return lines


def _signed(labels: list[Label]) -> list[Line]:
    """Return the changed labels as lines that start with a sign, so that a reader does not need colour."""
    lines = []
    for change in (Change.CHANGED, Change.REMOVED, Change.ADDED):
        signed = [Label(f"{SIGNS[change]} {label.text}") for label in labels if label.change is change]
        lines += _label_lines(signed, TextStyle(change), Limits(labels=3 * PRINTED.labels))
    return lines


def heading(title: str, summary: str = "") -> list[Line]:
    """Return the lines to show above a picture."""
    lines = wrapped(title, TextStyle.HEADING, WIDEST_TITLE) if title else []
    return [*lines, Line(summary, TextStyle.MEMBER)] if summary else lines


def wrapped(text: str, style: TextStyle, width: int) -> list[Line]:
    """Return the text as lines. Only a very long name is broken, at punctuation, so that names stay searchable."""
    text = printable(text)
    if len(text) <= width * 1.4:
        return [Line(text, style)]
    lines = packed(re.findall(rf"[^ ._:/-]{{1,{width}}}[ ._:/-]?|.", text), width + 1)
    return [Line(line, style) for line in (lines if len(lines) < 10 else [*lines[:8], "…"])]


def _joined(phrases: list[str], style: TextStyle, width: int) -> list[Line]:
    return [piece for line in packed(phrases, width, " · ") for piece in wrapped(line, style, width)]


def _label_lines(labels: list[Label], style: TextStyle, limits: Limits) -> list[Line]:
    """Return lines for the first labels. A single extra label is shown too: "and 1 more" is no shorter."""
    limit = limits.labels
    if len(labels) > limit + 1:
        return [*_label_lines(labels[:limit], style, limits), Line(f"and {len(labels) - limit:,} more", TextStyle.NOTE)]
    broken = [wrapped(label.text, style, limits.label) for label in labels]
    if 1 < len(labels) < sum(map(len, broken)):  # without bullets, each piece of a broken key would look like a key
        broken = [[first._replace(text=f"• {first.text}"), *rest] for first, *rest in broken]
    return [
        line._replace(bindings=label.bindings) for label, lines in zip(labels, broken, strict=True) for line in lines
    ]


def _name_lines(names: tuple[str, ...], limits: Limits) -> list[Line]:
    lines: list[str] = []
    for shown, name in enumerate(map(printable, names)):
        if lines and len(lines[-1]) + len(name) + 2 <= limits.members:
            lines[-1] += f", {name}"
        elif len(lines) < limits.member_lines:
            lines.append(name)
        else:
            return [*_name_lines(names[:shown], limits), Line(f"and {len(names) - shown:,} more", TextStyle.NOTE)]
    return [piece for line in lines for piece in wrapped(line, TextStyle.MEMBER, limits.members)]
