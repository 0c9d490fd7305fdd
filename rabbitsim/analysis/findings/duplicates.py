"""The finding about duplicates, with the faults of nodes that caused them, if any."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import listing, span
from rabbitsim.analysis.outages import VERBS, Period
from rabbitsim.analysis.rows import Array
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import Fault
from rabbitsim.text import plural

CONFIRM_BATCH = 10
REPEATS = (Kind.RESENT, Kind.REQUEUED, Kind.DELAYED)
IDEMPOTENT = (
    "Make the handler idempotent (safe to repeat): for example, store each message's id with its result, and skip a "
    "message whose id is already stored."
)
RULES = {
    Kind.REQUEUED: "When a channel closes, the broker redelivers its unacked messages, even if the work was done.",
    Kind.RESENT: "A publisher resends its unconfirmed messages, even if they had arrived.",
}
# The ways in which a node's fault makes a duplicate.
LOST_ACK = "The acks of {clients} could no longer reach the queue after {faults}, so the queue delivered {count} again."
LOST_CONFIRM = "Some confirms never reached {clients} after {faults}, so {clients} resent {count} that had arrived."
WOKE_UP = (
    "After {faults}, {clients} gave up waiting, and resent {count} through another node. When the frozen node woke "
    "up, it also read the original messages from its socket. Neither copy is marked as redelivered."
)


class _Duplicate(NamedTuple):
    client: str
    fault: Period


def duplicates(evidence: Evidence) -> Iterator[Finding]:
    """If faults of nodes caused duplicates, name each fault and each client, in place of the general rules."""
    if not (count := evidence.summary["duplicates"]):
        return
    rows, done = evidence.rows, evidence.rows.completions
    queues = rows.lookup(lambda fact: hash(fact.queue), np.int64, done)
    _, firsts = np.unique(np.stack([rows.numbers_at(done), queues]), axis=1, return_index=True)
    repeats = np.delete(done, firsts)
    rules = [rule for kind, rule in RULES.items() if kind in rows.kinds]
    if not rules or not len(repeats):
        return
    by_way = _by_way(evidence) if any(each.name for each in evidence.outages.of_nodes) else {}
    whys = list(_faults_in_words(evidence, by_way)) if by_way else ["Delivery is at least once.", *rules]
    cure = Cure(IDEMPOTENT)
    if len(resent := by_way.get(WOKE_UP, [])) > CONFIRM_BATCH:
        # A shorter heartbeat is no cure. It makes a publisher give up on a node that would have come back in time.
        limits = evidence.publisher_changes(*(each.client for each in resent), confirm=CONFIRM_BATCH)
        cure = Cure("Limit how many messages are unconfirmed: give `confirm` a batch size.", limits)
        whys.append("Duplicates are harmless only if the handler is idempotent (safe to repeat).")
    text = f"Duplicates: consumers completed {plural(count, 'message')} twice. {' '.join(whys)}"
    yield Finding("duplicates", text, *evidence.at(repeats.min()), (cure,))


def _repeats(evidence: Evidence) -> Array:
    """Return for each duplicate the copy that a resend or a requeue made, and from which the duplicate comes."""
    copies, jobs = evidence.ledger.copies, evidence.ledger.jobs
    done = np.flatnonzero(copies.at(Place.DONE))
    done = done[np.bincount(jobs[done])[jobs[done]] > 1]
    sources, is_repeat = done.copy(), copies.began_as(*REPEATS)
    while (goes_on := (sources > 0) & ~is_repeat[sources]).any():
        sources[goes_on] = copies.parents[sources[goes_on]]
    order = np.lexsort((sources, jobs[done]))
    extra: Array = sources[order][1:][np.diff(jobs[done][order]) == 0]  # each job's oldest copy is no duplicate
    return extra[extra > 0]


def _by_way(evidence: Evidence) -> dict[str, list[_Duplicate]]:
    rows, outages, found = evidence.rows, evidence.outages, defaultdict[str, list[_Duplicate]](list)
    repeated = rows.row_by_copy(lambda fact: fact.kind in REPEATS)
    sent = rows.row_by_copy(lambda fact: fact.kind in (Kind.PUBLISHED, Kind.RESENT, Kind.DELIVERED))
    for copy in _repeats(evidence).tolist():
        row, origin = int(repeated[copy]), int(sent[rows.parents[copy]])
        if origin == len(rows.times):
            continue
        fact, client = rows.fact_at(row), rows.fact_at(origin).client
        node, home = outages.node_of(client, origin), outages.homes.get(fact.queue)
        during = (each for each in outages.of_nodes if each.row < row and each.end >= rows.times[origin])
        # A drained node closes its connections, but it goes on serving its classic queues.
        causes = (each for each in during if each.name == node or (each.name == home and each.why is not Fault.DRAIN))
        if fault := next(causes, None):
            way = LOST_ACK if fact.kind is not Kind.RESENT else WOKE_UP if fault.why is Fault.FREEZE else LOST_CONFIRM
            found[way].append(_Duplicate(client, fault))
    return dict(sorted(found.items(), key=lambda each: -len(each[1])))


def _faults_in_words(evidence: Evidence, by_way: dict[str, list[_Duplicate]]) -> Iterator[str]:
    for way, found in by_way.items():
        faults = sorted({each.fault for each in found}, key=lambda each: each.row)
        yield way.format(
            clients=evidence.names(each.client for each in found),
            faults=listing([f"{each.name} {VERBS[each.why]} at {span(each.start)}" for each in faults], 4),
            count=plural(len(found), "message"),
        )
    if others := evidence.summary["duplicates"] - sum(map(len, by_way.values())):
        yield f"No fault of a node explains the other {plural(others, 'duplicate')}."
