"""Sets a prediction beside a measurement on a real broker, and says where they differ."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.comparison_table import FIGURES
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.formatting import listing, milliseconds, number, span
from rabbitsim.analysis.rows import joined
from rabbitsim.analysis.summary import Json, latency
from rabbitsim.analysis.tables import MAX_ROWS, TextTable
from rabbitsim.analysis.useful_work import journeys
from rabbitsim.model.trace import MILLISECOND

TOLERANCE = 0.1  # a figure agrees if the prediction is within this part of the measurement
SHARE_TOLERANCE = 0.03  # of all completed messages. A share also agrees within this
FEW_MESSAGES = 2  # and a count also agrees within this
ENOUGH_FOR_P99 = 300  # with fewer messages, the three slowest decide the p99
SMALL_LATENESS_MS = 2  # this is worth a mention if a figure differs
LARGE_LATENESS_MS = 20  # with more, the schedule was not kept
SHORT_LATENCY_MS = 5  # below this, the time that verify's own clients take is a large part of a latency


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


class Figure(NamedTuple):
    name: str
    predicted: float | None
    measured: float | None
    show: Callable[[float | None], str] = number
    slack: float = 0  # a difference up to this size is no difference

    @property
    def error(self) -> float | None:
        """By what part of the measurement the prediction is too high."""
        return self.predicted / self.measured - 1 if self.predicted is not None and self.measured else None

    @property
    def agrees(self) -> bool:
        if self.predicted is None or self.measured is None:
            return self.predicted == self.measured
        return abs(self.predicted - self.measured) <= max(self.slack, TOLERANCE * self.measured)

    @property
    def words(self) -> str:
        return f"{self.name} is {self.show(self.measured)}, but {self.show(self.predicted)} was predicted"

    @property
    def cells(self) -> list[str]:
        error = "" if self.error is None or self.slack else f"{round(100 * self.error):+d}%".replace("+0%", "0%")
        return [self.name, self.show(self.predicted), self.show(self.measured), error, "" if self.agrees else "differs"]

    def to_dict(self) -> Json:
        return {key: getattr(self, key) for key in ("name", "predicted", "measured", "error", "agrees")}


class Agreement:
    def __init__(self, predicted: Json, measured: Json, publishers: Sequence[Mapping[str, Json]] = ({}, {})) -> None:
        """`predicted` and `measured` are summaries, and `publishers` has the `latency_by_publisher` of each run."""
        self._both = predicted, measured
        self.throughput = self._figure("throughput", FIGURES["throughput_per_s"], _per_second)
        self.p50 = self._figure("p50", FIGURES["p50_ms"], milliseconds)
        self.p99 = self._figure("p99", FIGURES["p99_ms"], milliseconds)
        self.duplicates = self._figure("duplicates", FIGURES["duplicates"], slack=FEW_MESSAGES)
        self.lost = self._figure("lost", FIGURES["lost"], slack=FEW_MESSAGES)
        self.overall = [self.throughput, self.p50, self.p99, self.duplicates, self.lost]
        self.shares = {name: self._share(name) for name in predicted["consumers"]}
        before, after = publishers
        self.by_publisher = [
            Figure(f"{key} of {name}", before[name][key], after.get(name, {}).get(key), milliseconds)
            for name in (before if 1 < len(before) <= MAX_ROWS // 2 else ())
            for key in ("p50", "p99")
        ]
        self.figures = [*self.overall, *self.by_publisher, *self.shares.values()]
        # One publisher has only some of the messages, so its figures vary more by chance. They decide nothing.
        self.differences = [each for each in (*self.overall, *self.shares.values()) if not each.agrees]

    def _figure(
        self,
        name: str,
        value: Callable[[Json], float | None],
        show: Callable[[float | None], str] = number,
        slack: float = 0,
    ) -> Figure:
        predicted, measured = map(value, self._both)
        return Figure(name, predicted, measured, show, slack)

    def _share(self, consumer: str) -> Figure:
        def share(run: Json) -> float:
            return float(run["consumers"][consumer]["completed"] / max(1, run["completed"]))

        slack = max(SHARE_TOLERANCE, FEW_MESSAGES / max(1, self._both[1]["completed"]))
        return self._figure(f"share of {consumer}", share, _percent, slack)

    @property
    def verdict(self) -> str:
        if self.differences:
            return f"The real broker differs from the prediction: {'; '.join(self._differences_in_words())}."
        if not self._both[1]["useful"]["count"]:
            return "As predicted, no message was completed. So there is no throughput or latency to compare."
        return f"The prediction holds on the real broker: throughput, p50 and p99 are each within {TOLERANCE:.0%}."

    def row_notes(self) -> list[str]:
        """Return sentences that explain the table."""
        notes = [
            "Throughput and latency are end to end: from the publish until the last consumer has completed the message."
        ]
        if self.by_publisher:
            notes.append(
                f"A row such as '{self.by_publisher[0].name}' counts only that publisher's messages. "
                "With fewer messages, a figure varies more by chance, so these rows do not change the verdict."
            )
        return notes

    def _differences_in_words(self) -> list[str]:
        named = [each for each in self.differences if each in self.overall] or self.differences[:2]
        others = [each.name for each in self.differences if each not in named]
        rest = [f"{listing(others, 3)} also differ{'s' * (len(others) == 1)}"] if others else []
        return [*(each.words for each in named), *rest]

    def reasons(self, round_trip: int, round_trips_in_run: Sequence[int], late_ms: float) -> Iterator[str]:
        """Yield what may be behind a difference. `round_trip` was measured before the run."""
        if self.differences and SMALL_LATENESS_MS < late_ms <= LARGE_LATENESS_MS:
            yield f"The clients acted up to {milliseconds(late_ms)} late, which may explain some of the difference."
        in_run = float(np.mean(round_trips_in_run or [round_trip]))
        if self.differences and max(in_run, round_trip) > 1.5 * min(in_run, round_trip) + MILLISECOND / 2:
            yield (
                f"The real round-trip time was {span(round_trip)} before the run, but {span(in_run)} on average "
                "during it. The prediction assumes that the broker, the network and this machine stay equally busy."
            )
        if not self.p99.agrees and (count := self._both[1]["useful"]["count"]) < ENOUGH_FOR_P99:
            yield f"With only {count:,} messages, a few slow messages decide the p99. A longer run is more reliable."
        for each in (self.p50, self.p99):
            if not each.agrees and (each.predicted or 0) < min(SHORT_LATENCY_MS, each.measured or 0):
                yield (
                    f"Below about {SHORT_LATENCY_MS} ms, much of a measured latency comes from the client library, "
                    "and from short pauses of both machines. The prediction does not include those."
                )
                return

    def shares_in_sight(self, room: int = MAX_ROWS) -> dict[str, Figure]:
        """If there are too many consumers, keep those whose shares are furthest from the prediction."""
        gaps = {name: abs((each.predicted or 0) - (each.measured or 0)) for name, each in self.shares.items()}
        kept = sorted(gaps, key=gaps.__getitem__, reverse=True)[:room]
        return {name: each for name, each in self.shares.items() if name in kept}

    def table(self) -> TextTable:
        rows = [each.cells for each in (*self.overall, *self.by_publisher, *self.shares_in_sight().values())]
        if hidden := len(self.shares) - len(self.shares_in_sight()):
            rows.append([f"and {hidden:,} more shares", "", "", "", ""])
        return TextTable(["", "predicted", "measured", "error", ""], rows)


def _per_second(value: float | None) -> str:
    return "–" if value is None else f"{number(value)}/s"


def latency_by_publisher(run: Evidence) -> dict[str, Json]:
    """Return the end-to-end latency of each publisher's messages, with its replicas together."""
    rows = run.rows
    by_replica = rows.by_publisher(journeys(rows, run.ledger).ends)
    return {group: latency(rows, ends) for group, ends in joined(by_replica, rows.group_of).items()}


def schedule(lateness: Sequence[int]) -> Json:
    """Return how late the clients' steps ran."""
    p50, p99, most = np.percentile(np.array(lateness or [0]), [50, 99, 100]) / MILLISECOND
    return {
        "kept": bool(p99 <= LARGE_LATENESS_MS),
        "late_ms": {"p50": float(p50), "p99": float(p99), "max": float(most)},
    }


def schedule_in_words(found: Json) -> str:
    p99, most = (milliseconds(found["late_ms"][key]) for key in ("p99", "max"))
    if found["kept"]:
        return f"This machine kept the schedule: 99% of the clients' actions were at most {p99} late."
    return (
        f"This machine could not keep the schedule: 1% of the clients' actions were over {p99} late, and one was "
        f"{most} late. The measured figures include that delay. Use an idle machine or less load."
    )
