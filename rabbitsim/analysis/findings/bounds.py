"""Findings about bottlenecks other than the consumers: a full pool, or a full link."""

import math
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.findings.evidence import NOTICEABLE, Evidence
from rabbitsim.analysis.formatting import bits_per_second, number, span
from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.analysis.series import Level, cores_in_use, levels, on_and_off, pool_levels
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.run import WireUse
from rabbitsim.model.trace import SECOND
from rabbitsim.text import plural

PARTS = 20  # the run is judged in this many parts, so that a short burst shows too
FULL_POOL, FULL_LINK = 0.95, 0.8  # the share in use that counts as full. A link idles while it waits for a confirm
LATE = 10  # a message is late if its latency is this many times its use of the pool or link
HEADROOM = 1.5
MOST_CORES = 64  # a cure proposes at most this many cores


class Crowding:
    """The parts of a run in which a pool or link was full, and the messages that used it in those parts."""

    def __init__(self, rows: Rows, edges: Array, is_full: Array, in_use: Level, passing: Array) -> None:
        self.rows, self.share = rows, float(is_full.mean())
        self.time = int(np.diff(edges)[is_full].sum())
        self.passed = passing[is_full[np.searchsorted(edges[1:-1], rows.times[passing])]]
        self.each = float(np.diff(in_use.area(edges))[is_full].sum()) / max(1, len(self.passed))  # use per message
        self.rate = len(self.passed) * SECOND / max(1, self.time)

    def is_harmful(self, always: bool) -> bool:
        """Return whether messages were late. With `always`, being full for most of the run is harmful too."""
        if len(self.passed) < LATE / 2 or self.time < NOTICEABLE:
            return False
        is_late = np.median(self.rows.latencies(self.passed)) >= max(NOTICEABLE, LATE * self.each)
        return bool(is_late) or (always and self.share > 0.5)

    def need(self) -> float:
        """Return the capacity needed at the rate at which the messages were due. For a backlog it is infinite."""
        due = np.sort(self.rows.due[self.rows.numbers_at(self.passed)])
        half = len(due) // 2
        closest = int((due[half:] - due[: len(due) - half]).min())
        return HEADROOM * half * self.each / closest if closest else math.inf

    @property
    def worst(self) -> int:
        return int(self.passed[self.rows.latencies(self.passed).argmax()])


def _edges(rows: Rows) -> Array:
    return np.linspace(0, max(rows.window[1], PARTS), PARTS + 1).round().astype(np.int64)


def resource_bound(evidence: Evidence) -> Iterator[Finding]:
    """A handler keeps its first resource while it waits for the next, so only the last full resource is to blame."""
    rows, blamed = evidence.rows, set[str]()
    for name, pool in sorted(evidence.run.pools.items(), key=lambda each: (bool(each[1].rate), each[0]), reverse=True):
        edges, (in_use, waiting) = _edges(rows), pool_levels(pool)
        is_full = (in_use.mean(edges) >= FULL_POOL * pool.size) & (waiting.mean(edges) > 0)
        if not is_full.any() or blamed.issuperset(pool.users):
            continue
        crowd = Crowding(rows, edges, is_full, in_use, _work_ends(rows, set(pool.users)))
        grants = int(is_full[np.searchsorted(edges[1:-1], pool.grants)].sum())
        is_batching = any(rows.group_of(client) in pool.users for client in evidence.run.batches)
        served = len(crowd.passed) if is_batching else min(grants, len(crowd.passed))  # others gave up waiting
        share = max(1, served) / max(1, len(crowd.passed))
        if not crowd.is_harmful(always=True):
            continue
        blamed.update(pool.users)
        size = math.ceil(min(max(crowd.need() / share, HEADROOM * pool.size), pool.size + waiting.peak))
        users = evidence.names(pool.users)
        waited = f"for at least {span(crowd.time)}, and up to {waiting.peak:,} handlers of {users} had to wait"
        text = (
            f"Pool '{name}' is the bottleneck: all {pool.size:,} of its slots were in use {waited}. Each message needs "
            f"a slot for {span(crowd.each / share)}, so the pool serves {number(crowd.rate * share)} messages a "
            "second. More replicas or a larger prefetch will not help."
        )
        cure = Cure("Make the pool larger, or shorten the work.", {f"resources.{name}.size": size})
        if pool.rate:
            text = (
                f"Rate limit '{name}' is the bottleneck: all {number(pool.rate)} calls a second were used {waited}. "
                "More replicas or a larger prefetch will not help."
            )
            batch = "a larger `batch`" if is_batching else "`batch`"
            advice = f"Raise the limit, or handle more messages in one call with {batch}."
            cure = Cure(advice, {f"resources.{name}.rate": f"{math.ceil(size * pool.rate * 100) / 100:.10g}/s"})
        yield Finding("resource-bound", text, *evidence.at(crowd.worst), (cure,))


