"""A consumer's application code: whether it fails, and what it does then. `work` is how long it takes."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.trace import Failure
from rabbitsim.scenario.schema import ForwardSpec
from rabbitsim.scenario.values import Republish
from rabbitsim.simulation import draws
from rabbitsim.simulation.clients.inbox import Inbox
from rabbitsim.simulation.clients.retries import BAD_LUCK, Retries
from rabbitsim.simulation.clients.work import WorkSteps
from rabbitsim.simulation.world import Hop, Origin

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.consumer import Consumer

POISON = Failure("it is poison")
ALWAYS = Failure("every attempt fails")


class Handler:
    """Of one queue's messages."""

    def __init__(self, consumer: "Consumer", queue: str) -> None:
        self.consumer, self.spec, self.name = consumer, consumer.spec, consumer.name
        self.world, self.trace, spec = consumer.world, consumer.trace, consumer.spec
        self.fail, self.forward, self.writes_row = spec.fail, spec.forward, bool(spec.provides or spec.needs)
        # Consumers of one queue share their draws and their count of attempts: both belong to the message.
        self.stage = consumer.name if spec.subscribe else queue
        self.failures, self._fail_key = self.world.failures[self.stage], draws.key("fail", self.stage)
        self.work, self.retries = WorkSteps(consumer, self.stage), Retries(self.world, spec, self.failures)
        # The facts that are recorded for every message, looked up once.
        kinds = Kind.RECEIVED, Kind.STARTED, Kind.COMPLETED
        self.received, self.started, self.completed = (self.trace.fact(kind, queue, self.name) for kind in kinds)
        self._can_fail = bool(spec.fail or self.writes_row)
        self.table = spec.provides or consumer.group
        self.inbox: Inbox | None = None
        if spec.inbox:  # consumers that write related tables share a poller, which is how it can order their rows
            owner = spec.inbox.poll if self.writes_row else consumer.group
            self.inbox = self.world.inboxes.setdefault(owner, Inbox(self.world, spec.inbox.poll))
        self._readdressed = lru_cache(256)(self._readdress)  # so that messages which are alike share one object

    def conclude(self, entry: Entry) -> None:
        consumer = self.consumer
        if self.inbox:
            self.inbox.add(self, entry)
            consumer.ack(entry)
        elif (self._can_fail or entry.message.attachment.poison) and (why := self.attempt(entry)):
            self._handle_failure(entry, why)
        else:
            self.succeed(entry, self.completed)
            consumer.ack(entry)

    def _handle_failure(self, entry: Entry, why: Failure) -> None:
        consumer = self.consumer
        consumer.note(Kind.FAILED, entry, why)
        if self.gives_up(entry):
            assert self.spec.give_up
            consumer.note(Kind.GAVE_UP, entry)
            if self.spec.give_up.parks:
                self._pass_on(entry, self.spec.give_up, every_time=why is not BAD_LUCK)
            elif self.spec.auto_ack or (entry.consumer.channel.is_open and entry not in entry.consumer.timed_out):
                # Otherwise the broker has it back already.
                consumer.note(Kind.LOST, entry, Cause.GIVEN_UP, Place.LET_GO)
            consumer.ack(entry)
        elif isinstance(self.spec.on_failure, Republish):
            self._republish(entry, self.spec.on_failure.queues)
            consumer.ack(entry)
            self.retries.watch(entry, why)
        elif self.spec.auto_ack:
            consumer.note(Kind.LOST, entry, Cause.AUTO_ACK_FAILURE, Place.LET_GO)
        else:
            consumer.turn_down(entry)
            self.retries.watch(entry, why)

    def attempt(self, entry: Entry) -> Failure | None:
        """Do the work. Returns why it failed, if it did."""
        number, origin = self.trace.numbers[entry.copy], entry.message.attachment
        why = None
        if origin.poison and origin.is_poison(self.world.sequences[number]):
            why = POISON
        elif self.fail and self._is_unlucky(origin, number):
            why = BAD_LUCK if self.fail < 1 else ALWAYS
        elif self.writes_row:
            why = self._write_row(entry, number)
        if why:
            self.failures[number] = self.failures.get(number, 0) + 1
        else:
            self.retries.succeeded(number)
        return why

    def succeed(self, entry: Entry, completed: int) -> None:
        """Record the fact `completed`, and publish whatever the work leads to."""
        self.trace.record(completed, entry.copy)
        if self.forward:
            self._pass_on(entry, self.forward, every_time=True)
        elif entry.message.attachment.via and self._ends_circle(entry):
            self.world.watchdog.circling.discard(self.trace.numbers[entry.copy])
        if reply_to := entry.message.properties.reply_to:
            answer = BasicProperties(correlation_id=entry.message.properties.correlation_id)
            reply = Message("", reply_to, b"", answer, 100, attachment=entry.message.attachment)
            self._publish(Kind.REPLIED, reply, entry)

    def _is_unlucky(self, origin: Origin, number: int) -> bool:
        draw = draws.uniform(origin.key ^ self._fail_key, self.world.sequences[number], self.failures.get(number, 0))
        return bool(draw < self.fail)

    def _write_row(self, entry: Entry, number: int) -> Failure | None:
        assert self.world.database
        entity = entry.message.attachment.entity(self.world.sequences[number])
        database, needs = self.world.database, self.spec.needs
        why = database.insert(self.table, entity, number, needs)
        if needs and not why and database.had(needs, entity, self.trace.due[number]):
            self.world.healthy.add(entry.copy)
        return why

    def gives_up(self, entry: Entry) -> bool:
        rule, number = self.spec.give_up, self.trace.numbers[entry.copy]
        if rule is None:
            return False
        too_often = rule.attempts is not None and self.failures[number] >= rule.attempts
        too_old = rule.max_age is not None and self.world.clock.now - self.trace.due[number] >= rule.max_age
        return too_often or too_old

    # Publishing onward.

    def _pass_on(self, entry: Entry, to: ForwardSpec, every_time: bool) -> None:
        """`every_time` says that the same would happen to the message if it came again."""
        hop = Hop(self.stage, entry.message.routing_key if to.routing_key is None else to.routing_key)
        if every_time and hop in entry.message.attachment.via:
            number = self.trace.numbers[entry.copy]
            self.world.watchdog.circling.add(number)
            cause = f"{self.consumer.group} keeps publishing it back to itself. Send it to another queue."
            self.world.watchdog.loop(number, cause)
        self._publish(Kind.FORWARDED, self._readdressed(entry.message, to.exchange, hop, every_time), entry)

    def _republish(self, entry: Entry, queues: tuple[str, ...]) -> None:
        """It keeps all its properties, as it is still the same request."""
        message, failures = entry.message, self.failures[self.trace.numbers[entry.copy]]
        queue = queues[min(failures, len(queues)) - 1]
        again = Message("", queue, b"", message.properties, message.size, attachment=message.attachment)
        self._publish(Kind.FORWARDED, again, entry)

    def _ends_circle(self, entry: Entry) -> bool:
        """Whether it has taken a message out of a circle, by getting it in place of the consumer that passes it on."""
        is_on_circle = any(hop.stage == self.stage for hop in entry.message.attachment.via)
        return is_on_circle and entry.consumer.queue.definition.type != "stream"

    def _readdress(self, message: Message, exchange: str, hop: Hop, every_time: bool) -> Message:
        properties, origin = replace(message.properties, reply_to=None), message.attachment
        if every_time and hop not in origin.via:
            origin = replace(origin, via=(*origin.via, hop))
        return Message(exchange, hop.key, b"", properties, message.size, attachment=origin)

    def _publish(self, kind: Kind, message: Message, parent: Entry) -> None:
        copy = self.trace.new_copy(parent.copy)
        self.trace.note(kind, copy, client=self.name)
        if self.consumer.channel:
            self.consumer.link.send_message(message, copy)
        else:
            self.consumer.undelivered(copy)
