"""Finds the resources in a Kubernetes file. Each YAML document or JSON value is a resource or a List of resources.

The file may contain Secrets. So a YAML document is parsed only if it could hold a topology, and an error message never
quotes a document that could hold a secret.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rabbitsim.errors import InputError
from rabbitsim.scenario import document
from rabbitsim.scenario.definitions.json_file import parse_json
from rabbitsim.scenario.definitions.source import line_of, value_at
from rabbitsim.scenario.document import LARGEST_YAML
from rabbitsim.scenario.input_file import LARGEST_FILE, InputFile
from rabbitsim.scenario.recognition import RENDER_IT, SECTIONS, Unrendered

TOO_MUCH_YAML = f"has over {LARGEST_YAML >> 20} MiB of resources as YAML. Use `kubectl get -o json`."
BEFORE_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
SEVERAL_DOCUMENTS = re.compile(rb"[\r\n]---\s")
OPERATOR_RESOURCE = re.compile(r"""\bapiVersion["']?\s*:\s*["']?rabbitmq\.com/|\brabbitmqClusterReference\b""")
CONFIG_MAP = re.compile(r"""\bkind["']?\s*:\s*["']?ConfigMap""")
DEFINES_A_KIND = re.compile(r"^kind: *CustomResourceDefinition\b", re.MULTILINE)  # from the operator's installation
MAY_HOLD_DEFINITIONS = re.compile(rf"""({"|".join(SECTIONS)})\\?"[\s\\]*:""")
MAY_HOLD_SECRETS = re.compile(r"Secret|ConfigMap|List\b|RabbitmqCluster\b|Shovel|Federation|://")
PLACEHOLDER = re.compile(r"^(?:[ -]*|[^#\n]*?: +)(?:\{\{)", re.MULTILINE)  # Helm's {{, which YAML reads as a mapping


class Resource(NamedTuple):
    fields: Mapping[str, Any]
    line: int | None  # None in a file that is one JSON value

    def get(self, *path: str) -> Any:
        """Return the value at this path of keys, or None if there is no such value."""
        return value_at(self.fields, *path)

    @property
    def kind(self) -> str:
        return str(self.get("kind"))

    @property
    def name(self) -> str:
        name = self.get("metadata", "name")
        return name if isinstance(name, str) else ""

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name[:80]!r}" if self.name else f"the {self.kind}"


def resources_of(file: InputFile) -> Iterator[Resource]:
    start = file.content[:200].decode("ascii", errors="ignore").replace("\0", "")
    if re.match(r'\s*(\[\s*)?\{\s*"', start) and not SEVERAL_DOCUMENTS.search(file.content):
        yield from resources_in(parse_json(file))
        return
    if len(file.content) > LARGEST_FILE:
        raise InputError(f"is larger than {LARGEST_FILE >> 20} MiB. Keep only RabbitMQ's resources.", file.path)
    lines_above = size = 0
    for text in BEFORE_SEPARATOR.split(document.unify_line_ends(file.text())):
        is_resource = OPERATOR_RESOURCE.search(text) and not DEFINES_A_KIND.search(text)
        if is_resource or (CONFIG_MAP.search(text) and MAY_HOLD_DEFINITIONS.search(text)):
            try:  # JSON is also YAML, but it is much quicker to read as JSON
                value = json.loads(text.removeprefix("---"))
            except (ValueError, RecursionError):
                if (size := size + len(text)) > LARGEST_YAML:
                    raise InputError(TOO_MUCH_YAML, file.path) from None
                yield from resources_in(_parse(text, file, lines_above), lines_above)
            else:
                yield from (each._replace(line=lines_above + 1) for each in resources_in(value))
        lines_above += text.count("\n")


def resources_in(value: Any, lines_above: int = 0) -> Iterator[Resource]:
    if isinstance(value, list):
        for item in value:
            yield from resources_in(item, lines_above)
    elif isinstance(value, Mapping) and str(value.get("kind")).endswith("List"):
        yield from resources_in(value.get("items"), lines_above)
    elif isinstance(value, Mapping):
        line = line_of(value, "kind")
        yield Resource(value, line and line + lines_above)


def _parse(text: str, file: InputFile, lines_above: int) -> Any:
    try:
        return document.parse(text, file.path)
    except InputError as error:
        problem, line = error.problem, error.line or 1
        if placeholder := PLACEHOLDER.search(text):
            line = lines_above + text.count("\n", 0, placeholder.end()) + 1
            raise Unrendered(
                f"this is a Helm template, with a placeholder here. {RENDER_IT}", file.path, line
            ) from None
        if MAY_HOLD_SECRETS.search(text):
            problem = "this cannot be read as plain YAML. Check the indentation, quotes, tags and repeated keys."
        raise InputError(problem, file.path, line + lines_above) from None
