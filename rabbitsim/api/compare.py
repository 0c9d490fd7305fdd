"""Runs the same scenario with several settings, on the same random messages."""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbitsim import files
from rabbitsim.analysis import advice
from rabbitsim.analysis.comparison_table import row_of, tables_of
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.goals import Goal, misses
from rabbitsim.analysis.ranking import Trial
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable
from rabbitsim.api.goals import goals_of
from rabbitsim.api.inputs import Inputs, inputs_of, option, typed
from rabbitsim.api.parallel import Job, summaries
from rabbitsim.api.sweep import Setting, cost_of, settings_of, with_more_load
from rabbitsim.clients.user_handler import check_handlers
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.render import report, table_export
from rabbitsim.scenario import Scenario, ScenarioInput

if TYPE_CHECKING:
    from rabbitsim.render.plots.axes import Plot

RANDOM_RUNS = 5
MAX_RUNS = 100
MARGIN = 1.1  # a recommended setting is run again with its load multiplied by this

Runner = Callable[[Sequence[Scenario]], list[list[Json]]]  # for each scenario, the summary of each run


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

    A random scenario is run five times per setting, or `runs` times, and every setting gets the same seeds.
    With `goals`, such as `{"p99": "2s"}`, the advice is the cheapest setting that meets them all.
    `handlers` are as for `run`. A scenario with handlers counts as random.
    """
    overrides = {**(overrides or {}), **({} if version is None else {"broker.version": version})}
    sources = [scenario] if isinstance(scenario, str | os.PathLike | Mapping) else list(scenario)
    axes = {path: list(values) for path, values in (vary or {}).items()}
    prefetch = None if prefetch is None else list(prefetch)
    if runs is not None and not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs: {runs:,} is outside the limits of 1 to {MAX_RUNS}.")
    settings = settings_of(sources, overrides, prefetch, axes)
    check_handlers(handlers or {}, {name: None for each in settings for name in each.scenario.consumers})
    wanted = goals_of(goals or {}, [name for each in settings for name in each.scenario.publishers])
    options = option("--set", overrides) + option("--goal", goals) + (["--runs", str(runs)] if runs else [])
    options += [] if prefetch is None else ["--prefetch", ",".join(map(typed, prefetch))]
    options += [word for path, values in axes.items() for word in ("--vary", f"{path}={','.join(map(typed, values))}")]
    run_all = runner(
        settings, runs or (RANDOM_RUNS if handlers else None), lambda jobs: summaries(jobs, executor, handlers)
    )
    return Comparison(settings, wanted, run_all, options, handlers)


def runner(settings: list[Setting], runs: int | None, summaries_of: Callable[[list[Job]], list[Json]]) -> Runner:
    count = runs or (RANDOM_RUNS if any(each.scenario.is_random for each in settings) else 1)

    def run_all(scenarios: Sequence[Scenario]) -> list[list[Json]]:
        jobs = []
        for each in scenarios:
            rehearsal = rehearse(each)  # before any run, so that errors come early. The seed does not affect it
            jobs += [Job(each.model_copy(update={"seed": each.seed + run}), rehearsal) for run in range(count)]
        results = summaries_of(jobs)
        return [results[start : start + count] for start in range(0, len(results), count)]

    return run_all


def file_names(directory: Path) -> tuple[str, ...]:
    """Return the names of the files to save. By default a run saves to the same folder, and its report must stay."""
    has_run = (directory / "summary.json").exists() or report.has_section(directory / "report.html", "Step by step")
    return "compare.png", "compare.csv", "compare.json", "compare.md", "compare.html" if has_run else "report.html"


def _label(path: str, value: Any) -> str:
    if path.endswith("prefetch") and str(value) == "0":
        return "unlimited"
    return value if isinstance(value, str) else json.dumps(value, default=str).replace('"', "")


def _subject(finding: Json) -> Hashable:
    """Return what a finding is about. Findings whose cures change the same keys have the same subject."""
    return (finding["code"], *finding["cure"]) if finding["cure"] else str(finding["text"])


class Comparison:
    def __init__(
        self,
        settings: list[Setting],
        goals: list[Goal],
        run_all: Runner,
        options: list[str],
        handlers: UserHandlers | None = None,
    ) -> None:
        self.name = "-vs-".join(dict.fromkeys(each.scenario.title for each in settings))
        self.varied = list(settings[0].values)
        self.summaries = run_all([each.scenario for each in settings])  # for each setting, of each run
        self.rows: list[Json] = []  # for each setting: its values and its means, ready for pandas.DataFrame
        for setting, runs in zip(settings, self.summaries, strict=True):
            label = ", ".join(_label(*item) for item in setting.values.items())
            twins = sum(row["label"].split(" #")[0] == label for row in self.rows)
            row = {"label": f"{label} #{twins + 1}" if twins else label, **setting.values, "runs": len(runs)}
            self.rows.append(row | row_of(runs) | ({"missed": "; ".join(misses(goals, runs))} if goals else {}))
        self._causes_given: dict[Hashable, str] = {}  # by subject: the first line of the advice that gives that cause
        self.recommended, self.recommendation = self._recommend(settings, goals, run_all)
        self.warnings = self._warnings()
        versions = [runs[0]["broker"]["version"] for runs in self.summaries]
        self.inputs: Inputs = inputs_of(
            "compare", [(s.source, s.scenario) for s in settings], versions, options, handlers
        )

    def _warnings(self) -> list[str]:
        """Return a warning for each finding code that is not in the advice, worded as in the first setting with it.

        A recommended setting gets a separate warning, because its problem can be much milder.
        """
        by_code: dict[str, dict[str, list[str]]] = {}
        for row, runs in zip(self.rows, self.summaries, strict=True):
            for finding in runs[0]["findings"]:
                if _subject(finding) not in self._causes_given:
                    by_code.setdefault(finding["code"], {}).setdefault(row["label"], []).append(finding["text"])
        warnings, chosen = [], {row["label"] for row in self.recommended}
        for texts in by_code.values():
            words = next(iter(texts.values()))
            if len(texts) == len(self.rows) and all(each == words for each in texts.values()):
                warnings += words
                continue
            for opening, is_chosen in (("With", False), ("Even with the recommended", True)):
                if labels := [label for label in texts if (label in chosen) == is_chosen]:
                    likewise = f" Likewise with {self._named(labels[1:])}." if labels[1:] else ""
                    warnings.append(f"{opening} {self._named(labels[:1])}: {' '.join(texts[labels[0]])}{likewise}")
        return warnings

    def _recommend(self, settings: list[Setting], goals: list[Goal], run_all: Runner) -> tuple[list[Json], str]:
        """Return the recommended rows and the advice. Without goals, each line of a grid gets its own prefetch."""
        is_prefetch = self.varied[-1:] == ["prefetch"]
        by_prefetch = is_prefetch and (not goals or len(self.varied) == 1)
        scenarios: dict[Trial, Scenario] = {}
        groups: dict[str, list[Trial]] = {}
        for setting, row, runs in zip(settings, self.rows, self.summaries, strict=True):
            name, given = self._named([row["label"]]), ""
            if by_prefetch:
                name = f"prefetch {row['prefetch']}" if row["prefetch"] else "unlimited prefetch"
                given = ", ".join(f"{path}={_label(path, row[path])}" for path in self.varied[:-1])
            is_paced = all(each.rate or each.count for each in setting.scenario.publishers.values())
            trial = Trial(name, row, runs, cost_of(setting, runs), is_paced)
            scenarios[trial] = setting.scenario
            groups.setdefault(given, []).append(trial)

        def busier(trial: Trial) -> list[Json]:
            has_rate = any(each.rate for each in scenarios[trial].publishers.values())
            return run_all([with_more_load(scenarios[trial], MARGIN)])[0] if has_rate else []

        verdicts = {
            given: advice.for_goals(trials, goals, busier)
            if goals
            else advice.without_goals(trials, busier, is_prefetch)
            for given, trials in groups.items()
        }
        lines = [self._line(given, verdict) for given, verdict in verdicts.items()]
        if is_prefetch and any(spec.auto_ack for each in scenarios.values() for spec in each.consumers.values()):
            lines.append("Prefetch does not limit a consumer with auto-ack.")
        return [each.choice.row for each in verdicts.values() if each.choice], "\n".join(lines)

    def _line(self, given: str, verdict: advice.Advice) -> str:
        line = f"{given}: {verdict.text}" if given else verdict.text
        if not verdict.cause:
            return line
        first = self._causes_given.setdefault(_subject(verdict.cause), given)
        return f"{line} {verdict.cause['text']}" if first == given else f"{line} The cause is as with {first}."

    @property
    def _heading(self) -> str:
        return ", ".join(path.rpartition(".")[2] for path in self.varied)

    def _named(self, labels: Sequence[str]) -> str:
        """Return settings as words in a sentence. A grid's settings get brackets, to keep the list readable."""
        if len(self.varied) > 1:
            return f"({self._heading}) = {listing([f'({label})' for label in labels])}"
        return listing(labels) if self.varied == ["scenario"] else f"{self._heading} = {listing(labels)}"

    def headline(self) -> list[str]:
        runs = self.rows[0]["runs"]
        return [f"Means of {runs} paired runs; ± is a 95% confidence interval."] if runs > 1 else []

    def tables(self) -> list[TextTable]:
        return tables_of(self._heading, self.rows)

    def plot(self) -> "Plot":
        """Plot throughput, latency, each consumer's share and peak unacked, and return the matplotlib Figure."""
        from rabbitsim.render.plots.comparison import figure

        return figure(self.rows, self._heading, self.recommended)

    def to_json(self) -> str:
        recommended = [{path: row[path] for path in self.varied} for row in self.recommended]
        parts = {"varied": self.varied, "rows": self.rows, "recommended": recommended}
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
        sections = {
            "Advice": report.paragraphs(self.recommendation.splitlines(), report.prose),
            "Settings": report.tables_html(self.headline(), self.tables(), self.warnings)
            + report.image(plot, "image/png", "Plots of the settings side by side"),
            "Inputs": self.inputs.html(),
        }
        page = report.page(self.name, "", sections)
        contents: list[bytes | str] = [plot, self.to_csv(), self.to_json() + "\n", self.to_markdown(), page]
        folder = Path(directory)
        return files.write_all(folder, dict(zip(file_names(folder), contents, strict=True)), force=force)

    def _repr_html_(self) -> str:
        return report.tables_html([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)

    def __repr__(self) -> str:
        return report.tables_text([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)
