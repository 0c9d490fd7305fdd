"""A local proxy such as amqproxy 2. It keeps one connection to the broker, but opens a channel for each channel."""

from typing import TYPE_CHECKING, Any

from rabbitsim.clients.channel import Steps
from rabbitsim.clients.client import Client
from rabbitsim.simulation.link import Link

if TYPE_CHECKING:
    from rabbitsim.simulation.network import Network

HANDSHAKE_TRIPS = 4  # the round trips that open a connection


class ProxyLink(Link):
    def __init__(self, network: "Network", client: Client[Any], local_rtt: int) -> None:
        super().__init__(network, client)
        self.local_rtt = local_rtt

    def connection_open(self, heartbeat: int = 0) -> Steps[None]:
        """The session's first call opens the proxy's own connection."""
        if self.connection:
            yield self.env.timeout(HANDSHAKE_TRIPS * self.local_rtt)
        else:
            yield from super().connection_open(heartbeat)

    def channel_open(self) -> Steps[None]:
        """The proxy answers at once, and does not wait for the broker."""
        if self.skips_delays:
            yield from super().channel_open()
        else:
            yield self.env.timeout(self.local_rtt)
            self.round_trip("channel.open", self._open_channel)
            self.is_open = True

    def connection_close(self) -> Steps[None]:
        yield self.env.timeout(self.local_rtt)
