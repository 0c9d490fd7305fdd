"""Explains a run's problems. Each finder is a function that takes `Evidence` and yields findings, the worst first."""

from itertools import islice

from rabbitsim.analysis.findings import (
    acks,
    bounds,
    channel_leak,
    clients,
    cluster,
    duplicates,
    load,
    losses,
    ordering,
    prefetch,
    retries,
    run,
    silent_node,
    streams,
)
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.model.finding import Finding, ranked

MAX_OF_A_KIND = 3
FINDERS = (
    run.stopped,
    run.handler_raised,
    run.handler_stuck,
    run.warmup_too_long,
    clients.refused,
    clients.blocked_by_alarm,
    clients.missed_heartbeats,
    channel_leak.channel_leak,
    clients.flapping,
    clients.shared_reply_queue,
    clients.rpc_timeout,
    acks.never_acked,
    acks.ack_timeout,
    losses.unroutable,
    losses.dead_letters_lost,
    losses.dead_letters_held,
    losses.dropped,
    losses.auto_ack_loss,
    losses.lost_in_restart,
    losses.lost_unconfirmed,
    retries.retry_loop,
    retries.retry_fans_out,
    cluster.no_majority,
    cluster.minority_side,
    cluster.queue_home_down,
    silent_node.silent_node,
    cluster.unreachable_consumer,
    duplicates.duplicates,
    bounds.resource_bound,
    bounds.link_bound,
    bounds.broker_bound,
    prefetch.out_of_memory,
    prefetch.hoarding,
    prefetch.hoarding_by_real_clients,
    prefetch.prefetch_too_small,
    prefetch.batch_never_fills,
    prefetch.prefetch_ignored,
    prefetch.quorum_prefetch_cap,
    ordering.priorities,
    ordering.consumer_priority_ignored,
    ordering.ttl_behind_head,
    ordering.out_of_order,
    load.overloaded,
    load.consumer_down,
    load.autoscaler_blind,
    load.hot_shard,
    streams.stream_gap,
    streams.stream_not_shared,
)


def find(evidence: Evidence) -> list[Finding]:
    """Return the findings with their proposals, which have not been tried yet."""
    found = (finding for finder in FINDERS for finding in islice(finder(evidence), MAX_OF_A_KIND))
    return ranked([*found, *evidence.run.findings])
