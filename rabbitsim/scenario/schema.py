"""Every key of a scenario. Times are read as nanoseconds. Editors show the docstrings, through the JSON Schema."""

import re
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from rabbitsim.model.nodes import MAX_NODES, node_names
from rabbitsim.model.settings import APPLY_TO, LARGEST_PREFETCH, QUEUE_TYPES
from rabbitsim.model.topology import DELAYED_TYPE, EXCHANGE_TYPES, PLUGIN_TYPES
from rabbitsim.scenario import values
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.location import KeyPath, ScenarioDocument, find_key, plain_key
from rabbitsim.scenario.rates import Rate, RateCurve
from rabbitsim.scenario.values import (
    Bandwidth,
    Duration,
    Factor,
    Headers,
    HeartbeatInterval,
    Name,
    Names,
    OnFailure,
    Period,
    PerSecond,
    QueueNames,
    Reconnect,
    RoutingKeys,
    Settings,
    Share,
    Size,
    Text,
    VersionName,
    keyword,
    whole,
)
from rabbitsim.scenario.work import Work, WorkTime

MAX_MESSAGES = 5_000_000
BACKLOG_SIZE = 100  # the size of each backlog message, in bytes
MAX_REPLICAS = 2_000
MAX_EVENTS = 50_000_000
LIFECYCLES = ("long-lived", "channel-per-message", "connection-per-message", "channel-leak")
ID = "{id}"  # the placeholder in a routing_key_template
ASYNC = MAX_EVENTS + 1  # `confirm: async` is a batch that never fills, so the publisher never waits
# Each kind of event, and the further keys that it takes.
EVENTS = {
    "crash": ("downtime",),
    "stop": ("downtime",),
    "freeze": ("downtime",),
    "drain": ("downtime",),
    "isolate": ("downtime",),
    "start": (),
    "redeploy": ("startup",),
    "slow": ("factor", "duration"),
    "restart": ("downtime",),
    "alarm": ("duration",),
}
NODE_NAME = re.compile(r"node[-_ ]?([0-9]+)", re.IGNORECASE)  # also as users misspell it
NO_CONFIRM_TIMEOUT = "A timeout for confirms is part of a client's own code, and a scenario has no key for it."

MS = 10**6
NodeNumber = Annotated[int, *whole(1, MAX_NODES, **{name: n + 1 for n, name in enumerate(node_names(MAX_NODES))})]
Count = Annotated[int, *whole(0, MAX_MESSAGES)]
Positive = Annotated[int, *whole(1, MAX_MESSAGES)]


class Spec(BaseModel):
    # With defer_build, pydantic builds only one validator, for the whole scenario. That makes start-up quicker.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        result = {}
        for key, value in given.items():
            if plain_key(key) in result:
                raise ValueError(f"duplicate key '{key}', given in two spellings. Remove one.")
            result[plain_key(key)] = value
        return result

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_empty_values(cls, value: Any) -> Any:
        if value is None:
            raise ValueError(values.NO_VALUE)
        return value


class Costs(Spec):
    """How long the broker's work takes. The defaults were measured on RabbitMQ 4.0.5: see docs/fidelity.md."""

    # CPU time.
    connection: Duration = 1_060_000  # to open and close a connection
    channel: Duration = 260_000
    queue: Duration = 3_500_000  # to declare and delete a queue
    message: Duration = 31_000  # to receive, enqueue, deliver and ack a message
    topic: Duration = 6_000  # extra for a topic exchange with one binding, and twice as much with 100 bindings
    headers: Duration = 1_100  # extra for each binding of a headers exchange
    confirm: Duration = 9_000
    persistence: Duration = 5_000
    tls: Duration = 2_930_000  # extra for a connection's TLS 1.3 handshake, with an RSA key of 2,048 bits
    tls_message: Duration = 3_400  # extra for each publish and each delivery over TLS
    # Waiting time, in which the CPU is free.
    turnaround: Duration = 140_000  # for one Erlang process to wake another, before a delivery, an open or a close
    quorum: Duration = 350_000  # extra before a delivery from a quorum queue, which commits it to its log
    disk: Duration = 130_000  # before a message that goes to disk is confirmed


