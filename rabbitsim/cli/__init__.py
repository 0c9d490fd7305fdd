"""The command line. This file imports almost nothing, so that it can handle Ctrl-C from the start."""

import gc
import os
import signal

INTERRUPTED = 130  # the exit code that shells use for Ctrl-C


def main() -> None:
    # Importing matplotlib makes many lasting objects, and Python would search them for garbage hundreds of times.
    gc.set_threshold(500_000)
    # During an import, a KeyboardInterrupt can turn into any other error. Nothing needs cleanup yet, so just exit.
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        from rabbitsim.cli.commands import run_command
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    try:
        run_command()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    finally:
        gc.freeze()  # so that Python does not search them again as it exits
