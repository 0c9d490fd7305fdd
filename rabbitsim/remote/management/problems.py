"""What looks wrong on a broker today."""

from collections.abc import Iterable, Iterator

from rabbitsim.analysis.formatting import listing, number
from rabbitsim.model.finding import Finding, ranked
from rabbitsim.preflight.risks import risks
from rabbitsim.remote.management.services import Service
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.topology import Layout
from rabbitsim.remote.management.work import estimate_failures
from rabbitsim.text import plural

FLAPPING = 1  # connections or channels that close per second
MANY_CHANNELS = 500  # on one connection


def problems_of(snapshot: Snapshot, layout: Layout, services: list[Service]) -> list[Finding]:
    found = [*_of_queues(snapshot, layout), *_of_services(services), *_of_broker(snapshot)]
    return ranked([*found, *risks(layout.rehearsal.node, found=found)])


def _finding(code: str, heading: str, cases: Iterable[str], advice: str) -> Iterator[Finding]:
    if names := listing(cases, limit=6):
        yield Finding(code, f"{heading}: {names}. {advice}")


def _of_queues(snapshot: Snapshot, layout: Layout) -> Iterator[Finding]:
    queues = sorted(snapshot.queues.values(), key=lambda each: (-each.messages_ready, -each.published.rate))
    queues = [each for each in queues if each.type != "stream"]  # a stream keeps its messages for later readers
    down = (f"'{each.name}'" for each in snapshot.queues.values() if each.state in ("down", "minority", "crashed"))
    yield from _finding("queue-home-down", "Queues that are down", down, "Start the nodes that hold these queues.")
    if snapshot.overview.disable_stats:
        return
    read = {each.queue for each in snapshot.consumers}
    # A queue that dead-letters its messages when they expire is a timer, and needs no consumer.
    timers = {
        each.name
        for each in layout.rehearsal.outline.queues
        if each.dead_letter_target and "message-ttl" in each.settings
    }
    unread = [each for each in queues if not (each.consumers or each.poll_rate or {each.name} & (read | timers))]
    yield from _finding(
        "consumer-down",
        "Queues with no consumer",
        (f"'{each.name}' ({plural(each.messages_ready, 'message')})" for each in unread),
        "Start a consumer, or delete a queue that nobody needs.",
    )
    growth = {
        each.name: each.ready.growth_during(each.published) + each.unacked.growth_during(each.published)
        for each in queues
    }
    yield from _finding(
        "overloaded",
        "Queues that grow although they have consumers",
        (
            f"'{each.name}' (by {number(growth[each.name])}/s)"
            for each in queues
            if each.name in read
            and growth[each.name] > 0.1 * each.published.rate > 0
            and each.messages_ready + each.messages_unacknowledged > 10 * max(1, each.consumers)
        ),
        "The consumers cannot keep up. `rabbitsim tune` with a goal finds how many replicas they need.",
    )
    yield from _finding(
        "never-acked",
        "Queues whose consumers hold messages and ack none",
        (
            f"'{each.name}' ({number(each.messages_unacknowledged)} unacked)"
            for each in queues
            if snapshot.overview.rates_mode != "none"
            and not (each.acked.rate or each.redelivered.rate)
            and min(list(each.unacked.samples.values())[-4:], default=0) > 0
        ),
        "The handlers may be stuck, or they forget to ack.",
    )


def _of_services(services: list[Service]) -> Iterator[Finding]:
    yield from _finding(
        "hoarding",
        "Consumers with no prefetch limit",
        (each.name for each in services if each.sample.ack_required and not each.prefetch),
        "The broker sends them the whole backlog at once, so a new replica gets none. `rabbitsim tune` finds a limit.",
    )
    yield from _finding(
        "auto-ack-loss",
        "Consumers with auto-ack",
        (each.name for each in services if not each.sample.ack_required),
        "They have no prefetch limit, and a crash loses every message that they hold.",
    )
    failures = {each.name: estimate_failures(each) for each in services}
    yield from _finding(
        "retry-loop",
        "Consumers that requeue many of their messages",
        (
            f"{name} ({each.share:.0%})"
            for name, each in failures.items()
            if each and each.are_requeued and each.share > 0.25
        ),
        "A message that always fails comes back at once. Dead-letter it after a few attempts.",
    )


def _of_broker(snapshot: Snapshot) -> Iterator[Finding]:
    yield from _finding(
        "flapping",
        "Flapping, on the whole broker",
        (
            f"{number(rate)} {kind}s are opened and closed each second"
            for kind, rate in snapshot.churn().items()
            if rate >= FLAPPING
        ),
        "Keep connections and channels open, and use them for many messages.",
    )
    yield from _finding(
        "unroutable",
        "Exchanges that route messages to no queue",
        (
            f"'{each.name}' (at least {number(each.published.rate - each.routed.rate)}/s)"
            for each in snapshot.exchanges
            if each.name and each.type != "x-delayed-message" and each.routed.rate < 0.9 * each.published.rate
        ),
        "Add the missing binding, or an alternate exchange.",
    )
    yield from _finding(
        "channel-leak",
        "Connections that may leak channels",
        (
            f"a connection with {each.channels:,} channels"
            for each in snapshot.connections.values()
            if each.channels >= MANY_CHANNELS
        ),
        "Close each channel after use, or keep one open.",
    )
    alarmed = (each.name for each in snapshot.nodes if each.mem_alarm or each.disk_free_alarm)
    yield from _finding("blocked-by-alarm", "Nodes with a memory or disk alarm", alarmed, "All publishers are blocked.")
    stopped = (each.name for each in snapshot.nodes if not each.running)
    yield from _finding("queue-home-down", "Nodes that are down", stopped, "In the scenario, these nodes are running.")
