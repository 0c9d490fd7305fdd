"""Taking the port, on loopback only, and never from under another program."""

import asyncio
import errno
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rabbitsim.errors import InputError


async def listen(port: int, new_session: Callable[[], asyncio.Protocol]) -> list[asyncio.Server]:
    """If `port` is 0, the system picks one."""
    if port and sys.platform != "linux":
        check_wildcard(port)
    loop = asyncio.get_running_loop()
    listeners = [await loop.create_server(new_session, "127.0.0.1", port)]
    try:
        with _if_there_is_ipv6():  # some clients take "localhost" to mean this one
            listeners.append(await loop.create_server(new_session, "::1", port_of(listeners[0])))
    except OSError:
        listeners[0].close()
        raise
    return listeners


async def listen_for_page(
    asked: int | None, usual: int, new_visit: Callable[[], asyncio.Protocol], option: str
) -> list[asyncio.Server]:
    """On the port that `option` has asked for. Without one, on the usual port or else on any."""
    try:
        return await listen(usual if asked is None else asked, new_visit)
    except OSError as error:
        if asked is not None:
            raise no_port(asked, error, option) from None
        return await listen(0, new_visit)


def no_port(port: int, error: OSError, option: str) -> InputError:
    cause = "is in use, perhaps by RabbitMQ" if error.errno == errno.EADDRINUSE else f"is not to be had ({error})"
    return InputError(f"port {port} {cause}. Free it, or give another with {option}.")


def port_of(listener: asyncio.Server) -> int:
    return int(listener.sockets[0].getsockname()[1])


def check_wildcard(port: int) -> None:
    """Raise OSError if another program has the port on all addresses, as RabbitMQ and Docker take it.

    Windows and macOS would let us bind loopback all the same, and we would get that program's local clients. They do
    refuse a second bind of the wildcard address. This one never listens, so nothing can connect to it.
    """
    _bind_and_let_go(socket.AF_INET, port)
    with _if_there_is_ipv6():
        _bind_and_let_go(socket.AF_INET6, port)


def _bind_and_let_go(family: socket.AddressFamily, port: int) -> None:
    with socket.socket(family) as probe:
        if os.name == "posix":  # so that the last run's connections do not count; on Windows it would share the port
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        probe.bind(("", port))


@contextmanager
def _if_there_is_ipv6() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise
