"""What a virtual host holds, and who is attached to it, as plain frozen values."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Table = Mapping[str, Any]  # an AMQP field table: arguments, headers, a policy's definition

EXCHANGE_TYPES = ("direct", "fanout", "topic", "headers", "x-consistent-hash", "x-modulus-hash")
DELAYED_TYPE = "x-delayed-message"  # it holds a message, and then routes like one of the types above
DEFAULT_DELIVERY_LIMIT = 20
# The types of other plugins. rabbitsim can draw them, but cannot route through them.
PLUGIN_TYPES = ("x-jms-topic", "x-local-random", "x-lvc", "x-random", "x-recent-history")
DIRECT_REPLY_TO = "amq.rabbitmq.reply-to"  # each caller gets a pseudo-queue with this name, a dot and a number


@dataclass(frozen=True, slots=True)
class Exchange:
    name: str
    type: str = "direct"  # anything outside EXCHANGE_TYPES comes from a plugin
    durable: bool = True
    auto_delete: bool = False
    internal: bool = False
    arguments: Table = field(default_factory=dict, hash=False)
    alternate: str | None = None  # filled in by the broker, from arguments and policies

    @property
    def routes_as(self) -> str:
        """The type whose rules match the bindings."""
        return str(self.arguments.get("x-delayed-type", self.type)) if self.type == DELAYED_TYPE else self.type


class DeadLetterTarget(NamedTuple):
    """Where a queue publishes its dead letters."""

    exchange: str
    key: str | None  # the queue's dead-letter-routing-key, if it has one

    def key_for(self, original_key: str) -> str:
        """Return the routing key of a dead letter. It keeps its original key unless the queue sets another."""
        return original_key if self.key is None else self.key

    @property
    def queue(self) -> str | None:
        """The queue that every dead letter goes to, if the target names that queue through the default exchange."""
        return None if self.exchange else self.key


@dataclass(frozen=True, slots=True)
class Queue:
    name: str
    durable: bool = True
    exclusive: bool = False
    auto_delete: bool = False
    arguments: Table = field(default_factory=dict, hash=False)
    # Filled in by the broker, from arguments and policies. Keys are spelt as in a policy: "message-ttl".
    settings: Table = field(default_factory=dict, hash=False)
    # By missing key: the name of a matching policy that has the key, and the name of the policy that applies instead.
    shadowed: Mapping[str, tuple[str, str]] = field(default_factory=dict, hash=False)

    @property
    def type(self) -> str:
        return str(self.arguments.get("x-queue-type", "classic"))

    @property
    def shares_work(self) -> bool:
        """Whether the queue divides its messages among its consumers, so that more consumers do more work."""
        return self.type != "stream" and not self.settings.get("single-active-consumer")

    @property
    def dead_letter_target(self) -> DeadLetterTarget | None:
        exchange = self.settings.get("dead-letter-exchange")
        return None if exchange is None else DeadLetterTarget(exchange, self.settings.get("dead-letter-routing-key"))

    @property
    def asks_for_at_least_once(self) -> bool:
        return self.type == "quorum" and self.settings.get("dead-letter-strategy") == "at-least-once"

    @property
    def holds_dead_letters(self) -> bool:
        """Whether dead-lettering is at-least-once. RabbitMQ also needs reject-publish and a dead-letter exchange."""
        rejects_publishes = self.settings.get("overflow") == "reject-publish"
        return self.asks_for_at_least_once and rejects_publishes and self.dead_letter_target is not None

    @property
    def delivery_limit(self) -> int | None:
        limit: int = self.settings.get("delivery-limit", DEFAULT_DELIVERY_LIMIT)
        return limit if self.type == "quorum" and limit >= 0 else None


@dataclass(frozen=True, slots=True)
class Binding:
    source: str
    destination: str
    key: str = ""
    arguments: Table = field(default_factory=dict, compare=False)
    to_exchange: bool = False
    # Bindings are compared by this text, because {"v": 1} equals {"v": True} in Python but not in RabbitMQ.
    _typed_arguments: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_typed_arguments", repr(sorted(self.arguments.items())))

    @property
    def conditions(self) -> Table:
        """The headers that a headers exchange requires. If a value is None, the header only has to exist.

        Names that begin with x- count only if x-match is all-with-x or any-with-x.
        """
        with_x = str(self.arguments.get("x-match")).endswith("-with-x")
        counted = (name for name in self.arguments if name != "x-match" and (with_x or not name.startswith("x-")))
        return {name: self.arguments[name] for name in counted}

    @property
    def needs_any(self) -> bool:
        """Whether one of the conditions is enough."""
        return str(self.arguments.get("x-match")).startswith("any")


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    pattern: str
    definition: Table = field(hash=False)
    apply_to: str = "all"
    priority: int = 0
    operator: bool = False


@dataclass(frozen=True, slots=True)
class ShovelEnd:
    name: str
    is_exchange: bool = False
    key: str | None = None
    elsewhere: str = ""  # describes the place if it is outside this vhost. Never a URI, which may hold a password


@dataclass(frozen=True, slots=True)
class Shovel:
    """A shovel or a federation link moves messages from one place to another. Both are drawn, not simulated."""

    name: str  # of the shovel, or of the link's upstream
    source: ShovelEnd
    destination: ShovelEnd
    is_federation: bool = False

    @property
    def noun(self) -> str:
        return "federation link" if self.is_federation else "shovel"


@dataclass(frozen=True, slots=True)
class Upstream:
    """Where federated exchanges and queues get messages from. A policy says which of them use the upstream."""

    name: str
    in_set: str | None  # the upstream set, for an upstream with the settings that it has in that set
    vhost: str  # if the upstream is on this broker
    elsewhere: str  # describes the place if it is not. Never a URI
    exchange: str | None = None  # None stands for the name of the federated exchange
    queue: str | None = None


@dataclass(frozen=True, slots=True)
class Subscription:
    client: str
    queue: str
    prefetch: int = 0
    auto_ack: bool = False
    channel: int = 0  # the channel and the tag together identify one of a client's subscriptions
    tag: str = ""
    is_prefetch_known: bool = True  # False in the diagram of a scenario whose author wrote no prefetch
    # Filled in by the broker.
    connection: str = ""
    priority: int = 0
    exclusive: bool = False
    limit: int = 0  # the effective prefetch, or 0. A quorum queue always has a limit, and auto-ack never has
    shared_prefetch: int = 0  # the channel's global prefetch when the subscription began
    timeout: int | None = None  # the consumer timeout, in nanoseconds


Declaration = Exchange | Queue | Binding | Policy | Subscription


def identity(value: Declaration) -> Hashable:
    """Return a key that does not change with the settings. A policy and an operator policy may share a name."""
    match value:
        case Exchange() | Queue():
            return type(value).__name__, value.name
        case Policy():
            return "Policy", value.name, value.operator
    return value


@dataclass(frozen=True, slots=True)
class Publication:
    """A client publishes to this exchange with this routing key."""

    client: str
    exchange: str
    key: str


@dataclass(frozen=True, slots=True)
class Topology:
    vhost: str = "/"
    exchanges: tuple[Exchange, ...] = ()
    queues: tuple[Queue, ...] = ()
    bindings: tuple[Binding, ...] = ()
    policies: tuple[Policy, ...] = ()
    publications: tuple[Publication, ...] = ()
    subscriptions: tuple[Subscription, ...] = ()
    reply_queues: frozenset[str] = frozenset()  # the queues that some message has named in its reply_to
    replicas: Mapping[str, str] = field(default_factory=dict, hash=False)  # maps "worker-2" to "worker"
    shovels: tuple[Shovel, ...] = ()
    upstreams: tuple[Upstream, ...] = ()
    services: frozenset[str] = frozenset()  # clients that may publish independently of what they consume

    @classmethod
    def of(cls, declarations: Iterable[Declaration], vhost: str = "/") -> "Topology":
        """Build a topology. If several declarations have the same identity, the last declaration counts."""
        latest = {identity(each): each for each in declarations}.values()

        def every(kind: type[T]) -> tuple[T, ...]:
            return tuple(each for each in latest if isinstance(each, kind))

        held = every(Exchange), every(Queue), every(Binding), every(Policy)
        return cls(vhost, *held, subscriptions=every(Subscription))

    def names_after_owners(self, groups: Mapping[str, str]) -> dict[str, str]:
        """Return a name for each server-named queue that does not depend on the order in which clients start."""
        owners = {each.queue: groups.get(each.client, each.client) for each in self.subscriptions}
        server_named = (queue for queue in owners if queue.startswith("amq."))
        return {queue: f"amq.gen-{owners[queue]}{'.replies' * (queue in self.reply_queues)}" for queue in server_named}


@dataclass(frozen=True, slots=True)
class Visit:
    """How one exchange routed a message: which of its `bindings` matched."""

    exchange: Exchange
    bindings: Sequence[Binding]
    matched: tuple[Binding, ...]
    alternate: str | None = None  # where the message went because nothing matched
    holds: bool = False  # a delayed exchange has not yet tried its bindings


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """The path of a message through the exchanges. The default exchange has one implied binding per queue."""

    exchange: str
    key: str
    visits: tuple[Visit, ...]
    queues: tuple[str, ...]
    held_by: tuple[str, ...] = ()  # the delayed exchanges that will route the message later

    @property
    def is_dead_end(self) -> bool:
        return not (self.queues or self.held_by)
