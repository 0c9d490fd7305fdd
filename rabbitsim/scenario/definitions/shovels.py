"""Finds the source and the destination of a shovel. Its URIs are read only for this purpose, and are not kept."""

from collections.abc import Container
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from rabbitsim.model.topology import Shovel, ShovelEnd
from rabbitsim.scenario.definitions.entries import ShovelEntry, ShovelSettings

THIS_HOST = ("", "localhost", "127.0.0.1", "::1")


def read_shovel(entry: ShovelEntry, vhost: str, defined: Container[tuple[str, bool, str]]) -> Shovel:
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
        if uri_vhost is None:  # Kubernetes keeps the URIs in a Secret
            return end if (vhost, end.is_exchange, end.name) in defined else replace(end, elsewhere="defined elsewhere")
        if host not in local:
            return replace(end, elsewhere="on another broker")
        return end if uri_vhost == vhost else replace(end, elsewhere=f"in vhost {uri_vhost}")

    return Shovel(entry.name, *(locate(*end) for end in ends))


def _end(settings: ShovelSettings, side: str) -> tuple[ShovelEnd, str, str | None]:
    """Return the "src" or "dest" end, its host and its virtual host. The virtual host is None if there is no URI."""

    def setting(key: str) -> Any:
        return getattr(settings, f"{side}_{key}")

    if (queue := setting("queue") or setting("address")) is not None:
        end = ShovelEnd(queue)
    elif setting("exchange") is not None:
        end = ShovelEnd(setting("exchange"), is_exchange=True, key=setting("exchange_key"))
    else:
        end = ShovelEnd("(as first published)", is_exchange=True)
    uris = setting("uri")
    if uris is None:
        return end, "", None
    uri = uris[0] if isinstance(uris, list) and uris else uris
    try:
        # Remove the credentials first: an unescaped "/" in a password would look like the start of the vhost.
        address = urlsplit("//" + (uri if isinstance(uri, str) else "").split("://")[-1].rpartition("@")[2])
        host = address.hostname or ""
        if host not in THIS_HOST:
            host += f":{address.port or ''}"
    except ValueError:
        return end, "unknown", "/"
    return end, host, unquote(address.path[1:]) or "/"
