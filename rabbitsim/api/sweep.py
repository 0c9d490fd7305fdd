"""The settings that a comparison tries."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from rabbitsim.analysis.summary import Json
from rabbitsim.api.climb import ladder
from rabbitsim.errors import InputError
from rabbitsim.model.settings import LARGEST_PREFETCH
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.scenario import Scenario, ScenarioInput, load
from rabbitsim.scenario.coercion import whole_number
from rabbitsim.scenario.location import plain_key
from rabbitsim.scenario.schema import Spec

EVERY_PREFETCH = "consumers.*.prefetch"
MAX_SETTINGS = 200
# The paths of what a team has to live with: the load, the network, the work and the faults. All else is a choice.
CONDITION = re.compile(
    r"seed|duration|warmup|(.*\.)?rtt|events(\..*)?|queues\..*\.backlog|consumers\..*\.(work(\..*)?|fail)"
    r"|publishers\..*\.(rate(\..*)?|count|replicas|arrivals|size|poison)"
)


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
            raise InputError(
                f"`prefetch` already varies the prefetch of every consumer, so {prefetch_paths[0]} cannot vary too. "
                "Use only one of the two."
            )
        sweep = Sweep(EVERY_PREFETCH, list(prefetch))
    elif len(prefetch_paths) == 1:
        sweep = Sweep(prefetch_paths[0], axes.pop(prefetch_paths[0]))
    elif not axes and len(sources) == 1:
        widest = load(sources[0], {**overrides, EVERY_PREFETCH: LARGEST_PREFETCH})
        sweep = Sweep(EVERY_PREFETCH, _default_prefetch(widest))
    size = len(sources) * prod(map(len, axes.values())) * (len(sweep.values) if sweep else 1)
    if not 1 <= size <= MAX_SETTINGS:
        raise InputError(f"these values make {size:,} settings. A comparison needs 1 to {MAX_SETTINGS} settings.")

    settings = []
    for source, values in product(sources, product(*axes.values())):
        varied = dict(zip(axes, values, strict=True))
        for shown, loaded in _swept(source, {**overrides, **varied}, sweep):
            named = {"scenario": loaded.title} if len(sources) > 1 else {}
            settings.append(Setting(named | varied | shown, loaded, source))
    return settings


def _default_prefetch(scenario: Scenario) -> list[int]:
    """A stream needs a limit, so it is not tried without one."""
    if not scenario.consumers:
        raise InputError(
            "this scenario has no consumer, so there is no prefetch to compare. Choose what to vary with --vary (in "
            "Python, vary=)."
        )
    has_stream = any(queue.type == "stream" for queue in rehearse(scenario).outline.queues)
    return [*ladder(scenario, scenario.consumers.values()), *([] if has_stream else [0])]


def _swept(source: ScenarioInput, changes: dict[str, Any], sweep: Sweep | None) -> list[tuple[Json, Scenario]]:
    if sweep is None:
        return [({}, load(source, changes))]
    by_count = {}
    for value in sweep.values:
        loaded = load(source, changes | {sweep.path: value})
        by_count[prefetch_count(value)] = loaded
    return [({"prefetch": count}, by_count[count]) for count in sorted(by_count, key=lambda n: (not n, n))]


def prefetch_count(value: object) -> int:
    """Return the number for a prefetch that a scenario has accepted. Unlimited is 0."""
    return whole_number(value) or 0


def is_condition(path: str) -> bool:
    return bool(CONDITION.fullmatch(plain_key(path)))


def files_are_conditions(settings: Sequence[Setting]) -> bool:
    """Return whether the compared scenarios differ only in conditions, such as their faults."""
    firsts: dict[str, Scenario] = {}  # by the values of the other things that vary
    paths: set[str] = set()
    for values, scenario, _ in settings:
        first = firsts.setdefault(repr({**values, "scenario": None}), scenario)
        paths.update(_differences(first, scenario))
    paths -= {"name", "description"}
    return bool(paths) and all(map(is_condition, paths))


def _differences(one: Any, other: Any, path: str = "") -> Iterator[str]:
    if isinstance(one, Spec) and isinstance(other, Spec):
        one, other = dict(one), dict(other)
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one.keys() | other.keys():
            yield from _differences(one.get(key), other.get(key), f"{path}.{key}" if path else key)
    elif one != other:
        yield path
