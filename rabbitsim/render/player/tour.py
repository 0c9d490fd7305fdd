"""The tour: a few moments that tell the story of a simulated run. Every word comes from the trace.

It begins with who takes part, and ends with who has done what. In between are the run's most telling moments.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis import handshakes
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.analysis.sentences import sentence
from rabbitsim.analysis.series import drain_times, levels
from rabbitsim.grouping import grouped
from rabbitsim.model.handshake import RoundTrip
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Fact, Fault
from rabbitsim.render.player.captions import OUTAGES, is_trouble, short, unambiguous_owners
from rabbitsim.render.player.chapters import Chapter, Moment
from rabbitsim.render.player.cluster_tour import node_moments
from rabbitsim.text import plural

MOMENTS_BETWEEN = 4
MOMENTS_OF_NODES = 8  # the fault of a node takes more moments to tell
MAX_NAMED = 4
BACKLOG = 10  # this many waiting messages are worth a moment
LONGEST_TEXT = 130  # characters of a finding
CLAUSE_END = re.compile(r"[.:;](?= |$)")
DISCONNECTS = (Cause.CONNECTION_LOST, Cause.CONNECTION_CLOSED)


class Tour(NamedTuple):
    opening: str
    moments: list[Moment]


def tour_of(rows: Rows, chapters: Sequence[Chapter], last: int) -> Tour:
    """`last` is the last row that the player holds."""
    chosen: dict[tuple[int, int], Moment] = {}  # by time and message, because those rows may be one step
    joins = list(islice(_joins(rows, chapters), 2))
    of_nodes = list(islice(node_moments(rows), MOMENTS_OF_NODES))
    if of_nodes:  # a finding may begin with a message that was sent before the fault, and would tell its end too early
        chapters = [each for each in chapters if not each.finding or each.row > of_nodes[0].row]
    candidates = chain(  # the most telling first
        of_nodes,
        islice(_faults(rows), 2),
        islice(_handshakes(rows), 3),
        islice(_without_handshake(rows), 1),
        islice(_findings(chapters), 2),
        _troubles(rows, chapters),
        joins,
        islice(_recoveries(rows), 1),
        _backlog(rows, joins),
        _replies(rows),
        islice(_routes(rows), 3),
        _firsts(rows),
    )
    for moment in candidates:
        if moment.row < last:
            chosen.setdefault((int(rows.times[moment.row]), moment.message or rows.number_at(moment.row)), moment)
        if len(chosen) == max(MOMENTS_BETWEEN, len(of_nodes) + 1):
            break
    moments = [*sorted(chosen.values()), _ending(rows, last)]
    return Tour(
        short(_opening(rows)), [each._replace(text=short(each.text), aside=short(each.aside)) for each in moments]
    )


def _opening(rows: Rows) -> str:
    publishers = list(dict.fromkeys(map(rows.group_of, rows.published)))
    replicas = Counter(map(rows.group_of, rows.consumers))
    consumers = [
        name if n == 1 or name in rows.run.autoscaled else f"{name} ({n:,} replicas)" for name, n in replicas.items()
    ]
    published = sum(map(len, rows.published.values()))
    parts = []
    if backlog := len(rows.due) - 1 - published:
        parts.append(f"The run begins with a backlog of {plural(backlog, 'message')}.")
    if publishers:
        parts.append(f"{_subject(publishers, 'publisher', 'send')} {plural(published, 'message')}.")
    if consumers:
        read = {fact.detail.queue for fact in rows.facts if isinstance(fact.detail, Subscription)}
        queues = sorted(read - rows.run.reply_queues)
        what = rows.queue_in_words(queues[0]) if len(queues) == 1 else plural(len(queues), "queue")
        parts.append(f"{_subject(consumers, 'consumer', 'read')} {what}.")
    if len(rows.run.nodes) > 1:
        parts.append(f"The cluster has {len(rows.run.nodes)} nodes.")
    return " ".join([*parts, f"The run lasts {span(rows.run.end)}."])


def _subject(names: list[str], noun: str, verb: str) -> str:
    if len(names) == 1:
        return f"{names[0]} {verb}s"
    return f"{listing(names) if len(names) < MAX_NAMED else plural(len(names), noun)} {verb}"


def _ending(rows: Rows, last: int) -> Moment:
    done = rows.tally(lambda fact: fact.client if fact.enters(Place.DONE) else None)
    if len(done) > MAX_NAMED:
        done = rows.tally(lambda fact: rows.group_of(fact.client) if fact.enters(Place.DONE) else None)
    if not done:
        text = "At the end, no consumer has completed a message."
    elif len(done) > MAX_NAMED:
        text = f"At the end, {len(done):,} consumers have completed {plural(done.total(), 'message')} between them."
    else:
        (first, most), *others = done.most_common()
        shares = [f"{first} has completed {plural(most, 'message')}", *(f"{name} {count:,}" for name, count in others)]
        text = f"At the end, {listing(shares)}."
    ready = sum(fact.change(Place.READY) * count for fact, count in rows.counts if fact.queue not in rows.streams)
    return Moment(last, text, f"The queues still have {plural(ready, 'message')} ready." if ready else "")


def _faults(rows: Rows) -> Iterator[Moment]:
    """Yield the first fault or slowdown of each kind, with what it does to the messages."""

    def kind_of(fact: Fact) -> object:
        is_fault = fact.kind in (Kind.FAULT, Kind.SLOWED) and fact.detail is not Fault.BLOCKED
        return (fact.kind, fact.detail) if is_fault and not fact.names_node else None

    for row in sorted(int(own[0]) for _, own in rows.grouped(kind_of)):
        yield Moment(row, sentence(rows.fact_at(row)), _consequence(rows, row), trouble=True)


def _recoveries(rows: Rows) -> Iterator[Moment]:
    ends = rows.where(lambda f: f.kind is Kind.RECOVERED and f.detail is not Fault.BLOCKED and not f.names_node)
    return map(Moment, ends.tolist())


def _consequence(rows: Rows, row: int) -> str:
    """Say what becomes of the messages that a client holds when it goes down."""
    fault = rows.fact_at(row)
    if fault.detail not in OUTAGES or not fault.client:
        return ""
    ends = rows.where(lambda f: f.kind is Kind.RECOVERED and (f.client, f.detail) == (fault.client, fault.detail))
    end = next(iter(ends[ends > row]), len(rows.times))

    def count(kinds: tuple[Kind, ...], causes: tuple[Cause, ...]) -> int:
        found = rows.where(lambda f: f.kind in kinds and f.detail in causes and f.client == fault.client)
        return int(np.count_nonzero((row < found) & (found < end)))

    parts = []
    if requeued := count((Kind.REQUEUED, Kind.DELAYED), DISCONNECTS):
        parts.append(f"The broker requeues {plural(requeued, 'unacked message')}.")
    if lost := count((Kind.LOST,), (Cause.AUTO_ACK_CRASH,)):
        parts.append(f"It loses {plural(lost, 'message')}, because with auto-ack the broker keeps no copy.")
    return " ".join(parts)


def _handshakes(rows: Rows) -> Iterator[Moment]:
    """Yield a publish for each way of flapping: a plain connection, then TLS, then a proxy, and then a channel.

    A tour runs forward in time. So each publish comes after the one before, if its publisher is still active then.
    """
    messages = handshakes.messages_by_row(rows)
    ways: dict[tuple[RoundTrip, ...], tuple[str, list[int]]] = {}  # a publisher, and the first row of each publish
    for group, own in rows.grouped(lambda f: rows.group_of(f.client) if f.kind is Kind.ROUND_TRIP else None):
        by_message = grouped((messages[row], row) for row in own.tolist() if messages.get(row))
        if publishes := list(by_message.values()):
            trips = tuple(rows.fact_at(row).round_trip for row in publishes[0])
            alike = (each[0] for each in publishes if len(each) == len(trips))
            ways.setdefault(trips, (group, list(alike)))
    row = -1
    for trips in sorted(ways, key=lambda trips: (trips[0].name != "TCP", trips[0].with_proxy, len(trips))):
        group, firsts = ways[trips]
        row = next((each for each in firsts if each > row), firsts[0])
        what = "TLS connection" if RoundTrip("TLS") in trips else "connection" if trips[0].name == "TCP" else "channel"
        local = sum(trip.with_proxy for trip in trips)
        cost = plural(len(trips), "round trip") + (f", {local} of them only to its proxy" if local else "")
        text = f"{group} opens a {what} for each message. That takes {cost}."
        aside = f"This step is {trips[0].name}. Step forward to follow message {messages[row]}."
        yield Moment(row, text, aside, message=messages[row])


def _without_handshake(rows: Rows) -> Iterator[Moment]:
    """In a run with flapping, yield for contrast the first publish of each publisher that keeps its channel."""
    for client, own in rows.published.items() if Kind.ROUND_TRIP in rows.kinds else ():
        if not _flaps(rows, client):
            text = (
                f"{rows.group_of(client)} keeps its connection and its channel open, so a publish needs no handshake."
            )
            yield Moment(int(own[0]), text)


def _findings(chapters: Sequence[Chapter]) -> Iterator[Moment]:
    """Yield the most harmful findings, each with as much of its first sentence as a caption holds."""
    told = (each for each in chapters if each.finding and each.title != "flapping")  # a handshake shows that better
    for chapter in sorted(told, key=lambda each: each.finding):
        first = chapter.why.partition(". ")[0].removesuffix(".") + "."
        ends = [found.start() for found in CLAUSE_END.finditer(first) if found.start() > LONGEST_TEXT // 4]
        end = max((each for each in ends if each <= LONGEST_TEXT), default=ends[0] if ends else len(first) - 1)
        yield Moment(chapter.row, f"{first[:end]}.", trouble=True)


def _troubles(rows: Rows, chapters: Sequence[Chapter]) -> Iterator[Moment]:
    for chapter in chapters:
        fact = rows.fact_at(chapter.row)
        if is_trouble(fact) and fact.kind is not Kind.FAULT and not chapter.finding:
            yield Moment(chapter.row)


def _joins(rows: Rows, chapters: Sequence[Chapter]) -> Iterator[Moment]:
    for row in (each.row for each in chapters if not each.trouble):
        fact = rows.fact_at(row)
        if fact.kind is Kind.PUBLISHED and not _flaps(rows, fact.client):
            yield Moment(row, f"{rows.group_of(fact.client)} begins to publish.")
        elif isinstance(fact.detail, Subscription):
            text = sentence(fact, owners=unambiguous_owners(rows.owners))
            if fact.detail.queue in rows.run.reply_queues:
                text = f"{fact.detail.client} begins to make calls."
            yield Moment(row, text, _held_by(rows, fact.detail.queue, row))


def _flaps(rows: Rows, client: str) -> bool:
    return any(fact.kind is Kind.ROUND_TRIP and fact.client == client for fact in rows.facts)


def _held_by(rows: Rows, queue: str, row: int) -> str:
    earlier = rows.where(lambda fact: fact.queue == queue and fact.change(Place.READY))
    count = int(rows.lookup(lambda fact: fact.change(Place.READY), int, earlier[earlier < row]).sum())
    if queue in rows.owners and queue not in rows.run.reply_queues:
        return "Its queue is new, so it gets nothing that was published earlier."
    if queue in rows.streams:
        return f"The stream already holds {plural(count, 'message')}."
    return f"The queue has {plural(count, 'message')} ready." if count else ""


def _backlog(rows: Rows, joins: Sequence[Moment]) -> Iterator[Moment]:
    """Yield the peak of the deepest queue, and the moment at which that backlog is gone."""
    depths = dict(levels(rows, Place.READY, lambda fact: None if fact.queue in rows.streams else fact.queue))
    queue = max(depths, key=lambda name: depths[name].peak, default=None)
    if queue is None or depths[queue].peak < BACKLOG:
        return
    depth, moves = depths[queue], rows.where(lambda fact: fact.queue == queue)
    peak_time = depth.times[depth.values.argmax()]
    told = [0, *(rows.times[each.row] for each in joins)]  # the opening and a join say how many messages wait
    if all(abs(peak_time - time) > rows.run.end // 50 for time in told):
        text = f"The backlog of {rows.queue_in_words(queue)} is at its peak: {depth.peak:,} messages are ready."
        yield Moment(_last_by(rows, moves, peak_time), text)
    if (drained := dict(drain_times(rows)).get(queue, 0)) > peak_time:
        yield Moment(_last_by(rows, moves, drained), f"The backlog of {rows.queue_in_words(queue)} is gone.")


def _last_by(rows: Rows, selected: Array, time: int) -> int:
    return int(selected[np.searchsorted(rows.times[selected], time, "right") - 1])


def _replies(rows: Rows) -> Iterator[Moment]:
    for _, own in rows.grouped(lambda fact: fact.kind if fact.kind in (Kind.REPLIED, Kind.ANSWERED) else None):
        yield Moment(int(own[0]))


def _routes(rows: Rows) -> Iterator[Moment]:
    """Yield the first message that an exchange sends to each set of queues, the largest set first."""
    routes = rows.grouped(lambda f: frozenset(f.route.queues) if f.kind is Kind.ROUTED and f.route.exchange else None)
    for _, own in sorted(routes, key=lambda each: -len(each[0])):
        yield Moment(int(own[0]))


def _firsts(rows: Rows) -> Iterator[Moment]:
    """Yield the ordinary steps of a message, for a run in which little else happens."""
    firsts = {kind: int(own[0]) for kind, own in rows.grouped(lambda fact: fact.kind)}
    for kind in (Kind.DELIVERED, Kind.ROUTED, Kind.COMPLETED, Kind.PUBLISHED):
        if kind in firsts:
            yield Moment(firsts[kind])
