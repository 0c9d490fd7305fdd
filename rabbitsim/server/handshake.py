"""The handshake that opens a connection: start, tune, open. Any user name and password are accepted."""

from collections.abc import Generator
from typing import Any, NamedTuple

from rabbitsim.broker.connection import CHANNEL_MAX
from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.model.versions import Version
from rabbitsim.server import wire
from rabbitsim.server.outbox import FRAME_MAX, Outbox

HEARTBEAT_SECONDS = 60
CAPABILITIES = (
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
)


class HandshakeResult(NamedTuple):
    user: str
    client: dict[str, Any]  # the client's properties, such as its product and its connection name
    heartbeat: int
    channel_max: int


def handshake(outbox: Outbox, vhost: str, version: Version) -> Generator[None, wire.Method, HandshakeResult]:
    """Run the handshake. The caller passes each of the client's methods to this generator with `send`."""
    outbox.put(wire.method(0, "Connection.Start", 0, 9, _properties(version.release), "PLAIN AMQPLAIN", "en_US"))
    start = _expect("Connection.StartOk", (yield))
    user, client = _user(start["mechanism"], start["response"]), start["client_properties"]
    if isinstance(client.get("capabilities"), dict):
        outbox.capabilities = client["capabilities"]

    outbox.put(wire.method(0, "Connection.Tune", CHANNEL_MAX, FRAME_MAX, HEARTBEAT_SECONDS))
    tune = _expect("Connection.TuneOk", (yield))
    outbox.frame_max = _check_range("frame_max", tune["frame_max"], version.least_frame_max, FRAME_MAX)
    channel_max = _check_range("channel_max", tune["channel_max"], 1, CHANNEL_MAX)

    if (wanted := _expect("Connection.Open", (yield))["virtual_host"]) != vhost:
        raise AmqpError(Code.NOT_ALLOWED, f"vhost {wanted} not found; rabbitsim has only {vhost}")
    outbox.put(wire.method(0, "Connection.OpenOk", ""))
    return HandshakeResult(user, client, tune["heartbeat"], channel_max)


def _properties(release: str) -> dict[str, Any]:
    """Return RabbitMQ's keys. Clients adapt to the product, version and capabilities, so we copy RabbitMQ's."""
    return {
        "capabilities": dict.fromkeys(CAPABILITIES, True),
        "cluster_name": "rabbitsim",
        "copyright": "rabbitsim is not affiliated with the makers of RabbitMQ",
        "information": f"This is rabbitsim, a simulator of RabbitMQ {release}. It keeps nothing when it stops.",
        "platform": "rabbitsim, a simulator in Python",
        "product": "RabbitMQ",
        "version": release,
    }


def _check_range(name: str, value: int, minimum: int, maximum: int) -> int:
    """A value of 0 asks for no limit, which is more than the broker allows."""
    if minimum <= value <= maximum:
        return value
    side, limit = ("lower than the minimum", minimum) if 0 < value < minimum else ("higher than the maximum", maximum)
    asked = "0 (no limit)" if (name, value) == ("channel_max", 0) else value
    raise AmqpError(Code.NOT_ALLOWED, f"negotiated {name} = {asked} is {side} allowed value ({limit})")


def _expect(name: str, method: wire.Method) -> dict[str, Any]:
    if method.name != name:
        raise AmqpError(Code.COMMAND_INVALID, f"expected {name}, got {method.name}")
    return method.fields


def _user(mechanism: str, response: bytes) -> str:
    if mechanism == "PLAIN" and len(parts := response.split(b"\0")) == 3:
        return parts[1].decode(errors="replace")
    if mechanism == "AMQPLAIN":
        for name, value, _ in wire.Reader(response).entries():
            if name == "LOGIN":
                return str(value)
    raise AmqpError(Code.ACCESS_REFUSED, f"Login was refused using authentication mechanism {mechanism}")
