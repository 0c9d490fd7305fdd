"""The same scenario under several settings, on the same random messages."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim import files
from rabbitsim.analysis.advice import recommend_any, recommend_prefetch
from rabbitsim.analysis.means import row_of, tables_of
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable
from rabbitsim.analysis.words import listing
from rabbitsim.api.parallel import Job, summaries
from rabbitsim.errors import InputError
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.render import report
from rabbitsim.scenario import Scenario, ScenarioInput, load

if TYPE_CHECKING:
    from rabbitsim.render.plots.axes import Plot

DEFAULT_PREFETCH = (1, 2, 5, 10, 30, 100, 0)
EVERY_PREFETCH = "consumers.*.prefetch"
RANDOM_RUNS = 5
MOST_SETTINGS = 200
MOST_RUNS = 100
COMPARISON_FILES = ("compare.png", "compare.csv", "compare.json")


class Setting(NamedTuple):
    values: dict[str, Any]  # by what is varied: "scenario", a path, or "prefetch"
    scenario: Scenario


class Sweep(NamedTuple):
    """The prefetch values to try. Unlike other varied values they are sorted, with unlimited last."""

    path: str
    values: list[Any]


def compare(
    scenario: ScenarioInput | Sequence[ScenarioInput],
    overrides: Mapping[str, Any] | None = None,
    *,
    prefetch: Iterable[Any] | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    runs: int | None = None,
    executor: Executor | None = None,
    version: str | None = None,
) -> "Comparison":
    """Compare prefetch values for every consumer, values for any path, or a list of scenarios. Two make a grid.

    A random scenario is run five times per setting, or `runs` times, and every setting gets the same seeds.
    """
    if version is not None:
        overrides = {**(overrides or {}), "broker.version": version}
    sources = [scenario] if isinstance(scenario, str | os.PathLike | Mapping) else list(scenario)
    axes = {path: list(values) for path, values in (vary or {}).items()}
    own_prefetch = [path for path in axes if path.endswith(".prefetch")]
    sweep = None
    if prefetch is not None:
        if own_prefetch:
            raise InputError(f"prefetch sets every consumer's, so {own_prefetch[0]} cannot vary too. Drop one.")
        sweep = Sweep(EVERY_PREFETCH, list(prefetch))
    elif len(own_prefetch) == 1:
        sweep = Sweep(own_prefetch[0], axes.pop(own_prefetch[0]))
    elif not axes and len(sources) == 1:
        sweep = Sweep(EVERY_PREFETCH, _default_prefetch(load(sources[0], {**(overrides or {}), EVERY_PREFETCH: 0})))
    size = len(sources) * prod(map(len, axes.values())) * (len(sweep.values) if sweep else 1)
    if not 1 <= size <= MOST_SETTINGS:
        raise InputError(f"this makes {size:,} settings, and the limits are 1 to {MOST_SETTINGS}.")
    if runs is not None and not 1 <= runs <= MOST_RUNS:
        raise InputError(f"runs: {runs:,} is outside the limits of 1 to {MOST_RUNS}.")

    settings = []
    for source, values in product(sources, product(*axes.values())):
        varied = dict(zip(axes, values, strict=True))
        for shown, loaded in _settings(source, {**(overrides or {}), **varied}, sweep):
            settings.append(Setting(({"scenario": loaded.title} if len(sources) > 1 else {}) | varied | shown, loaded))
    runs = runs or (RANDOM_RUNS if any(each.scenario.is_random for each in settings) else 1)
    jobs = []
    for _, each in settings:
        rehearsal = rehearse(each)  # before any run, so that a refusal comes at once; no seed changes it
        jobs += [Job(each.model_copy(update={"seed": each.seed + run}), rehearsal) for run in range(runs)]
    results = summaries(jobs, executor)
    return Comparison(settings, [results[start : start + runs] for start in range(0, len(results), runs)])


def _default_prefetch(scenario: Scenario) -> list[int]:
    """The default prefetch values that can work: a window must hold a batch of acks, and a stream needs a limit."""
    batch = max(each.ack_every for each in scenario.consumers.values())
    has_stream = any(queue.type == "stream" for queue in scenario.queues.values())
    return [count for count in (batch, *DEFAULT_PREFETCH) if count >= batch or not (count or has_stream)]


def _settings(source: ScenarioInput, changes: dict[str, Any], sweep: Sweep | None) -> list[Setting]:
    if sweep is None:
        return [Setting({}, load(source, changes))]
    by_count = {}
    for value in sweep.values:
        loaded = load(source, changes | {sweep.path: value})
        by_count[0 if str(value).strip().lower() == "unlimited" else int(float(value))] = loaded
    return [Setting({"prefetch": count}, by_count[count]) for count in sorted(by_count, key=lambda n: (not n, n))]


def _label(path: str, value: Any) -> str:
    if path.endswith("prefetch") and str(value) == "0":
        return "unlimited"
    return value if isinstance(value, str) else json.dumps(value, default=str).replace('"', "")


class Comparison:
    def __init__(self, settings: list[Setting], summaries: list[list[Json]]) -> None:
        scenarios = [setting.scenario for setting in settings]
        self.name = "-vs-".join(dict.fromkeys(each.title for each in scenarios))
        self.varied = list(settings[0].values)
        self.summaries = summaries  # for each setting, of each run
        self.rows: list[Json] = []  # for each setting: its values and its means, ready for pandas.DataFrame
        for (values, _), runs in zip(settings, summaries, strict=True):
            label = ", ".join(_label(*item) for item in values.items())
            twins = sum(row["label"].split(" #")[0] == label for row in self.rows)
            self.rows.append(
                {"label": f"{label} #{twins + 1}" if twins else label, **values, "runs": len(runs), **row_of(runs)}
            )
        labels_by_warning: dict[str, list[str]] = {}
        for row, runs in zip(self.rows, summaries, strict=True):
            for text in runs[0]["warnings"]:
                labels_by_warning.setdefault(text, []).append(row["label"])
        self.warnings = [
            text if len(labels) == len(self.rows) else f"With {self._prefix}{listing(labels)}: {text}"
            for text, labels in labels_by_warning.items()
        ]
        self.recommended, self.recommendation = self._recommend(scenarios)

    def _recommend(self, scenarios: list[Scenario]) -> tuple[list[Json], str]:
        if self.varied[-1] != "prefetch":
            choice, text = recommend_any(self.rows, self._prefix)
            return [choice] if choice else [], text
        scheduled = any(publisher.rate for each in scenarios for publisher in each.publishers.values())
        groups: dict[str, list[Json]] = {}
        for row in self.rows:
            given = ", ".join(f"{path}={_label(path, row[path])}" for path in self.varied[:-1])
            groups.setdefault(given, []).append(row)
        verdicts = {given: recommend_prefetch(rows, scheduled) for given, rows in groups.items()}
        lines = [f"{given}: {text}" if given else text for given, (_, text) in verdicts.items()]
        if any(consumer.auto_ack for each in scenarios for consumer in each.consumers.values()):
            lines.append("Prefetch does not limit a consumer with auto-ack.")
        return [choice for choice, _ in verdicts.values() if choice], "\n".join(lines)

    @property
    def _heading(self) -> str:
        return ", ".join(path.rpartition(".")[2] for path in self.varied)

    @property
    def _prefix(self) -> str:
        """What a label needs before it in a sentence."""
        return "" if self.varied == ["scenario"] else f"{self._heading} = "

    def headline(self) -> list[str]:
        runs = self.rows[0]["runs"]
        return [f"Means of {runs} paired runs; ± is a 95% confidence interval."] if runs > 1 else []

    def tables(self) -> list[TextTable]:
        return tables_of(self._heading, self.rows)

    def plot(self) -> "Plot":
        """Throughput, latency, each consumer's share and peak unacked, as a matplotlib Figure."""
        from rabbitsim.render.plots.settings import figure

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
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for row in flat for key in row)), lineterminator="\n")
        writer.writeheader()
        writer.writerows(flat)
        return text.getvalue()

    def save(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write compare.png, compare.csv and compare.json."""
        contents: list[bytes | str] = [self.plot().png(), self.to_csv(), self.to_json() + "\n"]
        return files.write_all(Path(directory), dict(zip(COMPARISON_FILES, contents, strict=True)))

    def _repr_html_(self) -> str:
        return report.tables_html([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)

    def __repr__(self) -> str:
        return report.tables_text([*self.recommendation.splitlines(), *self.headline()], self.tables(), self.warnings)
