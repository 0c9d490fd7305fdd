"""Finds the definitions in a Helm chart's values. Charts embed them in different ways, so every value is searched.

Bitnami's chart takes JSON as text under `extraSecrets`, and resources under `extraDeploy`. Other charts take the
sections under a key `definitions`, as YAML lists or as JSON without the square brackets.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rabbitsim.scenario.definitions.export import read_embedded, read_export
from rabbitsim.scenario.definitions.kubernetes import KEYS, read_resources, with_types
from rabbitsim.scenario.definitions.manifests import OPERATOR_RESOURCE, Resource, resources_of
from rabbitsim.scenario.definitions.source import Source, line_of
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.recognition import EMBEDDED_TEXT, SECTIONS, NoTopology, holds_definitions

NO_DEFINITIONS = (
    "these Helm values hold no definitions. If the definitions are in an existing Secret, name that JSON file. If the "
    "chart's templates make them, pipe in what `helm template` prints."
)
PLACEHOLDER = re.compile(r"\{\{.*?\}\}")
QUOTED_PLACEHOLDER = re.compile(r"\{\{[^{}\n]*\|\s*(?:quote|toJson)\s*-?\}\}")
BASE64_OF_JSON = re.compile(r"e[w-z][A-Za-z0-9+/=\s]{20,}")
UNFILLED = "These names have a placeholder that only Helm can fill in"


def read_values(values: Any, source: Source) -> None:
    _search(values, "", None, source)
    if not source.declarations:
        raise NoTopology(NO_DEFINITIONS, source.file)
    for entry in (each.entry for each in source.declarations):
        for name in (getattr(entry, key, None) for key in ("name", "vhost")):
            if name and "{{" in name:
                source.warnings[UNFILLED].append(name)


def _search(value: Any, key: str, line: int | None, source: Source) -> None:
    if isinstance(value, str):
        _read_text(value, key, line, source)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _search(item, key, line_of(value, index) or line, source)
    elif isinstance(value, Mapping):
        if "apiVersion" in value and "rabbitmqClusterReference" in str(value.get("spec")):
            read_resources([Resource(value, line)], source)
            return
        sections = {name: value[name] for name in SECTIONS if name in value and "definition" in key.lower()}
        lists = {name: [_entry(each) for each in items] for name, items in sections.items() if isinstance(items, list)}
        if holds_definitions(lists):
            read_export(lists, source, line)
        for name, item in value.items():
            if isinstance(sections.get(name), str) and item.lstrip().startswith(("{", "[")):
                item = f'{{"{name}": {item if item.lstrip().startswith("[") else f"[{item}]"}}}'
            _search(item, str(name), line_of(value, name) or line, source)


def _read_text(text: str, key: str, line: int | None, source: Source) -> None:
    if BASE64_OF_JSON.fullmatch(text):
        with suppress(ValueError):
            text = base64.b64decode(text).decode()
    if OPERATOR_RESOURCE.search(text):
        # Helm fills in a resource's metadata, which does not matter here.
        padded = "\n" * (line or 0) + PLACEHOLDER.sub(lambda found: _without_quotes(found[0]), _quoted(text))
        read_resources(
            resources_of(InputFile(source.file or Path("the dict"), padded.encode(errors="replace"))), source
        )
    elif EMBEDDED_TEXT.search(text) and text.lstrip().startswith("{"):
        text = QUOTED_PLACEHOLDER.sub(r'"\g<0>"', text)  # users and passwords are often placeholders
        read_embedded(PLACEHOLDER.sub(lambda found: _without_quotes(found[0]), text), repr(key), source, line)


def _quoted(text: str) -> str:
    return re.sub(r"(?m)^([ -]*[\w.-]+: +)(\{\{.*)$", lambda found: f'{found[1]}"{_without_quotes(found[2])}"', text)


def _without_quotes(placeholder: str) -> str:
    """A placeholder's arguments could be a default password, and their quotes would end the text around them."""
    return re.sub(r"""\\?["'].*["']""", "…", placeholder)


def _entry(fields: Any) -> Any:
    """Return an entry that was written as YAML, with the keys and the types of a definitions file."""
    if not isinstance(fields, Mapping):
        return fields
    entry = with_types({KEYS.get(key) or key: value for key, value in fields.items()})
    return entry | {"value": _entry(entry["value"])} if "value" in entry else entry
