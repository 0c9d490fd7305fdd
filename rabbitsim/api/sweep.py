"""The settings that a comparison tries, and what each costs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import ceil, inf, prod
from statistics import fmean
from typing import Any, NamedTuple

from rabbitsim.analysis.ranking import Cost
from rabbitsim.analysis.summary import Json
from rabbitsim.errors import InputError
from rabbitsim.model.settings import LARGEST_PREFETCH
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.scenario import Scenario, ScenarioInput, load

PER_HANDLER = (1, 2, 5, 10, 30, 100)
FINE_STEPS_END = 10  # if the round trip needs a larger prefetch per handler, PER_HANDLER's steps are too far apart
EVERY_PREFETCH = "consumers.*.prefetch"
MAX_SETTINGS = 200


class Setting(NamedTuple):
    values: dict[str, Any]  # by what is varied: "scenario", a path, or "prefetch"
    scenario: Scenario
    source: ScenarioInput


class Sweep(NamedTuple):
    """The prefetch values to try. Unlike other varied values, they are sorted, with unlimited last."""

    path: str
    values: list[Any]


def settings_of(
    sources: Sequence[ScenarioInput],
    overrides: Mapping[str, Any],
    prefetch: Iterable[Any] | None,
    vary: Mapping[str, list[Any]],
) -> list[Setting]:
    axes = dict(vary)
    prefetch_paths = [path for path in axes if path.endswith(".prefetch")]
    sweep = None
    if prefetch is not None:
        if prefetch_paths:
            raise InputError(f"prefetch sets every consumer's, so {prefetch_paths[0]} cannot vary too. Drop one.")
        sweep = Sweep(EVERY_PREFETCH, list(prefetch))
    elif len(prefetch_paths) == 1:
        sweep = Sweep(prefetch_paths[0], axes.pop(prefetch_paths[0]))
    elif not axes and len(sources) == 1:
        widest = load(sources[0], {**overrides, EVERY_PREFETCH: LARGEST_PREFETCH})
        sweep = Sweep(EVERY_PREFETCH, _default_prefetch(widest))
    size = len(sources) * prod(map(len, axes.values())) * (len(sweep.values) if sweep else 1)
    if not 1 <= size <= MAX_SETTINGS:
        raise InputError(f"this makes {size:,} settings, and the limits are 1 to {MAX_SETTINGS}.")

    settings = []
    for source, values in product(sources, product(*axes.values())):
        varied = dict(zip(axes, values, strict=True))
        for shown, loaded in _swept(source, {**overrides, **varied}, sweep):
            named = {"scenario": loaded.title} if len(sources) > 1 else {}
            settings.append(Setting(named | varied | shown, loaded, source))
    return settings


def _default_prefetch(scenario: Scenario) -> list[int]:
    """Return multiples of the concurrency. A prefetch must hold a batch of acks, and a stream needs a limit."""
    consumers = scenario.consumers.values()
    if not consumers:
        raise InputError("this scenario has no consumer, and so no prefetch. Say what to vary.")
    batch = max(each.ack_every for each in consumers)
    handlers = max(each.concurrency * each.batch_size for each in consumers)
    trips = [(each.rtt or scenario.rtt) / each.work.typical for each in consumers if each.work.typical]
    need = ceil(1 + max(trips, default=0))
    multiples = [*PER_HANDLER, *([need, 2 * need] if need > FINE_STEPS_END else [])]
    counts = [min(handlers * each, LARGEST_PREFETCH) for each in multiples if handlers * each >= batch]
    has_stream = any(queue.type == "stream" for queue in rehearse(scenario).outline.queues)
    return [*([batch] if batch > handlers else []), *counts, *([] if has_stream else [0])]


def _swept(source: ScenarioInput, changes: dict[str, Any], sweep: Sweep | None) -> list[tuple[Json, Scenario]]:
    if sweep is None:
        return [({}, load(source, changes))]
    by_count = {}
    for value in sweep.values:
        loaded = load(source, changes | {sweep.path: value})
        by_count[0 if str(value).strip().lower() == "unlimited" else int(float(value))] = loaded
    return [({"prefetch": count}, by_count[count]) for count in sorted(by_count, key=lambda n: (not n, n))]


def cost_of(setting: Setting, runs: Sequence[Json]) -> Cost:
    consumers = setting.scenario.consumers.values()
    replicas: float = sum(each.replicas for each in consumers)
    if any(each.autoscale for each in consumers):
        replicas = fmean(map(_replicas_up, runs))
    handlers = sum(each.most_replicas * each.concurrency for each in consumers)
    pooled = sum(pool.size or pool.rate or 0 for pool in setting.scenario.resources.values())
    prefetch = sum(each.prefetch or inf for each in consumers)
    if "prefetch" in setting.values:  # an unlimited prefetch of another consumer must not hide the varied prefetch
        prefetch = setting.values["prefetch"] or inf
    return Cost(replicas, handlers, pooled, prefetch)


def _replicas_up(run: Json) -> float:
    start, end = run["window_s"]
    return float(sum(each["up_s"] or 0 for each in run["consumers"].values()) / ((end - start) or 1))


def with_more_load(scenario: Scenario, factor: float) -> Scenario:
    publishers = {
        name: each.model_copy(update={"rate": each.rate * factor}) if each.rate else each
        for name, each in scenario.publishers.items()
    }
    return scenario.model_copy(update={"publishers": publishers})
