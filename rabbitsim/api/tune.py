"""The public function `tune`, and its result."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from statistics import fmean
from typing import Any

from rabbitsim.analysis import advice
from rabbitsim.analysis.comparison_table import tuning_table
from rabbitsim.analysis.formatting import listing, milliseconds, span
from rabbitsim.analysis.goals import Goal, group_of, misses, wording
from rabbitsim.analysis.libraries import settings_in_libraries
from rabbitsim.analysis.ranking import Candidate
from rabbitsim.analysis.stages import Stage
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable, percent
from rabbitsim.api.backlog import backlogs_to_leave_out, draining_in_words, emptied
from rabbitsim.api.blame import why_missed
from rabbitsim.api.climb import Tuned, changes_between, changes_in_words, tuned
from rabbitsim.api.goals import goals_for
from rabbitsim.api.inputs import option
from rabbitsim.api.parallel import on_all_cores
from rabbitsim.api.search import RANDOM_RUNS, Runs, check_runs
from rabbitsim.api.verdict import NO_EFFECT, SHOWN_BY_A_PREFETCH_TABLE, label
from rabbitsim.clients.user_handler import check_handlers
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError
from rabbitsim.render import report
from rabbitsim.scenario import Scenario, ScenarioInput, load
from rabbitsim.scenario.loader import changed

FULL = 0.7  # what is busy for less than this share of the time is not yet a bottleneck


def tune(
    scenario: ScenarioInput,
    overrides: Mapping[str, Any] | None = None,
    *,
    goals: Mapping[str, Any] | None = None,
    runs: int | None = None,
    executor: Executor | None = None,
    version: str | None = None,
    handlers: UserHandlers | None = None,
) -> "Tuning":
    """Find a prefetch for each consumer. With `goals`, such as `{"p99": "2s"}`, also find the fewest replicas.

    The other arguments are as for `compare`.
    """
    check_runs(runs)
    loaded = load(scenario, overrides, version)
    if not loaded.consumers:
        raise InputError("this scenario has no consumer, so there is nothing to tune.", loaded.origin.file)
    check_handlers(handlers or {}, loaded.consumers)
    wanted = goals_for(goals, loaded)
    with on_all_cores("Tuning", executor, handlers) as run_jobs:
        count = runs or (RANDOM_RUNS if handlers else None)
        backlogs = backlogs_to_leave_out(made := Runs(run_jobs), loaded, wanted)
        steady = changed(loaded, emptied(backlogs)) if backlogs else loaded
        return Tuning(tuned(made, steady, wanted, count, scale=bool(wanted)), wanted, loaded, backlogs)


class Tuning:
    def __init__(self, found: Tuned, goals: Sequence[Goal], given: Scenario, backlogs: Mapping[str, int]) -> None:
        """The search has left the `backlogs` out of the `given` scenario."""
        self._today, self._tuned = found.today, found.choice.candidate
        old, new = (found.search.scenarios[each] for each in (self._today, self._tuned))
        self._old_specs, self._specs = old.consumers, new.consumers
        self.settings = {**found.changes, **emptied(backlogs)}  # in the form of `--set`, and of `run`'s overrides
        self._changes, self._in_words = changes_between(new, old), changes_in_words(new, old)
        self._to_set = self._changes | emptied(backlogs)
        self.before: Json = self._today.row | {"missed": misses(goals, self._today.runs)}
        self.after: Json = self._tuned.row | {"missed": misses(goals, self._tuned.runs)}
        # A shared limit may show only with more replicas than the nearest setting has.
        dearer = [each for each in found.search.scenarios if self.after["missed"] and each.cost > self._tuned.cost]
        bounds = (advice.finding_of(each, advice.BOUNDS) for each in (self._tuned, *dearer))
        bound = next((each["text"] for each in bounds if each), "")
        self.bottleneck: str = bound or _busiest(self._tuned)
        self.recommendation = self._recommend(found, goals, is_bound=bool(bound))
        with_backlogs = changed(given, self._changes) if backlogs else given
        keeps_up = found.search.holds(self._tuned)
        draining = " ".join(draining_in_words(found.search.runs, with_backlogs, backlogs, keeps_up=keeps_up))
        self.recommendation = f"{self.recommendation} {draining}".strip()
        shown = (*SHOWN_BY_A_PREFETCH_TABLE, *(["overloaded"] if bound else []))
        remaining = (each for each in self._tuned.runs[0]["findings"] if each["code"] not in shown)
        self.warnings = [each["text"] for each in remaining if each["text"] != self.bottleneck]
        self.libraries = {
            name: settings_in_libraries(each.prefetch, each.concurrency)
            for name, each in self._specs.items()
            if each.prefetch and not each.auto_ack
        }
        self.runs = found.search.runs.made

    def _recommend(self, found: Tuned, goals: Sequence[Goal], is_bound: bool) -> str:
        chosen, specs = self._tuned, self._specs
        text = f"Use {self._in_words}." if self._changes else f"Keep {chosen.name}." if found.changes else ""
        if missed := self.after["missed"]:
            why = why_missed(goals, found.search.scenarios[chosen], found.search.runs, len(chosen.runs))
            text = f"No setting was found that keeps up and meets {wording(goals)}."
            text += f" The closest setting is {chosen.name}. With that setting, {listing(missed)}.{why}"
        elif behind := advice.shortfalls(goals, chosen.runs):
            text += f" But {listing(behind)}, and changing the prefetch cannot fix that."
            if not (goals or is_bound or all(map(self._fixed_replicas, specs))):
                text += " With a goal such as p99=2s, tune also finds the number of replicas."
        elif goals:
            is_searched = not all(map(self._fixed_replicas, specs))
            text += f" {'These are the fewest replicas that meet' if is_searched else 'That meets'} {wording(goals)}."
        elif self._changes and self._today in advice.best_first([chosen, self._today], []):
            text += " That is about as fast as the current setting, and a consumer holds fewer messages."
        return " ".join([(text + found.choice.margin).strip(), *self._left_alone(bool(goals))]).strip()

    def _fixed_replicas(self, name: str) -> str:
        """Return why the search does not change a consumer's replicas, if it does not."""
        if self._specs[name].autoscale:
            return "they are autoscaled. To start more in advance, compare values of `autoscale.min`"
        return "they do not share their work" if self._today.runs[0]["stages"].get(name, Stage()).works_alone else ""

    def _left_alone(self, has_goals: bool) -> Iterator[str]:
        specs = self._specs
        if auto := [name for name, each in specs.items() if each.auto_ack]:
            yield f"Prefetch does not limit {listing(auto)}, because of auto-ack." if specs.keys() - auto else NO_EFFECT
        for why in filter(None, dict.fromkeys(map(self._fixed_replicas, specs))) if has_goals else ():
            names = [name for name in specs if self._fixed_replicas(name) == why]
            yield f"The replicas of {listing(names)} were not changed, because {why}."
        for name, each in specs.items() if self.after["missed"] else ():
            if each.batch:
                wait = (
                    "until its batch is full"
                    if each.batch.timeout is None
                    else f"up to {span(each.batch.timeout)} for its batch"
                )
                yield f"A message waits {wait} in {name}, and tune does not change `batch`."

    @property
    def set_line(self) -> str:
        """The settings that differ from the scenario, as options for `rabbitsim run` and `rabbitsim verify`."""
        return shlex.join(option("--set", self._to_set))

    def headline(self) -> list[str]:
        means = f" The numbers are means of {self.after['runs']} runs." if self.after["runs"] > 1 else ""
        return [self.recommendation, self.bottleneck + means]

    def tables(self) -> list[TextTable]:
        def change(old: object, new: object) -> str:
            return str(new) if old == new else f"{old} → {new}"

        stages = []
        for (name, old), new in zip(self._old_specs.items(), self._specs.values(), strict=True):
            prefetches = ["auto-ack" if each.auto_ack else label("prefetch", each.prefetch) for each in (old, new)]
            replicas = "autoscaled" if new.autoscale else change(old.replicas, new.replicas)
            busy, waits = zip(*(_stage(each, name) for each in (self._today, self._tuned)), strict=True)
            stages.append(
                [name, replicas, change(*prefetches), change(*map(percent, busy)), change(*map(milliseconds, waits))]
            )
        header = ["consumer", "replicas", "prefetch", "handlers busy", "mean wait for a handler"]
        return [tuning_table(self.before, self.after), TextTable(header, stages)]

    def how_to_set(self) -> dict[str, str]:
        """By heading: the `--set` line, and each new prefetch in the client libraries."""
        by_text: dict[str, list[str]] = {}
        for name, libraries in self.libraries.items():
            if f"consumers.{name}.prefetch" in self._changes:
                code = "\n".join(f"{each + ':':13}{line}" for each, line in libraries.items())
                by_text.setdefault(code, []).append(name)
        blocks = {f"In the code of {listing(names)}": text for text, names in by_text.items()}
        heading = "To try it, add this to `rabbitsim run` or `rabbitsim verify`"
        return ({heading: self.set_line} if self._to_set else {}) | blocks

    def to_json(self) -> str:
        keys = "settings", "before", "after", "recommendation", "bottleneck", "libraries", "warnings", "runs"
        return json.dumps({key: getattr(self, key) for key in keys}, indent=2)

    def _repr_html_(self) -> str:
        tables = report.tables_html(self.headline(), self.tables(), self.warnings)
        if not (blocks := self.how_to_set()):
            return tables
        return f"{tables}<details><summary>How to set it</summary>{report.listings(blocks)}</details>"

    def __repr__(self) -> str:
        return report.tables_text(self.headline(), self.tables(), self.warnings)


