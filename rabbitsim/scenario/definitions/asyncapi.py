"""Reads an AsyncAPI 2 or 3 document as one service, with the exchanges and queues that it uses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.grouping import grouped
from rabbitsim.scenario import document
from rabbitsim.scenario.definitions.channels import (
    GENERATED_LABEL,
    Channel,
    binding_keys,
    has_fixed_reply,
    read_channel,
)
from rabbitsim.scenario.definitions.foreign import Part, References
from rabbitsim.scenario.definitions.shovels import HIDDEN, address_of, without_credentials
from rabbitsim.scenario.definitions.source import BINDING, EXCHANGE, QUEUE, Source
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.loader import checked
from rabbitsim.scenario.location import ScenarioDocument
from rabbitsim.scenario.recognition import Doubtful, NoTopology, Unversioned
from rabbitsim.scenario.schema import Scenario

SEND, RECEIVE = "send", "receive"
# Version 2 says what others may do with the service. They `subscribe` to what the service sends.
ACTIONS_OF_VERSION_2 = {"subscribe": SEND, "publish": RECEIVE}
PROTOCOLS = ("amqp", "amqps", "rabbitmq")
NO_BINDING = "AsyncAPI names no exchange and no queue for these channels, so each is drawn as a queue"
NO_ADDRESS = "These AsyncAPI channels are left out, as their address is only known at run time"

Use = tuple[str | None, Channel]  # an action, or None for a channel that no operation uses


def read_asyncapi(top: Any, file: InputFile | None, source: Source) -> None:
    references = References(top, file)
    root = references.root
    version = root.at("asyncapi").text or ""
    if not version[:1].isdigit():
        problem = "an AsyncAPI document needs its version, such as `asyncapi: 3.0.0`."
        if not root.has("channels"):  # such as the settings of an AsyncAPI tool in a package.json
            raise NoTopology(problem, source.file)
        near = [key for key in root.names() if key != "asyncapi" and key.lower().startswith("as")]
        hint = f" Is '{near[0][:80]}' misspelt?" if near else ""
        raise Unversioned(problem + hint, source.file)
    if not re.fullmatch(r"[23](\.[0-9]+){0,2}", version):  # the drafts of version 2 used `publish` the other way round
        problem = "rabbitsim reads the released versions 2 and 3 of AsyncAPI. Convert it with `asyncapi convert`."
        raise root.at("asyncapi").error(problem)
    uses = list(_uses(root, version.startswith("2"), source))
    if not uses and not root.at("channels").names():
        raise Doubtful("this AsyncAPI document has no channels.", source.file)
    if not uses:
        reason = "none of its channels has an `amqp` binding or a server with the protocol amqp (AMQP 0-9-1)"
        raise NoTopology(f"this AsyncAPI document is not about RabbitMQ: {reason}.", source.file)
    name = " ".join((root.at("info", "title").text or "").split()) or (source.file.stem if source.file else "service")
    stated = {channel.vhost for _, channel in uses if channel.vhost}
    usual = min(stated) if len(stated) == 1 else "/" if stated else None
    by_vhost = grouped((channel.vhost or usual, (action, channel)) for action, channel in uses)
    source.asyncapi_title = _without_uri(name).encode(errors="replace")[:240].decode(errors="ignore")
    for vhost, each in by_vhost.items():
        _Service(source.asyncapi_title, vhost, source).read(each)
    source.referenced += references.files


def _without_uri(name: str) -> str:
    return without_credentials(name) if "://" in name else name


def _uses(root: Part, is_version_2: bool, source: Source) -> Iterator[Use]:
    is_springwolf = root.at("info", "x-generator").text == "springwolf"
    servers = {name: root.at("servers", name) for name in root.at("servers").names()}
    found = list(_version_2(root) if is_version_2 else _version_3(root))
    has_amqp = any("amqp" in _protocols(channel, operation) for _, _, channel, operation, _ in found)
    for name, address, channel, operation, action in found:
        own = [servers.get(each.text or "", each) for each in channel.at("servers").items()] or list(servers.values())
        amqp_servers = [each for each in own if (each.at("protocol").text or "").lower() in PROTOCOLS]
        protocols = _protocols(channel, operation)
        if "amqp" not in protocols and (protocols or not (amqp_servers or (has_amqp and not own))):
            continue
        read = read_channel(address and _without_uri(address), channel, operation, is_springwolf)
        if read.exchange or read.queue or read.address:
            yield action, read._replace(vhost=read.vhost or _vhost(amqp_servers))
        elif action:
            source.warnings[NO_ADDRESS].append(name)


Found = tuple[str, str | None, Part, Part | None, str | None]  # a channel's name, address, itself, operation and action


def _version_2(root: Part) -> Iterator[Found]:
    for name in (channels := root.at("channels")).names():
        channel = channels.at(name)
        for key in (used := [key for key in ACTIONS_OF_VERSION_2 if channel.has(key)]):
            action = ACTIONS_OF_VERSION_2[key]
            if GENERATED_LABEL.fullmatch(name):  # some releases of FastStream swap the two words, but its labels tell
                action = SEND if name.endswith(":Publisher") else RECEIVE
            yield name, name, channel, channel.at(key), action
        if not used:
            yield name, name, channel, None, None


def _version_3(root: Part) -> Iterator[Found]:
    channels = {name: root.at("channels", name) for name in root.at("channels").names()}
    names = {id(each.value): name for name, each in channels.items()}

    def found(channel: Part, operation: Part | None, action: str | None, fallback: str) -> Found:
        name = names.get(id(channel.value))
        channels.pop(name or "", None)
        # Only `address: null` is taken as unknown. Many documents leave the address out, and mean the channel's name.
        address = channel.at("address").text if channel.has("address") else name
        return name or fallback, address, channel, operation, action

    for name in (operations := root.at("operations")).names():
        operation = operations.at(name)
        action = (operation.at("action").text or "").strip().lower()
        if action not in (SEND, RECEIVE) or not isinstance(operation.at("channel").value, Mapping):
            raise operation.error(
                f"operation {name[:80]!r} needs `action: send` or `receive`, and a $ref as `channel`."
            )
        yield found(operation.at("channel"), operation, action, name)
        if (reply := operation.at("reply", "channel")).names():
            each = found(reply, None, RECEIVE if action == SEND else SEND, name)
            if has_fixed_reply(operation):
                yield each
    for name, channel in list(channels.items()):
        yield found(channel, None, None, name)


def _protocols(channel: Part, operation: Part | None) -> set[str]:
    owners = [channel, operation, *operation.at("traits").items()] if operation else [channel]
    return {key for each in owners for key in each.at("bindings").names() if not key.startswith("x-")}


def _vhost(servers: list[Part]) -> str | None:
    """Return the virtual host in the servers' URLs, if they all have the same one. Nothing else of a URL is kept."""
    urls = (each.at("url").text or f"amqp://host/{(each.at('pathname').text or '').lstrip('/')}" for each in servers)
    names = {address_of(url)[1] for url in urls}
    name = names.pop() if len(names) == 1 else None
    return None if name is None or name in ("/", HIDDEN) or "{" in name else name


