"""What each way of publishing costs the publisher itself, the broker, and a bystander that does nothing wrong.

A way is measured while its publisher is active. If another publisher flaps at the same time, the run cannot tell their
costs apart. Then the way is measured in another run, in which the other publishers keep everything open.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.analysis.series import cores_in_use, publishing_spans
from rabbitsim.model.trace import MILLISECOND, SECOND

KEPT_OPEN = "everything kept open"
MAX_FLAPPERS = 3
OVERLAP = 0.1  # a publisher shares another's time if it is active for more than this part of that time
SIMILAR = 0.25  # two publishers have a similar load if their rates differ by less than this part

Rerun = Callable[[Collection[str]], Rows]  # runs the scenario again, with these publishers keeping everything open


class Cost(NamedTuple):
    publisher: str
    way: str
    wait_ms: float | None  # the median time for which a publish keeps the publisher
    cpu: float  # the share of the broker's cores that is in use
    bystander_ms: float | None  # the median latency of the bystander's messages
    is_rerun: bool


class Costs(NamedTuple):
    ways: list[Cost]  # `kept_open` comes first, if it is known
    worst: Cost
    kept_open: Cost | None
    bystander: str
    are_mixed: bool  # publishers flap at the same time, and there was no other run to tell them apart


def rates(rows: Rows) -> dict[str, float]:
    """Return the messages per second of each publisher, while it was active. One message alone has no rate."""
    spans = publishing_spans(rows).items()
    return {
        name: (len(_sent(rows, name)) - 1) * SECOND / (last - first) for name, (first, last) in spans if last > first
    }


def publishing_costs(rows: Rows, ways: Mapping[str, str], rerun: Rerun | None) -> Costs | None:
    """`ways` says for each publisher that flaps how it does so. Return None if none of them published enough."""
    spans, rate = publishing_spans(rows), rates(rows)
    flappers = [name for name in rate if name in ways]
    if not flappers:
        return None

    def shares_time(name: str, other: str) -> bool:
        (first, last), (begins, ends) = spans[name], spans[other]
        return min(last, ends) - max(first, begins) > OVERLAP * (last - first)

    def rivals(name: str) -> list[str]:
        return [other for other in flappers if other != name and shares_time(name, other)]

    shown = sorted(sorted(flappers, key=lambda name: -len(_sent(rows, name)))[:MAX_FLAPPERS], key=spans.__getitem__)
    witnessed = {name: sum(shares_time(each, name) for each in shown) for name in rate if name not in ways}
    bystander = max(filter(witnessed.get, witnessed), key=lambda name: (witnessed[name], rate[name]), default="")

    costs = [
        _cost(rerun(rivals(name)), name, ways[name], bystander, is_rerun=True)
        if rerun and rivals(name)
        else _cost(rows, name, ways[name], bystander)
        for name in shown
    ]
    worst = max(costs, key=lambda each: (each.cpu, each.wait_ms or 0))
    # A publisher that sends a similar load while nobody flaps already shows what keeping everything open costs.
    twins = (
        name
        for name in witnessed
        if not rivals(name) and abs(rate[name] / rate[worst.publisher] - 1) < SIMILAR
        if not bystander or (name != bystander and shares_time(name, bystander))
    )
    kept_open = None
    if twin := next(twins, None):
        kept_open = _cost(rows, twin, KEPT_OPEN, bystander)
    elif rerun:
        kept_open = _cost(rerun(flappers), worst.publisher, KEPT_OPEN, bystander, is_rerun=True)
    are_mixed = not rerun and any(map(rivals, shown))
    return Costs([*filter(None, [kept_open]), *costs], worst, kept_open, bystander, are_mixed)


def _sent(rows: Rows, publisher: str) -> Array:
    """Return the numbers of the messages of a publisher and its replicas."""
    return rows.numbers_at(rows.published_by_group.get(publisher, NO_ROWS))


def _cost(rows: Rows, publisher: str, way: str, bystander: str, is_rerun: bool = False) -> Cost:
    assert rows.run.cpu
    first, last = publishing_spans(rows).get(publisher, (0, rows.run.end))
    cores = float(cores_in_use(rows.run.cpu, np.array([first, max(last, first + 1)], np.int64))[0])

    own = rows.send_times()[_sent(rows, publisher)]

    meanwhile = _sent(rows, bystander)
    meanwhile = meanwhile[(first <= rows.due[meanwhile]) & (rows.due[meanwhile] <= last)]
    latencies = rows.latencies(rows.completions[np.isin(rows.numbers_at(rows.completions), meanwhile)])
    busy = min(cores / rows.run.cpu.cores, 1)
    return Cost(publisher, way, _median_ms(own[own >= 0]), busy, _median_ms(latencies), is_rerun)


def _median_ms(times: Array) -> float | None:
    return float(np.median(times)) / MILLISECOND if len(times) else None
