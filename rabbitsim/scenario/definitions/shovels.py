"""Where a shovel's two ends are. Its URIs are read for that alone, and are not kept."""

from collections.abc import Container
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from rabbitsim.model.topology import Shovel, ShovelEnd
from rabbitsim.scenario.definitions.entries import ShovelEntry, ShovelSettings

THIS_HOST = ("", "localhost", "127.0.0.1", "::1")


def read_shovel(entry: ShovelEntry, vhost: str, defined: Container[tuple[str, bool, str]]) -> Shovel:
    """`defined` has (vhost, whether it is an exchange, name) for each queue and exchange in the file.

    A file does not say what its own host is called. So an end with a host name counts as local if the file
    defines it, unless the other end is on another host and has the better claim.
    """
    source, source_host, source_vhost = _end(entry.value, "src")
    destination, destination_host, destination_vhost = _end(entry.value, "dest")
    ends = (source, source_host, source_vhost), (destination, destination_host, destination_vhost)
    local = {host for _, host, _ in ends if host in THIS_HOST}
    if not local:
        local = set([host for end, host, where in ends if (where, end.is_exchange, end.name) in defined][:1])

    def placed(end: ShovelEnd, host: str, where: str | None) -> ShovelEnd:
        if where is None:  # Kubernetes keeps the URIs in a Secret
            return end if (vhost, end.is_exchange, end.name) in defined else replace(end, elsewhere="defined elsewhere")
        if host not in local:
            return replace(end, elsewhere="on another broker")
        return end if where == vhost else replace(end, elsewhere=f"in vhost {where}")

    return Shovel(entry.name, *(placed(*end) for end in ends))


def _end(settings: ShovelSettings, side: str) -> tuple[ShovelEnd, str, str | None]:
    """The "src" or "dest" end, with its host and virtual host. Without a URI, that is None."""

    def given(key: str) -> Any:
        return getattr(settings, f"{side}_{key}")

    if (queue := given("queue") or given("address")) is not None:
        end = ShovelEnd(queue)
    elif given("exchange") is not None:
        end = ShovelEnd(given("exchange"), is_exchange=True, key=given("exchange_key"))
    else:
        end = ShovelEnd("(as first published)", is_exchange=True)
    uris = given("uri")
    if uris is None:
        return end, "", None
    uri = uris[0] if isinstance(uris, list) and uris else uris
    try:
        # Credentials go first: an unescaped "/" in a password would pass for the start of the vhost.
        address = urlsplit("//" + (uri if isinstance(uri, str) else "").split("://")[-1].rpartition("@")[2])
        host = address.hostname or ""
        if host not in THIS_HOST:
            host += f":{address.port or ''}"
    except ValueError:
        return end, "unknown", "/"
    return end, host, unquote(address.path[1:]) or "/"
