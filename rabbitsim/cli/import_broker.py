"""The command `import`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rabbitsim
from rabbitsim import files
from rabbitsim.cli import output
from rabbitsim.cli.options import Force
from rabbitsim.text import print_note, printable

URL = "The management API, such as http://localhost:15672. Log in with RABBITSIM_USER and RABBITSIM_PASSWORD."
CaFile = Annotated[Path | None, Option(metavar="FILE", help="Trust the CA in this PEM file, for an https:// URL.")]


def import_broker(
    url: Annotated[str, Argument(metavar="URL", help=URL)],
    out: Annotated[Path | None, Option("--out", "-o", help="The scenario to write. Default: standard output.")] = None,
    vhost: Annotated[
        str | None, Option(help="The virtual host.", show_default="the only one that has queues, or else /")
    ] = None,
    watch: Annotated[
        float, Option(metavar="SECONDS", help="How long to watch the consumers, to estimate their work times.")
    ] = 10,
    ca_file: CaFile = None,
    force: Force = False,
) -> None:
    """Write a scenario from a running broker.

    It also says what looks wrong on the broker. It changes nothing on the broker.
    """
    imported = rabbitsim.import_broker(url, out, vhost=vhost, watch=watch, ca_file=ca_file, force=force)
    if out is None:
        output.print_json(imported.text)
    is_piped = out is None or files.is_standard_output(out)
    say = print_note if is_piped else lambda line: print(printable(line))
    say(imported.headline())
    for note in imported.notes[: output.MAX_WARNINGS]:
        say(f"Note: {note}")
    say("")
    say("What looks wrong today:" if imported.warnings else "The management API shows no problems.")
    for warning in imported.warnings[: output.MAX_WARNINGS]:
        say(f"- {warning}")
    if not is_piped:
        say("")
        say(f"Wrote {' and '.join(map(str, imported.files))}.")
        say(f"Check the values that are marked as estimates. Then try: rabbitsim tune {shlex.quote(str(out))}")
