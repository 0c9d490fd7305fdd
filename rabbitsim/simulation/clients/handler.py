"""A consumer's application code: how long it takes, whether it fails, and what it does then."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.broker.queues.quorum import QuorumQueue
from rabbitsim.model.trace import Kind
from rabbitsim.scenario.schema import ForwardSpec
from rabbitsim.simulation import draws
from rabbitsim.simulation.clients.inbox import Inbox

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.consumer import Consumer

BAD_LUCK = "a passing fault"


class Handler:
    def __init__(self, consumer: "Consumer") -> None:
        self.consumer, self.spec, self.name = consumer, consumer.spec, consumer.name
        self.world, self.trace, spec = consumer.world, consumer.trace, consumer.spec
        self.is_plain = not (spec.fail or spec.forward or spec.provides or spec.needs or spec.inbox)
        # Consumers of one queue share their draws and their count of attempts: both belong to the message.
        stage = spec.queue or consumer.name
        self.failures = self.world.failures[stage]
        self._work_key, self._fail_key = draws.key("work", stage), draws.key("fail", stage)
        self._work = draws.work_time(spec.work)
        self._sequences = self.world.sequences
        self.table = spec.provides or consumer.group
        self.inbox: Inbox | None = None
        if spec.inbox:  # consumers that write related tables share a poller, which is how it can order their rows
            owner = spec.inbox.poll if spec.provides or spec.needs else consumer.group
            self.inbox = self.world.inboxes.setdefault(owner, Inbox(self.world, spec.inbox.poll))
        self._readdressed = lru_cache(256)(self._readdress)

    def work_time(self, entry: Entry) -> int:
        number = entry.number
        key = entry.message.source.key ^ self._work_key
        return self._work(key, self._sequences[number], self.failures.get(number, 0))

    def conclude(self, entry: Entry) -> None:
        queue = entry.consumer.queue.name
        if self.inbox:
            is_new = self.inbox.add(self, entry)
            self.trace.note(Kind.STORED, entry.number, queue, self.name, not is_new)
            self.consumer.ack(entry)
            return
        why = self.attempt(entry, Kind.COMPLETED, Kind.FAILED)
        if why is None:
            self.consumer.ack(entry)
        elif self.gives_up(entry):
            assert self.spec.give_up
            self.trace.note(Kind.GAVE_UP, entry.number, queue, self.name, False)
            if self.spec.give_up.parks:
                self._pass_on(entry, self.spec.give_up, why != BAD_LUCK)
            else:
                self.trace.note(Kind.LOST, entry.number, queue, self.name, "given up")
            self.consumer.ack(entry)
        elif self.spec.auto_ack:
            self.trace.note(Kind.LOST, entry.number, queue, self.name, "auto-ack failure")
        else:
            self.consumer.nack(entry, requeue=self.spec.on_failure == "requeue")
            self.retrying(entry, why)

    def attempt(self, entry: Entry, success: Kind, failure: Kind) -> str | None:
        """Do the work and record how it went. Returns why it failed, if it did."""
        number, source, queue = entry.number, entry.message.source, entry.consumer.queue.name
        sequence, failures, store = self._sequences[number], self.failures.get(number, 0), self.world.store
        why = healthy = None
        if source.is_poison(sequence):
            why = "it is poison"
        elif self.spec.fail and draws.uniform(source.key ^ self._fail_key, sequence, failures) < self.spec.fail:
            why = BAD_LUCK if self.spec.fail < 1 else "every attempt fails"
        elif store and (self.spec.provides or self.spec.needs):
            entity, needs = source.entity(sequence), self.spec.needs
            why = store.insert(self.table, entity, number, needs)
            if needs and not why:
                healthy = store.had(needs, entity, self.trace.due[number])
        if why:
            self.failures[number] = failures + 1
            self.trace.note(failure, number, queue, self.name, why)
            return why

        self.trace.note(success, number, queue, self.name, healthy)
        properties = entry.message.properties
        if self.spec.forward:
            self._pass_on(entry, self.spec.forward, True)
        else:
            self.world.watchdog.circling.discard(number)
        if properties.reply_to:
            answer = BasicProperties(correlation_id=properties.correlation_id)
            self._publish(Kind.REPLIED, Message("", properties.reply_to, b"", answer, 100, source=source), entry)
        return None

    def gives_up(self, entry: Entry) -> bool:
        rule = self.spec.give_up
        if rule is None:
            return False
        too_often = rule.attempts is not None and self.failures[entry.number] >= rule.attempts
        return too_often or (
            rule.max_age is not None and self.world.clock.now - self.trace.due[entry.number] >= rule.max_age
        )

    def retrying(self, entry: Entry, why: str) -> None:
        """Tell the watchdog whether anything will ever end these retries."""
        queue = entry.consumer.queue
        limited = isinstance(queue, QuorumQueue) and queue.delivery_limit >= 0
        requeued = self.spec.on_failure == "requeue" and not self.spec.inbox
        if entry.number in self.world.watchdog.circling:
            return
        if why == BAD_LUCK or self.spec.give_up or (requeued and (limited or entry.expires is not None)):
            self.world.watchdog.hope()
        elif self.failures[entry.number] > 1:
            mend = "Give the consumer `give_up: {attempts: 5}`"
            if requeued:
                mend += ", use `on_failure: reject` with a dead-letter exchange, or a quorum queue's delivery limit"
            self.world.watchdog.loop(entry.number, f"it keeps failing in queue '{queue.name}' ({why}). {mend}.")

    def overran(self, entries: list[Entry]) -> None:
        """The broker's ack timeout closed the channel."""
        mend = "End the alarm" if self.world.node.alarms else "Shorten the work, or raise `broker.consumer_timeout`"
        for entry in entries:
            self.failures[entry.number] = self.failures.get(entry.number, 0) + 1
            if self.failures[entry.number] > 1:
                self.world.watchdog.loop(entry.number, f"its ack keeps coming too late. {mend}.")

    def _readdress(self, message: Message, exchange: str, key: str | None) -> Message:
        properties = replace(message.properties, reply_to=None)
        key = message.routing_key if key is None else key
        source = replace(message.source, hops=min(message.source.hops + 1, len(self.world.scenario.consumers)))
        return Message(exchange, key, b"", properties, message.size, source=source)

    def _pass_on(self, entry: Entry, to: ForwardSpec, every_time: bool) -> None:
        if every_time and entry.message.source.hops >= len(self.world.scenario.consumers):  # so it has been here before
            self.world.watchdog.circling.add(entry.number)
            cause = f"{self.consumer.group} keeps publishing it back to itself. Send it to another queue."
            self.world.watchdog.loop(entry.number, cause)
        self._publish(Kind.FORWARDED, self._readdressed(entry.message, to.exchange, to.routing_key), entry)

    def _publish(self, kind: Kind, message: Message, cause: Entry) -> None:
        self.trace.note(kind, cause.number, client=self.name)
        if self.consumer.channel:
            self.consumer.link.send(self.consumer.link.publish, (message, cause.number))
        else:
            self.consumer.undelivered(cause.number)
