"""The list of commands, and how their errors reach the user."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rabbitsim.broker.errors import BrokerError
from rabbitsim.cli import course, docs, playground, scenarios, serve, topology, verify
from rabbitsim.cli.import_broker import import_broker
from rabbitsim.errors import InputError
from rabbitsim.remote.address import PASSWORD_VARIABLE, USER_VARIABLE, without_logins
from rabbitsim.text import print_note

BAD_INPUT = 2

app = typer.Typer(
    help="Simulate and draw RabbitMQ.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class CommandWithLogin(TyperCommand):
    """The usual message about an extra argument repeats the argument, which here may be a password."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            ctx.fail(
                "There are too many arguments. They are not shown, because one may be a password. "
                f"Put a login in the URL, or in {USER_VARIABLE} and {PASSWORD_VARIABLE}."
            )
        return extra


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"rabbitsim {version('rabbitsim')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print rabbitsim's version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


app.command()(scenarios.run)
app.command()(scenarios.tune)
app.command()(scenarios.compare)
app.command("import", cls=CommandWithLogin)(import_broker)
app.command(cls=CommandWithLogin)(verify.verify)
app.command()(topology.diagram)
app.command()(docs.docs)
app.command()(topology.route)
app.command()(topology.export)
app.command()(playground.playground)
app.command()(course.course)
app.command()(serve.serve)
app.command("list")(scenarios.list_scenarios)
app.command()(scenarios.schema)


def run_command() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have characters that the locale cannot print. Line buffering makes a failed write raise below.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        sys.argv[1:] = without_logins(sys.argv[1:])
        app(prog_name="rabbitsim")
    except (InputError, BrokerError) as error:
        print_note(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        print_note(f"Error: {_describe_os_error(error)}")
        sys.exit(BAD_INPUT)


def _describe_os_error(error: OSError) -> str:
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}. Check the path, or choose another."
    try:
        sys.stdout.flush()
    except OSError:
        # Otherwise Python would flush again when it exits, and report the failure a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return f"standard output: {error.strerror}."
    return f"{error.strerror or error}."
