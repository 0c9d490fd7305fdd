"""When each of a publisher's messages is due. With a rate, the schedule does not slip when the publisher is late."""

import itertools
from collections.abc import Iterator

from rabbitsim.clients import draws
from rabbitsim.clients.channel import Endpoint
from rabbitsim.model.trace import SECOND
from rabbitsim.scenario.rates import RateCurve
from rabbitsim.scenario.schema import PublisherSpec


def due_times(spec: PublisherSpec, replica: int, key: int, endpoint: Endpoint) -> Iterator[int]:
    offset = replica / spec.replicas  # replicas take turns within the interval, and do not all publish at one instant
    if isinstance(rate := spec.rate, RateCurve):
        counts = draws.poisson_counts(key) if spec.arrivals == "poisson" else itertools.count(offset)
        before = rate.count_until(spec.start)
        return (max(spec.start, rate.time_of(before + count)) for count in counts)
    if rate and spec.arrivals == "poisson":
        return draws.poisson_times(key, spec.start, SECOND / rate)
    if rate:
        interval = SECOND / rate
        return (spec.start + round((sequence + offset) * interval) for sequence in itertools.count())
    return itertools.chain([spec.start], iter(lambda: endpoint.env.now + endpoint.shortest_publish, None))