class BrokerSpec(Spec):
    """The nodes are named node-1, node-2 and so on, and each has its own `cores`."""

    version: VersionName | None = None
    nodes: Annotated[int, *whole(1, MAX_NODES)] = 1
    node_rtt: Duration = MS // 2
    cores: Annotated[int, *whole(1, 1024)] = 2
    costs: Costs = Costs.model_construct()
    consumer_timeout: Period = 30 * 60_000 * MS


class ExchangeSpec(Spec):
    type: Annotated[str, *keyword(*EXCHANGE_TYPES, DELAYED_TYPE, *PLUGIN_TYPES)] = "direct"
    durable: bool = True
    auto_delete: bool = False
    internal: bool = False
    arguments: Settings = {}


class QueueSpec(Spec):
    type: Annotated[str, *keyword(*QUEUE_TYPES)] | None = None
    durable: bool = True
    auto_delete: bool = False
    arguments: Settings = {}
    backlog: Count = 0
    node: NodeNumber | None = None


class BindingSpec(Spec):
    """A binding from an exchange to a queue, or to another exchange."""

    exchange: Name
    queue: Name | None = None
    to_exchange: Name | None = None
    key: Name = ""
    arguments: Headers = {}


class PolicySpec(Spec):
    pattern: Text
    definition: Settings
    apply_to: Annotated[str, *keyword(*(name.replace("_", "-") for name in APPLY_TO))] = "all"
    priority: Annotated[int, *whole(-(2**31), 2**31)] = 0
    operator: bool = False


class ResourceSpec(Spec):
    """A resource that handlers share, first come first served. A connection pool has a `size`, an API a `rate`."""

    size: Annotated[int, *whole(1, 1_000_000)] | None = None
    rate: PerSecond | None = None


class ClientSpec(Spec):
    replicas: Annotated[int, *whole(1, MAX_REPLICAS)] = 1
    rtt: Duration | None = None
    bandwidth: Bandwidth | None = None
    tls: bool = False
    node: NodeNumber | None = None
    heartbeat: HeartbeatInterval = 60_000 * MS
    start: Duration = 0
    reconnect: Reconnect = 1000 * MS
    grace: Duration = 30_000 * MS
    service: Name | None = None

    @property
    def most_replicas(self) -> int:
        return self.replicas

    def names(self, name: str) -> list[str]:
        return [name] if self.most_replicas == 1 else [f"{name}-{index + 1}" for index in range(self.most_replicas)]


class ProxySpec(Spec):
    """A local proxy that keeps its connection to the broker open, as amqproxy 2 does."""

    rtt: Duration = MS // 10


