"""The command `rabbitsim serve`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rabbitsim import files
from rabbitsim.api.result import REPORT_FILES, Result
from rabbitsim.cli.options import Force, RabbitMq
from rabbitsim.cli.output import print_result, report_written
from rabbitsim.model.life import Kind
from rabbitsim.model.run import Run
from rabbitsim.model.versions import Version, version_named

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
SEQUENCE_FILES = ("sequence.svg", "sequence.mmd")
UI_PORT_OFFSET = 10_000  # like RabbitMQ's ports 5672 and 15672


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The AMQP port. 0 picks a free port.")] = 5672,
    out: Annotated[Path, typer.Option(help="The folder for the report.", metavar="DIR")] = Path("out/serve"),
    force: Force = False,
    rabbitmq: RabbitMq = None,
    ui_port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="The port of the live picture.", show_default="PORT + 10000, or a free port"
        ),
    ] = None,
    sequence: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Also draw a sequence diagram of message N, as .svg and .mmd."),
    ] = None,
) -> None:
    """Start a simulated broker for your own AMQP clients. Watch it live, and get a report."""
    import asyncio

    # Check the output files first, because a failure at the end would lose the recording.
    files.check_all(out, (*REPORT_FILES, *(SEQUENCE_FILES if sequence else ())), force=force)
    handlers = {each: signal.getsignal(each) for each in STOP_SIGNALS}
    try:
        _write_report(asyncio.run(_serve_until_stopped(port, ui_port, version_named(rabbitmq))), out, sequence, force)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def _write_report(run: Run, out: Path, sequence: int | None, force: bool) -> None:
    if not any(fact.kind is Kind.OPENED for fact in run.trace.facts):
        _show("No client connected, so there is no report.")
        return
    _show(f"Writing the report to {out} ...")
    result = Result(run, name="serve")
    try:
        paths = result.save(out, force=force)
    finally:  # if the files cannot be written, the summary is all that the user gets
        print_result(result)
    report_written(paths)
    if sequence:
        picture = result.sequence(sequence)
        report_written([picture.save(out / name, force=force) for name in SEQUENCE_FILES])


async def _serve_until_stopped(port: int, ui_port: int | None, version: Version) -> Run:
    import asyncio

    from rabbitsim.render.player.live import LivePage
    from rabbitsim.server.port import listen_for_page, port_error, port_of
    from rabbitsim.server.service import Server

    server, stop, loop = Server(_show, version), asyncio.Event(), asyncio.get_running_loop()
    page = LivePage(server.trace, server.run_so_far, lambda: server.recording.stopped if server.recording else None)
    new_protocol = await page.start()
    try:
        port = await server.listen(port)
    except OSError as error:
        raise port_error(port, error, "--port and tell your client") from None
    default_port = port + UI_PORT_OFFSET if port + UI_PORT_OFFSET <= 65535 else 0
    listeners = await listen_for_page(ui_port, default_port, new_protocol, "--ui-port")

    def on_signal(*_: object) -> None:
        """Stop the server. The recording is only in memory, so further signals must not interrupt the report."""
        for each in STOP_SIGNALS:
            signal.signal(each, _ask_to_wait)
        loop.call_soon_threadsafe(stop.set)

    for each in STOP_SIGNALS:
        signal.signal(each, on_signal)
    _show(f"Listening on amqp://127.0.0.1:{port}/ (only for this machine; any user name and password work).")
    _show(f"Watch it live at http://127.0.0.1:{port_of(listeners[0])}/")
    _show("This is a classroom tool that keeps nothing: every queue and message is gone when it stops.")
    _show("Press Ctrl-C to stop it and get the report.")
    await stop.wait()
    run = await server.stop()
    for listener in listeners:
        listener.close()
    await page.stop()
    return run


def _ask_to_wait(*_: object) -> None:
    with suppress(OSError):  # print would fail if the signal arrived in the middle of another print
        os.write(sys.stderr.fileno(), b"Still writing the report. The server stops when the report is done.\n")


def _show(line: str) -> None:
    with suppress(OSError, UnicodeError):  # a closed pipe must not prevent the report
        typer.echo(line)