class _Service:
    """Declares what one service uses in one virtual host, and writes its clients as a scenario."""

    def __init__(self, name: str, vhost: str | None, source: Source) -> None:
        self.name, self.vhost, self.source = name, vhost, source
        self.published: dict[tuple[str, bool], list[str]] = defaultdict(list)  # the keys, by exchange and `has_reply`
        self.queues: dict[bool, list[str]] = defaultdict(list)  # by auto-ack
        self.subscribed: dict[tuple[str, bool], list[str]] = defaultdict(list)  # the keys, by exchange and auto-ack

    def read(self, uses: list[Use]) -> None:
        exchanges = [channel.exchange for _, channel in uses if channel.exchange]
        types = {each["name"]: each["type"].lower() for each in exchanges if "type" in each}
        named = {each["name"] for each in exchanges}, {channel.queue["name"] for _, channel in uses if channel.queue}
        on_reply_queues = {action for action, channel in uses if channel.is_reply_queue}
        if SEND in on_reply_queues or any(action == RECEIVE and channel.has_reply for action, channel in uses):
            self.source.replies_in.add(self.vhost)
        others = [(action, channel) for action, channel in uses if not channel.is_reply_queue]
        if RECEIVE in on_reply_queues and [action for action, _ in others].count(SEND) == 1:  # that one is the request
            others = [(action, channel._replace(has_reply=action == SEND)) for action, channel in others]
        elif RECEIVE in on_reply_queues:
            others += [(action, channel) for action, channel in uses if channel.is_reply_queue and action == RECEIVE]
        for action, channel in others:
            if not (channel.exchange or channel.queue):
                channel = self.guessed(channel, *named)
            self.add(action, channel, types.get(channel.exchange["name"]) if channel.exchange else None)
        self.source.services.append(self.scenario())

    def guessed(self, channel: Channel, exchanges: set[str], queues: set[str]) -> Channel:
        """A channel without a binding means an exchange or a queue that the document has, or else a new queue."""
        name = channel.address or ""
        if name in exchanges and name not in queues:
            return channel._replace(exchange={"name": name}, keys=[key for key in channel.keys if key != name])
        name = name if name in channel.keys or not channel.keys else channel.keys[0]
        if name not in queues:
            self.source.warnings[NO_BINDING].append(name)
        return channel._replace(queue={"name": name})

    def add(self, action: str | None, channel: Channel, exchange_type: str | None) -> None:
        keys, place = binding_keys(channel, exchange_type), {"vhost": self.vhost}
        if exchange := channel.exchange:
            has_wildcard = any({"*", "#"} & set(key.split(".")) for key in keys)
            assumed = {"type": "topic"} if has_wildcard else {}
            self.source.declare(EXCHANGE, exchange | place, "the channel's exchange", channel.line, assumed)
        if queue := channel.queue:
            queue = {key: value for key, value in queue.items() if key != "type"}
            self.source.declare(QUEUE, queue | place, "the channel's queue", channel.line)
        if exchange and queue:
            ends = {"source": exchange["name"], "destination": queue["name"], **place}
            for key in keys:
                stated, assumed = ({"routing_key": key}, {}) if channel.keys else ({}, {"routing_key": key})
                self.source.declare(BINDING, ends | stated, "the channel's binding", channel.line, assumed)
        if action == SEND and exchange:
            sent = channel.keys or (keys if queue and keys != ["#"] else [""])
            self.published[exchange["name"], channel.has_reply] += sent
        elif action == SEND and queue:
            self.published["", channel.has_reply].append(queue["name"])
        elif action == RECEIVE and queue:
            self.queues[channel.auto_ack].append(queue["name"])
        elif action == RECEIVE and exchange:
            self.subscribed[exchange["name"], channel.auto_ack] += keys

    def scenario(self) -> Scenario:
        def clients(specs: list[dict[str, Any]]) -> dict[str, Any]:
            names = (self.name if number == 1 else f"{self.name} ({number})" for number in range(1, len(specs) + 1))
            return {name: spec | {"service": self.name} for name, spec in zip(names, specs, strict=True)}

        def acks(auto_ack: bool) -> dict[str, bool]:
            return {"auto_ack": True} if auto_ack else {}

        consumers: list[dict[str, Any]] = [
            {"subscribe": {"exchange": exchange, "keys": sorted(set(keys))}, **acks(auto_ack)}
            for (exchange, auto_ack), keys in sorted(self.subscribed.items())
        ]
        consumers += [
            {"queue": sorted(set(names)), **acks(auto_ack)} for auto_ack, names in sorted(self.queues.items())
        ]
        publishers = [
            {"exchange": name, "routing_key": sorted(set(keys))} | ({"rpc": "queue-per-client"} if has_reply else {})
            for (name, has_reply), keys in sorted(self.published.items())
        ]
        data: dict[str, Any] = {"publishers": clients(publishers), "consumers": clients(consumers)}
        data |= {} if self.vhost is None else {"vhost": self.vhost}
        try:
            return checked(ScenarioDocument(document.copy(data, self.source.file), self.source.file, None), False)
        except InputError as error:
            raise InputError(f"service '{self.name}': {error.cause or error.problem}", self.source.file) from None
