"""Reads RabbitMQ's definitions files, from 2.8 to 4.x. Users, permissions and passwords are dropped unread."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.model.versions import nearest_version
from rabbitsim.scenario.definitions.entries import Sections, checked
from rabbitsim.scenario.definitions.json_file import parse_json
from rabbitsim.scenario.definitions.shovels import without_credentials
from rabbitsim.scenario.definitions.source import KINDS, VHOST, Source
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.recognition import EMBEDDED_TEXT, EXPORT_TEXT, SECTIONS, NoTopology, holds_definitions


def read_export(data: Any, source: Source, line: int | None = None) -> None:
    """Add the entries of parsed definitions to the source. `line` is where they are embedded in another file."""
    sections = checked(Sections, data, "a definitions file", source.file, line)
    _check_keys(data, source)
    source.version = source.version or nearest_version(str(sections.rabbitmq_version or sections.rabbit_version))
    vhost = sections.original_vhost_name
    if not sections.vhosts and (queue_type := sections.metadata.default_queue_type):
        source.declare(VHOST, {"name": vhost, "metadata": {"default_queue_type": queue_type}}, "the metadata", line)
    for kind in KINDS:
        for number, fields in enumerate(getattr(sections, kind.section), 1):
            title = f'entry {number} of "{kind.section}"'
            if isinstance(fields, dict):
                if kind.component and fields.get("component") != kind.component:
                    continue
                if isinstance(name := fields.get("name"), str):
                    title += f" ({without_credentials(name)[:80]!r})"
                if fields.get("vhost") is None:
                    fields = fields | {"vhost": vhost}
            source.declare(kind, fields, title, line)


def read_embedded(text: str, where: str, source: Source, line: int | None) -> None:
    """Read a text in another file, if the text holds definitions. Other texts, such as rabbitmq.conf, are skipped."""
    try:
        data = parse_json(InputFile(Path(), text.encode(errors="replace")))
    except InputError as error:
        if EXPORT_TEXT.search(text) or (text.lstrip().startswith("{") and EMBEDDED_TEXT.search(text)):
            raise InputError(error.problem, f"{source.file or 'the dict'}, in {where}", error.line) from None
        return
    if holds_definitions(data):
        read_export(data, source, line)


def _check_keys(data: Mapping[str, Any], source: Source) -> None:
    if not any(section in data for section in (*SECTIONS, "users", "rabbit_version")):
        raise NoTopology('is not a definitions file: it has no "queues", "exchanges" or "bindings".', source.file)
    for key in data:
        if key not in SECTIONS and (meant := [s for s in SECTIONS if key.lower() in (s, s[:-1])]):
            source.warnings[f'RabbitMQ ignores a section that is not spelt "{meant[0]}"'].append(key)
