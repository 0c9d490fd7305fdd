"""Recognises a file by its content: one of the kinds of source, or something else."""

import difflib
import json
import re
import textwrap
from collections.abc import Collection, Mapping
from enum import Enum, auto
from itertools import islice
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.scenario.input_file import LARGEST_FILE, InputFile
from rabbitsim.scenario.location import plain_key
from rabbitsim.scenario.schema import Scenario


class NoTopology(InputError):
    """The file is not about RabbitMQ's topology. In a folder, such a file is passed over."""


class Doubtful(NoTopology):
    """The file has no topology, but seems meant to have one. In a folder, it is passed over with a warning."""


class Unversioned(InputError):
    """The file is like AsyncAPI, but has no version. That is a mistake, unless another document refers to the file."""


class Unrendered(InputError):
    """The file is a template with a topology. In a folder, such a file is passed over with a warning."""


class FileKind(Enum):
    SCENARIO = auto()
    EXPORT = auto()
    KUBERNETES = auto()
    HELM = auto()
    TERRAFORM = auto()
    ASYNCAPI = auto()


ONLY_IN_EXPORTS = {"rabbit_version", "rabbitmq_version", "vhosts", "users", "permissions", "parameters"}
ONLY_IN_SCENARIOS = {"publishers", "consumers", "definitions"}
IN_BOTH = {"exchanges", "queues", "policies"}  # these are lists in an export, and mappings in a scenario
# For each section of a definitions file, the keys by which an entry is recognised.
TELLING_KEYS = {"vhosts": {"name"}, "exchanges": {"name", "durable"}, "queues": {"name", "durable"}}
TELLING_KEYS |= {"bindings": {"destination"}, "policies": {"definition"}, "parameters": {"component"}}
SECTIONS = tuple(TELLING_KEYS)

