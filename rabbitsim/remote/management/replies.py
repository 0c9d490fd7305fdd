"""The parts of the management API's replies that are used. Only these columns are asked for, so no user name is read.

A broker leaves out whatever it has no statistics for, so nearly every field has a default.
"""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from rabbitsim.remote.management.series import Series

History = Annotated[Series, PlainValidator(Series.parse)]


def at(*path: str, default: Any = Series()) -> Any:  # noqa: B008 (a Series is frozen)
    return Field(default_factory=lambda: default, validation_alias=AliasPath(*path))


def counter(name: str) -> Any:
    return at("message_stats", f"{name}_details")


class Reply(BaseModel):
    model_config = ConfigDict(defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Erlang writes an empty object as an empty list, and a missing value as null or as a word."""
        if not isinstance(given, dict):
            return given or {}
        return {key: value for key, value in given.items() if key == "name" or value not in (None, [], "", "unknown")}

    @classmethod
    def columns(cls) -> str:
        def paths() -> Iterator[str]:
            for name, field in cls.model_fields.items():
                alias = field.validation_alias
                yield ".".join(map(str, alias.path)) if isinstance(alias, AliasPath) else name

        return ",".join(paths())


class Overview(Reply):
    rabbitmq_version: str
    rates_mode: str = "basic"
    disable_stats: bool = False
    queues: int = at("object_totals", "queues", default=0)
    channels: int = at("object_totals", "channels", default=0)
    connections_closed: History = at("churn_rates", "connection_closed_details")
    channels_closed: History = at("churn_rates", "channel_closed_details")


class NodeReply(Reply):
    name: str
    running: bool = True
    processors: int = 0
    mem_alarm: bool = False
    disk_free_alarm: bool = False
    connections_closed: History = at("connection_closed_details")
    channels_closed: History = at("channel_closed_details")


class Declared(Reply):
    name: str
    durable: bool = True
    auto_delete: bool = False
    arguments: dict[str, Any] = {}


class ExchangeReply(Declared):
    type: str = "direct"
    internal: bool = False
    published: History = counter("publish_in")  # by clients. What comes from other exchanges or queues is not counted
    routed: History = counter("publish_out")  # the copies that those messages put into queues


class QueueReply(Declared):
    type: str = "classic"
    exclusive: bool = False
    state: str = "running"
    node: str = ""  # its home, or its leader
    members: list[str] = []
    consumers: int = 0
    messages_ready: int = 0
    messages_unacknowledged: int = 0
    message_bytes: int = 0  # the bodies of its ready and unacked messages
    ready: History = at("messages_ready_details")
    unacked: History = at("messages_unacknowledged_details")
    published: History = counter("publish")  # by clients, so dead letters are not counted
    delivered: History = counter("deliver")
    auto_acked: History = counter("deliver_no_ack")
    polled: History = counter("get")
    polled_auto_acked: History = counter("get_no_ack")
    acked: History = counter("ack")
    redelivered: History = counter("redeliver")

    @property
    def is_private(self) -> bool:
        return self.exclusive or self.name.startswith("amq.")

    @property
    def poll_rate(self) -> float:
        return self.polled.rate + self.polled_auto_acked.rate


class ConsumerReply(Reply):
    queue: str = at("queue", "name", default="")
    channel: str = at("channel_details", "name", default="")
    connection: str = at("channel_details", "connection_name", default="")
    node: str = at("channel_details", "node", default="")
    prefetch_count: int = 0
    ack_required: bool = True
    exclusive: bool = False
    activity_status: str = "up"
    arguments: dict[str, Any] = {}

    @property
    def active(self) -> bool:
        """The API's own `active` is false for every reader of a stream."""
        return self.activity_status != "waiting"


class ChannelReply(Reply):
    name: str
    connection: str = at("connection_details", "name", default="")
    node: str = ""
    confirm: bool = False
    global_prefetch_count: int = 0
    published: History = counter("publish")
    delivered: History = counter("deliver_get")
    acked: History = counter("ack")


class ConnectionReply(Reply):
    name: str
    user_provided_name: str = ""
    connected_at: float = 0  # in milliseconds
    channels: int = 0
    ssl: bool = False
    bytes_received: History = at("recv_oct_details")
