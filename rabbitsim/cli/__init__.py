"""The command line. This file imports next to nothing, so that it is in charge of Ctrl-C from the start."""

import os
import signal

INTERRUPTED = 130  # the exit code by which shells know Ctrl-C


def main() -> None:
    # While libraries load, a KeyboardInterrupt can come out as any error, and there is nothing to clean up yet.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        from rabbitsim.cli.commands import run_command
    finally:
        signal.signal(signal.SIGINT, usual)
    try:
        run_command()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
