"""What each box of the player shows below its name, and so how large the box is. `js/gauges.js` fills the rows in.

A box has only the rows that its run needs: a queue that never drops a message has no row for drops.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Flag
from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.geometry import TIP, Box, PlacedNode
from rabbitsim.render.diagram.graph import Graph, GraphNode, Line, NodeKind, NodeState, TextStyle
from rabbitsim.render.diagram.themes import FONTS
from rabbitsim.render.player.detail import FULL, Detail, slots_of
from rabbitsim.text import plural

# Lengths, in the units of the layout.
LINE, CHIP_HEIGHT, GAP, BAR, PADDING, SLATS = 13.5, 16, 2, 3, 4, 9
CELL_LINE = CHIP_HEIGHT + GAP
TEXT = FONTS[TextStyle.QUIET].size  # no text in the picture is smaller
SIDES = {  # the space to the left and to the right of a box's text
    NodeKind.PUBLISHER: (6, TIP),
    NodeKind.EXCHANGE: (TIP, TIP),
    NodeKind.QUEUE: (5, 3 + SLATS),
    NodeKind.CONSUMER: (8, 8),
    NodeKind.LOST: (7, 7),
}
AUTO_ACK_CELLS = 3
GROWING_COUNT = 99  # the count that a run by hand has room for at its start


class Row(NamedTuple):
    """A row of a box. The count of `what` takes the place of {} in the text. Other texts only give the row's width."""

    shows: str  # "count", "trouble", "cells", "bar", "slots", "load" or "activity"
    what: str = ""  # the place or the event that is counted
    text: str = ""
    cells: int = 0  # how many messages fit at the right of the text
    height: float = LINE
    most: int = 0  # the largest count, if a limit is known


