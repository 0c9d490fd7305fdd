"""What every reader gives: declarations in the form of a definitions file's entries, each with its place."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rabbitsim.model.versions import Version
from rabbitsim.scenario.definitions import entries
from rabbitsim.scenario.schema import Scenario

Warnings = dict[str, list[str]]  # for each warning, the names that it is about


class Kind(NamedTuple):
    noun: str
    section: str  # in a definitions file
    model: type[entries.JsonObject]
    component: str | None = None  # tells apart the kinds in the section "parameters"


VHOST = Kind("vhost", "vhosts", entries.VhostEntry)
EXCHANGE = Kind("exchange", "exchanges", entries.ExchangeEntry)
QUEUE = Kind("queue", "queues", entries.QueueEntry)
BINDING = Kind("binding", "bindings", entries.BindingEntry)
POLICY = Kind("policy", "policies", entries.PolicyEntry)
OPERATOR_POLICY = Kind("operator policy", "parameters", entries.OperatorPolicyEntry, "operator_policy")
SHOVEL = Kind("shovel", "parameters", entries.ShovelEntry, "shovel")
UPSTREAM = Kind("federation upstream", "parameters", entries.UpstreamEntry, "federation-upstream")
UPSTREAM_SET = Kind("federation upstream set", "parameters", entries.UpstreamSetEntry, "federation-upstream-set")
KINDS = VHOST, EXCHANGE, QUEUE, BINDING, POLICY, OPERATOR_POLICY, SHOVEL, UPSTREAM, UPSTREAM_SET


class Place(NamedTuple):
    file: Path | None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file or 'a dict'}" + (f", line {self.line}" if self.line else "")


class Declaration(NamedTuple):
    kind: Kind
    entry: Any  # of the kind's model. Its `model_fields_set` is what the source states
    place: Place
    assumed: Mapping[str, Any]  # fields that apply unless a source states them, such as the operator's defaults
    cluster: tuple[str, str] = ("", "")  # the namespace and the name, for Kubernetes


@dataclass(eq=False)
class Source:
    """One file, or one dict."""

    file: Path | None
    declarations: list[Declaration] = field(default_factory=list)
    warnings: Warnings = field(default_factory=lambda: defaultdict(list))
    version: Version | None = None
    services: list[Scenario] = field(default_factory=list)  # its clients, with a scenario for each virtual host
    is_scenario: bool = False
    asyncapi_title: str = ""  # the name of its service. It is empty unless the source is an AsyncAPI document
    replies_in: set[str | None] = field(default_factory=set)  # the vhosts in which that service answers its callers
    referenced: list[Path] = field(default_factory=list)  # the other files that its reader has read
    overrides: list["Source"] = field(default_factory=list)  # a scenario may change what its `definitions:` declare
    resource_specs: list[tuple[tuple[str, str, str], Any]] = field(default_factory=list)  # by kind, namespace and name

    def declare(
        self, kind: Kind, fields: Any, title: str, line: int | None = None, assumed: Mapping[str, Any] | None = None
    ) -> None:
        """Add a declaration. `title` names the entry in an error. Without a vhost, the entry goes where it fits."""
        entry = entries.checked(kind.model, fields, title, self.file, line)
        self.declarations.append(Declaration(kind, entry, Place(self.file, line), assumed or {}))


def nested(fields: dict[str, Any]) -> dict[str, Any]:
    """Return flat fields as an entry of any kind. Some kinds look for their fields under "metadata" or "value"."""
    return fields | {"metadata": fields, "value": fields}


def value_at(value: Any, *path: str) -> Any:
    """Return the value at this path of keys, or None if there is no such value."""
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def line_of(value: Any, key: str | int) -> int | None:
    """Return the line of a key in parsed YAML. Parsed JSON has no lines."""
    line: int | None = getattr(value, "places", {}).get(key)
    return line
