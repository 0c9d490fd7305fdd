"""Options that several commands share."""

from typing import Annotated

import typer

RabbitMq = Annotated[
    str | None,
    typer.Option(
        metavar="VERSION", help="RabbitMQ's version: 4.0, 4.1, 4.2 or 4.3.", show_default="the file's own, or else 4.3"
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output even if someone has changed it.")]
