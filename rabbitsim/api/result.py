"""What a run gives back. Everything is read from its trace, and drawing libraries load only when asked to draw."""

import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbitsim import files
from rabbitsim.analysis import explain
from rabbitsim.analysis.findings import find
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.frameworks import without_control_traffic
from rabbitsim.analysis.goals import misses
from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable, headline, tables
from rabbitsim.api.blame import faults_behind
from rabbitsim.api.goals import goals_of
from rabbitsim.api.inputs import Inputs
from rabbitsim.api.outcome import mean_work, outcome
from rabbitsim.api.parallel import in_this_process
from rabbitsim.api.plotting import alone, together
from rabbitsim.api.reports import run_report
from rabbitsim.api.search import Runs
from rabbitsim.api.theme import ThemeInput, read_theme
from rabbitsim.api.trials import not_tried, with_trials
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Place
from rabbitsim.model.run import Run
from rabbitsim.model.trace import SECOND
from rabbitsim.progress import progress_bar
from rabbitsim.render import report
from rabbitsim.render.charts import over_time
from rabbitsim.render.charts.overview import overview
from rabbitsim.render.charts.timeline import timeline
from rabbitsim.scenario import Scenario

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rabbitsim.render.diagram.picture import Diagram
    from rabbitsim.render.player import Player
    from rabbitsim.render.sequence.picture import SequenceDiagram

REPORT_FILES = ("report.html", "throughput.png", "routing.svg", "summary.json")


