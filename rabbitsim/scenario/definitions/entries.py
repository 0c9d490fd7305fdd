"""The entries of a definitions file, with their types checked.

Error messages quote an entry's name and no other value, because values may be passwords.
"""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from rabbitsim.errors import InputError
from rabbitsim.model.settings import APPLY_TO, TYPE_NAMES
from rabbitsim.scenario.coercion import literal, whole_number

DEEPEST_TABLE = 20
# For each of pydantic's error types, the kind of value that was expected.
EXPECTED = {"string_type": TYPE_NAMES[str], "bool_type": TYPE_NAMES[bool], "int_type": TYPE_NAMES[int]}
EXPECTED |= {"dict_type": "an object", "model_type": "an object", "list_type": "a list"}


def _text(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise ValueError('has half of a \\u pair in its "{key}"') from None


def _name(text: str) -> str:
    """Check that the text fits in an AMQP name or routing key."""
    if len(_text(text).encode()) > 255:
        raise ValueError('has more than 255 bytes in its "{key}"')
    return text


def _one_of(choices: tuple[str, ...], in_words: str) -> AfterValidator:
    """Return a validator that accepts a choice in upper or lower case. It keeps the case, so the builder can warn."""

    def check(text: str) -> str:
        if text.strip().lower() not in choices:
            raise ValueError(f'needs {in_words} as its "{{key}}"')
        return text

    return AfterValidator(check)


def _flag(value: Any) -> Any:
    return literal(value.strip()) if isinstance(value, str) else value


def _integer(value: Any) -> int | None:
    try:
        return whole_number(value)
    except ValueError:
        return None  # pydantic then reports that a whole number is needed, without quoting the value


def _from_pairs(value: Any) -> Any:
    """Convert a list of [key, value] pairs to a dict. Erlang may write an object that way, and an empty one as []."""
    if isinstance(value, list) and all(isinstance(p, list) and len(p) == 2 and isinstance(p[0], str) for p in value):
        return dict(value)
    return value


def _table(table: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [table]
    for _ in range(DEEPEST_TABLE):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [value for values in inner for value in values if isinstance(value, dict | list)]):
            _text(json.dumps(table, ensure_ascii=False))
            return table
    raise ValueError(f'nests its "{{key}}" more than {DEEPEST_TABLE} deep')


Text = Annotated[str, AfterValidator(_text)]
Name = Annotated[str, AfterValidator(_name)]
Flag = Annotated[bool, BeforeValidator(_flag)]
FieldTable = Annotated[dict[str, Any], BeforeValidator(_from_pairs), AfterValidator(_table)]
PAIRS = BeforeValidator(_from_pairs)


class JsonObject(BaseModel):
    """The base of all entries. Keys that rabbitsim does not need, such as users and passwords, are dropped unread."""

    model_config = ConfigDict(strict=True, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_the_default(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Metadata(JsonObject):
    default_queue_type: Any = None


class NamedEntry(JsonObject):
    name: Name
    vhost: Name | None = None  # an export of a single virtual host omits this key


class VhostEntry(NamedEntry):
    metadata: Annotated[Metadata, PAIRS] = Metadata.model_construct()


class ExchangeEntry(NamedEntry):
    type: Name = "direct"
    durable: Flag = True
    auto_delete: Flag = False
    internal: Flag = False
    arguments: FieldTable = {}


class QueueEntry(NamedEntry):
    type: Name | None = None
    durable: Flag = True
    auto_delete: Flag = False
    exclusive: Flag = Field(False, alias="rabbitsim-exclusive")  # only AsyncAPI has it. RabbitMQ imports no such key
    arguments: FieldTable = {}


class BindingEntry(JsonObject):
    vhost: Name | None = None
    source: Name
    destination: Name
    destination_type: Annotated[str, _one_of(("queue", "exchange"), '"queue" or "exchange"')] = "queue"
    routing_key: Name = ""
    arguments: FieldTable = {}


class PolicyRule(JsonObject):
    pattern: Text
    apply_to: Annotated[str, _one_of(tuple(APPLY_TO), f"one of {', '.join(APPLY_TO)}")] = Field("all", alias="apply-to")
    definition: FieldTable = {}
    priority: Annotated[int, BeforeValidator(_integer)] = 0


class PolicyEntry(PolicyRule, NamedEntry):
    pass


class OperatorPolicyEntry(NamedEntry):
    value: Annotated[PolicyRule, PAIRS]


class ShovelSettings(JsonObject):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    src_uri: Any = Field(None, repr=False)
    src_queue: Name | None = None
    src_address: Text | None = Field(None, repr=False)
    src_exchange: Name | None = None
    src_exchange_key: Name | None = None
    dest_uri: Any = Field(None, repr=False)
    dest_queue: Name | None = None
    dest_address: Text | None = Field(None, repr=False)
    dest_exchange: Name | None = None
    dest_exchange_key: Name | None = None


class ShovelEntry(NamedEntry):
    value: Annotated[ShovelSettings, PAIRS] = ShovelSettings.model_construct()


class UpstreamSettings(JsonObject):
    uri: Any = Field(None, repr=False)
    exchange: Name | None = None
    queue: Name | None = None


class UpstreamEntry(NamedEntry):
    value: Annotated[UpstreamSettings, PAIRS] = UpstreamSettings.model_construct()


class UpstreamSetMember(UpstreamSettings):
    upstream: Name


class UpstreamSetEntry(NamedEntry):
    value: list[Annotated[UpstreamSetMember, PAIRS]] = []


class Sections(JsonObject):
    """The whole file. Its entries are checked later, one by one, so that an error can say which entry is wrong."""

    rabbit_version: Any = None
    rabbitmq_version: Any = None
    original_vhost_name: Name = "/"  # in an export of a single virtual host, only this key has its name
    metadata: Annotated[Metadata, PAIRS] = Metadata.model_construct()
    vhosts: list[Any] = []
    exchanges: list[Any] = []
    queues: list[Any] = []
    bindings: list[Any] = []
    policies: list[Any] = []
    parameters: list[Any] = []


Model = TypeVar("Model", bound=JsonObject)


def checked(model: type[Model], fields: Any, place: str, file: Path | None, line: int | None = None) -> Model:
    """Return the fields as a validated model. `place` names the entry, and is the subject of any error message."""
    try:
        return model.model_validate(fields)
    except ValidationError as failure:
        raise InputError(f"{place} {_problem(failure.errors()[0])}.", file, line) from None


def _problem(error: Any) -> str:
    if not error["loc"]:
        return "must be an object, in curly brackets"
    key = error["loc"][-1]
    if error["type"] == "missing":
        return f'has no "{key}"'
    if error["type"] == "value_error":
        return str(error["ctx"]["error"]).format(key=key)
    return f'needs {EXPECTED.get(error["type"], "another value")} as its "{key}"'
