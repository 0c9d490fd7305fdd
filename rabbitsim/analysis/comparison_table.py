"""The table of a comparison. Each row holds the means over the runs of one setting."""

from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean, stdev

from rabbitsim.analysis.formatting import milliseconds, number
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.tables import Column, TextTable, percent, seconds, table

# Student's t for 95%, by degrees of freedom. Past the table, the formula in half_width is within 0.2%.
STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306}

FIGURES: dict[str, Callable[[Json], float | None]] = {
    "throughput_per_s": lambda run: run["useful"]["per_s"],
    "p50_ms": lambda run: run["useful"]["latency_ms"]["p50"],
    "p95_ms": lambda run: run["useful"]["latency_ms"]["p95"],
    "p99_ms": lambda run: run["useful"]["latency_ms"]["p99"],
    "useful": lambda run: run["useful"]["count"],
    "parked": lambda run: run["useful"]["parked"],
    "waiting": lambda run: run["useful"]["waiting"],
    "timeouts": lambda run: sum(each["timeouts"] for each in run["publishers"].values()),
    "out_of_order": lambda run: run["out_of_order"],
    "published": lambda run: run["published"],
    "completed": lambda run: run["completed"],
    "unfinished": lambda run: run["unfinished"],
    "duplicates": lambda run: run["duplicates"],
    "lost": lambda run: sum(run["lost"].values()),
    "lost_silently": lambda run: run["lost_silently"],
    "unavailable_s": lambda run: run["broker"]["unavailable_s"],
    "busy": lambda run: max((each["busy"] or 0 for each in run["consumers"].values()), default=0),
    "max_unacked": lambda run: max((each["max_unacked"] for each in run["consumers"].values()), default=0),
}
DATABASE_FIGURES: dict[str, Callable[[Json], float | None]] = {
    "stored": lambda database: database["stored_once"],
    "given_up": lambda database: database["given_up"],
    "attempts": lambda database: database["attempts"],
    "database_writes": lambda database: database["writes"],
    "dependent_p50_ms": lambda database: database["latency_ms"]["p50"],
    "dependent_p99_ms": lambda database: database["latency_ms"]["p99"],
    "healthy_p50_ms": lambda database: database["healthy_latency_ms"]["p50"],
}
MAX_PUBLISHERS = 3  # with more publishers than this, they get no columns
WITH_INTERVAL = ("throughput_per_s", "p50_ms", "p99_ms")


def half_width(values: Sequence[float]) -> float | None:
    """Return half the width of the 95% confidence interval of the mean."""
    if (freedom := len(values) - 1) < 1:
        return None
    t = STUDENT.get(freedom, 1.96 + 2.37 / freedom + 3.2 / freedom**2)
    return float(t * stdev(values) / len(values) ** 0.5)


def row_of(runs: Sequence[Json]) -> Json:
    """Return the mean of each figure over the runs of one setting."""
    row: Json = {"runs": len(runs)}
    databases = [run["database"] | {"stored_once": run["useful"]["stored"]} for run in runs if "database" in run]
    for figures, sources in ((FIGURES, runs), (DATABASE_FIGURES if databases else {}, databases)):
        for name, read in figures.items():
            values = [value for source in sources if (value := read(source)) is not None]
            row[name] = fmean(values) if values else None
            if name in WITH_INTERVAL:
                row[f"{name}_ci95"] = half_width(values)
    publishers = runs[0]["useful"]["publishers"]
    for name, tail in product(publishers if 1 < len(publishers) <= MAX_PUBLISHERS else (), ("p95", "p99")):
        values = [value for run in runs if (value := run["useful"]["publishers"][name][tail]) is not None]
        row[f"{name}.{tail}_ms"] = fmean(values) if values else None
    completed = {name: sum(run["consumers"][name]["completed"] for run in runs) for name in runs[0]["consumers"]}
    total = sum(completed.values())
    row["shares"] = {name: count / total if total else 0.0 for name, count in completed.items()}
    row["overloaded"] = 2 * sum(run["growth_per_s"] > 0 for run in runs) > len(runs)
    row["stopped"] = any(run["stopped"] for run in runs)
    return row


def column(heading: str, key: str, show: Callable[[float | None], str] = number, always: bool = True) -> Column:
    return Column(heading, lambda row: row.get(key), show, always)


def tuning_table(before: Json, after: Json) -> TextTable:
    columns = [
        column("per second", "throughput_per_s"),
        column("latency p50", "p50_ms", milliseconds),
        column("latency p99", "p99_ms", milliseconds),
        column("left waiting", "waiting"),
        column("timed out", "timeouts", always=False),
        *(column(key, key, always=False) for key in ("lost", "duplicates")),
        column("max unacked", "max_unacked"),
    ]
    return table("end to end", {"today": before, "tuned": after}, columns)


def tables_of(title: str, rows: Sequence[Json]) -> list[TextTable]:
    def interval(heading: str, key: str, show: Callable[[float | None], str]) -> list[Column]:
        return [column(heading, key, show), column("±", f"{key}_ci95", show, always=False)]

    runs = [column("runs", "runs")] if len({row["runs"] for row in rows}) > 1 else []
    repeats = column("duplicates", "duplicates", always=False)
    named = {row["label"]: row for row in rows}
    if all("stored" in row for row in rows):
        counts = [column(key.replace("_", " "), key) for key in ("stored", "given_up", "attempts", "database_writes")]
        times = {"p50": "dependent_p50_ms", "p99": "dependent_p99_ms", "healthy p50": "healthy_p50_ms"}
        columns = [*counts, *(column(heading, key, milliseconds) for heading, key in times.items())]
        return [table(title, named, [*columns, column("unfinished", "unfinished"), repeats, *runs], limit=len(rows))]
    columns = [
        *interval("per second", "throughput_per_s", number),
        column("latency p50", "p50_ms", milliseconds),
        *interval("latency p99", "p99_ms", milliseconds),
        column("left waiting", "waiting"),
        column("parked", "parked", always=False),
        column("timed out", "timeouts", always=False),
        column("lost", "lost", always=False),
        *([column("lost silently", "lost_silently")] if any(r["lost_silently"] != r["lost"] for r in rows) else []),
        repeats,
        column("unavailable", "unavailable_s", seconds, always=False),
        column("out of order", "out_of_order", always=False),
        column("max unacked", "max_unacked"),
        Column(
            "top replica's share",
            lambda row: max(row["shares"].values()) if len(row["shares"]) > 1 else None,
            percent,
        ),
        *runs,
    ]
    keys = dict.fromkeys(key for row in rows for key in row if key.endswith((".p95_ms", ".p99_ms")))
    by_publisher = [column(key.removesuffix("_ms"), key, milliseconds) for key in keys]
    return [table(title, named, each, limit=len(rows)) for each in (columns, by_publisher) if each]