class PublisherSpec(ClientSpec):
    """`rate` and `count` are per replica."""

    exchange: Name = ""
    routing_key: RoutingKeys = ("",)
    routing_key_template: Name | None = None
    rate: Rate = None
    arrivals: Annotated[str, *keyword("steady", "poisson")] = "steady"
    count: Count | None = None
    stop: Duration | None = None
    persistent: bool = False
    headers: Headers = {}
    size: Size = 100
    priority: Annotated[int, *whole(0, 255)] | None = None
    expiration: Duration | None = None
    mandatory: bool = False
    confirm: Annotated[int, *whole(0, MAX_MESSAGES, none=0, each=1, **{"async": ASYNC})] = 0
    resend: bool = False
    lifecycle: Annotated[str, *keyword(*LIFECYCLES)] = "long-lived"
    proxy: ProxySpec | None = None
    poison: Share = 0
    ids: Positive | None = None
    rpc: Annotated[str, *keyword("queue-per-client", "queue-per-call", "direct-reply-to")] | None = None
    timeout: Period | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _keys_about_confirms(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """An override that turns confirms off turns `resend` off too, so that a comparison can vary only `confirm`."""
        if not isinstance(given, Map):
            return validate(given)
        for key in given:  # the usual suggestion for this key would be `timeout`, which is for RPC
            if re.search(r"(confirm|publish|ack).*timeout", key, re.IGNORECASE):
                problem = {"error": f"unknown key. {NO_CONFIRM_TIMEOUT} Remove it."}
                raise ValidationError.from_exception_data(
                    cls.__name__, [{"type": "value_error", "loc": (key,), "input": given[key], "ctx": problem}]
                )
        spec, is_overridden = validate(given), isinstance(given.places.get(find_key(given, "confirm") or ""), str)
        return spec.model_copy(update={"resend": False}) if is_overridden and not spec.confirm else spec

    @property
    def routing_keys(self) -> list[str]:
        """The routing keys. A template gives one key for each entity."""
        if self.routing_key_template is None:
            return list(self.routing_key)
        return [self.routing_key_template.replace(ID, str(entity)) for entity in range(self.ids or 0)]

    @property
    def end(self) -> int | None:
        """The time from which no more messages are due, if there is such a time."""
        ends = (self.stop, self.rate.end if isinstance(self.rate, RateCurve) else None)
        return min((end for end in ends if end is not None), default=None)


class SubscribeSpec(Spec):
    """Gives the consumer an exclusive, server-named queue, which is bound to the exchange with each key."""

    exchange: Name
    keys: Names = ("",)
    arguments: Headers = {}


class ForwardSpec(Spec):
    """Where to publish a message next. Without `routing_key`, the message keeps its routing key."""

    exchange: Name = ""
    routing_key: Name | None = None


class GiveUpSpec(ForwardSpec):
    """When to stop trying. With an exchange or routing key, the message is parked there."""

    attempts: Positive | None = None
    max_age: Period | None = None

    @property
    def parks(self) -> bool:
        return bool(self.exchange) or self.routing_key is not None


class InboxSpec(Spec):
    """Write each message to a table and ack it. A poller does the work."""

    write: Duration = 2 * MS
    poll: Period = 1000 * MS


class BatchSpec(Spec):
    """A batch starts when it is full, or `timeout` after its first message. `work` is the time per batch."""

    size: Annotated[int, *whole(1, LARGEST_PREFETCH)]
    timeout: Duration | None = None
    work: WorkTime = Work("list", (0,))


class AutoscaleSpec(Spec):
    """Replicas = messages / per_replica, rounded up. `count: all` counts unacked messages as well as ready ones."""

    min: Annotated[int, *whole(0, MAX_REPLICAS)] = 1
    max: Annotated[int, *whole(1, MAX_REPLICAS)]
    per_replica: Positive
    count: Annotated[str, *keyword("ready", "all")] = "ready"
    every: Period | None = None
    startup: Duration = 0
    cooldown: Duration = 300_000 * MS

    def interval(self, replicas: int) -> int:
        """Kubernetes looks every 15 s. With no replica, only KEDA looks, and it does so every 30 s."""
        return self.every or (15_000 if replicas else 30_000) * MS


class ConsumerSpec(ClientSpec):
    """Reads the named queues with one channel and one set of handlers. With `subscribe`, it gets a private queue."""

    queue: QueueNames = ()
    subscribe: SubscribeSpec | None = None
    prefetch: Annotated[int, *whole(0, LARGEST_PREFETCH, unlimited=0)] = 0
    concurrency: Annotated[int, *whole(1, 10_000)] = 1
    work: WorkTime = Work("list", (0,))
    uses: Names = ()
    batch: BatchSpec | None = None
    resume: bool = False
    auto_ack: bool = False
    ack_every: Positive = 1
    exclusive: bool = False
    arguments: Settings = {}
    fail: Share = 0
    on_failure: OnFailure = "requeue"
    give_up: GiveUpSpec | None = None
    forward: ForwardSpec | None = None
    memory_limit: Size | None = None
    provides: Name | None = None
    needs: Names = ()
    inbox: InboxSpec | None = None
    blocking: bool = False
    autoscale: AutoscaleSpec | None = None

    @property
    def most_replicas(self) -> int:
        return self.autoscale.max if self.autoscale else self.replicas

    @property
    def batch_size(self) -> int:
        return self.batch.size if self.batch else 1

    @property
    def work_times(self) -> list[Work]:
        return [self.work, self.batch.work] if self.batch else [self.work]

    @property
    def parking(self) -> GiveUpSpec | None:
        """Where the consumer publishes the messages that it gives up, if it publishes them."""
        return self.give_up if self.give_up and self.give_up.parks else None

    @property
    def first_replicas(self) -> int:
        return self.autoscale.min if self.autoscale and "replicas" not in self.model_fields_set else self.replicas


class EventSpec(Spec):
    """A fault: exactly one of crash, stop, freeze, drain, isolate, start, redeploy, slow, restart and alarm."""

    at: Duration
    crash: Name | None = None
    stop: Name | None = None
    freeze: Name | None = None
    drain: Name | None = None
    isolate: Name | None = None
    start: Name | None = None
    redeploy: Name | None = None
    startup: Duration = 0
    slow: Name | None = None
    factor: Factor | None = None
    restart: Annotated[str, *keyword("broker")] | None = None
    downtime: Duration = 0
    alarm: Annotated[str, *keyword("disk", "memory")] | None = None
    duration: Period | None = None

    @field_validator(*EVENTS, mode="before")
    @classmethod
    def _one_target(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("an event has one target, and this is a list. Write several events with the same `at`.")
        return value

    @field_validator("restart", mode="before")
    @classmethod
    def _restart_of_all_nodes(cls, value: Any) -> Any:
        if node := NODE_NAME.fullmatch(str(value)):
            raise ValueError(
                f"only `restart: broker` exists, which restarts all nodes. To restart one node, write "
                f"`stop: node-{node[1]}` with a `downtime`."
            )
        return value

    @property
    def kind(self) -> str:
        return next(each for each in EVENTS if each in self.model_fields_set)

    @property
    def target(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def has_downtime(self) -> bool:
        return "downtime" in self.model_fields_set


class Scenario(Spec):
    """A rabbitsim scenario: a topology, the clients that use it, and what goes wrong."""

    name: Text = ""
    description: Text = ""
    duration: Period | None = None
    warmup: Duration = 0
    seed: Annotated[int, *whole(0, 2**64)] = 1
    rtt: Duration = MS
    bandwidth: Bandwidth = 10**9 / 8
    definitions: Text | None = None
    vhost: Name | None = None
    broker: BrokerSpec = BrokerSpec.model_construct()
    max_events: Annotated[int, *whole(1, MAX_EVENTS)] = MAX_EVENTS

    exchanges: dict[Name, ExchangeSpec] = {}
    queues: dict[Name, QueueSpec] = {}
    bindings: list[BindingSpec] = []
    policies: dict[Name, PolicySpec] = {}
    resources: dict[Name, ResourceSpec] = {}
    publishers: dict[Name, PublisherSpec] = {}
    consumers: dict[Name, ConsumerSpec] = {}
    events: list[EventSpec] = []

    _origin: ScenarioDocument = PrivateAttr()
    _to_run: bool = PrivateAttr(True)

    @property
    def to_run(self) -> bool:
        """False if only the topology is needed. The scenario then does not have to describe any traffic."""
        return self._to_run

    @property
    def origin(self) -> ScenarioDocument:
        return self._origin

    @property
    def title(self) -> str:
        return self.name or (self.origin.file.stem if self.origin.file else "scenario")

    @property
    def inputs(self) -> list[Path]:
        """The files that the scenario is read from."""
        samples = (part.file for each in self.consumers.values() for work in each.work_times for part in work.parts())
        definitions = self.origin.resolve(self.definitions) if self.definitions else None
        return [file for file in dict.fromkeys((self.origin.file, definitions, *samples)) if file]

    @property
    def client_names(self) -> list[str]:
        """The names of all publishers and consumers, and of their replicas."""
        clients = {**self.publishers, **self.consumers}
        return list({each: None for name, client in clients.items() for each in (name, *client.names(name))})

    @property
    def node_events(self) -> list[EventSpec]:
        """The events that happen to nodes. A name that a client has means that client."""
        clients = set(self.client_names if self.events else ())
        named = (each for each in self.events if each.kind not in ("slow", "restart", "alarm"))
        return [each for each in named if each.target not in clients]

    @property
    def is_random(self) -> bool:
        """Whether the seed makes a difference."""
        if self.node_events:  # elections have random timers
            return True
        return any(
            each.arrivals == "poisson" or isinstance(each.routing_key, dict) or 0 < each.poison < 1
            for each in self.publishers.values()
        ) or any(
            0 < each.fail < 1 or any(work.is_random for work in each.work_times) for each in self.consumers.values()
        )


def keys_at(path: KeyPath) -> list[str]:
    """Return the keys that the mapping at this path may have, or an empty list if the user chooses the keys."""
    kind: Any = Scenario
    for step in path:
        if get_origin(kind) in (dict, list):
            kind = get_args(kind)[-1]
        elif field := getattr(kind, "model_fields", {}).get(plain_key(str(step))):
            kind = field.annotation
        else:
            return []
        kind = next((each for each in get_args(kind) if type(None) in get_args(kind)), kind)  # `X | None` becomes X
    return list(getattr(kind, "model_fields", ()))
