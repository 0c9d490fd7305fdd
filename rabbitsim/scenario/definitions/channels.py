"""Works out which exchange, queue and routing keys an AsyncAPI channel stands for.

The AMQP bindings leave much open, such as how a queue is bound. Generators fill the gaps in their own ways.
"""

import re
from collections.abc import Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from rabbitsim.scenario.definitions.foreign import Part
from rabbitsim.scenario.definitions.kubernetes import typed

PARAMETER = re.compile(r"\{([^{}]*)\}")
LIKE_A_KEY = re.compile(r"[^\s:/]+\.[^\s:/]+")
GENERATED_LABEL = re.compile(r"[^:]*:[^:]+:[A-Z\[][^:]*")  # FastStream's "queue:exchange:Handler"
MAX_KEYS = 100  # that the values of an address's parameters may make. With more, the parameters are shown instead
DEFAULT_NAMES = ("", "amq.default", "(AMQP default)")
FLAGS = {"durable": "durable", "autoDelete": "auto_delete", "exclusive": "rabbitsim-exclusive"}


class Channel(NamedTuple):
    """A channel as one operation uses it."""

    address: str | None  # None if it is only known at run time
    exchange: dict[str, Any] | None  # an entry of a definitions file. None is the default exchange
    queue: dict[str, Any] | None
    keys: list[str]  # empty if the document gives none
    vhost: str | None
    auto_ack: bool
    line: int | None
    has_reply: bool = False  # each request names the queue for its reply

    @property
    def is_reply_queue(self) -> bool:
        """Whether the queue's whole name is a parameter. This is how documents without `reply` describe an RPC."""
        return bool(not self.exchange and self.queue and PARAMETER.fullmatch(self.queue["name"]))


def read_channel(address: str | None, channel: Part, operation: Part | None, is_springwolf: bool) -> Channel:
    # Some documents put the exchange and the queue into the operation's binding. The operation wins over its traits.
    owners = [operation, *reversed(operation.at("traits").items())] if operation else []
    bindings = [each.at("bindings", "amqp") for each in (*owners, channel)]

    def first(key: str) -> Part:
        return next(
            (part for each in bindings if (part := each.at(key)).value is not None), channel._replace(value=None)
        )

    exchange, queue, is_queue = _entry(first("exchange")), _entry(first("queue")), first("is").text == "queue"
    vhost = (queue.get("vhost") if is_queue else None) or exchange.get("vhost") or queue.get("vhost")
    if is_queue and address:
        queue.setdefault("name", address)
    is_default = exchange.get("type") == "default" or first("exchange").at("name").text in DEFAULT_NAMES
    if is_default or exchange.get("name") in DEFAULT_NAMES:
        exchange = {}
    elif "type" in exchange and "name" not in exchange and first("exchange").at("name").value is None and not is_queue:
        exchange["name"] = address  # like a fanout exchange in RabbitMQ's tutorials, the channel is the exchange
    keys = [key for name in ("cc", "bcc", "routingKey") for each in first(name).items() if (key := each.text)]
    key = address
    if key and is_springwolf and exchange.get("name"):
        key = key.removeprefix(f"{exchange['name']}_")
    # `cc` is meant for further keys, but many documents give the only key there, and a mere label as the address.
    is_label = key in (exchange.get("name"), queue.get("name")) or (keys and not LIKE_A_KEY.fullmatch(key or ""))
    if key and not is_label and not GENERATED_LABEL.fullmatch(key):
        keys.insert(0, key)
    keys = list(dict.fromkeys(each for key in keys for each in _with_values(key, channel)))
    if is_default and keys:  # the default exchange routes to the queue that the key names
        queue.setdefault("name", address if address in keys else keys[0])
    return Channel(
        address,
        exchange if exchange.get("name") else None,
        queue if queue.get("name") else None,
        keys,
        vhost,
        typed(first("ack").value) is False,
        channel.line if channel.document is channel.references.root.document else None,
        bool(operation and operation.at("reply").names() and not has_fixed_reply(operation)),
    )


def has_fixed_reply(operation: Part) -> bool:
    """Return whether an operation's replies go to one known place, and not to a queue that each request names."""
    channel = operation.at("reply", "channel")
    name = channel.at("bindings", "amqp", "queue", "name").text or channel.at("address").text
    if name is None:  # without `address`, the channel's name is its address
        return bool(channel.names()) and not channel.has("address") and not operation.at("reply", "address").value
    return bool(name) and not PARAMETER.fullmatch(name)


def _entry(part: Part) -> dict[str, Any]:
    """Return an exchange's or a queue's properties as an entry of a definitions file, with only what they state."""
    if part.text:
        return {"name": part.text}
    entry: dict[str, Any] = {key: text for key in ("name", "type", "vhost") if (text := part.at(key).text)}
    entry |= {key: typed(flag) for name, key in FLAGS.items() if (flag := part.at(name).value) is not None}
    for name in ("arguments", "x-arguments"):  # not in the standard, but the usual way to add them
        if isinstance(arguments := part.at(name).value, dict):
            entry["arguments"] = typed(arguments)
    return entry


def _with_values(key: str, channel: Part) -> Sequence[str]:
    """Return a key for each value that the channel lists for the key's parameters."""
    pieces: list[Sequence[str]] = []
    for index, piece in enumerate(PARAMETER.split(key)):
        if index % 2 == 0:
            pieces.append([piece])
            continue
        parameter = channel.at("parameters", piece)
        values = parameter.at("enum").items() or parameter.at("schema", "enum").items()
        pieces.append([each.text for each in values if each.text] or [f"{{{piece}}}"])
    keys = ["".join(each) for each in islice(product(*pieces), MAX_KEYS + 1)]
    return keys if len(keys) <= MAX_KEYS else [key]


def binding_keys(channel: Channel, exchange_type: str | None) -> list[str]:
    """Return the keys with which a reader binds its queue. It gets every value of a parameter."""
    if exchange_type in ("fanout", "headers"):
        return [""]
    if not channel.keys:
        if channel.queue and exchange_type != "topic":
            return [channel.queue["name"]]  # the usual key on a direct exchange
        return ["#" if exchange_type == "topic" else ""]
    if exchange_type not in ("topic", None):
        return channel.keys
    return [".".join("*" if PARAMETER.fullmatch(word) else word for word in key.split(".")) for key in channel.keys]
