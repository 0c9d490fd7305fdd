"""Estimates how long a service works on a message, and how often it fails. The API knows neither.

A replica is busy whenever it has an unacked message. So its work time is the share of the looks at which it has one,
divided by the messages that it finishes per second. This is Little's law, applied to the handler alone.
"""

import math
from itertools import zip_longest
from operator import mul
from statistics import fmean
from typing import NamedTuple

from rabbitsim.analysis.formatting import number
from rabbitsim.remote.management.series import INTERVAL
from rabbitsim.remote.management.services import Service, channels_of
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.text import plural

ROUND_TRIP = 0.001  # seconds. The scenario's default, for which a message is unacked beyond its work time
GUESS = 0.01  # seconds
ALWAYS = 0.95  # a replica that is busy at this share of the looks may never be idle
HOARD = 5  # seconds
LEAST_FAILURES = 0.02  # a smaller gap between deliveries and acks is noise


class Estimate(NamedTuple):
    seconds: float
    basis: str  # the evidence, in words
    concurrency: int = 1
    is_saturated: bool = False


class Failures(NamedTuple):
    share: float
    are_requeued: bool


def estimate_work(service: Service, snapshot: Snapshot) -> Estimate:
    replicas = sum(any(each.active for each in replica) for replica in service.replicas) or 1
    if not service.rate:
        return Estimate(GUESS, "a guess, because the API shows no traffic for it")
    guess = min(GUESS, replicas / service.rate / 2)
    if not service.sample.ack_required:
        return Estimate(guess, "a guess, because auto-ack hides when the work ends")
    finished = max(service.rate - _unacked_growth(service), _ack_rate(service)) / replicas
    if not (unacked := [count / replicas for count in _unacked(service, snapshot)]) or finished <= 0:
        return Estimate(guess, "a guess, because it was not seen to complete a message")

    limit, waits = service.prefetch * len(service.replicas[0]), ROUND_TRIP * (service.prefetch == 1)
    # Half a look is added, so that a replica that was never seen at work still takes some time.
    busy = (sum(min(1, count) for count in unacked) + 0.5 / replicas) / (len(unacked) + 1 / replicas)
    is_always_busy = fmean(min(1, count) for count in unacked) >= ALWAYS
    # With a large prefetch, the backlog is in the replicas. It shows as many unacked messages, or as their growth.
    hoards = fmean(unacked) > HOARD * finished or _unacked_growth(service) > 0.1 * service.rate
    if _is_behind(service) or (is_always_busy and hoards and min(unacked) > 2):
        basis = f"a replica always has messages waiting, and completes {number(finished)}/s"
        return Estimate(max(1 / finished - waits, 0.5 / finished), basis, is_saturated=True)
    looks = plural(len(unacked), "sample")
    if is_always_busy and fmean(unacked) > 2:  # one handler that keeps up would be idle now and then
        handlers = math.ceil(max(*unacked, 1.5 * fmean(unacked)))
        basis = f"in {looks}, a replica held {number(fmean(unacked))} messages at once, at {number(finished)}/s"
        return Estimate(fmean(unacked) / finished, basis, min(handlers, limit or handlers, 10_000))
    seconds = min(busy, ALWAYS) / finished
    basis = f"a replica was busy in {busy:.0%} of {looks}, and completes {number(finished)}/s"
    return Estimate(max(seconds - ROUND_TRIP, seconds / 2), basis)


def estimate_failures(service: Service) -> Failures | None:
    """A delivery that is neither acked nor still unacked was rejected."""
    if not (service.rate and service.sample.ack_required):
        return None
    failed = service.rate - _ack_rate(service) - _unacked_growth(service)
    seconds = INTERVAL * max(len(each.delivered.recent) for each in service.queues)
    # The three counts are taken at different moments, so they differ by the messages that were in hand meanwhile.
    in_hand = [count for each in service.queues for count in each.unacked.at(each.delivered.recent)]
    noise = max(in_hand, default=0) - min(in_hand, default=0) + 2 * len(service.replicas)
    if failed < LEAST_FAILURES * service.rate or failed * seconds <= noise or service.queues[0].type == "stream":
        return None
    redelivered = service.share_of(lambda queue: queue.redelivered.rate)
    return Failures(min(1, failed / service.rate), redelivered > failed / 2)


def _ack_rate(service: Service) -> float:
    return service.share_of(lambda queue: queue.acked.rate)


def _unacked_growth(service: Service) -> float:
    return service.share_of(lambda queue: queue.unacked.growth_during(queue.delivered))


def _is_behind(service: Service) -> bool:
    """A message waits in a queue only while no consumer has room for it."""
    queues = (each for each in service.queues if each.type != "stream")
    return any(each.messages_ready and all(each.ready.at(each.delivered.recent)) for each in queues)


def _unacked(service: Service, snapshot: Snapshot) -> list[float]:
    """Return the unacked messages of all replicas together, at each look."""
    queues, shares = service.queues, list(service.shares.values())
    # A stream does not count unacked messages, and a queue does not say which of several services holds them.
    if any(each.type == "stream" for each in queues):
        return _unacked_of_channels(service, snapshot)
    if min(shares) < 0.99 and (counts := _unacked_of_channels(service, snapshot)):
        return counts
    if all(each.type == "classic" and each.name in snapshot.watched for each in queues):
        looks = [snapshot.watched[each.name] for each in queues]
    else:  # a quorum queue counts its messages only once in each interval, however often it is asked
        times = max((each.delivered.increases for each in queues), key=len)
        looks = [each.unacked.at(times)[::-1] or [each.messages_unacknowledged] for each in queues]
    return [sum(map(mul, shares, counts)) for counts in zip_longest(*looks, fillvalue=0)]


def _unacked_of_channels(service: Service, snapshot: Snapshot) -> list[float]:
    """Return the deliveries less the acks. That is nothing to go by if the service has ever rejected a message."""
    gaps = [
        [each.delivered.samples[time] - each.acked.samples.get(time, 0) for time in reversed(each.delivered.increases)]
        for each in channels_of(service, snapshot)
    ]
    counts = [sum(each) for each in zip(*gaps, strict=False)]
    most = (service.prefetch or 2) * len(service.consumers)
    return counts if counts and 0 <= min(counts) <= most else []
