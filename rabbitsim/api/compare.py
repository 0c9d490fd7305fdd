"""Runs the same scenario with several settings, on the same random messages."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbitsim import files
from rabbitsim.analysis.advice import Choice
from rabbitsim.analysis.comparison_table import tables_of
from rabbitsim.analysis.goals import Goal, misses
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable
from rabbitsim.api.climb import Tuned, tuned
from rabbitsim.api.goals import goals_for
from rabbitsim.api.inputs import Inputs, inputs_of, option, typed
from rabbitsim.api.parallel import on_all_cores
from rabbitsim.api.plotting import together
from rabbitsim.api.reports import comparison_report
from rabbitsim.api.search import RANDOM_RUNS, Runs, Search, check_runs
from rabbitsim.api.sweep import Setting, settings_of
from rabbitsim.api.verdict import Verdict, label
from rabbitsim.clients.user_handler import check_handlers
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError
from rabbitsim.render import report, table_export
from rabbitsim.render.charts.comparison import comparison_charts
from rabbitsim.scenario import Scenario, ScenarioInput, load

if TYPE_CHECKING:
    from rabbitsim.render.plots.axes import Plot

PER_CONSUMER = "per consumer"  # the label of the row in which each consumer has its own prefetch


def compare(
    scenario: ScenarioInput | Sequence[ScenarioInput],
    overrides: Mapping[str, Any] | None = None,
    *,
    prefetch: Iterable[Any] | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    goals: Mapping[str, Any] | None = None,
    runs: int | None = None,
    executor: Executor | None = None,
    version: str | None = None,
    handlers: UserHandlers | None = None,
) -> "Comparison":
    """Compare prefetch values for every consumer, values for any path, or a list of scenarios. Two make a grid.

    A random scenario is run five times per setting, on the same seeds. A setting that is clearly beaten after two runs
    gets no more. With `runs`, every setting is run that often.
    With `goals`, such as `{"p99": "2s"}`, the advice is the cheapest setting that meets them all.
    `handlers` are as for `run`. A scenario with handlers counts as random.
    """
    overrides = {**(overrides or {}), **({} if version is None else {"broker.version": version})}
    sources = [scenario] if isinstance(scenario, str | os.PathLike | Mapping) else list(scenario)
    axes = {path: list(values) for path, values in (vary or {}).items()}
    prefetch = None if prefetch is None else list(prefetch)
    check_runs(runs)
    settings = settings_of(sources, overrides, prefetch, axes)
    check_handlers(handlers or {}, {name: None for each in settings for name in each.scenario.consumers})
    wanted = goals_for(goals, *(each.scenario for each in settings))
    options = option("--set", overrides) + option("--goal", goals) + (["--runs", str(runs)] if runs else [])
    options += [] if prefetch is None else ["--prefetch", ",".join(map(typed, prefetch))]
    options += [word for path, values in axes.items() for word in ("--vary", f"{path}={','.join(map(typed, values))}")]
    to_tune = settings[0].scenario if prefetch is None and not axes and len(sources) == 1 else None
    with suppress(InputError):  # the file's own prefetch may be too small for the overrides
        to_tune = to_tune and load(sources[0], overrides)
    with on_all_cores("Comparing", executor, handlers) as run_jobs:
        return Comparison(settings, wanted, Runs(run_jobs), runs, to_tune, options, handlers)


def file_names(directory: Path) -> tuple[str, ...]:
    """Return the names of the files to save. By default a run saves to the same folder, and its report must stay."""
    has_run = (directory / "summary.json").exists() or report.has_section(directory / "report.html", "Step by step")
    return "compare.png", "compare.csv", "compare.json", "compare.md", "compare.html" if has_run else "report.html"


class Comparison:
    def __init__(
        self,
        settings: list[Setting],
        goals: list[Goal],
        runs: Runs,
        count: int | None,
        to_tune: Scenario | None,
        options: list[str],
        handlers: UserHandlers | None = None,
    ) -> None:
        """With `to_tune`, nothing was named to vary, and the advice is the prefetch that `tune` finds."""
        self.name = "-vs-".join(dict.fromkeys(each.scenario.title for each in settings))
        is_random = handlers or any(each.scenario.is_random for each in settings)
        search = Search(runs, goals, count or (RANDOM_RUNS if is_random else 1), may_drop=not count)
        verdict, preferred = Verdict(search, settings), None
        if to_tune and not all(each.auto_ack for each in to_tune.consumers.values()):
            found = tuned(runs, to_tune, goals, count or (RANDOM_RUNS if handlers else None), scale=False)
            preferred = _enter_tuned(verdict, found)
        self.recommendation, self.warnings = verdict.advise(preferred), verdict.warnings()
        self.varied, self._heading = verdict.varied, ", ".join(verdict.short.values())
        self.summaries = [each.runs for each in verdict.candidates]  # for each setting, of each run
        self.rows: list[Json] = []  # for each setting: its values and its means, ready for pandas.DataFrame
        for candidate, values in verdict.values.items():
            name = (
                ", ".join(label(*item) for item in values.items()) if len(values) == len(self.varied) else PER_CONSUMER
            )
            twins = sum(row["label"].split(" #")[0] == name for row in self.rows)
            row = {"label": f"{name} #{twins + 1}" if twins else name, **values, **candidate.row}
            self.rows.append(row | ({"missed": "; ".join(misses(goals, candidate.runs))} if goals else {}))
        self.recommended = [self.rows[verdict.candidates.index(each)] for each in verdict.recommended]
        self._recommended_values = [verdict.values[each] for each in verdict.recommended]
        versions = [each[0]["broker"]["version"] for each in self.summaries]
        self.inputs: Inputs = inputs_of(
            "compare", [(s.source, s.scenario) for s in settings], versions, options, handlers
        )

    def headline(self) -> list[str]:
        counts = {row["runs"] for row in self.rows}
        means = (
            f"The numbers are means of {'up to ' if len(counts) > 1 else ''}{max(counts)} runs, with the same random "
            "numbers for each setting. ± is a 95% confidence interval."
        )
        dropped = " A setting that was clearly worse got fewer runs." if len(counts) > 1 else ""
        return [
            "Rates and latencies are end to end: from the publisher to the last consumer."
            + (f" {means}{dropped}" if max(counts) > 1 else "")
        ]

    def tables(self) -> list[TextTable]:
        return tables_of(self._heading, self.rows)

    def plot(self) -> "Plot":
        """Plot throughput, latency, each consumer's share and peak unacked, and return the matplotlib Figure."""
        return together(comparison_charts(self.rows, self._heading, self.recommended))

    def to_json(self) -> str:
        parts = {"varied": self.varied, "rows": self.rows, "recommended": self._recommended_values}
        return json.dumps(
            {**parts, "recommendation": self.recommendation, "warnings": self.warnings}, indent=2, default=str
        )

    def to_csv(self) -> str:
        flat = [
            {key: value for key, value in row.items() if key != "shares"}
            | {f"share {name}": share for name, share in row["shares"].items()}
            for row in self.rows
        ]
        return table_export.as_csv(flat)

    def to_markdown(self) -> str:
        """Return the advice, the table and the inputs, to paste into a ticket."""
        notes = [*self.headline(), *self.warnings, self.inputs.line]
        return table_export.as_markdown(self.name, self.recommendation, self.tables(), notes, self.inputs.blocks)

    def save(self, directory: str | os.PathLike[str], *, force: bool = False) -> list[Path]:
        """Write compare.png, compare.csv, compare.json, compare.md and a report."""
        plot = self.plot().png()
        page = comparison_report(self, self._heading)
        contents: list[bytes | str] = [plot, self.to_csv(), self.to_json() + "\n", self.to_markdown(), page]
        folder = Path(directory)
        return files.write_all(folder, dict(zip(file_names(folder), contents, strict=True)), force=force)

    def _repr_html_(self) -> str:
        return report.tables_html([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)

    def __repr__(self) -> str:
        return report.tables_text([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)


def _enter_tuned(verdict: Verdict, found: Tuned) -> Choice:
    """Return the tuned setting as a row of the comparison. It gets a new row, unless a row has its values."""
    choice, changes = found.choice, found.changes
    limits = set(changes.values())
    candidate = next((each for each, values in verdict.values.items() if {values["prefetch"]} == limits), None)
    if not candidate:
        for each in verdict.candidates if len(changes) > 1 else ():
            each.name += " for all"
        [candidate] = verdict.search.enter([(choice.candidate.name, found.search.scenarios[choice.candidate])])
        verdict.candidates.append(candidate)
        verdict.values[candidate] = {"prefetch": max(limits), **(changes if len(changes) > 1 else {})}
    candidate.name = choice.candidate.name
    return Choice(candidate, choice.margin)
