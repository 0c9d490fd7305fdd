"""The tour's moments for the faults of nodes: what stops, who takes over, where the clients go, and what comes back."""

from collections.abc import Iterator

from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.outages import VERBS, Outages, Period, total
from rabbitsim.analysis.rows import NO_ROWS, Rows
from rabbitsim.analysis.sentences import sentence
from rabbitsim.grouping import grouped
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import Fault, Unavailable
from rabbitsim.render.player.chapters import Moment
from rabbitsim.text import capitalized, plural

MAX_NAMED = 3
LOSSES: dict[object, str] = {
    Unavailable.NO_LEADER: "leader",
    Unavailable.NO_MAJORITY: "majority",
    Unavailable.HOME_DOWN: "only node",
}


def node_moments(rows: Rows) -> Iterator[Moment]:
    """Yield the whole story of the first node that fails. Then yield the later faults, and the last recovery."""
    outages = Outages(rows)
    stories = _stories([each for each in outages.of_nodes if each.name])
    for story in stories[:1]:
        yield from (_fault(outages, fault) for fault in story)
        yield from _election(outages, story[0])
        yield from _reconnection(outages, story[0])
        yield from _recovery(outages, story[-1])
    yield from (_fault(outages, story[0]) for story in stories[1:])
    for story in stories[1:][-1:]:
        yield from _recovery(outages, story[-1])


def _stories(faults: list[Period]) -> list[list[Period]]:
    """Group the faults that one node has without a break, such as a drain and the shutdown that ends it."""
    stories: list[list[Period]] = []
    for fault in faults:
        story = next((each for each in stories if each[-1].name == fault.name and each[-1].end >= fault.start), None)
        if story:
            story.append(fault)
        else:
            stories.append([fault])
    return stories


def _stopped_by(outages: Outages, fault: Period) -> dict[str, list[Period]]:
    """Return the periods of each outage that a fault begins, by queue, the longest outage first."""
    found: dict[str, list[Period]] = {}
    for name in outages.of_queues.keys() & outages.rows.queues.keys():
        reached = fault.start
        for period in outages.of_queues[name]:  # a new reason begins a new period, but the outage goes on
            if period.row > fault.row and period.start == reached:
                found.setdefault(name, []).append(period)
                reached = period.end
    return dict(sorted(found.items(), key=lambda each: (-total(each[1]), each[0])))


def _fault(outages: Outages, fault: Period) -> Moment:
    rows, stopped = outages.rows, _stopped_by(outages, fault)
    if not stopped:
        is_well = not any(each.start <= fault.start < each.end for own in outages.of_queues.values() for each in own)
        aside = "All queues stay available." if is_well else "No other queue stops."
    else:
        alike = grouped(((rows.queues[name].type, periods[0].why), name) for name, periods in stopped.items())
        aside = " ".join(_loss(rows, names, stopped[names[0]]) for names in alike.values())
    return Moment(fault.row, sentence(rows.fact_at(fault.row)), aside, trouble=True)


def _loss(rows: Rows, queues: list[str], longest: list[Period]) -> str:
    """Return the sentence for queues of one type that stop for the same reason."""
    name, lost, length = queues[0], LOSSES[longest[0].why], span(total(longest))
    noun = "stream" if rows.queues[name].type == "stream" else f"{rows.queues[name].type} queue"
    if len(queues) > 1:
        return f"{plural(len(queues), noun)} lose their {lost}, and are unavailable for up to {length}."
    who = rows.queue_in_words(name) if name in rows.owners else f"{noun} '{name}'"
    return f"{capitalized(who)} loses its {lost}, and is unavailable for {length}."


def _election(outages: Outages, fault: Period) -> Iterator[Moment]:
    """Yield the election that ends the longest outage, of those outages that an election ends."""
    rows = outages.rows
    elections = dict(rows.grouped(lambda fact: fact.queue if fact.kind is Kind.ELECTED else None))
    for name, periods in _stopped_by(outages, fault).items():
        for row in elections.get(name, NO_ROWS).tolist():
            if rows.times[row] == periods[-1].end:
                aside = f"It has the votes of a majority. The queue is available again after {span(total(periods))}."
                yield Moment(row, sentence(rows.fact_at(row)), aside)
                return


def _reconnection(outages: Outages, fault: Period) -> Iterator[Moment]:
    """Yield the moment by which the clients of the failed node have all connected again."""
    rows, moved = outages.rows, dict[str, int]()
    connections = rows.where(lambda fact: fact.kind is Kind.CONNECTED)
    later = [each.row for each in outages.of_nodes if each.row > fault.row and each.name != fault.name]
    for row in connections[(connections > fault.row) & (connections < min(later, default=len(rows.times)))].tolist():
        fact = rows.fact_at(row)
        if fact.detail != fault.name and outages.node_of(fact.client, fault.row) == fault.name:
            moved.setdefault(fact.client, row)
    if not moved:
        return
    who = listing(list(moved)) if len(moved) <= MAX_NAMED else plural(len(moved), "client")
    where = listing(list(dict.fromkeys(str(rows.fact_at(row).detail) for row in moved.values())))
    row = max(moved.values())
    aside = f"That is {span(int(rows.times[row]) - fault.start)} after {fault.name} {VERBS[fault.why]}."
    if fault.why is Fault.FREEZE:
        aside += " Only missing heartbeats tell a client that its node is silent."
    else:
        aside += " A client can reach every queue through any node."
    yield Moment(row, f"{who} {'have' if len(moved) > 1 else 'has'} now connected to {where}.", aside)


def _recovery(outages: Outages, fault: Period) -> Iterator[Moment]:
    rows = outages.rows
    ends = rows.where(lambda fact: (fact.kind, fact.client, fact.detail) == (Kind.RECOVERED, fault.name, fault.why))
    for row in ends[rows.times[ends] == fault.end][:1].tolist():
        parts = [
            f"Now {rows.queue_in_words(name)} is available again, after {span(total(periods))}."
            for name, periods in _stopped_by(outages, fault).items()
            if periods[-1].end == fault.end
        ][:1]
        requeues = rows.where(lambda fact: fact.kind is Kind.REQUEUED)
        if stuck := int((rows.times[requeues] == fault.end).sum()):
            parts.append(f"The broker requeues {plural(stuck, 'unacked message')} only now.")
        if len(parts) < 2 and len(rows.run.nodes) > 1:
            parts.append("No leader and no client moves back to this node.")
        yield Moment(row, sentence(rows.fact_at(row)), " ".join(parts))