class Result:
    def __init__(
        self,
        run: Run,
        name: str,
        scenario: Scenario | None = None,
        database: sqlite3.Connection | None = None,
        handlers: UserHandlers | None = None,
        *,
        try_cures: bool = True,
    ):
        """Without `try_cures`, findings have no advice yet: the playground adds it when the plots are drawn."""
        self.name, self.description = name, scenario.description if scenario else ""
        self.scenario, self._has_handlers, self._try_cures = scenario, bool(handlers), try_cures
        self.database = database  # of a scenario with provides, needs or inbox
        self.inputs: Inputs | None = None  # of a scenario
        self.evidence = Evidence(without_control_traffic(run), mean_work(scenario, handlers) if scenario else {})
        self.run, self.rows = self.evidence.run, self.evidence.rows  # the trace, and the trace as columns

    # Numbers and sentences.

    @property
    def _ledger(self) -> Ledger:
        return self.evidence.ledger

    @property
    def figures(self) -> Json:
        """The summary without its findings. It is quicker, because no cure is tried."""
        return self.evidence.summary

    @cached_property
    def findings(self) -> list[Finding]:
        """The surprises of this run, the most harmful first. Each has its cause, and a cure that has been tried."""
        found = find(self.evidence)
        if not self._try_cures:
            return found
        if not self.scenario or not any(cure.can_be_tried for each in found for cure in each.proposals):
            return [each.untried() for each in found]
        if self._has_handlers:  # a handler may print, count or write, and the user expects that to happen once
            return [
                not_tried(each, "This advice was not tried, because a trial would run your handler again.")
                for each in found
            ]
        with progress_bar("Trying cures") as progress:
            judged = with_trials(found, self.scenario, outcome(self.evidence, found), in_this_process(progress))
        return [each for each in judged if each]

    @cached_property
    def summary(self) -> Json:
        return self.summary_with(self.findings)

    def summary_with(self, found: list[Finding]) -> Json:
        return self.figures | {"findings": [each.to_dict() for each in found], "warnings": [e.text for e in found]}

    @property
    def useful(self) -> Json:
        """The count, rate and latency of messages that reached the end of their journey, each counted once."""
        return dict(self.figures["useful"])

    def missed(self, goals: Mapping[str, Any]) -> list[str]:
        """How this run misses goals such as `{"p99": "2s", "lost": 0}`. Empty if it meets them all."""
        wanted = goals_of(goals, self.figures["publishers"])
        if not self.scenario or self._has_handlers or self.run.stopped:
            return misses(wanted, [self.figures])
        runs, missed = Runs(in_this_process()), []
        for goal in wanted:
            if how := goal.miss([self.figures]):
                faults = faults_behind(goal, self.scenario, runs, 1)
                missed.append(f"{how}, because of {faults}" if faults else how)
        return missed

    def explain(self, message: int) -> explain.Story:
        """The life of one message. They are numbered from 1, backlogs first and then in the order published."""
        self._needs_message(message)
        return explain.explain(self.rows, self._ledger, message)

    def _needs_message(self, message: int) -> None:
        last = len(self.run.trace.due) - 1
        if not 1 <= message <= last:
            known = f"This run has messages 1 to {last}." if last else "This run has none."
            raise InputError(f"there is no message {message}. {known}")

    def lost(self, cause: str | None = None) -> list[int]:
        """The numbers of the messages behind one cause in `summary["lost"]`, or behind all of them."""
        lost = self._ledger.lost
        if cause is not None and cause not in lost:
            raise InputError(f"nothing was lost with the cause '{cause}'. {suggest(cause, lost)}")
        return sorted({n for each, own in lost.items() if cause in (None, each) for n in self._ledger.numbers(own)})

    def unfinished(self) -> list[int]:
        """The numbers of the messages that are still somewhere."""
        return self._ledger.numbers(self._ledger.unfinished)

    def events(self, message: int | None = None) -> list[dict[str, Any]]:
        """What happened, to one message or in all, as rows for `pandas.DataFrame`."""
        return explain.events(self.rows, message)

    def query(self, sql: str) -> list[dict[str, Any]]:
        """Ask the consumers' SQLite database: `inbox`, `dead_letters`, and a table for each `provides` and `needs`."""
        if self.database is None:
            raise InputError("this run has no database. Give a consumer `provides`, `needs` or `inbox`.")
        cursor = self.database.execute(sql)
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]

    # Plots. Each returns a matplotlib Figure, and draws into `ax` if one is given.

    def plot(self) -> "Figure":
        """Throughput, queue depth and latency. Where they apply, also churn, broker CPU, replicas and pools."""
        return together(list(overview(self.rows).values()))

    def plot_throughput(self, ax: "Axes | None" = None) -> "Figure":
        return alone(over_time.throughput(self.rows), ax)

    def plot_queues(self, ax: "Axes | None" = None) -> "Figure":
        return alone(over_time.queues(self.rows), ax)

    def plot_latency(self, ax: "Axes | None" = None) -> "Figure":
        return alone(over_time.latency(self.rows), ax)

    def plot_latency_by_publisher(self, ax: "Axes | None" = None) -> "Figure":
        return alone(over_time.latency_by_publisher(self.rows), ax)

    def plot_replicas(self, ax: "Axes | None" = None) -> "Figure":
        self._needs_handlers()
        return alone(over_time.replicas(self.rows), ax)

    def plot_pool(self, ax: "Axes | None" = None, name: str | None = None) -> "Figure":
        """How many handlers use one of the `resources`, and wait for it. By default, the busiest."""
        if not (pools := over_time.busiest_pools(self.rows)):
            raise InputError("this run has no pool. Add one under `resources:`, and give a consumer `uses`.")
        if name is not None and name not in pools:
            raise InputError(f"there is no pool '{name}'. {suggest(name, pools)}")
        return alone(over_time.pool(self.rows, name or pools[0]), ax)

    def plot_stages(self, ax: "Axes | None" = None) -> "Figure":
        """How many messages are ready, in flight, buffered and being handled."""
        self._needs_handlers()
        return alone(over_time.stages(self.rows), ax)

    def plot_churn(self, ax: "Axes | None" = None) -> "Figure":
        return alone(over_time.churn(self.rows), ax)

    def plot_cpu(self, ax: "Axes | None" = None) -> "Figure":
        if not self.run.cpu:
            raise InputError("only a simulated run has a model of the broker's CPU.")
        return alone(over_time.cpu(self.rows), ax)

    def plot_timeline(self, ax: "Axes | None" = None, start: float = 0, end: float | None = None) -> "Figure":
        """A lane per consumer, from `start` to `end` in seconds. By default, for as long as messages stay visible."""
        self._needs_handlers()
        return alone(timeline(self.rows, round(start * SECOND), None if end is None else round(end * SECOND)), ax)

    def _needs_handlers(self) -> None:
        if not self.run.shows(Place.HANDLING):
            raise InputError("only a simulated run has this data, because the broker cannot see inside its clients.")

    # The routing graph.

    def diagram(
        self,
        focus: str | Sequence[str] | None = None,
        theme: ThemeInput = "light",
        fold: bool = True,
        *,
        direction: str = "right",
        title: str = "",
    ) -> "Diagram":
        from rabbitsim.render.diagram.picture import Diagram

        return Diagram.of_run(
            self.run,
            focus=focus,
            theme=read_theme(theme),
            title=title,
            fold=fold,
            direction=direction,
            findings=self.findings,
        )

    def sequence(
        self, message: int, *, theme: ThemeInput = "light", fold: bool = True, title: str = ""
    ) -> "SequenceDiagram":
        """The life of one message, and of its reply, as a sequence diagram. With `fold`, a loop is drawn once."""
        from rabbitsim.render.sequence.picture import SequenceDiagram

        self._needs_message(message)
        return SequenceDiagram(self.rows, self._ledger, message, read_theme(theme), fold, title, self.findings)

    @property
    def graph(self) -> "networkx.MultiDiGraph[Any]":
        return self.diagram(fold=False).graph

    # Showing and saving.

    def player(
        self, start: float | None = None, end: float | None = None, message: int | None = None, focus: str | None = None
    ) -> "Player":
        """Play the whole run, or the part from `start` to `end` in seconds. With `message`, it opens on that one.

        `focus` keeps a part of the graph, as in `diagram`.
        """
        from rabbitsim.render.player import Player

        if message is not None:
            self._needs_message(message)
        return Player(self.rows, self.diagram(focus), self.name, start, end, message, self.findings)

    def save(self, directory: str | os.PathLike[str], message: int | None = None, *, force: bool = False) -> list[Path]:
        """Write report.html, throughput.png, routing.svg and summary.json. The report's player opens on `message`."""
        from rabbitsim.render.diagram.graphviz import warm_up

        warm_up()  # while matplotlib loads and plots
        charts = overview(self.rows)
        plot = together(list(charts.values())).png()
        routing = self.diagram().to_bytes("svg")
        page = run_report(self, charts, routing, message)
        summary = json.dumps(self.summary, indent=2) + "\n"
        contents = dict[str, bytes | str](zip(REPORT_FILES, (page, plot, routing, summary), strict=True))
        if report.has_section(earlier := Path(directory) / "report.html", "Advice"):
            contents = {"compare.html": earlier.read_bytes()} | contents  # its name in a folder that holds a run
        return files.write_all(Path(directory), contents, force=force)

    def headline(self) -> list[str]:
        """The summary's counts, rate and latency, as sentences."""
        return headline(self.figures, len(self._ledger.parked(self.rows)), self._ledger.returned())

    def tables(self) -> list[TextTable]:
        """The summary's publishers, queues and consumers, as text."""
        owners = self.rows.owners
        queues = {f"{n} ({owners[n]})" if n in owners else n: queue for n, queue in self.figures["queues"].items()}
        return tables({**self.figures, "queues": queues})

    def _repr_html_(self) -> str:
        return report.tables_html(self.headline(), self.tables(), self.summary["warnings"])

    def __repr__(self) -> str:
        return report.tables_text(self.headline(), self.tables(), self.summary["warnings"])
