"""The commands `diagram`, `route` and `export`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import rabbitsim
from rabbitsim import files
from rabbitsim.api.topology_input import open_topology
from rabbitsim.cli import output
from rabbitsim.cli.import_broker import CaFile
from rabbitsim.cli.options import Force, PrintJson, RabbitMq, Strict
from rabbitsim.errors import InputError
from rabbitsim.remote.address import is_url
from rabbitsim.scenario.coercion import literal
from rabbitsim.scenario.definitions.writer import export_definitions
from rabbitsim.text import plural, print_note

if TYPE_CHECKING:
    from rabbitsim.render.diagram.formats import Picture

CHECK_FAILED = 1  # the exit code of --check and --strict
ANY_INPUT = "A definitions export, Kubernetes resources, a scenario file or a bundled scenario. - is standard input."
SEVERAL_INPUTS = (
    "Files or folders, which are read together: definitions, Kubernetes resources, Helm values, Terraform's JSON, "
    "AsyncAPI documents or scenarios. - is standard input. Or the URL of a broker's management API."
)
File = Annotated[str, Argument(metavar="FILE", help=ANY_INPUT)]
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help=SEVERAL_INPUTS)]
Vhost = Annotated[str | None, Option(help="The virtual host.")]
Theme = Annotated[str, Option(metavar="NAME|FILE", help="light, dark, or a YAML file of colours.")]
PICTURE = "The ending picks the format: .svg, .png, .pdf, .mmd (Mermaid), .dot or .drawio."


def diagram(
    sources: Sources,
    out: Annotated[Path | None, Option("--out", "-o", help=f"{PICTURE} Default: out/NAME.svg.")] = None,
    view: Annotated[
        str, Option(metavar="routing|services", help="Exchanges and queues, or which service talks to which.")
    ] = "routing",
    focus: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only what feeds this, and what it feeds. * stands for any text. May be repeated."),
    ] = None,
    vhost: Vhost = None,
    title: Annotated[str, Option(help="A heading for the picture.")] = "",
    direction: Annotated[
        str | None,
        Option(metavar="right|down", help="Which way messages flow.", show_default="right, or down for services"),
    ] = None,
    theme: Theme = "light",
    fold: Annotated[bool, Option(help="Draw many of a kind as one.")] = True,
    diff: Annotated[
        str | None, Option(metavar="OLD", help="Draw what has changed since this file, and print it as Markdown.")
    ] = None,
    sequence: Annotated[
        int | None, Option(metavar="N", help="Run the scenario, and draw message N's life as a sequence diagram.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Write nothing, and exit with 1 if the picture is stale.")] = False,
    strict: Strict = False,
    force: Force = False,
    rabbitmq: RabbitMq = None,
    ca_file: CaFile = None,
) -> None:
    """Draw the routing, the services or one message's life."""
    file = sources[0]
    name = "topology" if file == "-" or sources[1:] else Path(os.path.abspath(file)).stem or "topology"
    name = "broker" if is_url(file) else name
    style: dict[str, Any] = {"title": title, "theme": theme, "fold": fold}
    picture: Picture
    if sequence is None:
        out = out or Path("out", f"{name}{'-services' * (view == 'services')}{'-diff' * (diff is not None)}.svg")
        style["ca_file"] = ca_file
        picture = graph = rabbitsim.diagram(
            sources, view=view, focus=focus, vhost=vhost, direction=direction, diff=diff, version=rabbitmq, **style
        )
    elif sources[1:] or view != "routing":
        raise InputError("--sequence runs one scenario. Give only that source, and leave out --view.")
    elif focus or (diff, direction) != (None, None):
        raise InputError("--focus, --diff and --direction are for the routing graph. Leave them out with --sequence.")
    else:
        out = out or Path("out", f"{name}-sequence-{sequence}.svg")
        result = rabbitsim.run(file, None if vhost is None else {"vhost": vhost}, version=rabbitmq)
        picture = result.sequence(sequence, **style)
    is_stale = check and not picture.check(out)
    if not check:
        picture.save(out, force=force)
    output.warn(picture.warnings)
    if check:
        print_note(_stale_message(out) if is_stale else f"{out} is up to date.")
    elif diff is None:
        _print_written(out)
    else:  # standard output holds only the changes
        print_note(f"Wrote {out}")
    if diff is not None and not files.is_standard_output(out):
        print(graph.changes)
    if (strict and fails_strict(picture.warnings)) or is_stale:
        raise Exit(CHECK_FAILED)


def route(
    file: File,
    exchange: Annotated[str, Argument(metavar="EXCHANGE", help="amq.default is the default exchange.")],
    key: Annotated[str, Argument(metavar="KEY", help="The routing key.")] = "",
    header: Annotated[
        list[str] | None,
        Option(metavar="K=V", help="A header. 7, 1.5, true and false are not text unless quoted, as in 'v=\"7\"'."),
    ] = None,
    vhost: Vhost = None,
    as_json: PrintJson = False,
    out: Annotated[Path | None, Option("--out", "-o", help=f"Also draw the message's way. {PICTURE}")] = None,
    theme: Theme = "light",
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Show which queues a message reaches, and why."""
    result = rabbitsim.route(file, exchange, key, dict(map(parse_header, header or ())), vhost, version=rabbitmq)
    if out:
        picture = result.diagram(theme=theme)
        picture.save(out, force=force)
        output.warn(picture.warnings)
        print_note(f"Wrote {out}")
    else:
        output.warn(result.warnings)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)


def export(
    scenario: Annotated[str, Argument(metavar="SCENARIO", help="A scenario file or a bundled scenario.")],
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Write a scenario's topology as RabbitMQ definitions."""
    opened = open_topology(scenario, None, rabbitmq, every_vhost=False)
    definitions = export_definitions(opened.vhosts[0].outline)
    if out is None:
        output.print_json(json.dumps(definitions, indent=2))
    else:
        text = json.dumps(definitions, indent=2, ensure_ascii=False) + "\n"
        files.write(out, text, force=force, inputs=opened.inputs)
        _print_written(out)
    output.warn([each.text for each in opened.findings])  # these include everything that was repaired or left out


def parse_header(text: str) -> tuple[str, Any]:
    """Parse NAME=VALUE. A value is a number only if it prints back unchanged, so 007 and 1.10 stay text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InputError(f"--header {text}: write it as NAME=VALUE, such as format=pdf.")
    if name in ("CC", "BCC"):  # RabbitMQ accepts these headers only as lists of extra routing keys
        return name, value.split(",")
    if len(value) > 1 and value[0] == value[-1] == '"':
        return name, value[1:-1]
    parsed = literal(value)
    return name, parsed if json.dumps(parsed) == value else value


def fails_strict(warnings: list[str]) -> bool:
    """Return whether there are warnings. If so, tell the user that they make the command fail."""
    if warnings:
        print_note(f"Failed, because of --strict and {plural(len(warnings), 'warning')}.")
    return bool(warnings)


def _stale_message(out: Path) -> str:
    if files.needs_force(out):
        return f"{out} is stale, and may hold someone's changes. To replace it, give --force in place of --check."
    return f"{out} is {'stale' if out.exists() else 'missing'}. Run this without --check to write it."


def _print_written(out: Path) -> None:
    if not files.is_standard_output(out):  # otherwise this line would become part of the file
        print(f"Wrote {out}")
