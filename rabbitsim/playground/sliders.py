"""The sliders: rate, work, prefetch, replicas and round trip. Moving one keeps the shape of a curve or distribution."""

from collections.abc import Iterator, Sequence
from typing import Any

from rabbitsim.analysis.words import number, span
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.playground.editing.parts import WHOLE, Part, get, put
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import Scenario, checks, values
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.location import plain_key
from rabbitsim.scenario.rates import RateCurve
from rabbitsim.scenario.schema import ConsumerSpec

ROUND = [round(step * 10**power, 2) for power in range(-1, 5) for step in (1, 1.5, 2, 3, 4, 5, 6, 8)]
RATES = [each for each in ROUND if 1 <= each <= 5000]  # a second
WORKS = [0, *(each for each in ROUND if 1 <= each <= 10_000)]  # milliseconds
TRIPS = [each for each in ROUND if each <= 300]
PREFETCHES = [1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 250, 1000, 0]
REPLICAS = [*range(1, 11), 12, 16, 20, 30, 50]


def sliders(scenario: Scenario) -> Iterator[Json]:
    for name, publisher in scenario.publishers.items():
        peak = _peak(publisher.rate)
        kind = "peak " if isinstance(publisher.rate, RateCurve) else ""
        labels = [f"{kind}{number(each)}/s" for each in (*RATES, peak)]
        slider = _slider(Part("publishers", name), "rate", RATES, peak or RATES[-1], labels)
        yield slider if peak else slider | {"now": "no limit"}
    for name, consumer in scenario.consumers.items():
        part, work = Part("consumers", name), consumer.work.typical / MILLISECOND
        about = (
            "" if consumer.work == consumer.work._replace(distribution="list", times=consumer.work.times[:1]) else "~"
        )
        yield _slider(part, "work", WORKS, work, [about + span(each * MILLISECOND) for each in (*WORKS, work)])
        for key, stops in (("prefetch", PREFETCHES), ("replicas", REPLICAS)):
            now = consumer.first_replicas if key == "replicas" else consumer.prefetch
            stops = [each for each in stops if _allows(scenario, name, consumer.model_copy(update={key: each}))] or [
                now
            ]
            yield _slider(part, key, stops, now, [f"{each:,}" if each else "no limit" for each in (*stops, now)])
    trip = scenario.rtt / MILLISECOND
    yield _slider(WHOLE, "rtt", TRIPS, trip, [span(each * MILLISECOND) for each in (*TRIPS, trip)])


def _slider(part: Part, key: str, stops: Sequence[float], now: float, labels: list[str]) -> Json:
    """`labels` has one for each stop, and then that of the value now, which may lie between two."""
    nearest = min(range(len(stops)), key=lambda index: abs(stops[index] - now))
    return {"part": part.id, "key": key, "stops": stops, "labels": labels[:-1], "at": nearest, "now": labels[-1]}


def _allows(scenario: Scenario, name: str, consumer: ConsumerSpec) -> bool:
    """An event may name a replica, and a batch of acks needs its prefetch."""
    if not (scenario.events or consumer.autoscale or consumer.ack_every > 1):
        return True
    changed = scenario.model_copy(update={"consumers": scenario.consumers | {name: consumer}})
    return not any(path[0] in ("events", "consumers") for path, _ in checks.problems(changed))


def _peak(rate: float | RateCurve | None) -> float | None:
    return max(rate.rates) if isinstance(rate, RateCurve) else rate


def slide(data: Map, scenario: Scenario, part: Part, key: str, to: float) -> None:
    held = get(data, part.path(key))
    value: Any = Bare(f"{to:g}")
    if key == "rate":
        peak = _peak(scenario.publishers[part.name].rate)
        value = _faster(held, to / peak) if peak else Bare(f"{to:g}/s")
    elif key == "work" and (typical := scenario.consumers[part.name].work.typical) and to:
        value = _longer(held, to * MILLISECOND / typical)
    elif key in ("work", "rtt"):
        value = _duration(to * MILLISECOND)
    put(data, part.path(key), value)


def _faster(rate: Any, factor: float) -> Any:
    if isinstance(rate, dict):
        return {key: _faster(each, factor) for key, each in rate.items()}
    return Bare(f"{_rounded(values.per_second(rate, may_be_zero=True) * factor)}/s")


def _longer(work: Any, factor: float, form: str = "") -> Any:
    if isinstance(work, dict) and form == "mix":  # its keys are the times
        return {_longer(time, factor): weight for time, weight in work.items()}
    if isinstance(work, dict):
        return {
            key: _longer(each, factor, "" if form == "by_publisher" else plain_key(key)) for key, each in work.items()
        }
    if isinstance(work, list):
        return [_longer(each, factor) for each in work]
    return _duration(values.duration(work) * factor)


def _duration(nanoseconds: float) -> Bare:
    unit, size = ("s", SECOND) if nanoseconds >= SECOND else ("ms", MILLISECOND)
    return Bare(f"{_rounded(nanoseconds / size)}{unit}")


def _rounded(value: float) -> str:
    return f"{float(f'{value:.4g}'):f}".rstrip("0").rstrip(".")
