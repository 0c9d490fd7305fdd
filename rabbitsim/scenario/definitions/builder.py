"""Turns merged declarations into topologies. Whether a declaration is valid is checked later, by the broker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError, suggest
from rabbitsim.model.messaging import ServiceNotes
from rabbitsim.model.patterns import problem_with_pattern
from rabbitsim.model.settings import QUEUE_ARGUMENTS, SETTINGS, Setting, problem_in_policy
from rabbitsim.model.topology import Binding, Exchange, Policy, Queue, Topology
from rabbitsim.model.versions import DEFAULT_VERSION, Version
from rabbitsim.scenario.coercion import coerce_setting
from rabbitsim.scenario.definitions.entries import (
    BindingEntry,
    ExchangeEntry,
    OperatorPolicyEntry,
    PolicyEntry,
    PolicyRule,
    QueueEntry,
    UpstreamEntry,
    UpstreamSetEntry,
)
from rabbitsim.scenario.definitions.merge import vhost_of
from rabbitsim.scenario.definitions.shovels import read_shovels, read_upstreams
from rabbitsim.scenario.definitions.source import VHOST, Declaration, Warnings
from rabbitsim.scenario.schema import Scenario


@dataclass(frozen=True)
class Definitions:
    file: Path | None  # the source, if there is only one
    vhosts: dict[str, Topology]
    warnings: list[str]
    version: Version | None  # the version that was asked for, or else the version that the file names
    inputs: list[Path] = field(default_factory=list)  # every file that was read
    scenario: Scenario | None = None  # the clients of all sources, if any source has clients
    services: dict[str, Scenario] = field(default_factory=dict)  # the part of that scenario in each virtual host
    main_vhost: str | None = None  # the only virtual host that counts, if the source is a single scenario
    names_in: Mapping[str, list[str]] = field(default_factory=dict)  # all names that each warning is about
    notes: ServiceNotes = field(default_factory=ServiceNotes)

    @property
    def in_use(self) -> list[str]:
        """The names of the virtual hosts that have an exchange, a queue, a shovel or a service."""
        if self.main_vhost is not None:
            return [self.main_vhost]
        return [
            name
            for name, each in self.vhosts.items()
            if each.exchanges or each.queues or each.shovels or name in self.services
        ]

    def select(self, vhost: str | None) -> Topology:
        """Return the topology of a virtual host. None selects the only virtual host in use, or else "/"."""
        has = "has" if self.file else "The topology has"
        if vhost is None:
            choices = self.in_use or list(self.vhosts)
            if len(choices) > 1 and "/" not in choices:
                raise InputError(f"{has} several virtual hosts. Name one as vhost: {', '.join(choices)}.", self.file)
            vhost = "/" if "/" in choices else choices[0]
        if vhost not in self.vhosts:
            raise InputError(f"{has} no virtual host '{vhost}'. {suggest(vhost, self.vhosts)}", self.file)
        return self.vhosts[vhost]


def build_vhosts(
    declarations: list[Declaration], more_vhosts: Iterable[str], version: Version | None, warnings: Warnings
) -> dict[str, Topology]:
    builder = _Builder(declarations, version, warnings)
    for each in declarations:
        builder.by_vhost[vhost_of(each)].append(builder.value(each.entry))
    return {name: builder.topology(name) for name in sorted({*builder.by_vhost, *more_vhosts}) or ["/"]}


class _Builder:
    def __init__(self, declarations: list[Declaration], version: Version | None, warnings: Warnings) -> None:
        self.version, self.warnings = version, warnings
        self.by_vhost: dict[str, list[Any]] = defaultdict(list)  # the exchanges, queues and so on of each vhost
        vhosts = (each.entry for each in declarations if each.kind is VHOST)
        self.default_types = {each.name: each.metadata.default_queue_type for each in vhosts}
        self.shovels = read_shovels(declarations)

    def value(self, entry: Any) -> object:
        """Return what the entry declares, or None if the entry is left out."""
        match entry:
            case ExchangeEntry():
                return self.exchange(entry)
            case QueueEntry():
                return self.queue(entry)
            case BindingEntry():
                return self.binding(entry)
            case PolicyEntry():
                return self.policy(entry.name, entry, operator=False)
            case OperatorPolicyEntry():
                return self.policy(entry.name, entry.value, operator=True)
        return entry  # vhosts, shovels and upstreams depend on other entries, so they are not read one by one

    def keyword(self, text: str) -> str:
        self.warn_if_changed(text, keyword := text.strip().lower())
        return keyword

    def settings(self, table: dict[str, Any], known: Mapping[str, Setting]) -> dict[str, Any]:
        result = dict(table)
        for key, value in table.items():
            if key in known:
                with suppress(ValueError):  # an ambiguous number stays text, and is later left out with a warning
                    result[key] = coerce_setting(known[key], value)
                self.warn_if_changed(value, result[key])
        return result

    def warn_if_changed(self, typed: Any, meant: Any) -> None:
        if isinstance(typed, float) and isinstance(meant, int):
            self.warnings["Read as a whole number, though RabbitMQ would refuse the point in"].append(str(typed))
        elif isinstance(typed, str) and meant != typed:
            self.warnings["Read as meant, though RabbitMQ would refuse the quotes or the case of"].append(typed)

    def topology(self, vhost: str) -> Topology:
        values = self.by_vhost[vhost]
        topology = Topology.of(
            (each for each in values if isinstance(each, Exchange | Queue | Binding | Policy)), vhost
        )
        # RabbitMQ does not use the file's order to choose between policies of equal priority. Here the name decides.
        policies = tuple(sorted(topology.policies, key=lambda policy: policy.name))
        upstreams = read_upstreams([each for each in values if isinstance(each, UpstreamEntry | UpstreamSetEntry)])
        return replace(topology, policies=policies, shovels=tuple(self.shovels.get(vhost, ())), upstreams=upstreams)

    def exchange(self, entry: ExchangeEntry) -> Exchange | None:
        if not entry.name or entry.name.startswith("amq."):
            return None  # built-in exchanges already exist on every broker
        arguments = entry.arguments
        if SETTINGS["alternate-exchange"].flaw(arguments.get("alternate-exchange", "")):
            self.warnings["An alternate-exchange that is not text is left out"].append(entry.name)
            del arguments["alternate-exchange"]
        exchange_type = self.keyword(entry.type)
        return Exchange(entry.name, exchange_type, entry.durable, entry.auto_delete, entry.internal, arguments)

    def queue(self, entry: QueueEntry) -> Queue | None:
        if not entry.name or entry.name.startswith("amq."):
            self.warnings["Server-named queues are left out, as RabbitMQ leaves them out on import"].append(entry.name)
            return None
        arguments = self.settings(entry.arguments, QUEUE_ARGUMENTS)
        if arguments.get("x-queue-type") == "undefined":  # written by some 3.13 releases
            del arguments["x-queue-type"]
        default = self.default_types.get(entry.vhost)
        if default in ("quorum", "stream") and entry.durable and not (entry.auto_delete or entry.exclusive):
            arguments.setdefault("x-queue-type", default)
        queue = Queue(entry.name, entry.durable, entry.exclusive, entry.auto_delete, arguments)
        if entry.type not in (None, queue.type):
            ignored = f'RabbitMQ ignores "type": "{entry.type}" and goes by x-queue-type'
            self.warnings[f"{ignored}, so these are {queue.type} queues"].append(entry.name)
        return queue

    def binding(self, entry: BindingEntry) -> Binding | None:
        to_exchange = self.keyword(entry.destination_type) == "exchange"
        if not entry.source:
            self.warnings["The default exchange takes no bindings; left out are those to"].append(entry.destination)
            return None
        if not to_exchange and entry.destination.startswith("amq."):
            return None  # its server-named queue is left out too
        return Binding(entry.source, entry.destination, entry.routing_key, entry.arguments, to_exchange)

    def policy(self, name: str, rule: PolicyRule, *, operator: bool) -> Policy | None:
        """Return the policy without the keys that RabbitMQ refuses, so that an old policy's other keys are shown."""
        apply_to = self.keyword(rule.apply_to)
        if problem_with_pattern(rule.pattern):
            self.warnings["A policy whose pattern cannot be read as a regular expression is left out"].append(name)
            return None
        definition, version = {}, self.version or DEFAULT_VERSION
        for key, value in self.settings(rule.definition, SETTINGS).items():
            if problem := problem_in_policy(key, value, version, operator=operator):
                warning = f"RabbitMQ {version.name} would refuse policy '{name}'. Left out, as {problem}"
                self.warnings[warning].append(key)
            else:
                definition[key] = value
        if rule.definition and not definition:
            return None
        return Policy(name, rule.pattern, definition, apply_to, rule.priority, operator)


def listed(names: list[str], most: int = 4) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more
