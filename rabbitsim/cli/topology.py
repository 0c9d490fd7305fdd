"""The commands `diagram`, `route` and `export`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import rabbitsim
from rabbitsim import files
from rabbitsim.api.diagram import exported
from rabbitsim.cli import output
from rabbitsim.cli.options import RabbitMq
from rabbitsim.errors import InputError
from rabbitsim.scenario.coercion import literal

if TYPE_CHECKING:
    from rabbitsim.render.diagram.picture import Diagram

ANY_INPUT = "A definitions export, Kubernetes resources, a scenario file or a bundled scenario. - is standard input."
File = Annotated[str, Argument(metavar="FILE", help=ANY_INPUT)]
Vhost = Annotated[str | None, Option(help="The virtual host.")]
Theme = Annotated[str, Option(help="light or dark.")]
PICTURE = "The ending picks the format: .svg, .png, .pdf, .mmd (Mermaid) or .dot."


def diagram(
    file: File,
    out: Annotated[Path | None, Option("--out", "-o", help=f"{PICTURE} Default: out/NAME.svg.")] = None,
    focus: Annotated[str | None, Option(metavar="NAME", help="Only what feeds this, and what it feeds.")] = None,
    vhost: Vhost = None,
    theme: Theme = "light",
    fold: Annotated[bool, Option(help="Draw many of a kind as one.")] = True,
    rabbitmq: RabbitMq = None,
) -> None:
    """Draw the routing graph of a definitions export or a scenario."""
    from rabbitsim.render.diagram.graphviz import warm_up

    out = out or Path("out", f"{'topology' if file == '-' else Path(file).stem}.svg")
    if out.suffix.lower() in (".svg", ".png", ".pdf"):
        warm_up()
    _save(rabbitsim.diagram(file, focus=focus, vhost=vhost, theme=theme, fold=fold, version=rabbitmq), out)
    _say_written(out)


def route(
    file: File,
    exchange: Annotated[str, Argument(metavar="EXCHANGE", help="amq.default is the default exchange.")],
    key: Annotated[str, Argument(metavar="KEY", help="The routing key.")] = "",
    header: Annotated[
        list[str] | None,
        Option(metavar="K=V", help="A header. 7, 1.5, true and false are not text unless quoted, as in 'v=\"7\"'."),
    ] = None,
    vhost: Vhost = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, Option("--out", "-o", help=f"Also draw the message's way. {PICTURE}")] = None,
    theme: Theme = "light",
    rabbitmq: RabbitMq = None,
) -> None:
    """Show which queues a message reaches, and why each binding does or does not match."""
    result = rabbitsim.route(file, exchange, key, dict(map(parse_header, header or ())), vhost, version=rabbitmq)
    if out:
        _save(result.diagram(theme=theme), out)
        output.tell(f"Wrote {out}")
    else:
        output.warn(result.warnings)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)


def export(
    scenario: Annotated[str, Argument(metavar="SCENARIO", help="A scenario file or a bundled scenario.")],
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    rabbitmq: RabbitMq = None,
) -> None:
    """Write a scenario's topology as definitions that RabbitMQ can import."""
    definitions, warnings, inputs = exported(scenario, version=rabbitmq)
    if out is None:
        print(json.dumps(definitions, indent=2))
    else:
        text = json.dumps(definitions, indent=2, ensure_ascii=False) + "\n"
        files.write(out, text, kind="definitions", inputs=inputs)
        _say_written(out)
    output.warn(warnings)


def parse_header(text: str) -> tuple[str, Any]:
    """A value is a number only if it is written as one would be printed, so 007 and 1.10 stay text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InputError(f"--header {text}: write it as NAME=VALUE, such as format=pdf.")
    if name in ("CC", "BCC"):  # RabbitMQ takes these only as lists of further routing keys
        return name, value.split(",")
    if len(value) > 1 and value[0] == value[-1] == '"':
        return name, value[1:-1]
    typed = literal(value)
    return name, typed if json.dumps(typed) == value else value


def _save(picture: "Diagram", out: Path) -> None:
    picture.save(out)
    output.warn(picture.warnings)


def _say_written(out: Path) -> None:
    if not files.is_standard_output(out):  # there, the line would become part of the file
        print(f"Wrote {out}")