def _stage(candidate: Candidate, name: str) -> tuple[float, float]:
    """Return the means of how busy a consumer's handlers are, and of how many milliseconds a message waits for them."""
    busy, waits = [], []
    for run in candidate.runs:
        stage, group = run["stages"].get(name, Stage()), run["groups"]["consumers"][name]
        replicas = (each for client, each in run["consumers"].items() if name in (client, group_of(client)))
        busy.append(max(each["busy"] or 0 for each in (replicas if stage.works_alone else [group])))  # standbys idle
        waits.append(1000 * stage.wait)
    return fmean(busy), fmean(waits)


def _busiest(candidate: Candidate) -> str:
    """Return a sentence on what would fill up first."""
    runs: Sequence[Json] = candidate.runs
    shares = {f"{name}, whose handlers are": _stage(candidate, name)[0] for name in runs[0]["groups"]["consumers"]}
    for name in runs[0].get("resources", {}):
        shares[f"resource '{name}', which is"] = sum(run["resources"][name]["busy"] for run in runs) / len(runs)
    shares["the broker, whose CPU is"] = sum(run["broker"]["cpu"] or 0 for run in runs) / len(runs)
    busiest = max(shares, key=shares.__getitem__)
    opening = "The" if shares[busiest] >= FULL else "On average, nothing is fully busy. With more load, the first"
    return f"{opening} bottleneck is {busiest} busy {percent(shares[busiest])} of the time."
