"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioName = Annotated[str, typer.Argument(help="A scenario file, or a name from `rabbitsim list`.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change one value, as in consumers.worker.prefetch=10."),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder for the output files.", show_default="out/NAME")
]
Goals = Annotated[
    list[str] | None,
    typer.Option("--goal", metavar="NAME=LIMIT", help="An upper limit, as in p99=2s, lost=0 or drain=5m."),
]
RabbitMq = Annotated[
    str | None,
    typer.Option(
        metavar="VERSION",
        help="RabbitMQ's version: 4.0, 4.1, 4.2 or 4.3.",
        show_default="the version in the file, or 4.3",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file even if someone has changed it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and write files only with --out.")]
PrintJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning or a finding.")]
