"""RabbitMQ's definitions files, from 2.8 to 4.x, read into topologies and written from them.

Users, permissions and URIs are never kept. What a broker would refuse to declare is for the broker to say.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rabbitsim.errors import InputError, suggest
from rabbitsim.model.topology import Binding, Exchange, Policy, Queue, Shovel, Topology
from rabbitsim.scenario.definitions.entries import TYPE_NAMES, Entry, read_json
from rabbitsim.scenario.definitions.shovels import read_shovel
from rabbitsim.scenario.document import Bare

T = TypeVar("T")

SECTIONS = ("vhosts", "exchanges", "queues", "bindings", "policies", "parameters")
APPLY_TO = ("all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams")
ARGUMENTS_OF_ONE_WORD = ("max-priority", "overflow", "queue-type", "single-active-consumer")
POLICY_KEYS: dict[str, type] = {
    **dict.fromkeys(("message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit"), int),
    **dict.fromkeys(("max-in-memory-length", "max-in-memory-bytes", "consumer-timeout", "queue-version"), int),
    **dict.fromkeys(("stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size"), int),
    **dict.fromkeys(("target-group-size", "shards-per-node"), int),
    **dict.fromkeys(("alternate-exchange", "dead-letter-exchange", "dead-letter-routing-key", "overflow"), str),
    **dict.fromkeys(("dead-letter-strategy", "queue-mode", "max-age", "routing-key"), str),
    **dict.fromkeys(("queue-leader-locator", "queue-master-locator"), str),
    **dict.fromkeys(("federation-upstream", "federation-upstream-set", "federation-upstream-pattern"), str),
}


@dataclass(frozen=True)
class Definitions:
    file: Path
    vhosts: dict[str, Topology]
    warnings: list[str]

    @property
    def in_use(self) -> list[str]:
        """The virtual hosts that hold anything."""
        return [name for name, held in self.vhosts.items() if held.exchanges or held.queues or held.shovels]

    def select(self, vhost: str | None) -> Topology:
        """With None: the only virtual host in use, or else "/"."""
        if vhost is None:
            choices = self.in_use or list(self.vhosts)
            if len(choices) > 1 and "/" not in choices:
                raise InputError(f"has several virtual hosts. Name one as vhost: {', '.join(choices)}.", self.file)
            vhost = "/" if "/" in choices else choices[0]
        if vhost not in self.vhosts:
            raise InputError(f"has no virtual host '{vhost}'. {suggest(vhost, self.vhosts)}", self.file)
        return self.vhosts[vhost]


def read_definitions(path: Path) -> Definitions:
    return _Reader(read_json(Path(path))).read()


class _Reader:
    def __init__(self, top: Entry) -> None:
        self.top = top
        self.home = top.name("original_vhost_name", "/")  # an export of one vhost names it nowhere else
        self.held: dict[str, list[Any]] = defaultdict(list)
        self.default_types = {self.home: _default_queue_type(top)}
        self.remarks: dict[str, list[str]] = defaultdict(list)  # one warning for all the names it is about

    def read(self) -> Definitions:
        if not any(section in self.top.fields for section in (*SECTIONS, "users", "rabbit_version")):
            raise InputError('is not a definitions file: it has no "queues", "exchanges" or "bindings".', self.top.file)
        for key in self.top.fields:
            if key not in SECTIONS and (meant := [s for s in SECTIONS if key.lower() in (s, s[:-1])]):
                self.remarks[f'RabbitMQ ignores a section that is not spelt "{meant[0]}"'].append(key)
        for entry in self.top.section("vhosts"):
            self.held.setdefault(entry.name("name"), [])
            self.default_types[entry.name("name")] = _default_queue_type(entry)
        readers: dict[str, Callable[[Entry], object]] = {"exchanges": self.exchange, "queues": self.queue}
        readers |= {"bindings": self.binding, "policies": self.policy, "parameters": self.parameter}
        for section, reader in readers.items():
            for entry in self.top.section(section):
                if value := reader(entry):
                    self.held[self.vhost(entry)].append(value)
        defined = {
            (vhost, isinstance(value, Exchange), value.name)
            for vhost, values in self.held.items()
            for value in values
            if isinstance(value, Exchange | Queue)
        }
        for entry in self.top.section("parameters"):
            if entry.fields.get("component") == "shovel":
                self.held[self.vhost(entry)].append(read_shovel(entry, self.vhost(entry), defined))
        vhosts = {name: self.topology(name) for name in sorted(self.held) or [self.home]}
        return Definitions(self.top.file, vhosts, [f"{text}: {listed(names)}." for text, names in self.remarks.items()])

    def vhost(self, entry: Entry) -> str:
        return str(entry.name("vhost", self.home))

    def keyword(self, text: str) -> str:
        return str(self.as_meant(text, text.strip().lower()))

    def settings(self, table: dict[str, Any]) -> dict[str, Any]:
        """RabbitMQ's own settings have known types, so quotes and case leave no doubt of what was meant."""
        result = dict(table)
        for key, value in table.items():
            name = key.removeprefix("x-")
            if isinstance(value, str) and (POLICY_KEYS.get(name) is int or name in ARGUMENTS_OF_ONE_WORD):
                result[key] = self.as_meant(value, Bare(value.strip().lower()).typed())
        return result

    def as_meant(self, typed: str, meant: Any) -> Any:
        if meant != typed:
            self.remarks["Read as meant, though RabbitMQ would refuse the quotes or the case of"].append(typed)
        return meant

    def topology(self, vhost: str) -> Topology:
        def every(cls: type[T]) -> tuple[T, ...]:
            return tuple(value for value in self.held[vhost] if isinstance(value, cls))

        return Topology(vhost, every(Exchange), every(Queue), every(Binding), every(Policy), shovels=every(Shovel))

    def exchange(self, entry: Entry) -> Exchange | None:
        name = entry.name("name")
        if not name or name.startswith("amq."):
            return None  # every broker has its own
        arguments = entry.table("arguments")
        if not isinstance(arguments.get("alternate-exchange", ""), str):
            self.remarks["An alternate-exchange that is not text is left out"].append(name)
            del arguments["alternate-exchange"]
        flags = (entry.get(flag, bool, flag == "durable") for flag in ("durable", "auto_delete", "internal"))
        durable, auto_delete, internal = flags
        return Exchange(name, self.keyword(entry.name("type", "direct")), durable, auto_delete, internal, arguments)

    def queue(self, entry: Entry) -> Queue | None:
        name, arguments = entry.name("name"), self.settings(entry.table("arguments"))
        if not name or name.startswith("amq."):
            self.remarks["Server-named queues are left out, as RabbitMQ leaves them out on import"].append(name)
            return None
        durable, auto_delete = entry.get("durable", bool, True), entry.get("auto_delete", bool, False)
        if arguments.get("x-queue-type") == "undefined":  # written by some 3.13 releases
            del arguments["x-queue-type"]
        default = self.default_types.get(self.vhost(entry))
        if default in ("quorum", "stream") and durable and not auto_delete:
            arguments.setdefault("x-queue-type", default)
        queue = Queue(name, durable, False, auto_delete, arguments)
        if (stated := entry.name("type", queue.type)) != queue.type:
            remark = f'RabbitMQ ignores "type": "{stated}" and goes by x-queue-type, so these are {queue.type} queues'
            self.remarks[remark].append(name)
        return queue

    def binding(self, entry: Entry) -> Binding | None:
        source, destination = entry.name("source"), entry.name("destination")
        kind = self.keyword(entry.name("destination_type", "queue"))
        if kind not in ("queue", "exchange"):
            entry.fail('needs "queue" or "exchange" as its "destination_type"')
        key = entry.name("routing_key", "")
        if not source:
            self.remarks["The default exchange takes no bindings; left out are those to"].append(destination)
            return None
        if kind == "queue" and destination.startswith("amq."):
            return None  # left out with its queue
        return Binding(source, destination, key, entry.table("arguments"), kind == "exchange")

    def parameter(self, entry: Entry) -> Policy | None:
        if entry.fields.get("component") != "operator_policy":
            return None
        fields = {**entry.inner("value").fields, "name": entry.name("name")}
        return self.policy(Entry(fields, entry.place, entry.file), operator=True)

    def policy(self, entry: Entry, operator: bool = False) -> Policy | None:
        name, pattern = entry.name("name"), entry.get("pattern", str)
        apply_to = self.keyword(entry.get("apply-to", str, "all"))
        if apply_to not in APPLY_TO:
            entry.fail(f'needs one of {", ".join(APPLY_TO)} as its "apply-to"')
        try:
            with warnings.catch_warnings(action="error"):  # Python warns of patterns that it reads unlike Erlang
                re.compile(pattern)
        except (re.error, Warning, OverflowError, RecursionError):
            self.remarks["A policy whose pattern cannot be read as a regular expression is left out"].append(name)
            return None
        definition = {}
        for key, value in self.settings(entry.table("definition")).items():
            if problem := _policy_problem(key, value):
                self.remarks[f"RabbitMQ 4.0 would refuse policy '{name}'. Left out, as {problem}"].append(key)
            else:
                definition[key] = value
        if entry.table("definition") and not definition:
            return None
        return Policy(name, pattern, definition, apply_to, entry.get("priority", int, 0), operator)


