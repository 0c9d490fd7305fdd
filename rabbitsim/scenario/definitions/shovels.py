"""Finds the ends of shovels and of federation upstreams. Credentials are not kept, whichever field they are in."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from rabbitsim.grouping import grouped
from rabbitsim.model.topology import Shovel, ShovelEnd, Upstream
from rabbitsim.scenario.definitions.entries import ShovelEntry, ShovelSettings, UpstreamEntry, UpstreamSetEntry
from rabbitsim.scenario.definitions.source import EXCHANGE, QUEUE, SHOVEL, Declaration

THIS_HOST = ("", "localhost", "127.0.0.1", "::1")
MAY_HOLD_CREDENTIALS = re.compile(r"amqps?://|:.*@|=", re.IGNORECASE | re.DOTALL)  # a URI, user:password@ or key=value
OPTIONS = re.compile(r"[?#]|(?:^|;)[\w ]*=")  # where a query or a connection string begins
HIDDEN = "(hidden)"
AS_PUBLISHED = "(as first published)"  # the exchange of a shovel that names no destination


def without_credentials(name: str) -> str:
    """Return a name that is safe to show. Of a URI, that is only its path."""
    if MAY_HOLD_CREDENTIALS.search(unquote(name)) is None:
        return name
    is_uri = "@" in name or "://" in name
    return _host_and_path(name if is_uri else f"/{name}")[1] or HIDDEN


def _host_and_path(uri: str) -> tuple[str, str]:
    """Split a URI, which may be invalid. A standard parser takes an unescaped "/" in a password for the path."""
    address, *options = OPTIONS.split(uri, maxsplit=1)
    if "@" in "".join(options):  # the "@" may end a password that has a "?", or be part of a password in the query
        return HIDDEN, HIDDEN
    host, _, path = address.rpartition("@")[2].split("://")[-1].partition("/")
    return host, HIDDEN if MAY_HOLD_CREDENTIALS.search(unquote(path)) else unquote(path)


def read_shovels(declarations: Sequence[Declaration]) -> dict[str, list[Shovel]]:
    """Return the shovels of each virtual host."""
    named = (each for each in declarations if each.kind in (EXCHANGE, QUEUE))
    defined = {(each.entry.vhost, each.kind is EXCHANGE, each.entry.name) for each in named}
    entries = (each.entry for each in declarations if each.kind is SHOVEL)
    return grouped((entry.vhost, _shovel(entry, entry.vhost or "/", defined)) for entry in entries)


def _shovel(entry: ShovelEntry, vhost: str, defined: Container[tuple[str, bool, str]]) -> Shovel:
    """Return the shovel. `defined` holds (vhost, is_exchange, name) for each queue and exchange in the file.

    A file does not name its own host. A host in `THIS_HOST` is local. If neither end has such a host, the local host is
    the host of the first end that the file defines.
    """
    source, source_host, source_vhost = _end(entry.value, "src")
    destination, destination_host, destination_vhost = _end(entry.value, "dest")
    ends = (source, source_host, source_vhost), (destination, destination_host, destination_vhost)
    local = {host for _, host, _ in ends if host in THIS_HOST}
    if not local:
        local = set([host for end, host, uri_vhost in ends if (uri_vhost, end.is_exchange, end.name) in defined][:1])

    def locate(end: ShovelEnd, host: str, uri_vhost: str | None) -> ShovelEnd:
        if (vhost, end.is_exchange, end.name) not in defined:  # a name that the file defines is shown anyway
            end = replace(end, name=without_credentials(end.name))
        if uri_vhost is None:  # Kubernetes keeps the URIs in a Secret
            return end if (vhost, end.is_exchange, end.name) in defined else replace(end, elsewhere="defined elsewhere")
        if host not in local:
            return replace(end, elsewhere="on another broker")
        return end if uri_vhost == vhost else replace(end, elsewhere=f"in vhost {uri_vhost}")

    return Shovel(without_credentials(entry.name), locate(*ends[0]), locate(*ends[1]))


def _end(settings: ShovelSettings, side: str) -> tuple[ShovelEnd, str, str | None]:
    """Return the "src" or "dest" end, its host and its virtual host. The virtual host is None if there is no URI."""

    def setting(key: str) -> Any:
        return getattr(settings, f"{side}_{key}")

    if (queue := setting("queue") or setting("address")) is not None:
        end = ShovelEnd(queue)
    elif setting("exchange") is not None:
        key = setting("exchange_key")
        end = ShovelEnd(setting("exchange"), is_exchange=True, key=key and without_credentials(key))
    else:
        end = ShovelEnd(AS_PUBLISHED, is_exchange=True)
    return end, *address_of(setting("uri"))


def address_of(uris: Any) -> tuple[str, str | None]:
    """Return the host and the virtual host of a URI, or of the first in a list. Without a URI, the vhost is None."""
    if uris is None:
        return "", None
    uri = uris[0] if isinstance(uris, list) and uris else uris
    host_and_port, path = _host_and_path(uri if isinstance(uri, str) else "")
    try:
        address = urlsplit(f"//{host_and_port}")
        host = address.hostname or ""
        if host not in THIS_HOST:
            host += f":{address.port or ''}"
    except ValueError:
        return "unknown", "/"
    return host, path or "/"


def read_upstreams(entries: Sequence[UpstreamEntry | UpstreamSetEntry]) -> tuple[Upstream, ...]:
    """Return each upstream, and each member of an upstream set. A member may override its upstream's settings."""
    settings = {each.name: each.value for each in entries if isinstance(each, UpstreamEntry)}
    found = [(name, None, value) for name, value in settings.items()] + [
        (member.upstream, each.name, settings[member.upstream].model_copy(update=member.model_dump(exclude_unset=True)))
        for each in entries
        if isinstance(each, UpstreamSetEntry)
        for member in each.value
        if member.upstream in settings
    ]
    upstreams = []
    for name, in_set, value in found:
        host, vhost = address_of(value.uri)
        elsewhere = "defined elsewhere" if vhost is None else "" if host in THIS_HOST else "on another broker"
        exchange, queue = (without_credentials(each) if each else None for each in (value.exchange, value.queue))
        upstreams.append(
            Upstream(without_credentials(name), in_set, "" if elsewhere else vhost or "", elsewhere, exchange, queue)
        )
    return tuple(upstreams)
