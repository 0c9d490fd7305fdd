"""What a node shows of the state: a queue's messages, a consumer's slots, counts, and what is wrong."""

from collections.abc import Iterator, Mapping, Sequence

from rabbitsim.render.diagram import lettering
from rabbitsim.render.diagram.geometry import Box, Point
from rabbitsim.render.diagram.graph import NodeKind, NodeState, TextStyle
from rabbitsim.render.player.sprites import Sprite
from rabbitsim.render.player.stage import BAR, CHIP_HEIGHT, COLUMNS, GAP, LINE, Stage
from rabbitsim.render.player.state import Spot, State
from rabbitsim.text import plural

FAULT_NAMES = {"crash": "crashed", "restart": "broker down"}
LEGEND = {
    "ready": "ready",
    "unacked": "unacked",
    "in flight": "in flight",
    "buffered": "buffered",
    "handling": "working",
}


def chip(stage: Stage, centre: Point, style: str, message: int) -> Sprite:
    return Sprite(stage.chip(centre), style, str(message) if message < 10_000 else f"…{message % 1000:03}", message)


def badge(centre: Point, style: str, text: str, message: int = 0) -> Sprite:
    width = max(CHIP_HEIGHT, lettering.width(text, TextStyle.COUNT) * 1.06 + 9)
    return Sprite(Box.around(centre, width, CHIP_HEIGHT), style, text, message)


def legend(stage: Stage) -> Iterator[Sprite]:
    first, last = stage.layout.legend[0].box, stage.layout.legend[-1].box
    x, y = first.x, last.bottom + 9
    for style, text in LEGEND.items() if stage.nodes else ():
        if style in ("ready", "in flight") or (stage.acks if style == "unacked" else stage.shows_handlers):
            yield Sprite(Box(x, y, 30, 14), style)
            yield Sprite(Box(x + 36, y, 60, 14), "legend", text)
            x += 52 + lettering.width(text, TextStyle.NOTE)


def of_node(state: State, at: int, peaks: Mapping[Spot, int]) -> Iterator[Sprite]:
    node = state.stage.nodes[at]
    if node.kind is NodeKind.QUEUE and node.state is NodeState.REAL and state.declared["node", at]:
        yield from _queue(state, at, peaks.get(("ready", at), 0))
    elif node.kind is NodeKind.CONSUMER:
        yield from _consumer(state, at)
    elif node.kind in (NodeKind.PUBLISHER, NodeKind.LOST):
        what = "sent" if node.kind is NodeKind.PUBLISHER else "lost"
        yield _line(node.room, node.room.y - 1, "note", f"{state.counts[what, at]:,} {what}")
    if node.kind in (NodeKind.PUBLISHER, NodeKind.CONSUMER):
        yield from _in_flight(state, ("outbound", at), state.stage.doorstep(at)[1], node.box)
    faults = state.faults[at if node.kind in (NodeKind.PUBLISHER, NodeKind.CONSUMER) else None]
    if faults and node.kind is not NodeKind.LOST:
        client, fault = next(reversed(faults))
        text = FAULT_NAMES.get(fault, fault)
        if client and len(node.members) > 1:
            text = f"{len({who for who, what in faults if what == fault}):,} {text}"
        yield badge((node.box.centre[0], node.box.y - 5), "bad", text)


def of_edge(state: State, at: int) -> Iterator[Sprite]:
    stage = state.stage
    return _in_flight(
        state, ("on edge", at), stage.tracks[at][stage.rests[at]], stage.nodes[stage.edges[at].target].box
    )


def _in_flight(state: State, place: Spot, centre: Point, client: Box) -> Iterator[Sprite]:
    """The message that set out last, and a count of those ahead of it."""
    if copies := state.copies[place]:
        yield chip(state.stage, centre, "in flight", copies[-1].message)
        if (more := state.counts[place] - 1) > 0:
            side = 15 if client.centre[1] > centre[1] + 1 else -15  # away from the edges that this one joins
            yield Sprite(Box.around((centre[0], centre[1] + side), state.stage.chip_width, 12), "more", _plus(more))


def _plus(count: int) -> str:
    if count < 1000:
        return f"+{count}"
    return f"+{count // 1000}k" if count < 10**6 else f"+{count // 10**6}M"


def _line(room: Box, y: float, style: str, text: str) -> Sprite:
    return Sprite(Box(room.x, y, room.width, LINE - 1), style, text)


def _cells(stage: Stage, room: Box, y: float, count: int) -> list[Point]:
    """Rows of places for messages, centred, from left to right."""
    pitch = stage.chip_width + GAP
    left = room.centre[0] - (min(count, COLUMNS) - 1) * pitch / 2
    return [
        (left + n % COLUMNS * pitch, y + CHIP_HEIGHT / 2 + n // COLUMNS * (CHIP_HEIGHT + GAP)) for n in range(count)
    ]


def _filled(stage: Stage, cells: Sequence[Point], chips: Sequence[tuple[str, int]], total: int) -> Iterator[Sprite]:
    """The first of `total` messages in these cells. If not all fit, the last cell counts the rest."""
    shown = chips[: total if total <= len(cells) else len(cells) - 1]
    for centre, (style, message) in zip(cells, shown, strict=False):
        yield chip(stage, centre, style, message)
    if len(shown) < min(total, len(cells)):
        yield Sprite(stage.chip(cells[len(shown)]), "more", _plus(total - len(shown)))


def _first(state: State, what: str, at: int) -> list[tuple[str, int]]:
    return [(what, copy.message) for copy in state.copies[what, at][: 2 * COLUMNS]]


def _queue(state: State, at: int, peak: int) -> Iterator[Sprite]:
    stage, counts, room = state.stage, state.counts, state.stage.nodes[at].room
    ready, unacked, y = counts["ready", at], counts["unacked", at], room.y - 2
    is_stream = stage.nodes[at].members[0] in state.rows.streams
    yield _line(room, y, "count" if ready else "note", f"{ready:,} {'stored' if is_stream else 'ready'}")
    cells = _cells(stage, room, y + LINE, COLUMNS)[::-1]  # the head is at the right
    yield from (Sprite(stage.chip(centre), "free") for centre in cells)
    for sprite in _filled(stage, cells, _first(state, "ready", at), ready):
        behind = state.copies["ready", at][COLUMNS - 1 :] if state.follow and sprite.style == "more" else ()
        yield next((sprite._replace(message=c.message) for c in behind if c.message == state.follow), sprite)
    y += LINE + CHIP_HEIGHT + GAP
    if peak > COLUMNS and ready:  # the cells are soon full, and the bar goes on growing
        right = cells[0][0] + stage.chip_width / 2
        width = max(4, round((right - cells[-1][0] + stage.chip_width / 2) * ready / peak))
        yield Sprite(Box(right - width, y, width, BAR - 2), "depth")
    y += BAR
    if stage.acks:
        yield _line(room, y, "count" if unacked else "note", f"{unacked:,} unacked")
        yield from _filled(stage, _cells(stage, room, y + LINE, COLUMNS)[::-1], _first(state, "unacked", at), unacked)
        y += LINE + CHIP_HEIGHT + GAP
    gone = {what: counts[what, at] for what in ("dropped", "dead-lettered") if counts[what, at]}
    if gone:
        short = {"dead-lettered": "dead"} if len(gone) > 1 else {}
        yield _line(room, y, "trouble", " · ".join(f"{n:,} {short.get(what, what)}" for what, n in gone.items()))


def _consumer(state: State, at: int) -> Iterator[Sprite]:
    stage, counts, room = state.stage, state.counts, state.stage.nodes[at].room
    subscriptions = state.declared["node", at]
    manual = [each for each in subscriptions.values() if not each.auto_ack]
    is_limited = all(each.prefetch for each in manual)
    slots = sum(each.prefetch for each in manual) if is_limited else 0
    held, working, buffered, coming = (counts[what, at] for what in ("held", "handling", "buffered", "in flight"))
    if slots:
        text = f"{held:,} of {plural(slots, 'slot')} used"
    elif manual:
        text = f"{held:,} unacked, no limit"
    elif held:
        text = f"{held:,} unacked"
    else:
        text = "auto-ack" if subscriptions else "not subscribed"
    y = room.y - 2
    yield _line(room, y, "count" if held else "note", text)

    chips = [*_first(state, "handling", at), *_first(state, "buffered", at)]
    chips += [("reserved", message) for _, message in _first(state, "in flight", at)] if manual else []
    total = working + buffered + (coming if manual else 0)
    most = COLUMNS * stage.slot_rows
    if (finished := held - working - buffered - coming) > 0:  # their acks have not reached the broker yet
        busy = {each.copy for what in ("handling", "buffered", "in flight") for each in state.copies[what, at]}
        waiting = [("unacked", each.message) for each in state.copies["held", at] if each.copy not in busy]
        chips = waiting[: min(finished, most - 3 if total and total + finished > most else most)] + chips
        total += finished
    cells = _cells(stage, room, y + LINE, min(most, max(slots, total)) if slots else most)
    yield from (Sprite(stage.chip(centre), "free") for centre in cells[:slots])
    yield from _filled(stage, cells, chips, total)

    y += LINE + stage.slot_rows * (CHIP_HEIGHT + GAP)
    if stage.shows_handlers:
        doing = [f"{n:,} {what}" for n, what in ((working, "working"), (buffered, "buffered")) if n]
        yield _line(room, y, "note", " · ".join(doing) or ("idle" if subscriptions else ""))
        y += LINE
    inbox = f" · {counts['inbox', at]:,} in inbox" if counts["inbox", at] else ""
    yield _line(room, y, "note", f"{counts['done', at]:,} {'done' if stage.shows_handlers else 'acked'}{inbox}")
