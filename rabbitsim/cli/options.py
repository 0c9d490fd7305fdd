"""Options that several commands share."""

from typing import Annotated

import typer

RabbitMq = Annotated[
    str | None,
    typer.Option(
        metavar="VERSION",
        help="RabbitMQ's version: 4.0, 4.1, 4.2 or 4.3.",
        show_default="the version in the file, or 4.3",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file even if someone has changed it.")]
PrintJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning or a finding.")]
