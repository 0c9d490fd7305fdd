"""The command line."""

import io
import sys

import typer

from rabbitsim.broker.errors import BrokerError
from rabbitsim.cli import course, output, scenarios, serve, topology
from rabbitsim.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help="Simulate and draw RabbitMQ.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(scenarios.run)
app.command()(scenarios.compare)
app.command()(topology.diagram)
app.command()(topology.route)
app.command()(topology.export)
app.command()(course.course)
app.command()(serve.serve)
app.command("list")(scenarios.list_scenarios)
app.command()(scenarios.schema)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold what the locale cannot print
    try:
        app(prog_name="rabbitsim")
    except (InputError, BrokerError) as error:
        output.tell(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        output.tell(f"Error: {error.filename2 or error.filename}: {error.strerror}. Check the path, or choose another.")
        sys.exit(BAD_INPUT)
