"""Merges the declarations of all sources. One may state what another leaves out. A contradiction is an error."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

from rabbitsim.errors import InputError
from rabbitsim.model.settings import SETTINGS
from rabbitsim.scenario.coercion import coerce_setting
from rabbitsim.scenario.definitions.shovels import address_of, without_credentials
from rabbitsim.scenario.definitions.source import (
    BINDING,
    EXCHANGE,
    OPERATOR_POLICY,
    POLICY,
    QUEUE,
    VHOST,
    Declaration,
    Kind,
    Place,
    Source,
    Warnings,
)

FieldPath = tuple[str, ...]  # such as ("arguments", "x-message-ttl")
NESTED = {("arguments",), ("definition",), ("metadata",), ("value",), ("value", "definition")}
ADVICE = "Make them agree, or leave out one of the two."


class Statement(NamedTuple):
    """What one source says about one queue, exchange, policy or other named thing."""

    source: Source
    place: Place
    fields: dict[FieldPath, Any]


def merge(sources: Sequence[Source], warnings: Warnings) -> list[Declaration]:
    """Return one declaration for each name in each virtual host, and all bindings."""
    bindings = []
    by_name: dict[tuple[Kind, str, str], dict[tuple[Source, int], Declaration]] = defaultdict(dict)
    for source in sources:
        for number, each in enumerate(source.declarations):
            if each.kind is BINDING:
                bindings.append(each)
                continue
            found = by_name[each.kind, vhost_of(each), each.entry.name]
            # An AsyncAPI document may state parts of one queue or exchange in several places.
            part = source, number if source.asyncapi_title else 0
            found[part] = _one_of_repeats(found[part], each, warnings) if part in found else each
    return [*map(_merged, by_name.values()), *_without_guesses(bindings)]


def _without_guesses(bindings: list[Declaration]) -> Iterator[Declaration]:
    """A binding whose key is only assumed gives way to any stated binding between the same exchange and queue."""

    def ends(binding: Declaration) -> tuple[str, str, str]:
        return binding.entry.vhost, binding.entry.source, binding.entry.destination

    stated = {ends(each) for each in bindings if "routing_key" not in each.assumed}
    for each in bindings:
        if "routing_key" not in each.assumed:
            yield each
        elif ends(each) not in stated:
            yield each._replace(entry=_entry(each))


def vhost_of(declaration: Declaration) -> str:
    name: str = declaration.entry.name if declaration.kind is VHOST else declaration.entry.vhost
    return name


def _one_of_repeats(earlier: Declaration, later: Declaration, warnings: Warnings) -> Declaration:
    """Choose within one source. RabbitMQ never changes a queue or an exchange, and overwrites any other entry."""
    keeps_first = later.kind in (QUEUE, EXCHANGE)
    if dict(_entry(earlier)) != dict(_entry(later)):
        kinds, used = f"{later.kind.noun}s".replace("ys", "ies"), "first" if keeps_first else "last"
        warning = f"Different {kinds} share a name. RabbitMQ keeps only one, here the {used}. Rename or remove one"
        warnings[warning].append(without_credentials(later.entry.name))
    return earlier if keeps_first else later


def _entry(declaration: Declaration) -> Any:
    """Return the entry with what its reader assumes."""
    unstated = {
        key: value for key, value in declaration.assumed.items() if key not in declaration.entry.model_fields_set
    }
    return declaration.entry.model_copy(update=unstated) if unstated else declaration.entry


def _merged(by_source: dict[tuple[Source, int], Declaration]) -> Declaration:
    first, *others = by_source.values()
    if not others:
        return first._replace(entry=_entry(first))
    statements = [
        Statement(source, each.place, dict(_flat(each.entry.model_dump(by_alias=True, exclude_unset=True))))
        for (source, _), each in by_source.items()
    ]
    for scenario in (each for each in statements if each.source.overrides):
        for other in statements:
            _override(scenario, other)
    statements = list({repr(each.fields): each for each in reversed(statements)}.values())[::-1]  # most are alike
    for one, other in combinations(statements, 2):
        _check(one, other, first)
    fields = {key: value for each in by_source.values() for key, value in each.assumed.items()}
    for path, value in (item for each in reversed(statements) for item in each.fields.items()):
        table = fields
        for key in path[:-1]:
            table = table.setdefault(key, {})
        table[path[-1]] = value
    return first._replace(entry=first.kind.model.model_validate(fields))


def _flat(fields: dict[str, Any], above: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for key, value in fields.items():
        if (*above, key) in NESTED and isinstance(value, dict):
            yield from _flat(value, (*above, key))
        else:
            yield (*above, key), value


def _override(scenario: Statement, other: Statement) -> None:
    if other.source in scenario.source.overrides:
        is_policy = ("pattern",) in scenario.fields or ("value", "pattern") in scenario.fields  # it is replaced whole
        for path in [path for path in other.fields if is_policy or path in scenario.fields]:
            del other.fields[path]


def _check(one: Statement, other: Statement, declaration: Declaration) -> None:
    """Raise InputError if two statements contradict each other."""
    kind, vhost = declaration.kind, vhost_of(declaration)
    what = f"{kind.noun} '{without_credentials(declaration.entry.name)}'"
    what += "" if vhost == "/" or kind is VHOST else f" in vhost '{vhost}'"
    what = f"Two {'parts of a source' if one.source is other.source else 'sources'} disagree about {what}"
    for path in sorted(one.fields.keys() & other.fields.keys()):
        key, values = path[-1], (one.fields[path], other.fields[path])
        if _meaning(key, values[0]) != _meaning(key, values[1]):
            shown = [_shown(path, each) for each in values]
            if all(shown):
                how = f"{key} is {shown[0]} in {one.place}, but {shown[1]} in {other.place}"
            else:
                how = f"{key} differs between {one.place} and {other.place}"
            raise InputError(f"{what}: {how}. {ADVICE}")
    if kind in (POLICY, OPERATOR_POLICY):  # RabbitMQ keeps one definition whole, so it must hold the other
        keys = [{path[-1] for path in each.fields if "definition" in path} for each in (one, other)]
        if keys[0] - keys[1] and keys[1] - keys[0]:
            how = f"only {one.place} has {min(keys[0] - keys[1])}, and only {other.place} has {min(keys[1] - keys[0])}"
            raise InputError(f"{what}: {how}. {ADVICE}")


def _meaning(key: str, value: Any) -> str:
    """Return a text that is the same for values that mean the same, such as 5000 and "5000"."""
    if key.endswith("uri"):  # two sources may log in as different users
        value = address_of(value)
    elif key in ("type", "apply-to"):
        value = str(value).strip().lower()
    elif setting := SETTINGS.get(key.removeprefix("x-")):
        with suppress(ValueError):
            value = coerce_setting(setting, value)
    return json.dumps(value, sort_keys=True, default=str)


def _shown(path: FieldPath, value: Any) -> str | None:
    """Return the value for a message, or None if the value could be a secret: a URI, or an unknown argument."""
    key = path[-1]
    is_known = key.removeprefix("x-") in SETTINGS or (len(path) == 1 and key != "value") or key == "default_queue_type"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text[:80] if is_known and without_credentials(text) == text else None