# Patterns for YAML and for invalid JSON. Invalid JSON must still reach the right reader, which explains the mistake.
EXPORT_TEXT = re.compile(r'"rabbit_version"\s*:|^[ \t{]*"(exchanges|queues|policies)"\s*:\s*\[', re.MULTILINE)
SCENARIO_TEXT = re.compile(r'\b(exchanges|queues|publishers|consumers)"?\s*:\s*[{\w#]|\bdefinitions"?\s*:', re.I)
KUBERNETES_TEXT = re.compile(r"""\bapiVersion["']?\s*:\s*["']?(v1\b|[\w.]+/v\d)""")
EMBEDDED_TEXT = re.compile(rf'"({"|".join(SECTIONS)})\\?"\s*:\s*\[')
IN_BRACKETS = {
    FileKind.TERRAFORM: re.compile(r'\A\s*\{.*("terraform_version"\s*:|"type"\s*:\s*"rabbitmq_)', re.DOTALL),
    FileKind.ASYNCAPI: re.compile(r"""\A\s*\{.*["' {]asyncapi["']?\s*:\s*["']?\d""", re.DOTALL),
}
LINE_WITH_OBJECT = re.compile(r'^[ \t]*\{\s*"', re.MULTILINE)
JSON_START = re.compile(rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{[\s\0]*"')
HELM_KEYS = {"rabbitmq", "rabbitmq-ha", "extraSecrets", "extraDeploy", "loadDefinition", "replicaCount", "auth"}
MAY_HOLD_TOPOLOGY = re.compile(
    r"rabbitmqClusterReference|(?i:load_?definition)|^ +(vhosts|exchanges|queues|policies):", re.MULTILINE
)
DEFINITIONS_TABLE = re.compile(
    r"^ *\w{0,20}[dD]efinitions?: *(\{|(#.*)?\r?\n[ \r\n#])", re.MULTILINE
)  # a mapping, not a path
KUSTOMIZATION = r"^kind: *Kustomization\b"
OUTERMOST_KEY = re.compile(r"""^(?:--- +)?\{?["']?([\w.-]+)["']? *:""", re.MULTILINE)

READ_INSTEAD = (
    "rabbitsim reads definitions, Kubernetes resources, Helm values, AsyncAPI, Terraform's JSON and scenarios."
)
EXPORT_IT = "Export the broker's own with `rabbitmqctl export_definitions FILE`."
ASK_THE_API = "Ask it for /api/definitions."
SHOW_IT = "Pipe in what `terraform show -json` prints."
RENDER_IT = "Pipe in what `helm template` prints."
# Files that rabbitsim cannot read, each with its name and advice. An outermost key is tried first, and then the text.
BY_KEY = {
    "openapi": ("an OpenAPI document", EXPORT_IT),
    "swagger": ("an OpenAPI document", EXPORT_IT),
    "management_version": ("the management API's overview", ASK_THE_API),
    "error": ("an error from the management API", "Check the URL, the user name and the password."),
    "appVersion": ("a Helm chart's Chart.yaml", RENDER_IT),
    "services": ("a Docker Compose file", "Name the definitions file that it mounts."),
    "spring": ("a Spring configuration", EXPORT_IT),
    "growth_per_s": ("the summary of a run", "Name the scenario that was run."),
}
BY_TEXT = {
    KUSTOMIZATION: ("a Kustomization", "Pipe in what `kubectl kustomize` prints."),
    r'^(resource|provider) +"\w+"': ("Terraform's configuration", SHOW_IT),
    r"^(listeners\.|management\.|definitions\.|load_definitions|default_user|loopback_users)[\w.]* *=": (
        "a rabbitmq.conf",
        EXPORT_IT,
    ),
    r"^\[?\s{,9}\{ *rabbit(mq_\w+)? *,": ("RabbitMQ's configuration in Erlang terms", EXPORT_IT),
    r"^- (name:[^\n]*\n +)?hosts: ": ("an Ansible playbook", EXPORT_IT),
    r'\A\s*\[\s*\{(?=.*"vhost")(?=.*"(durable|routing_key|pattern)")': ("a list from the management API", ASK_THE_API),
    r"\A(Not_Authorized|Unauthorized)": BY_KEY["error"],
    r"\A\s*<(?i:!doctype html|html)": ("a web page", f"If it is from the management API: {ASK_THE_API.lower()}"),
    r"\A(\s*<(svg|mxfile)|.PNG|%PDF)|^((flowchart|graph) (LR|T[BD])|sequenceDiagram|digraph [\w ]*\{)": (
        "a picture",
        "Name the file that it was drawn from.",
    ),
    r"\A\s*<(\?xml|beans)": ("XML", EXPORT_IT),
    r"\APK\x03\x04.{26}tf(plan|state)": ("a saved plan of Terraform", SHOW_IT),
    r"\A(PK\x03\x04|\x1f)": ("a compressed archive", "Unpack it first."),
}
HEAD_LENGTH = 2**16  # how many characters at the start of a file are searched for the patterns in BY_TEXT


def is_export(top: Mapping[str, Any]) -> bool:
    """Return whether a parsed document has keys that only a definitions export has."""
    return "rabbit_version" in top or (bool(ONLY_IN_EXPORTS & top.keys()) and not _has_scenario_keys(top))


def holds_definitions(value: Any) -> bool:
    """Return whether a parsed value has entries of a definitions file. An application's `queues: [a, b]` has none."""
    if not isinstance(value, Mapping):
        return False
    lists = ((value.get(section), keys) for section, keys in TELLING_KEYS.items())
    return any(
        isinstance(entries, list) and any(isinstance(each, Mapping) and not keys.isdisjoint(each) for each in entries)
        for entries, keys in lists
    )


def kind_of_mapping(top: Mapping[str, Any]) -> FileKind:
    """Return the kind of a parsed document. An export has keys of its own, or lists where a scenario has mappings."""
    if "apiVersion" in top and "kind" in top:
        return FileKind.KUBERNETES
    if kind := _kind_by_keys(top.keys(), embeds=isinstance(top.get("definitions"), Mapping)):
        return kind
    has_lists = not _has_scenario_keys(top) and any(isinstance(top.get(key), list) for key in IN_BOTH)
    return FileKind.EXPORT if has_lists or is_export(top) else FileKind.SCENARIO


def kind_of(file: InputFile) -> FileKind:
    """Return the kind of file, or raise NoTopology for a known unsupported kind. The file's suffix is a last resort."""
    if len(file.content) > LARGEST_FILE:  # the file is too large, but its start shows which reader must say so
        file = file._replace(content=file.content[:HEAD_LENGTH])
    text, top = _text(file), _json(file)
    is_named_json = file.path.suffix.lower() == ".json"
    if isinstance(top, dict):
        if (kind := kind_of_mapping(top)) in (FileKind.ASYNCAPI, FileKind.TERRAFORM):
            return kind
        if "rabbit_version" not in top and not any(isinstance(top.get(key), list) for key in IN_BOTH):
            _refuse_unsupported(top.keys() - ({"services", "error"} if _has_scenario_keys(top) else set()), "", file)
        return FileKind.EXPORT if kind is FileKind.SCENARIO and is_named_json and not _has_scenario_keys(top) else kind

    keys = _outermost_keys(text)
    if {"apiVersion", "kind"} <= keys and not re.search(KUSTOMIZATION, text, re.MULTILINE):
        return FileKind.KUBERNETES
    head = text[:HEAD_LENGTH]
    if (is_named_json or not keys) and (opening := LINE_WITH_OBJECT.search(head)) and top is None:
        head = head if head.lstrip().startswith("{") else head[opening.start() :]  # a CI job may print lines above it
    if found := [kind for kind, pattern in IN_BRACKETS.items() if pattern.search(head)]:
        return found[0]
    is_json = re.search(r"^\{", text, re.MULTILINE)  # perhaps under a line that an export tool has added
    embeds = not is_json and keys.isdisjoint(BY_KEY) and (EMBEDDED_TEXT.search(text) or DEFINITIONS_TABLE.search(text))
    if keys and (by_keys := _kind_by_keys(keys, embeds=bool(embeds))):
        return by_keys
    if not (ONLY_IN_SCENARIOS | IN_BOTH) & set(map(plain_key, keys)) or "swagger" in keys:
        _refuse_unsupported(keys, file.content[:HEAD_LENGTH].decode("utf-8-sig", errors="replace"), file)
        if KUBERNETES_TEXT.search(text):  # YAML in flow style, or invalid JSON
            return FileKind.KUBERNETES
    if EXPORT_TEXT.search(text) or (is_named_json and not SCENARIO_TEXT.search(text)):
        return FileKind.EXPORT
    return FileKind.SCENARIO


def kind_in_folder(file: InputFile) -> FileKind | None:
    """Return the kind of a file that was found in a folder, or None if the file is not meant as a source.

    `kind_of` takes any unknown file for a scenario or an export, so that a named file gets a helpful message.
    """
    try:
        kind = kind_of(file)
    except NoTopology:
        return None
    text = _text(file)
    if kind is FileKind.HELM or (file.path.name.startswith("values") and file.path.with_name("Chart.yaml").is_file()):
        return FileKind.HELM if EMBEDDED_TEXT.search(text) or MAY_HOLD_TOPOLOGY.search(text) else None
    if kind is FileKind.EXPORT:
        top = _json(file)
        return kind if holds_definitions(top) or (top is None and EXPORT_TEXT.search(text)) else None
    if kind is FileKind.SCENARIO:
        keys = top.keys() if isinstance(top := _json(file), dict) else _outermost_keys(text)
        has_list_of_bindings = "bindings" in keys and re.search(r"""bindings["']?:\s*[-\[#]""", text)
        return kind if _is_mostly_scenario(keys, {"bindings"} if has_list_of_bindings else ()) else None
    return kind


def doubt_about(file: InputFile) -> str | None:
    """Return what is odd about a file that is no source: it may be what a failed export has left."""
    text = _text(file).strip()
    if not text:
        return "this file is empty."
    if file.path.suffix.lower() != ".json":
        return None
    if isinstance(top := _json(file), dict) and top.keys() == {"error", "reason"}:
        return "this is an error from the management API."
    # Many tools allow comments in their JSON.
    return "this file does not hold JSON." if top is None and not text.startswith(("{", "[", "/", "null")) else None


def _text(file: InputFile) -> str:
    """Return enough of the text to recognise it, even in UTF-16. The file's reader then says what is wrong."""
    return file.content.decode("utf-8-sig", errors="ignore").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _json(file: InputFile) -> Any:
    try:
        return json.loads(file.content)
    except (ValueError, RecursionError):
        return None


def _outermost_keys(text: str) -> set[str]:
    return set(OUTERMOST_KEY.findall(textwrap.dedent(text)))


def _kind_by_keys(keys: Collection[str], embeds: bool) -> FileKind | None:
    """`embeds` says that the document seems to have definitions inside it."""
    is_misspelt = "channels" in keys and any(plain_key(str(key)).replace("_", "") == "asyncapi" for key in keys)
    if "asyncapi" in keys or is_misspelt or ("info" in keys and "channels" in keys):
        return FileKind.ASYNCAPI
    if "terraform_version" in keys or "planned_values" in keys or set(keys) == {"format_version"}:  # an empty state
        return FileKind.TERRAFORM
    if embeds or (not HELM_KEYS.isdisjoint(keys) and ONLY_IN_EXPORTS.isdisjoint(keys)):
        return None if _is_mostly_scenario(sorted(set(keys) - {"definitions"}, key=str)) else FileKind.HELM
    return None


def _is_mostly_scenario(keys: Collection[str], also_topology: Collection[str] = ("bindings",)) -> bool:
    """Return whether one key is about a topology, and most keys are a scenario's, even if they are misspelt."""
    plain = (plain_key(str(key)) for key in islice(keys, 100))
    meant = [next(iter(difflib.get_close_matches(key, Scenario.model_fields, 1, 0.85)), None) for key in plain]
    if not {"publishers", "consumers"}.isdisjoint(meant):  # hardly any other file has these keys
        return 2 * meant.count(None) <= len(meant)
    return not {"definitions", *IN_BOTH, *also_topology}.isdisjoint(meant) and 2 * meant.count(None) < len(meant)


def _refuse_unsupported(keys: Collection[str], text: str, file: InputFile) -> None:
    found = [BY_KEY[key] for key in BY_KEY if key in keys]
    found += [BY_TEXT[pattern] for pattern in BY_TEXT if re.search(pattern, text, re.MULTILINE | re.DOTALL)]
    for name, advice in found:
        raise NoTopology(f"this is {name}. {READ_INSTEAD} {advice}", file.path)


def _has_scenario_keys(top: Mapping[str, Any]) -> bool:
    values = {plain_key(key): value for key, value in top.items()}
    return bool(ONLY_IN_SCENARIOS & values.keys()) or any(isinstance(values.get(key), Mapping) for key in IN_BOTH)
