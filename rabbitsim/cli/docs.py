"""The command `docs`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import rabbitsim
from rabbitsim import files
from rabbitsim.cli import output
from rabbitsim.cli.options import Force, RabbitMq, Strict
from rabbitsim.cli.topology import CHECK_FAILED, Sources, Vhost, fails_strict
from rabbitsim.text import plural, print_note


def docs(
    sources: Sources,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the pages and pictures.")],
    check: Annotated[bool, Option("--check", help="Write nothing, and exit with 1 if anything is stale.")] = False,
    strict: Strict = False,
    vhost: Vhost = None,
    force: Force = False,
    rabbitmq: RabbitMq = None,
) -> None:
    """Write a Markdown page about each service."""
    result = rabbitsim.docs(sources, out, check=check, force=force, vhost=vhost, version=rabbitmq)
    output.warn(result.warnings)
    for path in result.kept:
        print_note(
            f"{path} describes something that is gone. It is kept, because someone has changed the page or its "
            "picture. Delete it, or give --force."
        )
    if check:
        for path in result.written:
            state = "stale, and may hold someone's changes" if files.needs_force(path) else "stale"
            print_note(f"{path} is {state if path.exists() else 'missing'}.")
        for path in result.removed:
            print_note(f"{path} describes something that is gone.")
        advice = f"Run this without --check to update {out}."
        if result.kept or any(map(files.needs_force, result.written)):
            advice = f"To update {out}, move those changes to pages of your own. Then give --force in place of --check."
        print_note(advice if result.stale else f"{out} is up to date.")
    else:
        for path in result.removed:
            print_note(f"Removed {path}")
        written, unchanged = plural(len(result.written), "file"), len(result.paths) - len(result.written)
        print(f"Wrote {written}, and left {unchanged:,} unchanged. Begin at {out / 'index.md'}")
    if (strict and fails_strict(result.warnings)) or (check and result.stale):
        raise Exit(CHECK_FAILED)
