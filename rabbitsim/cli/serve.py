"""`rabbitsim serve`."""

import errno
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rabbitsim import files
from rabbitsim.analysis.hints import hints
from rabbitsim.api.result import Result
from rabbitsim.cli.options import RabbitMq
from rabbitsim.cli.output import REPORT_FILES, print_result, tell_written
from rabbitsim.errors import InputError
from rabbitsim.model.life import Kind
from rabbitsim.model.run import Run
from rabbitsim.model.versions import Version, version_named

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The AMQP port. 0 picks a free one.")] = 5672,
    out: Annotated[Path, typer.Option(help="The folder for the report.", metavar="DIR")] = Path("out/serve"),
    rabbitmq: RabbitMq = None,
) -> None:
    """Run your own AMQP client code against the simulated broker, and get a report of what it did."""
    import asyncio

    files.check_all(out, REPORT_FILES)  # before there is a recording to lose
    handlers = {each: signal.getsignal(each) for each in STOP_SIGNALS}
    try:
        _report(asyncio.run(_until_stopped(port, version_named(rabbitmq))), out)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def _report(run: Run, out: Path) -> None:
    if not any(fact.kind is Kind.OPENED for fact in run.trace.facts):
        _show("No client connected, so there is no report.")
        return
    _show(f"Writing the report to {out} ...")
    result = Result(replace(run, warnings=[*run.warnings, *hints(run)]), name="serve")
    try:
        paths = result.save(out)
    finally:  # if the files cannot be written, the summary is all that the user gets
        print_result(result)
    tell_written(paths)


async def _until_stopped(port: int, version: Version) -> Run:
    import asyncio

    from rabbitsim.server.service import Server

    server, stop, loop = Server(_show, version), asyncio.Event(), asyncio.get_running_loop()
    try:
        port = await server.listen(port)
    except OSError as error:
        cause = "is in use, perhaps by RabbitMQ" if error.errno == errno.EADDRINUSE else f"is not to be had ({error})"
        raise InputError(f"port {port} {cause}. Free it, or give another with --port and tell your client.") from None

    def on_signal(*_: object) -> None:
        """The recording is only in memory, so no further signal ends the program before the report is written."""
        for each in STOP_SIGNALS:
            signal.signal(each, _ask_to_wait)
        loop.call_soon_threadsafe(stop.set)

    for each in STOP_SIGNALS:
        signal.signal(each, on_signal)
    _show(f"Listening on amqp://127.0.0.1:{port}/ (loopback only; any user name and password will do).")
    _show("This is a classroom tool that keeps nothing: every queue and message is gone when it stops.")
    _show("Press Ctrl-C to stop it and get the report.")
    await stop.wait()
    return await server.stop()


def _ask_to_wait(*_: object) -> None:
    with suppress(OSError):  # not with print, which fails if the signal came in the middle of another print
        os.write(sys.stderr.fileno(), b"Still writing the report. It stops by itself when that is done.\n")


def _show(line: str) -> None:
    with suppress(OSError, UnicodeError):  # a closed pipe must not cost the report
        typer.echo(line)
