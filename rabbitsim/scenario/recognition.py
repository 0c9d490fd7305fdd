"""Telling a definitions export from a scenario by what a file holds. Either may be JSON, and have any name."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rabbitsim.scenario.definitions.json_file import LARGEST_FILE
from rabbitsim.scenario.location import plain_key

ONLY_IN_EXPORTS = {"rabbit_version", "rabbitmq_version", "vhosts", "users", "permissions", "parameters"}
ONLY_IN_SCENARIOS = {"publishers", "consumers", "definitions"}
IN_BOTH = {"exchanges", "queues", "policies"}  # an export has lists of these, and a scenario has them by name

# For YAML, and for JSON with a mistake in it, which must reach the reader that can name the mistake.
EXPORT_TEXT = re.compile(rb'"rabbit_version"\s*:|^[ \t{]*"(exchanges|queues|policies)"\s*:\s*\[', re.MULTILINE)
SCENARIO_TEXT = re.compile(rb'\b(exchanges|queues|publishers|consumers)"?\s*:\s*[{\w#]|\bdefinitions"?\s*:', re.I)


def is_export(top: Mapping[str, Any]) -> bool:
    """Whether a parsed document bears a mark that no scenario has."""
    return "rabbit_version" in top or (bool(ONLY_IN_EXPORTS & top.keys()) and not _has_scenario_keys(top))


def is_export_mapping(top: Mapping[str, Any]) -> bool:
    """Whether it bears an export's mark, or lists what a scenario would hold by name."""
    return is_export(top) or (not _has_scenario_keys(top) and any(isinstance(top.get(key), list) for key in IN_BOTH))


def is_export_file(path: Path) -> bool:
    """The name decides only where the content does not, as with an empty file or a pipe, which can be read once."""
    by_name = path.suffix.lower() == ".json"
    try:
        if not path.is_file():
            return by_name
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE)
    except OSError:  # the reader reports it
        return by_name
    try:
        top = json.loads(content)
    except (ValueError, RecursionError):
        return bool(EXPORT_TEXT.search(content)) or (by_name and not SCENARIO_TEXT.search(content))
    if not isinstance(top, dict):
        return by_name
    return is_export_mapping(top) or (by_name and not _has_scenario_keys(top))


def _has_scenario_keys(top: Mapping[str, Any]) -> bool:
    values = {plain_key(key): value for key, value in top.items()}
    return bool(ONLY_IN_SCENARIOS & values.keys()) or any(isinstance(values.get(key), Mapping) for key in IN_BOTH)
