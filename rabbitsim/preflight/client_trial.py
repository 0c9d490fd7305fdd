"""Connects each of a scenario's clients to the scratch broker, and routes an example of each message they publish."""

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.node import Node
from rabbitsim.broker.publishing import accept
from rabbitsim.clients.consumer import Consumer
from rabbitsim.clients.publisher import Publisher, messages_of
from rabbitsim.clients.rpc import RpcClient
from rabbitsim.clients.world import World
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.message import MAX_BODY_SIZE, Message
from rabbitsim.model.topology import Publication, Topology
from rabbitsim.preflight.direct_channel import DirectChannel, DirectEndpoint, run_at_once
from rabbitsim.preflight.mistakes import blame
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec
from rabbitsim.scenario.values import Republish


def long_lived_publisher(world: World, name: str, group: str, spec: PublisherSpec) -> Publisher:
    """Return a publisher that keeps its channel open. Without time, reopening would only clutter the diagram."""
    rpc = "queue-per-client" if spec.rpc == "queue-per-call" else spec.rpc
    spec = spec.model_copy(update={"lifecycle": "long-lived", "rpc": rpc})
    return (RpcClient if rpc else Publisher)(world, name, group, spec)


class ClientTrial:
    def __init__(self, scenario: Scenario, node: Node) -> None:
        self.scenario, self.node, self.endpoint = scenario, node, DirectEndpoint(node, Topology())
        self.world = World(scenario, self.endpoint)
        self.publications: list[Publication] = []
        self.reply_queues: set[str] = set()
        self.findings: list[Finding] = []

    def try_all(self) -> None:
        """Consumers go first, because a publisher's messages may be routed to a subscriber's own queue."""
        for group, consumer in self.scenario.consumers.items():
            for name in consumer.names(group):
                channel = self._subscribe(name, group, consumer)
                self._check_streams(channel, group, consumer)
                self._check_batch(channel, group, consumer)
                self._forward(channel, group, consumer)
                self._republish(name, group, consumer)
        self._warn_of_unmet_needs()
        for group, publisher in self.scenario.publishers.items():
            keys, reached = publisher.routing_keys, None
            for name in publisher.names(group):
                self.publications += [Publication(name, publisher.exchange, key) for key in keys]
                if reached is None or publisher.rpc:
                    client = long_lived_publisher(self.world, name, group, publisher)
                    channel = self._connect(client)
                    reached = self._publish(client, channel) if reached is None else reached
                    self._add_replies(channel, reached)

    def replicas(self) -> dict[str, str]:
        """Return the scenario's name for each replica."""
        groups = {**self.scenario.publishers, **self.scenario.consumers}
        return {name: group for group, spec in groups.items() if spec.most_replicas > 1 for name in spec.names(group)}

    def _connect(self, client: Consumer | Publisher) -> DirectChannel:
        run_at_once(client.open_session())
        return self.endpoint.channels[client.name]

    def _subscribe(self, name: str, group: str, spec: ConsumerSpec) -> DirectChannel:
        queues = (self.node.vhost.queues.get(queue) for queue in spec.queue)
        reads_stream = any(queue and queue.definition.type == "stream" for queue in queues)
        if reads_stream and not self.scenario.to_run and "prefetch" not in spec.model_fields_set:
            spec = spec.model_copy(update={"prefetch": 1})  # a stream needs a prefetch, but a picture does not
        with blame(self.scenario, self.node, ["consumers", group, "subscribe" if spec.subscribe else "queue"]):
            return self._connect(Consumer(self.world, name, group, spec))

    def _check_streams(self, channel: DirectChannel, group: str, consumer: ConsumerSpec) -> None:
        for queue in (each.queue.definition for each in channel.subscriptions):
            if queue.type != "stream":
                if consumer.resume:
                    problem = f"only a stream's reader stores an offset, and '{queue.name}' is not a stream. Remove it."
                    raise self.scenario.origin.error(["consumers", group, "resume"], problem)
                continue
            if consumer.autoscale:
                problem = (
                    f"each reader of the stream '{queue.name}' gets every message, so more replicas do not share the "
                    "work."
                )
                raise self.scenario.origin.error(["consumers", group, "autoscale"], f"{problem} Remove it.")
            has_backlog = queue.name in self.scenario.queues and self.scenario.queues[queue.name].backlog
            if has_backlog and "x-stream-offset" not in consumer.arguments:
                changes = {f"consumers.{group}.arguments.x-stream-offset": "first"}
                cure = Cure("To read the backlog too, give it an `x-stream-offset`.", changes)
                self.findings.append(Finding("unread-backlog", f"{group} reads only new messages.", proposals=(cure,)))

    def _check_batch(self, channel: DirectChannel, group: str, consumer: ConsumerSpec) -> None:
        """Refuse a batch that can never fill. The limit comes from the broker, as auto-ack and quorum change it."""
        limit = sum(each.prefetch for each in channel.subscriptions)
        if consumer.batch and consumer.batch.timeout is None and consumer.batch.size > limit:
            problem = (
                f"a batch of {consumer.batch.size:,} can never fill, because the prefetch lets the broker send only "
                f"{limit:,} unacked messages. Raise `prefetch` to the batch's size, or give the batch a `timeout`."
            )
            raise self.scenario.origin.error(["consumers", group, "batch"], problem)

    def _forward(self, channel: DirectChannel, group: str, consumer: ConsumerSpec) -> None:
        """Route one message to where the consumer forwards its work, and one to where it parks what it gives up."""
        for key, to in (("forward", consumer.forward), ("give_up", consumer.parking)):
            if to:
                with blame(self.scenario, self.node, ["consumers", group, key]):
                    self._reached(Message(to.exchange, to.routing_key or ""), channel)
                self.publications.append(Publication(channel.client.name, to.exchange, to.routing_key or ""))

    def _republish(self, name: str, group: str, consumer: ConsumerSpec) -> None:
        if isinstance(consumer.on_failure, Republish):
            for queue in dict.fromkeys(consumer.on_failure.queues):
                with blame(self.scenario, self.node, ["consumers", group, "on_failure"]):
                    self.node.vhost.queue(queue)
                self.publications.append(Publication(name, "", queue))

    def _warn_of_unmet_needs(self) -> None:
        consumers = self.scenario.consumers.values()
        provided = {consumer.provides for consumer in consumers}
        unmet = dict.fromkeys(need for consumer in consumers for need in consumer.needs if need not in provided)
        for need in unmet:
            text = (
                f"No consumer provides '{need}', so every consumer that needs it always fails. Give a consumer "
                f"`provides: {need}`."
            )
            self.findings.append(Finding("unmet-need", text))

    def _publish(self, client: Publisher, channel: DirectChannel) -> set[str]:
        """Route one message for each of the publisher's keys, and return the queues that they reach."""
        suspect = "size" if client.spec.size > MAX_BODY_SIZE else "exchange"
        with blame(self.scenario, self.node, ["publishers", client.group, suspect]):
            return {queue for each in messages_of(client.spec, client.origin) for queue in self._reached(each, channel)}

    def _reached(self, message: Message, channel: DirectChannel) -> tuple[str, ...]:
        try:
            return self.node.vhost.router.route(accept(message, channel.channel)).queues
        except NotModelled:  # a plugin's exchange, which can still be drawn
            if self.scenario.to_run:
                raise
            return ()

    def _add_replies(self, caller: DirectChannel, request_queues: set[str]) -> None:
        """Add a publication to an RPC client's reply queue for every consumer of its requests."""
        for reply_to in (each.queue.name for each in caller.subscriptions):
            self.reply_queues.add(reply_to)
            servers = (server for name in sorted(request_queues) for server in self.node.vhost.queues[name].consumers)
            self.publications += [Publication(server.name, "", reply_to) for server in servers]
