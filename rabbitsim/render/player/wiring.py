"""The wiring: a second picture of a run, in which each client is joined to the broker by its connection.

Only a run in which channels flap or leak has a wiring. Publishers are at the left of the broker, and consumers at the
right. Each group of clients has a lane. `js/wires.js` draws what changes in the lanes.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rabbitsim.analysis import churn, handshakes
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.series import cores_in_use, rate_edges
from rabbitsim.model.handshake import AFTER_PUBLISH, RoundTrip
from rabbitsim.model.trace import MICROSECOND
from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.geometry import Box, PlacedNode
from rabbitsim.render.diagram.graph import Emphasis, Line, NodeKind, TextStyle
from rabbitsim.render.diagram.scene import Mark, Shape, node_marks, rounded, stacked
from rabbitsim.render.diagram.themes import Theme, mix
from rabbitsim.render.player.boxes import LINE, PADDING, SIDES
from rabbitsim.render.player.moves import Json, name_of
from rabbitsim.render.player.names import short_names
from rabbitsim.render.player.styles import drawn
from rabbitsim.text import plural, printable

MAX_LANES = 5  # on each side of the broker. If there are more groups, the last lane holds the rest
# Lengths, in the units of the layout.
PITCH, CLIENT_HEIGHT, BEAD = 44, 35, 7
BROKER_HEIGHT = 112  # at least
PROXY_WIDTH, PROXY_HEIGHT, PROXY_AT = 42, 24, 0.55


class Form(NamedTuple):
    """How much room a layout gives to its parts."""

    name: int  # characters
    left: float  # the length of a publisher's wire
    right: float  # the length of a consumer's wire. With 0, the consumers are left out
    broker: float = 112  # its width
    is_small: bool = False  # a client has only its name in plain text, and its beads


# A page takes the first of these forms that fits.
FORMS = (
    Form(24, 335, 115),
    Form(18, 230, 100),
    Form(18, 290, 0),
    Form(18, 200, 0),
    Form(15, 92, 0, broker=94, is_small=True),
)


class Lane(NamedTuple):
    kind: NodeKind
    title: str
    clients: list[str]
    trips: list[RoundTrip]  # those of one publish, in order
    is_simulated: bool

    @property
    def replicas(self) -> str:
        """One real program may have had many names, so only simulated clients are counted."""
        return f" ×{len(self.clients):,}" if self.is_simulated and len(self.clients) > 1 else ""

    @property
    def summary(self) -> str:
        return plural(len(self.trips), "round trip") if self.trips else "no handshake"


def wiring(rows: Rows) -> Json | None:
    if not churn.has_churn(rows):
        return None
    lanes = list(_lanes(rows))
    return {
        "lanes": [_described(lane, rows) for lane in lanes],
        "layouts": [_layout(lanes, form) for form in FORMS],
        "cpu": _cpu(rows),
        "bead": BEAD,
    }


def _lanes(rows: Rows) -> Iterator[Lane]:
    trips, is_simulated = handshakes.trips_by_group(rows), bool(rows.run.clients)
    for kind, groups in zip((NodeKind.PUBLISHER, NodeKind.CONSUMER), churn.client_groups(rows), strict=True):
        lanes = [Lane(kind, name, clients, trips.get(name, []), is_simulated) for name, clients in groups.items()]
        if len(lanes) > MAX_LANES:
            opened = churn.channels_opened(rows)
            by_churn = sorted(lanes, key=lambda lane: -sum(opened[name] - 1 for name in lane.clients))
            others = by_churn[MAX_LANES - 1 :]
            lanes = [lane for lane in lanes if lane not in others]
            lanes.append(Lane(kind, "others", [name for lane in others for name in lane.clients], [], is_simulated))
        yield from lanes


def _described(lane: Lane, rows: Rows) -> Json:
    flaps = handshakes.trips_by_group(rows).keys() & map(rows.group_of, lane.clients)
    is_known = lane.kind is NodeKind.PUBLISHER and lane.is_simulated and (lane.trips or not flaps)
    return {
        "kind": lane.kind,
        "names": [name_of(lane.kind, name) for name in lane.clients],
        "tooltip": printable(f"{lane.kind} {lane.title}"),
        "trips": [{"name": trip.name, "isLocal": trip.with_proxy} for trip in lane.trips],
        "publishAt": sum(trip.name not in AFTER_PUBLISH for trip in lane.trips),
        "summary": lane.summary if is_known else "",  # the broker does not record a real client's round trips
    }


def _cpu(rows: Rows) -> Json | None:
    """Return the percentage of the broker's cores that is in use, in the same periods as the chart of the CPU."""
    if not (rows.run.cpu and rows.run.end):
        return None
    edges = rate_edges(rows)
    shares = cores_in_use(rows.run.cpu, edges) / rows.run.cpu.cores
    return {"period": int(edges[1]) / MICROSECOND, "percents": [round(100 * min(s, 1)) for s in shares]}