def _default_queue_type(vhost: Entry) -> Any:
    return vhost.inner("metadata").fields.get("default_queue_type")


def _policy_problem(key: str, value: Any) -> str | None:
    if key.startswith("ha-"):
        return "mirroring is obsolete"
    if key not in POLICY_KEYS:
        return "no policy has such a key"
    if type(value) is not POLICY_KEYS[key]:
        return f"the value must be {TYPE_NAMES[POLICY_KEYS[key]]}"
    if isinstance(value, int) and key != "delivery-limit" and not (key == "expires") <= value < 2**63:
        return "the value is out of range"
    if key == "overflow" and value not in ("drop-head", "reject-publish", "reject-publish-dlx"):
        return "the value must be drop-head, reject-publish or reject-publish-dlx"
    return None


def listed(names: list[str], most: int = 4) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more


def export_definitions(topology: Topology) -> dict[str, Any]:
    """Without what belongs to a connection (exclusive and server-named queues) or to every broker (amq.*)."""
    vhost = topology.vhost
    queues = [queue for queue in topology.queues if not (queue.exclusive or queue.name.startswith("amq."))]
    kept = {queue.name for queue in queues}

    def rule(policy: Policy) -> dict[str, Any]:
        matching = {"pattern": policy.pattern, "apply-to": policy.apply_to, "priority": policy.priority}
        return {**matching, "definition": dict(policy.definition)}

    def declared(value: Exchange | Queue) -> dict[str, Any]:
        flags = {"durable": value.durable, "auto_delete": value.auto_delete}
        return {"name": value.name, "vhost": vhost, **flags, "arguments": dict(value.arguments)}

    return {
        "vhosts": [{"name": vhost}],
        "exchanges": [
            {**declared(exchange), "type": exchange.type, "internal": exchange.internal}
            for exchange in topology.exchanges
            if exchange.name and not exchange.name.startswith("amq.")
        ],
        "queues": [declared(queue) for queue in queues],
        "bindings": [
            {
                "source": binding.source,
                "vhost": vhost,
                "destination": binding.destination,
                "destination_type": "exchange" if binding.to_exchange else "queue",
                "routing_key": binding.key,
                "arguments": dict(binding.arguments),
            }
            for binding in topology.bindings
            if binding.to_exchange or binding.destination in kept
        ],
        "policies": [{"name": p.name, "vhost": vhost, **rule(p)} for p in topology.policies if not p.operator],
        "parameters": [
            {"component": "operator_policy", "name": p.name, "vhost": vhost, "value": rule(p)}
            for p in topology.policies
            if p.operator
        ],
    }
