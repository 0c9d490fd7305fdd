"""The public function `verify`, and its result."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbitsim import files
from rabbitsim.analysis.agreement import Agreement, latency_by_publisher, schedule, schedule_in_words
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import span
from rabbitsim.analysis.goals import Goal, misses, wording
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import TextTable
from rabbitsim.api.goals import goals_for
from rabbitsim.api.inputs import Inputs, inputs_of, option
from rabbitsim.api.outcome import mean_work
from rabbitsim.clients.user_handler import check_handlers
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.progress import progress_bar
from rabbitsim.remote.address import AMQP, hides_credentials, is_url, parse_address
from rabbitsim.remote.verify.load import MAX_BYTES, MAX_RATE, MAX_TIME, Caps
from rabbitsim.remote.verify.plan import Plan, fitted_to, refuse_unplayable
from rabbitsim.render import report
from rabbitsim.render.reports import parts
from rabbitsim.render.reports.verification import charts_over_time, verification_answer
from rabbitsim.scenario import ScenarioInput, load
from rabbitsim.simulation import simulate
from rabbitsim.text import plural, print_note

if TYPE_CHECKING:
    from rabbitsim.remote.verify.play import Played

FILES = ("verify.html", "verify.json")


@hides_credentials
def verify(
    scenario: ScenarioInput,
    overrides: Mapping[str, Any] | None = None,
    *,
    url: str | Sequence[str],
    goals: Mapping[str, Any] | None = None,
    management: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    max_rate: str | float = MAX_RATE,
    max_bytes: str | int = MAX_BYTES,
    max_time: str = MAX_TIME,
    handlers: UserHandlers | None = None,
    announce: Callable[[str], object] = print_note,
) -> "Verification":
    """Play a scenario on a real broker, with temporary queues, and show the measurement beside the prediction.

    `url` is an AMQP URL, or a list with one URL for each node. If it names no virtual host, the scenario's `vhost` is
    used. With the URL of the `management` API, the broker's policies are checked. `announce` gets each line that says
    what will be done, before it is done.
    `handlers` are as for `run`. They run twice: for the prediction, and on the real broker.
    """
    from rabbitsim.remote.verify import play, policies  # imported late: other commands do not need pika

    if is_url(scenario):
        raise InputError(
            "the first argument must be a scenario, not a URL. To make a scenario, use `rabbitsim import`."
        )
    addresses = [parse_address(each, AMQP, ca_file) for each in ([url] if isinstance(url, str) else url)]
    if not addresses:
        raise InputError("verify needs the URL of a broker, as in amqp://localhost:5672.")
    api = policies.management_address(management, addresses[0]) if management else None
    del url, management  # so that no traceback shows them
    loaded, caps = load(scenario, overrides), Caps.read(max_rate, max_bytes, max_time)
    addresses = [each.with_default_vhost(loaded.vhost or "/") for each in addresses]
    check_handlers(handlers or {}, loaded.consumers)
    wanted = goals_for(goals, loaded)
    refuse_unplayable(loaded, addresses, caps)

    found = play.look_at(addresses)
    fitted, notes = fitted_to(loaded, addresses, found)
    rehearsal, work = rehearse(fitted), mean_work(fitted, handlers)
    with progress_bar("Predicting") as progress:
        predicted = Evidence(simulate(fitted, progress, rehearsal, handlers)[0], work)
    plan = Plan(fitted, rehearsal, addresses, found, caps, predicted.rows, needs_all_names=bool(handlers))
    notes += [*plan.cautions(), *policies.cautions(plan.stand_ins, addresses[0].vhost, api)]
    for line in (*plan.statement(), *notes):
        announce(line)

    played = play.play(plan, handlers, announce)
    options = [word for each in addresses for word in ("--url", str(each))]
    options += [*option("--set", overrides), *option("--goal", goals)]
    raised = {
        "--max-rate": (max_rate, MAX_RATE),
        "--max-bytes": (max_bytes, MAX_BYTES),
        "--max-time": (max_time, MAX_TIME),
    }
    options += [word for name, (given, usual) in raised.items() if given != usual for word in (name, str(given))]
    inputs = inputs_of("verify", [(scenario, loaded)], [found.release], options, handlers)
    return Verification(plan, predicted, Evidence(played.run, work), played, wanted, notes, inputs)


def _counts(side: str, summary: Json) -> str:
    """These counts are end to end, like the throughput. They leave out the queues that no consumer reads."""
    done, waiting = summary["useful"]["count"], summary["useful"]["waiting"]
    return f"{side}: {plural(done, 'message')} completed, and {waiting:,} still on the way at the end."


class Verification:
    def __init__(
        self,
        plan: Plan,
        predicted: Evidence,
        measured: Evidence,
        played: "Played",
        goals: Sequence[Goal],
        notes: Sequence[str],
        inputs: Inputs,
    ) -> None:
        self.name, self.notes, self._inputs = plan.scenario.title, list(notes), inputs
        self.predicted: Json = predicted.summary
        self.measured: Json = measured.summary
        self._runs, self._statement = (predicted, measured), list(plan.statement())
        self._agreement = Agreement(self.predicted, self.measured, [*map(latency_by_publisher, self._runs)])
        self.stopped = played.run.stopped  # why the run ended early, if it did
        self.differences = [each.words for each in self._agreement.differences]
        self.agrees = not (self.differences or self.stopped)
        self.schedule = schedule(played.lateness)
        self._goals = goals
        self.missed = ["the run was stopped"] if goals and self.stopped else misses(goals, [self.measured])
        self.broker = {
            "urls": [str(each) for each in plan.addresses],
            "release": plan.found.release,
            "round_trip_ms": [each / MILLISECOND for each in plan.found.round_trips],
            "prefix": plan.stand_ins.prefix,
        }
        self.load = plan.load._asdict() | {"time": plan.load.time / SECOND}
        self.warnings = [] if self.schedule["kept"] else [schedule_in_words(self.schedule)]
        if not self.stopped:
            late = self.schedule["late_ms"]["p99"]
            self.warnings += self._agreement.reasons(plan.found.round_trips[0], played.round_trips, late)
        self.warnings += played.warnings

    @property
    def verdict(self) -> str:
        if self.stopped:
            return f"{self.stopped} The measured figures cover only {span(self._runs[1].run.end)}."
        return self._agreement.verdict

    def _goal_lines(self) -> list[str]:
        if not self._goals:
            return []
        real = f"misses a goal: {'; '.join(self.missed)}" if self.missed else f"meets {wording(self._goals)}"
        missed_in_prediction = misses(self._goals, [self.predicted])
        if self.stopped or bool(missed_in_prediction) == bool(self.missed):
            return [f"The real broker {real}."]
        other = f"missed a goal: {'; '.join(missed_in_prediction)}" if missed_in_prediction else "met every goal"
        return [f"The real broker {real}. The prediction {other}."]

    def headline(self) -> list[str]:
        on_time = [schedule_in_words(self.schedule)] * self.schedule["kept"]
        return [self.verdict, *self._goal_lines(), *on_time, *self._agreement.row_notes()]

    def tables(self) -> list[TextTable]:
        return [self._agreement.table()]

    def to_json(self) -> str:
        keys = "name", "verdict", "agrees", "differences", "missed", "stopped", "schedule", "broker", "load"
        figures = {"figures": [each.to_dict() for each in self._agreement.figures]}
        rest = {key: getattr(self, key) for key in ("notes", "warnings", "predicted", "measured")}
        return json.dumps({key: getattr(self, key) for key in keys} | figures | rest, indent=2)

    def save(self, directory: str | os.PathLike[str], *, force: bool = False) -> list[Path]:
        """Write verify.html and verify.json."""
        contents = dict(zip(FILES, (self._report(), self.to_json() + "\n"), strict=True))
        return files.write_all(Path(directory), contents, force=force)

    def _report(self) -> str:
        detail = " ".join([*self._goal_lines(), schedule_in_words(self.schedule)])
        where = f"Measured on RabbitMQ {self.broker['release']}, with the same arrivals and work times as predicted."
        answer = verification_answer(self._agreement, self.verdict, detail, where, (self.predicted, self.measured))
        counts = [_counts("Predicted", self.predicted), _counts("Measured", self.measured)]
        counts += self._agreement.row_notes()
        warnings = [each for each in self.warnings if each not in detail]
        sections = {
            "Predicted and measured": report.tables_html(counts, self.tables(), warnings),
            "Over time": parts.charts_html(charts_over_time(*self._runs)),
            "What was played": report.paragraphs([*self._statement, *self.notes], report.prose),
            "Inputs": self._inputs.html(),
        }
        return parts.page(self.name, "The prediction, checked on a real broker", parts.answer_html(answer), sections)

    def _repr_html_(self) -> str:
        return report.tables_html(self.headline(), self.tables(), self.warnings)

    def __repr__(self) -> str:
        return report.tables_text(self.headline(), self.tables(), self.warnings)
