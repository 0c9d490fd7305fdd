"""Does the user's steps on a broker. Each request replays all steps, so undo just leaves out the last step."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from rabbitsim.api.topology_input import add_backlog
from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError, NotModelled
from rabbitsim.broker.node import Node
from rabbitsim.clients.publisher import messages_of
from rabbitsim.clients.rpc import RpcClient
from rabbitsim.clients.world import World
from rabbitsim.errors import InputError
from rabbitsim.model.environment import advance_to
from rabbitsim.model.message import Message
from rabbitsim.model.settings import LONGEST_TTL
from rabbitsim.model.topology import Topology
from rabbitsim.model.trace import MILLISECOND, SECOND
from rabbitsim.playground.by_hand import topology_changes
from rabbitsim.playground.by_hand.clients import HandConsumer, HandPublisher
from rabbitsim.playground.draft import Draft, draft_of
from rabbitsim.preflight.declarations import declare
from rabbitsim.preflight.direct_channel import DirectEndpoint
from rabbitsim.scenario import document, values
from rabbitsim.scenario.schema import PublisherSpec

YOU = "your app"  # the name under which the user publishes directly to an exchange
MAX_BACKLOG, MAX_ROWS = 100, 50_000

AnyClient = TypeVar("AnyClient", HandPublisher, HandConsumer)


class Step(BaseModel, frozen=True, defer_build=True):
    do: Literal["publish", "ack", "nack", "reject", "reject-and-requeue", "park", "crash", "start", "restart", "wait"]
    text: str | None = None  # the scenario's text, if it has changed since the previous step
    client: str = ""
    tag: int = 0
    seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None  # None means: wait until a message moves
    exchange: str | None = None  # if set, the user publishes here, and `client` is not used
    key: str = ""
    headers: str = ""
    persistent: bool = False
    # If a step leaves these fields out, the publisher's settings apply.
    mandatory: bool = False
    priority: Annotated[int, Field(ge=0, le=255)] | None = None
    expiration: Annotated[int, Field(ge=0, le=LONGEST_TTL)] | None = None  # milliseconds


def step_of(given: object) -> Step:
    try:
        return Step.model_validate(given)
    except ValidationError:
        raise InputError("The saved steps are damaged, so the broker starts again from the beginning.") from None


def replayed(saved_steps: Sequence[object], draft: Draft) -> "Session":
    steps = [step_of(each) for each in saved_steps]
    session = Session(draft_of(steps[0].text) if steps and steps[0].text is not None else draft)
    for step in steps:
        if step.text is not None:
            session.follow(draft_of(step.text))
        session.do(step)
    session.follow(draft)
    return session


class Session:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.topology = draft, Topology()
        self.node = Node(draft.rehearsal.topology.vhost, version=draft.rehearsal.version)
        self.publishers: dict[str, HandPublisher] = {}
        self.consumers: dict[str, HandConsumer] = {}
        self.notes: list[str] = []  # notes about the latest change of the scenario
        self.endpoint = DirectEndpoint(self.node, Topology())
        self.world = World(draft.scenario, self.endpoint)
        self.you = HandPublisher(self.world, YOU, PublisherSpec())
        self.you.connect()
        self._change()
        self.starts = [len(self.node.trace.times)]  # the first row of each step or change. Earlier rows are the setup

    # The scenario changes.

    def follow(self, draft: Draft) -> None:
        if draft is self.draft:
            return
        new = draft.rehearsal
        if (new.version.name, new.topology.vhost) != (self.node.version.name, self.node.vhost.name):
            raise InputError("The version or virtual host has changed, so the broker starts again from the beginning.")
        self.draft = draft
        self.starts.append(len(self.node.trace.times))
        self._change()

    def _change(self) -> None:
        scenario, node, start = self.draft.scenario, self.node, len(self.node.trace.times)
        old, self.topology = self.topology, self.draft.rehearsal.topology
        node.version, node.consumer_timeout = self.draft.rehearsal.version, scenario.broker.consumer_timeout
        publishers = {name: spec for group, spec in scenario.publishers.items() for name in spec.names(group)}
        consumers = {name: spec for group, spec in scenario.consumers.items() for name in spec.names(group)}
        self.publishers = self._clients(self.publishers, publishers, HandPublisher)
        self.consumers = self._clients(self.consumers, consumers, HandConsumer)
        topology_changes.remove_old(node, old, self.topology)
        for consumer in self.consumers.values():
            consumer.drop_orphans()
        self.notes = []
        had = {queue.name for queue in old.queues}
        topology_changes.declare_new(node, old, self.topology)
        for name, queue in scenario.queues.items():
            add_backlog(node, name, 0 if name in had else min(queue.backlog, MAX_BACKLOG))
            if queue.backlog > MAX_BACKLOG and name not in had:
                self.notes.append(f"By hand, '{name}' starts with {MAX_BACKLOG} of its {queue.backlog:,} messages.")
        for name, consumer in self.consumers.items():
            consumer.follow(consumers[name])
        for name, publisher in self.publishers.items():
            publisher.follow(publishers[name])
        self.notes += topology_changes.losses(node, start, old, self.topology)
        self._hand_out()

    def _clients(
        self, old: dict[str, AnyClient], specs: Mapping[str, object], kind: Callable[..., AnyClient]
    ) -> dict[str, AnyClient]:
        for name in old.keys() - specs.keys():
            old[name].close()
        return {name: old.get(name) or kind(self.world, name, spec) for name, spec in specs.items()}

    # The user acts.

    def do(self, step: Step) -> None:
        self.starts.append(len(self.node.trace.times))
        self.notes = []
        try:
            self._do(step)
            self._hand_out()
        except NotModelled as error:
            raise InputError(f"This cannot be sent: {error}.") from None

    def _do(self, step: Step) -> None:
        match step.do:
            case "publish":
                sender = self.sender(step)
                if not sender.is_up:
                    sender.connect()
                with suppress(AmqpError):  # the trace has the refusal
                    sender.channel.basic_publish(self.message(step), 0, self.spec_of(step).mandatory)
            case "wait":
                self._wait(step.seconds)
            case "restart":
                self.node.stop()
                self.node.start()
                self._reconnect([*self.consumers.values(), *self.publishers.values(), self.you])
            case "crash":
                _named(self.consumers, step.client).client.crash()
            case "start":
                (consumer := _named(self.consumers, step.client)).client.recover()
                self._reconnect([consumer])
            case _:
                self._answer(_named(self.consumers, step.client), step)

    def sender(self, step: Step) -> HandPublisher:
        return self.you if step.exchange is not None else _named(self.publishers, step.client)

    def spec_of(self, step: Step) -> PublisherSpec:
        """Return the sender's settings, with what the user has typed in their place."""
        if len(step.key.encode(errors="replace")) > 255:
            raise InputError("A routing key holds at most 255 bytes.")
        typed = step.model_dump(include={"mandatory", "priority", "expiration"}, exclude_unset=True)
        typed |= {"routing_key": (step.key,), "routing_key_template": None}
        typed |= {"persistent": step.persistent, "headers": values.field_table(parse_headers(step.headers))}
        if step.expiration is not None:
            typed["expiration"] = step.expiration * MILLISECOND
        if step.exchange is not None:
            typed["exchange"] = step.exchange
        return self.sender(step).spec.model_copy(update=typed)

    def message(self, step: Step) -> Message:
        client = self.sender(step).client
        [message] = messages_of(self.spec_of(step), client.origin)
        return client.with_reply_address(message) if isinstance(client, RpcClient) else message

    def _reconnect(self, clients: Sequence[HandPublisher | HandConsumer]) -> None:
        """Reconnect clients. As in a run, a client that comes back declares whatever is missing."""
        declare(self.node, self.topology)
        for client in clients:
            if not (isinstance(client, HandConsumer) and client.has_crashed):
                client.connect()

    def _answer(self, consumer: HandConsumer, step: Step) -> None:
        entry = next((each for each in consumer.held if each.delivery_tag == step.tag), None)
        if not entry:
            raise InputError(f"{consumer.name} no longer holds that message.")
        consumer.answer(consumer.channel.delivery_of(entry), step.do)

    def _wait(self, seconds: float | None) -> None:
        env, rows = self.node.env, len(self.node.trace.times)
        if seconds is None:
            while any(self.node.timed_copies()) and len(self.node.trace.times) == rows:
                advance_to(env, int(env.peek()))
            return
        end = env.now + round(seconds * SECOND)
        while env.peek() <= end:
            env.step()
            self._hand_out()
        advance_to(env, end)

    def _hand_out(self) -> None:
        """Ack the deliveries to consumers with auto-ack, which do not wait for the user."""
        while self.endpoint.sent and len(self.node.trace.times) <= MAX_ROWS:
            channel, event = self.endpoint.sent.popleft()
            consumer = self.consumers.get(channel.client.name)
            if isinstance(event, Entry) and consumer and consumer.spec.auto_ack:
                consumer.answer(channel.delivery_of(event), "ack")
        if len(self.node.trace.times) > MAX_ROWS:
            raise InputError(f"That is past the limit of {MAX_ROWS:,} events by hand. Do messages go round a loop?")
        self.node.trace.pause()


def _named(clients: dict[str, AnyClient], name: str) -> AnyClient:
    if name not in clients:
        raise InputError(f"There is no client '{name}' here.")
    return clients[name]


def parse_headers(typed: str) -> dict[str, object]:
    """Parse typed headers, with or without braces around them."""
    typed = typed.strip()
    try:
        held = document.parse(typed if typed.startswith("{") else f"{{{typed}}}", None)
    except InputError:
        held = None
    if not isinstance(held, dict) or None in held.values():
        raise InputError("Write headers like format: pdf, type: report, with a space after each colon.")
    return held