def _layout(lanes: list[Lane], form: Form) -> Json:
    titles = short_names([lane.title for lane in lanes], form.name, 1)
    nodes = [_client(lane, titles[lane.title], form) for lane in lanes]
    left = [node for node in nodes if node.kind is NodeKind.PUBLISHER]
    right = [node for node in nodes if node.kind is NodeKind.CONSUMER and form.right]
    height = max(BROKER_HEIGHT, PITCH * max(len(left), len(right)) - (PITCH - CLIENT_HEIGHT))
    width = max((node.box.width for node in left), default=0)
    broker = Box(width + form.left, 0, form.broker, height)
    placed: list[Json] = []
    for side in (left, right):
        top = (height - PITCH * len(side) + PITCH - CLIENT_HEIGHT) / 2
        for index, node in enumerate(side):
            y = top + PITCH * index
            if side is left:
                node = node.widened(width).moved(0, y)
                wire = [node.box.right, broker.x]
            else:
                node = node.moved(broker.right + form.right, y)
                wire = [node.box.x, broker.right]
            placed.append(_placed(node, wire, lanes[len(placed)]))
    return {"lanes": placed, "broker": _plain_box("broker", broker, TextStyle.TITLE), "hasSummaries": not form.is_small}


def _client(lane: Lane, title: str, form: Form) -> PlacedNode:
    line = (
        Line(printable(title), TextStyle.MEMBER)
        if form.is_small
        else Line(printable(title) + lane.replicas, TextStyle.TITLE)
    )
    width, height = font_metrics.extent([line])
    if form.is_small:
        row = max(BEAD * (len(lane.trips) + 1), font_metrics.width("88,888 sent", TextStyle.QUIET))
    elif lane.kind is NodeKind.PUBLISHER:
        longest = f"{len(lane.trips)} of {len(lane.trips)} round trips" if lane.trips else lane.summary
        row = BEAD * (len(lane.trips) + 1) + 4 + font_metrics.width(longest, TextStyle.QUIET)
    else:
        row = font_metrics.width("888,888 done", TextStyle.QUIET)
    before, after = SIDES[lane.kind]
    room = Box(before, PADDING + height - 1, max(width, row), LINE)
    # The title counts the replicas. A stack of boxes would make each lane taller.
    return PlacedNode(lane.kind, (lane.title,), "", Box(0, 0, room.right + after, CLIENT_HEIGHT), (line,), room)


def _placed(node: PlacedNode, wire: list[float], lane: Lane) -> Json:
    """`wire` is the x of the client's end, and then the x of the broker's end."""
    looks = drawn(partial(node_marks, padding=PADDING - 1), node, replace(node, emphasis=Emphasis.LIT))
    placed: Json = {"box": node.box, "room": node.room, "wire": wire, "drawn": looks}
    if any(trip.with_proxy for trip in lane.trips):
        centre = wire[0] + PROXY_AT * (wire[1] - wire[0]), node.box.centre[1] + 3
        placed["proxy"] = _plain_box("proxy", Box.around(centre, PROXY_WIDTH, PROXY_HEIGHT), TextStyle.MEMBER)
    return placed


def _plain_box(title: str, box: Box, style: TextStyle) -> Json:
    def draw(stroke_width: float, theme: Theme) -> list[Mark]:
        body = Shape(rounded(box, 5), True, mix(theme.line, theme.paper, 0.1), theme.line, stroke_width)
        return [body, *stacked([Line(title, style)], box.centre[0], box.y + 5, [theme.ink])]

    return {"box": box, "tooltip": title, "drawn": drawn(draw, plain=1.3, lit=2.6)}
