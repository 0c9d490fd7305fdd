"""The commands that simulate: run, tune, compare, list and schema."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import rabbitsim
from rabbitsim import files
from rabbitsim.api.compare import file_names
from rabbitsim.api.result import REPORT_FILES
from rabbitsim.cli import output
from rabbitsim.cli.options import AsJson, Force, Goals, Out, PrintJson, RabbitMq, ScenarioName, Set
from rabbitsim.errors import InputError
from rabbitsim.scenario import bundled_names, document
from rabbitsim.scenario.input_file import read_input
from rabbitsim.scenario.overrides import parse_value
from rabbitsim.text import printable

RUN_FAILED = 1  # the exit code of a run that did not reach its end, or missed a goal

RunCount = Annotated[
    int | None,
    typer.Option(
        help="How many times to run each setting. All settings get the same random numbers.",
        show_default="up to 5 if random, else 1",
    ),
]


def run(
    scenario: ScenarioName,
    changes: Set = None,
    out: Out = None,
    as_json: AsJson = False,
    explain: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Explain what happened to message N. The first message is 1.")
    ] = None,
    lost: Annotated[str | None, typer.Option(metavar="CAUSE", help="List the messages lost for this cause.")] = None,
    goals: Goals = None,
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Simulate a scenario. Print its summary, and write a report, a plot and a routing graph."""
    if out:
        files.check_all(out, REPORT_FILES, force=force)
    result = rabbitsim.run(scenario, _parse_changes(changes), version=rabbitmq)
    paragraphs: list[str] = [result.explain(number) for number in explain or []]
    if lost is not None:
        paragraphs.append(printable(f"Lost ({lost}): {', '.join(map(str, result.lost(lost)))}"))
    missed = result.missed(_parse_goals(goals)) if goals else []
    if goals:
        paragraphs.append(printable(f"A goal is missed: {'; '.join(missed)}." if missed else "Every goal is met."))
    first_message = explain[0] if explain else None
    folder = out or _default_folder(result.name)
    written = result.save(folder, first_message, force=force) if out or not as_json else []
    if as_json:
        output.print_json(json.dumps(result.summary, indent=2))
        output.warn(result.summary["warnings"])
    else:
        output.print_result(result)
    for paragraph in paragraphs:
        print(f"\n{paragraph}", file=sys.stderr if as_json else sys.stdout)
    if written:
        output.report_written(written)
    if result.summary["stopped"] or missed:
        raise typer.Exit(RUN_FAILED)


def tune(
    scenario: ScenarioName,
    goals: Goals = None,
    changes: Set = None,
    runs: RunCount = None,
    as_json: PrintJson = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Find the best prefetch for each consumer. With --goal, also find the fewest replicas that meet the goal."""
    tuning = rabbitsim.tune(scenario, _parse_changes(changes), goals=_parse_goals(goals), runs=runs, version=rabbitmq)
    if as_json:
        output.print_json(tuning.to_json())
    else:
        output.print_tables(tuning.headline(), tuning.tables())
        for heading, block in tuning.how_to_set().items():
            print(f"\n{printable(heading)}:", *(f"  {printable(line)}" for line in block.splitlines()), sep="\n")
    output.warn(tuning.warnings)
    if tuning.after["stopped"] or tuning.after["missed"]:
        raise typer.Exit(RUN_FAILED)


def compare(
    scenarios: Annotated[list[str], typer.Argument(help="One scenario, or several scenarios to compare.")],
    prefetch: Annotated[
        str | None,
        typer.Option(metavar="1,10,100", help="The prefetch values to try, for every consumer. 0 is unlimited."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=A,B", help="The values to try for any key. Repeat --vary to try every combination."),
    ] = None,
    changes: Set = None,
    goals: Goals = None,
    runs: RunCount = None,
    out: Out = None,
    as_json: AsJson = False,
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Compare settings, and recommend the best. Every setting gets the same messages."""
    if out:
        files.check_all(out, file_names(out), force=force)
    comparison = rabbitsim.compare(
        scenarios,
        _parse_changes(changes),
        prefetch=None if prefetch is None else _parse_values(prefetch),
        vary={path: _parse_values(text) for path, text in _pairs(vary, "--vary", "consumers.worker.replicas=1,2,4")},
        goals=_parse_goals(goals),
        runs=runs,
        version=rabbitmq,
    )
    written = comparison.save(out or _default_folder(comparison.name), force=force) if out or not as_json else []
    if as_json:
        output.print_json(comparison.to_json())
    else:
        output.print_tables(comparison.headline(), comparison.tables())
        output.print_tables(["", *comparison.recommendation.splitlines()], [])
    output.warn(comparison.warnings)
    if written:
        output.report_written(written)
    if any(row["stopped"] for row in comparison.rows):
        raise typer.Exit(RUN_FAILED)


def list_scenarios() -> None:
    """List the bundled scenarios."""
    width = max(map(len, bundled_names()))
    for name in bundled_names():
        scenario = document.read(read_input(files.bundled("scenarios") / f"{name}.yaml"))
        print(f"{name:{width}}  {scenario['description']}")


def schema() -> None:
    """Print the JSON Schema of scenario files. An editor can use it for completion."""
    from rabbitsim.scenario.json_schema import json_schema

    output.print_json(json.dumps(json_schema(), indent=2))


def _pairs(given: list[str] | None, option: str, example: str) -> list[tuple[str, str]]:
    for each in given or []:
        if "=" not in each:
            raise InputError(f"the '=' is missing. Write it like {option} {example}.", f"{option} {each}")
    pairs = [(path, value) for path, _, value in (each.partition("=") for each in given or [])]
    if option == "--vary" and len(dict(pairs)) < len(pairs):
        raise InputError("the same path is given twice. List all its values in one --vary.", option)
    return pairs


def _parse_changes(given: list[str] | None) -> dict[str, Any]:
    return {path: parse_value(value) for path, value in _pairs(given, "--set", "consumers.worker.prefetch=10")}


def _parse_goals(given: list[str] | None) -> dict[str, str]:
    return dict(_pairs(given, "--goal", "p99=2s"))


def _parse_values(text: str) -> list[Any]:
    has_structure = re.search(r"""[\[{"']""", text)
    return list(parse_value(f"[{text}]")) if has_structure else [parse_value(each) for each in text.split(",")]


def _default_folder(name: str) -> Path:
    """Return a folder in `out/`. Its name has no dots or slashes, so that the path cannot leave `out/`."""
    return Path("out") / (re.sub(r"[^\w-]+", "-", name)[:60].strip("-") or "scenario")
