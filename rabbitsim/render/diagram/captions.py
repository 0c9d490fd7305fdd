"""The lines of text on each node and edge. Every format shows the same ones."""

import re
from typing import Any, NamedTuple

from rabbitsim.render.diagram.graph import Graph
from rabbitsim.text import printable

WIDEST_NAME, WIDEST_DETAILS, WIDEST_LABEL = 34, 32, 44  # characters, before a line is broken
MOST_LABELS, MOST_MEMBERS, MOST_NAMED_PATHS = 4, 6, 4
PATH_NAMES = {"dead-letter": "dead letters", "alternate": "no match", "reply": "reply", "shovel": "shovel"}


class Line(NamedTuple):
    text: str
    style: str  # title, member, detail, key, note, count or missed


def _wrapped(text: str, style: str, width: int) -> list[Line]:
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


def _joined(phrases: list[str], style: str, width: int) -> list[Line]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + len(phrase) + 3 <= width:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return [piece for line in lines for piece in _wrapped(line, style, width)]


def _first_few(texts: tuple[str, ...], style: str, most: int, width: int) -> list[Line]:
    shown = texts if len(texts) <= most + 1 else texts[:most]
    lines = [line for text in shown for line in _wrapped(text, style, width)]
    return lines + [Line(f"and {len(texts) - most:,} more", "note")] * (len(shown) < len(texts))


def _listing(names: tuple[str, ...]) -> list[Line]:
    lines: list[str] = []
    for shown, name in enumerate(map(printable, names)):
        if lines and len(lines[-1]) + len(name) + 2 <= WIDEST_LABEL:
            lines[-1] += f", {name}"
        elif len(lines) < MOST_MEMBERS:
            lines.append(name)
        else:
            return [*_listing(names[:shown]), Line(f"and {len(names) - shown:,} more", "note")]
    return [piece for line in lines for piece in _wrapped(line, "member", WIDEST_LABEL)]


def node_lines(node: dict[str, Any], live: bool) -> list[Line]:
    kind, members, counts = node["kind"], node.get("members", ()), node["counts"]
    title = "direct reply-to" if node["state"] == "pseudo" else node.get("title", node["name"] or "(default)")
    words = list(node["details"])
    many = f"{len(members):,} {'reply ' * node.get('reply', False)}{kind}s"
    lines = _wrapped(title or many, "title", WIDEST_NAME)
    if members and title and node["state"] != "pseudo":
        words.insert(0, many)
    lines += _listing(node.get("differences", ()))
    lines += _joined(words, "detail", max(WIDEST_DETAILS, len(lines[0].text)))
    waiting = [f"{count:,} {what}" for what, count in counts.items() if count]
    if "stream" in node["details"]:
        waiting = [each.replace("ready", "stored") for each in waiting]
    if live and is_gauged(node) and not (counts["ready"] or counts["unacked"]):
        waiting.insert(0, "empty")
    return lines + _joined(waiting, "count", WIDEST_DETAILS + 8)


def is_gauged(node: dict[str, Any]) -> bool:
    """Whether a live picture shows it filling."""
    return node["kind"] == "queue" and not node["state"] and bool(node["counts"])


def edge_lines(edge: dict[str, Any], live: bool, path: str, most: int) -> list[Line]:
    missed = edge.get("missed", ())
    lines = _first_few(tuple(label for label in edge["labels"] if label not in missed), "key", most, WIDEST_LABEL)
    lines += _first_few(missed, "missed", most, WIDEST_LABEL)
    if path:
        lines.insert(0, Line(path, "note"))
    count = edge["messages"]
    if count or (count == 0 and not live):
        unit = "delivered" if edge["kind"] == "consume" else f"msg{'s' * (count != 1)}"  # some more than once
        lines.append(Line(f"{count:,} {unit}", "count"))
    return lines


def captioned(graph: Graph, *, live: bool, fold: bool) -> Graph:
    """A copy in which every node and edge has `lines`."""
    graph = graph.copy()
    for _, node in graph.nodes(data=True):
        node["lines"] = node_lines(node, live)
    kinds = [kind for _, _, kind in graph.edges(keys=True)]
    named = {kind for kind in PATH_NAMES if kinds.count(kind) <= MOST_NAMED_PATHS}  # for more, the legend does
    for source, _, edge in graph.edges(data=True):
        path = PATH_NAMES[edge["kind"]] if edge["kind"] in named else ""
        details = graph.nodes[source]["details"]
        unread = all(kind != "consume" for _, _, kind in graph.out_edges(source, keys=True))
        # A definitions file names no consumers, so there every queue would seem unread.
        if (
            path == PATH_NAMES["dead-letter"]
            and "consume" in kinds
            and unread
            and any(each.startswith("TTL") for each in details)
        ):
            path = "after the TTL"  # a wait queue, whose arrow would otherwise read like the one that leads to it
        edge["lines"] = edge_lines(edge, live, path, MOST_LABELS if fold else len(edge["labels"]))
    return graph
