"""The JSON of a definitions file, and its entries with their types checked.

Messages quote names but no other values, and no lines of the file: those may hold passwords.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from rabbitsim.errors import InputError
from rabbitsim.scenario.document import Bare

LARGEST_FILE = 20 * 2**20
DEEPEST_TABLE = 20
REQUIRED: Any = object()
TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", dict: "an object", list: "a list"}


class Entry:
    """One object of the file, such as a queue."""

    def __init__(self, fields: Any, place: str, file: Path) -> None:
        self.place, self.file = place, file
        if not isinstance(fields, dict):
            self.fail("must be an object, in curly brackets")
        self.fields: dict[str, Any] = fields

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place} {problem}.", self.file)

    def get(self, key: str, wanted: type, default: Any = REQUIRED) -> Any:
        value = self.fields.get(key)
        if value is None:
            return self.fail(f'has no "{key}"') if default is REQUIRED else default
        if wanted in (bool, int) and isinstance(value, str):
            value = Bare(value.strip()).typed()
        if wanted is dict and value == []:  # how Erlang writes an empty table
            return {}
        if type(value) is not wanted:
            self.fail(f'needs {TYPE_NAMES[wanted]} as its "{key}"')
        return value

    def name(self, key: str, default: Any = REQUIRED) -> Any:
        """Text that AMQP can carry as a name or a routing key."""
        value = self.get(key, str, default)
        if value is not None and len(self._encoded(key, value)) > 255:
            self.fail(f'has more than 255 bytes in its "{key}"')
        return value

    def table(self, key: str) -> dict[str, Any]:
        table: dict[str, Any] = self.get(key, dict, {})
        level: list[Any] = [table]
        for _ in range(DEEPEST_TABLE):
            inner = (each.values() if isinstance(each, dict) else each for each in level)
            if not (level := [value for values in inner for value in values if isinstance(value, dict | list)]):
                self._encoded(key, json.dumps(table, ensure_ascii=False))
                return table
        self.fail(f'nests its "{key}" more than {DEEPEST_TABLE} deep')

    def _encoded(self, key: str, text: str) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError:
            self.fail(f'has half of a \\u pair in its "{key}"')

    def inner(self, key: str) -> "Entry":
        return Entry(self.get(key, dict, {}), self.place, self.file)

    def section(self, key: str) -> Iterator["Entry"]:
        for number, fields in enumerate(self.get(key, list, []), 1):
            name = fields.get("name") if isinstance(fields, dict) else None
            called = f" ({name[:80]!r})" if isinstance(name, str) else ""
            yield Entry(fields, f'entry {number} of "{key}"{called}', self.file)


def read_json(path: Path) -> Entry:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    if len(content) > LARGEST_FILE:
        raise InputError(f"is larger than {LARGEST_FILE >> 20} MiB. Export one virtual host at a time.", path)
    try:
        return Entry(json.loads(content), "a definitions file", path)
    except json.JSONDecodeError as error:
        raise _not_json(error, path) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.", path, line) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("holds brackets too deep, or a number too long, for a definitions file.", path) from None


def _not_json(error: json.JSONDecodeError, path: Path) -> InputError:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    line = error.lineno
    if not error.doc.strip():
        return InputError("is empty. Export definitions with `rabbitmqctl export_definitions FILE`.", path)
    if "trailing comma" in error.msg:  # Python 3.13 and later point at the comma
        cause = "a trailing comma stands before a closing bracket. Remove it"
    elif before.endswith(",") and after.startswith(("]", "}")):
        cause, line = "a trailing comma stands before a closing bracket. Remove it", before.count("\n") + 1
    elif any(mark in error.doc.split("\n")[line - 1] for mark in ("${", "%{", "{{", "{%", "<%")):
        cause = "it is a template, with a placeholder here. Fill it in first"
    elif after.startswith("```"):
        cause = "this is a Markdown code fence. Delete the lines with ```"
    elif after.startswith(("//", "/*", "#")):
        cause = "JSON has no comments. Remove this one"
    elif after.startswith(("'", "“")):
        cause = 'text needs straight double quotes (")'
    elif not after.strip():
        cause = "the file ends too early. Is it cut short, or is a bracket missing?"
    else:
        cause = f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at column {error.colno}"
    return InputError(f"not valid JSON: {cause}{'' if cause.endswith('?') else '.'}", path, line)