def _work_ends(rows: Rows, groups: set[str]) -> Array:
    kinds = Kind.COMPLETED, Kind.FAILED, Kind.APPLIED, Kind.DEFERRED
    return rows.where(lambda fact: fact.kind in kinds and rows.group_of(fact.client) in groups)


def link_bound(evidence: Evidence) -> Iterator[Finding]:
    """Report full links. Of several replicas, only the first with a full link is reported."""
    rows, run = evidence.rows, evidence.run
    reported: set[str] = set()
    for wires, is_upload in ((run.uploads, True), (run.downloads, False)):
        for client, wire in wires.items():
            group = rows.group_of(client)
            if group in reported or not wire.times or not (crowd := _full_link(evidence, client, wire, is_upload)):
                continue
            reported.add(group)
            changes = {}
            if not _is_flood(evidence, client) and (need := crowd.need()) < 1000:
                enough = bits_per_second(wire.bandwidth * max(2, math.ceil(need)))
                change = evidence.consumer_changes if client in run.handlers else evidence.publisher_changes
                changes = change(client, bandwidth=enough)
            yield Finding(
                "link-bound",
                f"The network link of {client} is the bottleneck: it used its full {bits_per_second(wire.bandwidth)} "
                f"{'to' if is_upload else 'from'} the broker for at least {span(crowd.time)}. Sending one message "
                f"takes about {span(crowd.each)}, so only {number(crowd.rate)} messages a second got through.",
                *evidence.at(crowd.worst),
                (Cure("Send smaller messages, such as a reference to a file, or use a faster link.", changes),),
            )


def _is_flood(evidence: Evidence, client: str) -> bool:
    """Return whether this is a publisher without a rate. It is never late, and would fill a faster link too."""
    return client in evidence.run.publishers and client not in evidence.run.scheduled


def _full_link(evidence: Evidence, client: str, wire: WireUse, is_upload: bool) -> Crowding | None:
    rows, edges, level = evidence.rows, _edges(evidence.rows), on_and_off(wire.times)
    is_full = level.mean(edges) >= FULL_LINK
    if is_full.any() and client in evidence.run.handlers:  # the link is not to blame while all handlers are busy
        for _, handling in levels(rows, Place.HANDLING, lambda fact: client if fact.client == client else None):
            is_full &= handling.mean(edges) < FULL_POOL * evidence.run.handlers[client]
    if not is_full.any():
        return None
    place = Place.OUTBOUND if is_upload else Place.IN_FLIGHT
    crowd = Crowding(rows, edges, is_full, level, rows.where(lambda fact: fact.client == client and fact.leaves(place)))
    return crowd if crowd.is_harmful(always=_is_flood(evidence, client)) else None


def broker_bound(evidence: Evidence) -> Iterator[Finding]:
    """Report a broker that cannot keep up with the publishers' rates. Flapping has its own finding."""
    rows, run = evidence.rows, evidence.run
    if not (run.nodes and run.scheduled) or Kind.ROUND_TRIP in rows.kinds:
        return
    edges = _edges(rows)
    in_use = {name: cores_in_use(node.cpu, edges) for name, node in run.nodes.items()}
    name = max(in_use, key=lambda each: in_use[each].max())
    cores = run.nodes[name].cpu.cores
    if (is_full := in_use[name] >= FULL_POOL * cores).any():
        done = rows.completions if len(rows.completions) else rows.where(lambda fact: fact.kind is Kind.ROUTED)
        scheduled = [own for client, own in rows.by_publisher(done).items() if client in run.scheduled]
        crowd = Crowding(rows, edges, is_full, Level(edges[:-1], in_use[name]), np.concatenate([NO_ROWS, *scheduled]))
        if crowd.is_harmful(always=False):
            changes = {"broker.cores": math.ceil(max(min(crowd.need(), MOST_CORES), cores + 1))}
            yield Finding(
                "broker-bound",
                f"The CPU of {name if len(run.nodes) > 1 else 'the broker'} is the bottleneck: it was fully busy for "
                f"at least {span(crowd.time)}, with {plural(cores, 'core')}.",
                *evidence.at(crowd.worst),
                (Cure("Give the broker more cores, or publish fewer and larger messages.", changes),),
            )
    elif evidence.unread_growth:
        uploads = (on_and_off(wire.times).mean(edges).max() for wire in run.uploads.values() if wire.times)
        if max(uploads, default=0) < FULL_LINK:
            yield Finding(
                "broker-bound",
                f"The broker is the bottleneck: each second, {number(evidence.unread_growth)} more messages are "
                "published than the broker reads. The broker reads a connection on only one core. Spread the "
                "messages over more publishers, each with its own connection.",
            )
