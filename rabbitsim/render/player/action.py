"""What is seen to happen in one step: what travels where, what lights up, and which marks appear."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rabbitsim.model.life import Kind
from rabbitsim.model.topology import Binding
from rabbitsim.render.diagram.geometry import Box, Point
from rabbitsim.render.player.gauges import badge, chip
from rabbitsim.render.player.sprites import Sprite
from rabbitsim.render.player.state import SENDS, Part, State
from rabbitsim.render.player.steps import Row, Step

MOST_MOVING = 12  # messages in one step
Sprites = Mapping[Part, frozenset[Sprite]]

ANSWERS = {Kind.CONFIRMED: ("good", "confirm"), Kind.NACKED: ("bad", "nack"), Kind.RETURNED: ("bad", "return")}
OUTCOMES = {
    Kind.COMPLETED: ("good", "✓ #{}"),
    Kind.APPLIED: ("good", "✓ #{}"),
    Kind.ANSWERED: ("good", "✓ #{}"),
    Kind.STORED: ("good", "#{} to inbox"),
    Kind.DISCARDED: ("good", "#{} not needed"),
    Kind.FAILED: ("bad", "#{} failed"),
    Kind.DEFERRED: ("bad", "#{} failed"),
    Kind.ABANDONED: ("bad", "#{} abandoned"),
    Kind.GAVE_UP: ("bad", "gave up on #{}"),
    Kind.TIMED_OUT: ("bad", "#{} timed out"),
    Kind.LOST: ("bad", "#{} lost"),
    Kind.DROPPED: ("bad", "#{} dropped"),
}


class Trip(NamedTuple):
    sprite: Sprite
    path: Sequence[Point]
    origin: Sprite | None = None  # in the frame before. It is gone as soon as the trip begins


class Action:
    def __init__(self, state: State, step: Step, before: Sprites, after: Sprites) -> None:
        """`before` and `after` are the sprites of the parts that the step changed."""
        self.state, self.stage, self.before, self.after = state, state.stage, before, after
        self.trips: list[Trip] = []
        self.lit: set[Part] = set()
        self.matched: dict[int, set[Binding]] = {}  # by each edge that was tried: its bindings that matched
        self._marks: dict[object, Sprite] = {}  # they stay for this step only. One to a spot
        self._reached: int | None = None  # the last node that the message came to
        messages = list(dict.fromkeys(row.message for row in step))
        self.many = len(messages) if len(messages) > 1 else 0
        for row in step:
            if row.message in messages[:MOST_MOVING]:
                self._show(row, step)
        self._slide()
        for sprite in (sprite for sprites in after.values() for sprite in sprites):
            if sprite.message and [sprite.message] == messages:
                ring = Box.around(sprite.box.centre, sprite.box.width + 3.6, sprite.box.height + 3.6)
                self._marks[sprite] = Sprite(ring, "focus")

    @property
    def marks(self) -> list[Sprite]:
        return list(self._marks.values())

    def _show(self, row: Row, step: Step) -> None:
        stage, message, (kind, name, client, detail, _) = self.stage, row.message, row.fact
        queue, edge = stage.queue(name), stage.delivery(name, client)
        holder = stage.receiver(client) if edge is None else stage.edges[edge].target
        track, rest = ([], 0) if edge is None else (stage.tracks[edge], stage.rests[edge])
        sender = stage.sender(client)
        if kind in SENDS and sender is not None:
            way, doorstep = stage.doorstep(sender)
            self._light(sender)
            self._travel(message, None, [stage.nodes[sender].box.centre, *way, doorstep], None, stays=True)
        elif kind is Kind.ROUTED:
            self._route(row, {stage.queue(each.fact.queue) for each in step if each.fact.kind is Kind.ENQUEUED})
        elif kind is Kind.DELIVERED and edge is not None:
            self.lit.add(("edge", edge))
            origin = self._find(self.before, queue, message, "ready")
            if self.state.counts["on edge", edge]:
                self._travel(message, origin, track[: rest + 1], None)
            else:
                reader = stage.nodes[stage.edges[edge].target]
                slot = self._find(self.after, holder, message, "unacked")
                inside = [reader.room.centre] if reader.kind == "consumer" and not slot else []
                self._travel(message, origin, track + inside, slot, stays=True)
        elif kind is Kind.RECEIVED and edge is not None:
            self._light(holder)
            origin = next((each for each in self.before.get(("edge", edge), ()) if each.message == message), None)
            self._travel(message, origin, track[rest:], self._find(self.after, holder, message, "handling", "buffered"))
        elif kind is Kind.ACKED and not detail and edge is not None:
            self.lit.add(("edge", edge))
            self._answer(("good", "ack"), message, edge, self._find(self.before, holder, message, "unacked"))
        elif kind in (Kind.REQUEUED, Kind.RELEASED):
            self._light(queue)
            origin = self._find(self.before, holder, message, "unacked", "buffered", "handling", "reserved")
            self._travel(message, origin, track[::-1], self._find(self.after, queue, message, "ready"), "ready")
        elif kind in ANSWERS and sender is not None and len(stage.leaving[sender]) == 1:
            self._light(sender)
            self._answer(ANSWERS[kind], message, stage.leaving[sender][0], None)
        elif kind in (Kind.DECLARED, Kind.DELETED):
            self.lit.update(self.state.parts(detail) if kind is Kind.DECLARED else ())
        elif kind is Kind.DEAD_LETTERED:
            self._light(queue)
            self._reached = queue
        elif kind in (Kind.DROPPED, Kind.ENQUEUED):
            self._outcome(row, queue)
        elif kind is not Kind.ACKED and client:
            self._outcome(row, holder if name else sender)
        elif kind is Kind.LOST:  # refused by a queue, or in the exchanges
            self._outcome(row, queue if name else self._reached)

    def _light(self, node: int | None) -> None:
        if node is not None:
            self.lit.add(("node", node))

    def _find(self, sprites: Sprites, node: int | None, message: int, *styles: str) -> Sprite | None:
        own = () if node is None else sprites.get(("node", node), ())
        return min((each for each in own if each.message == message and each.style in styles), default=None)

    def _travel(
        self,
        message: int,
        origin: Sprite | None,
        way: Sequence[Point],
        end: Sprite | None,
        style: str = "in flight",
        stays: bool = False,
    ) -> None:
        """With `stays`, a message that has no place of its own at the end is shown there for this step."""
        path = [*([origin.box.centre] if origin else []), *way, *([end.box.centre] if end else [])]
        if path:
            self.trips.append(Trip(chip(self.stage, path[-1], style, message), path, origin))
            if stays and not end:
                self._marks[path[-1]] = self.trips[-1].sprite

    def _answer(self, look: tuple[str, str], message: int, edge: int, origin: Sprite | None) -> None:
        """It runs against an edge, and stops just above the edge's start."""
        track = self.stage.tracks[edge]
        mark = badge(track[0], look[0], f"{look[1]} ×{self.many}" if self.many else f"{look[1]} {message}", message)
        mark = mark.at((track[0][0] + mark.box.width / 2 - 12, track[0][1] - 19))
        way = [point for point in track[::-1] if abs(point[0] - track[0][0]) > mark.box.width / 2]
        self.trips.append(Trip(mark, [*([origin.box.centre] if origin else []), *way, mark.box.centre]))
        self._marks["answer", edge] = mark

    def _outcome(self, row: Row, node: int | None) -> None:
        self._light(node)
        if node is not None and (look := OUTCOMES.get(row.fact.kind) or ANSWERS.get(row.fact.kind)):
            box = self.stage.nodes[node].box
            text = (
                look[1].replace("#", "").format(f"{self.many:,} messages") if self.many else look[1].format(row.message)
            )
            self._marks["outcome", node] = badge((box.centre[0], box.bottom + 4), look[0], text, row.message)

    def _route(self, row: Row, joined: set[int | None]) -> None:
        stage, message, client = self.stage, row.message, row.fact.client
        ways = stage.ways(row.fact)
        self.lit.update(("edge", edge) for way in ways.values() for edge in way)
        for visit in row.fact.route.visits:
            exchange = stage.index.get(("exchange", visit.exchange.name))
            if exchange in ways:
                self._light(exchange)
                self.matched.update({edge: set() for edge in stage.leaving[exchange] if edge not in self.matched})
            for binding in visit.matched:
                for _, edge in self.state.parts(binding):
                    self.lit.update([("edge", edge)] if exchange in ways else [])
                    self.matched.setdefault(edge, set()).add(binding)
        ends = [node for node in ways if node in joined] or list(ways)[-1:]
        for node in ends[:MOST_MOVING]:
            self._reached = node
            first, *others = ways[node]
            source = stage.edges[first].source
            waited = bool(client) and len(stage.leaving[source]) == 1
            way = stage.tracks[first][stage.rests[first] * waited :] + [p for e in others for p in stage.tracks[e]]
            origin = self._find(self.before, source, message, *(["in flight"] if client else ["ready", "unacked"]))
            self._travel(message, origin, way, self._find(self.after, node, message, "ready"))

    def _slide(self) -> None:
        """Messages that stay in a node move up when one before them leaves."""
        travelling = {trip.origin for trip in self.trips}
        for part, sprites in self.after.items():
            left = {(_row(each), each.message): each for each in sorted(self.before[part] - sprites - travelling)}
            for sprite in sorted(sprites - self.before[part]):
                origin = left.pop((_row(sprite), sprite.message), None)
                if sprite.message and origin and origin.box != sprite.box:
                    self.trips.append(Trip(sprite, [origin.box.centre, sprite.box.centre], origin))


def _row(sprite: Sprite) -> str:
    """Which styles share a row of places, so that a message can slide from one to the other."""
    return sprite.style if sprite.style in ("ready", "in flight") else "slot"