class Boxes:
    def __init__(self, rows: Rows, growing: bool) -> None:
        """With `growing`, boxes also get the rows that future events may need, so that no box moves later."""
        self._growing, self.has_handlers = growing, rows.run.shows(Place.HANDLING)
        self._totals = Counter[tuple[NodeKind, str, str]]()  # by a box's kind and name: how often something happens
        for fact, count in rows.counts:
            happened: list[str] = [fact.kind, *(move.target for move in fact.moves)]
            for box in (NodeKind.QUEUE, fact.queue), (NodeKind.CONSUMER, fact.client):
                for what in set(happened):
                    self._totals[*box, what] += count
                if fact.detail is Flag.AUTO_ACK:
                    self._totals[*box, Place.UNACKED] -= count
        self._most = max(len(rows.due), GROWING_COUNT if growing else 1)
        digits = len(str(min(self._most, 9999)))
        self.chip = round(max(21, font_metrics.width("8" * digits, TextStyle.QUIET) + 5)) + 4 * (self._most > 9999)

    def places(self) -> list[Place]:
        """Return the places in which this run shows messages."""
        used = {what for (_, _, what), count in self._totals.items() if count > 0}
        used |= {Place.READY, Place.IN_FLIGHT, *([Place.UNACKED] if self._growing else [])}
        in_queues = Place.READY, Place.UNACKED, Place.DELAYED, Place.HELD
        return [place for place in (*in_queues, Place.IN_FLIGHT, Place.BUFFERED, Place.HANDLING) if place in used]

    def sized(self, node: GraphNode, lines: tuple[Line, ...], rows: list[Row], vhost: str) -> PlacedNode:
        """Return the node with its size worked out, and its top left corner at the origin."""
        text_width, text_height = font_metrics.extent(lines)
        inner = max(text_width, 30, *(self._width(node, row) for row in rows))
        left, right = SIDES[node.kind]
        room = Box(left, PADDING + text_height, inner, sum(row.height for row in rows))
        box = Box(0, 0, left + inner + right, room.bottom + PADDING)
        return PlacedNode(node.kind, tuple(each.name for each in node.unfolded), vhost, box, lines, room, node.state)

    def rows(self, graph: Graph, node: GraphNode, detail: Detail) -> list[Row]:
        edges = [*graph.edge_records([node.id]), *graph.edges_into(node.id)]
        subscriptions = [each for edge in edges for each in edge.subscriptions]
        match node.kind:
            case NodeKind.PUBLISHER:
                return [Row("count", "sent", "{} sent")]
            case NodeKind.LOST:  # an unroutable message may have been returned, so the count does not call it lost
                return [Row("count", "lost", "{} msgs")]
            case NodeKind.QUEUE if node.state is NodeState.REAL:
                return list(self._queue_rows(node, subscriptions, detail))
            case NodeKind.CONSUMER:
                return list(self._consumer_rows(node, subscriptions, detail))
        return []

    def _total(self, node: GraphNode, what: str) -> int:
        return sum(self._totals[node.kind, each.name, what] for each in node.unfolded)

    def _holds_unacked(self, node: GraphNode, subscriptions: list[Subscription]) -> bool:
        expected = self._growing and any(not each.auto_ack for each in subscriptions)
        return expected or self._total(node, Place.UNACKED) > 0

    def _queue_rows(self, node: GraphNode, subscriptions: list[Subscription], detail: Detail) -> Iterator[Row]:
        ready = Row("count", Place.READY, "{} stored" if node.is_stream else "{} ready")
        cells = detail.cells if detail.has_settings or not node.takes_replies else 0  # a reply never waits long
        if cells and detail.is_low:
            yield ready._replace(shows="cells", cells=cells, height=CELL_LINE)
        elif cells:
            yield Row("cells", Place.READY, cells=cells, height=CELL_LINE)
            yield Row("bar", Place.READY, cells=cells, height=BAR)
            yield ready
        else:
            yield ready
        places = [place for place in (Place.DELAYED, Place.HELD) if self._total(node, place)]
        if not detail.is_low and self._holds_unacked(node, subscriptions):
            places.append(Place.UNACKED)
        for place in places:
            row = Row("count", place, f"{{}} {place}", most=slots_of(subscriptions) if place is Place.UNACKED else 0)
            yield row._replace(cells=3, height=CELL_LINE) if detail is FULL else row
        if self._total(node, Kind.DROPPED):
            yield Row("trouble", Kind.DROPPED, "{} dropped")
        may_dead_letter = self._growing and node.queue and "dead-letter-exchange" in node.queue.settings
        if not detail.is_low and (may_dead_letter or self._total(node, Kind.DEAD_LETTERED)):
            yield Row("trouble", Kind.DEAD_LETTERED, "{} dead-lettered")

    def _consumer_rows(self, node: GraphNode, subscriptions: list[Subscription], detail: Detail) -> Iterator[Row]:
        holds_unacked, slots = self._holds_unacked(node, subscriptions), slots_of(subscriptions)
        done = Row("count", Place.DONE, "{} done" if self.has_handlers else "{} acked")
        # A handler may go on with a message that the broker took back, so there is one cell more than slots.
        wanted = slots + 1 if slots else detail.cells if holds_unacked else AUTO_ACK_CELLS * self.has_handlers
        cells = min(detail.cells, wanted)
        if cells and detail.is_low:
            yield done._replace(shows="slots", cells=cells, height=CELL_LINE)
        else:
            if cells:  # a second line of cells is worth its room only if the two lines then show every slot
                yield Row(
                    "slots", cells=cells, height=CELL_LINE * (2 if detail is FULL and cells < slots <= 2 * cells else 1)
                )
            if holds_unacked and detail.has_prefetch_on_arrows:
                yield Row("load", text=f"{slots:,} of {plural(slots, 'slot')} used" if slots else "{} unacked")
            if detail is FULL and self.has_handlers and slots > 1:
                yield Row("activity", text=f"{len(node.unfolded):,} working, {slots:,} buffered")
            yield done
        if self._total(node, Place.INBOX):
            yield Row("count", Place.INBOX, "{} in inbox")
        if self._total(node, Place.DEAD_LETTERS_TABLE):
            yield Row("trouble", Place.DEAD_LETTERS_TABLE, "{} parked")

    def _width(self, node: GraphNode, row: Row) -> float:
        """Return the width of a row with the largest number that it can show."""
        most = row.most or self._most
        if row.shows == "trouble":
            most = max(self._total(node, row.what), GROWING_COUNT * self._growing)
        cells = row.cells * (self.chip + GAP)
        if row.text and row.cells and most > 99:
            cells += 3 * GAP  # the cell that counts the other messages is wider
        return font_metrics.width(row.text.format(f"{most:,}"), TextStyle.QUIET) + cells
