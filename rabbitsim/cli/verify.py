"""The command `rabbitsim verify`."""

from pathlib import Path
from typing import Annotated

import typer

import rabbitsim
from rabbitsim import files
from rabbitsim.cli import output
from rabbitsim.cli.options import AsJson, Force, Goals, Out, ScenarioName, Set
from rabbitsim.cli.scenarios import RUN_FAILED, _default_folder, _parse_changes, _parse_goals
from rabbitsim.remote.verify.load import MAX_BYTES, MAX_RATE, MAX_TIME
from rabbitsim.text import print_note


def verify(
    scenario: ScenarioName,
    url: Annotated[
        list[str],
        typer.Option(
            metavar="amqp://HOST",
            help="The broker. Repeat --url for each node. The login may be in RABBITSIM_USER and RABBITSIM_PASSWORD.",
        ),
    ],
    changes: Set = None,
    goals: Goals = None,
    management: Annotated[
        str | None, typer.Option(metavar="URL", help="The management API, to check the broker's own policies.")
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="A private CA, for amqps://.")] = None,
    max_rate: Annotated[str, typer.Option(metavar="RATE", help="The limit on messages, including copies.")] = MAX_RATE,
    max_bytes: Annotated[str, typer.Option(metavar="SIZE", help="The limit on the bytes of all messages.")] = MAX_BYTES,
    max_time: Annotated[str, typer.Option(metavar="TIME", help="The limit on the length of the run.")] = MAX_TIME,
    out: Out = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Check a scenario's prediction on a real broker.

    It plays the scenario with temporary queues and exchanges, and shows the measurement beside the prediction.
    """
    from rabbitsim.api.verify import FILES

    if out:
        files.check_all(out, FILES, force=force)
    verification = rabbitsim.verify(
        scenario,
        _parse_changes(changes),
        url=url,
        goals=_parse_goals(goals),
        management=management,
        ca_file=ca_file,
        max_rate=max_rate,
        max_bytes=max_bytes,
        max_time=max_time,
    )
    print_note("")
    if as_json:
        output.print_json(verification.to_json())
    else:
        output.print_tables(verification.headline(), verification.tables())
    if verification.warnings and not as_json:
        print_note("")
    output.warn([*([verification.stopped] if as_json and verification.stopped else []), *verification.warnings])
    if out or not as_json:  # only now, so that a file that cannot be written does not lose the measurement
        output.report_written(verification.save(out or _default_folder(verification.name), force=force))
    if verification.stopped or verification.missed:
        raise typer.Exit(RUN_FAILED)
