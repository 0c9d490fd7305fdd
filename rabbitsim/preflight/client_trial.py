"""Does on the scratch broker, once, what each of a scenario's clients will do in the run."""

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.message import MAX_BODY_SIZE, Message
from rabbitsim.broker.node import Node
from rabbitsim.broker.publishing import accept
from rabbitsim.model.finding import Finding
from rabbitsim.model.topology import DIRECT_REPLY_TO, Publication
from rabbitsim.preflight.clients import messages_of, own_queue
from rabbitsim.preflight.mistakes import blame
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec
from rabbitsim.scenario.values import Republish


class ClientTrial:
    def __init__(self, scenario: Scenario, node: Node) -> None:
        self.scenario, self.node = scenario, node
        self.publications: list[Publication] = []
        self.reply_queues: set[str] = set()
        self.messages: dict[str, list[Message]] = {}  # by publisher, as the broker accepted them
        self.findings: list[Finding] = []

    def try_all(self) -> None:
        """Consumers go first, because a publisher's messages may be routed to their own queues."""
        for group, consumer in self.scenario.consumers.items():
            for name in consumer.names(group):
                channel = self._channel(name)
                for queue in self._subscribe(channel, group, consumer):
                    self._check_stream(group, queue, consumer)
                self._forward(channel, group, consumer)
                self._republish(channel, group, consumer)
        self._warn_of_unmet_needs()
        for group, publisher in self.scenario.publishers.items():
            reached, keys = self._publish(group, publisher), publisher.routing_keys
            for name in publisher.names(group):
                self.publications += [Publication(name, publisher.exchange, key) for key in keys]
                if publisher.rpc:
                    self._await_replies(name, publisher.rpc, reached)

    def replicas(self) -> dict[str, str]:
        """The group of each client that is one of several."""
        groups = {**self.scenario.publishers, **self.scenario.consumers}
        return {name: group for group, spec in groups.items() if spec.most_replicas > 1 for name in spec.names(group)}

    def _channel(self, client: str) -> Channel:
        return Channel(Connection(self.node, client, lambda event: None))

    def _subscribe(self, channel: Channel, group: str, consumer: ConsumerSpec) -> tuple[str, ...]:
        """Returns the names of its queues."""
        with blame(self.scenario, self.node, ["consumers", group, "subscribe" if consumer.subscribe else "queue"]):
            queues = consumer.queue or (own_queue(channel, consumer),)
            # A stream's reader must have a prefetch, but a picture need not know which.
            is_open = not self.scenario.to_run and "prefetch" not in consumer.model_fields_set
            channel.basic_qos(prefetch_count=1 if is_open else consumer.prefetch)
            for queue in queues:
                channel.basic_consume(queue, consumer.auto_ack, consumer.exclusive, arguments=consumer.arguments)
        return queues

    def _check_stream(self, group: str, queue: str, consumer: ConsumerSpec) -> None:
        if self.node.vhost.queues[queue].definition.type != "stream":
            return
        if consumer.autoscale:
            problem = f"each reader of the stream '{queue}' gets all of it, so more of them share no work. Remove it."
            raise self.scenario.origin.error(["consumers", group, "autoscale"], problem)
        has_backlog = queue in self.scenario.queues and self.scenario.queues[queue].backlog
        if has_backlog and "x-stream-offset" not in consumer.arguments:
            text = f"{group} reads only new messages. For the backlog, give it `x-stream-offset: first`."
            cure = {f"consumers.{group}.arguments.x-stream-offset": "first"}
            self.findings.append(Finding("unread-backlog", text, cure=cure))

    def _forward(self, channel: Channel, group: str, consumer: ConsumerSpec) -> None:
        """Route one message to where the consumer forwards its work, and one to where it parks what it gives up."""
        parking = consumer.give_up if consumer.give_up and consumer.give_up.parks else None
        for key, to in (("forward", consumer.forward), ("give_up", parking)):
            if to:
                with blame(self.scenario, self.node, ["consumers", group, key]):
                    self._reached(accept(Message(to.exchange, to.routing_key or ""), channel))
                self.publications.append(Publication(channel.connection.name, to.exchange, to.routing_key or ""))

    def _republish(self, channel: Channel, group: str, consumer: ConsumerSpec) -> None:
        if isinstance(consumer.on_failure, Republish):
            for queue in dict.fromkeys(consumer.on_failure.queues):
                with blame(self.scenario, self.node, ["consumers", group, "on_failure"]):
                    self.node.vhost.queue(queue)
                self.publications.append(Publication(channel.connection.name, "", queue))

    def _warn_of_unmet_needs(self) -> None:
        consumers = self.scenario.consumers.values()
        provided = {consumer.provides for consumer in consumers}
        unmet = dict.fromkeys(need for consumer in consumers for need in consumer.needs if need not in provided)
        for need in unmet:
            text = f"No consumer provides '{need}', so whatever needs it always fails. Give one `provides: {need}`."
            self.findings.append(Finding("unmet-need", text))

    def _publish(self, group: str, publisher: PublisherSpec) -> set[str]:
        """Route one message for each of the publisher's keys. Returns the queues that they reach."""
        channel = self._channel(group)
        suspect = "size" if publisher.size > MAX_BODY_SIZE else "exchange"
        with blame(self.scenario, self.node, ["publishers", group, suspect]):
            self.messages[group] = [accept(message, channel) for message in messages_of(publisher)]
            return {queue for message in self.messages[group] for queue in self._reached(message)}

    def _reached(self, message: Message) -> tuple[str, ...]:
        try:
            return self.node.vhost.router.route(message).queues
        except NotModelled:  # a plugin's exchange, which can still be drawn
            if self.scenario.to_run:
                raise
            return ()

    def _await_replies(self, caller: str, style: str, request_queues: set[str]) -> None:
        """Give an RPC caller its reply queue, to which every consumer of its requests will publish."""
        channel = self._channel(caller)
        queue = DIRECT_REPLY_TO if style == "direct-reply-to" else channel.queue_declare(exclusive=True).queue
        reply_to = channel.consumers[channel.basic_consume(queue, auto_ack=True)].queue.name
        self.reply_queues.add(reply_to)
        for name in sorted(request_queues):
            servers = self.node.vhost.queues[name].consumers
            self.publications += [Publication(server.name, "", reply_to) for server in servers]
