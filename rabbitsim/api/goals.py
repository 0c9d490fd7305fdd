"""Parses the goals that users write, such as `p99=200ms`."""

from collections.abc import Collection, Mapping
from typing import Any

from rabbitsim.analysis.goals import COUNTS, LATENCIES, Goal, group_of
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.values import duration


def goals_for(given: Mapping[str, Any] | None, *scenarios: Scenario) -> list[Goal]:
    """A latency goal may name any publisher of these scenarios, or one of its replicas."""
    replicas = [name for each in scenarios for group, spec in each.publishers.items() for name in spec.names(group)]
    return goals_of(given or {}, replicas)


def goals_of(given: Mapping[str, Any], publishers: Collection[str]) -> list[Goal]:
    named = dict.fromkeys([*publishers, *map(group_of, publishers)])
    known = [*LATENCIES, *COUNTS, "drain", *(f"{name}.{each}" for name in named for each in LATENCIES)]
    goals = []
    for name, value in given.items():
        if name not in known:
            raise InputError(f"there is no such goal. {suggest(name, known)}", f"goal {name}")
        if name in COUNTS and not str(value).isdecimal():
            raise InputError(f"'{value}' is not a count of messages. Write it like {name}=0.", f"goal {name}")
        try:
            goals.append(Goal(name, int(value) if name in COUNTS else duration(value) / MILLISECOND))
        except ValueError as error:
            raise InputError(str(error), f"goal {name}") from None
    return goals
