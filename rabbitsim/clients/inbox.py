"""The inbox pattern: a consumer only writes each message to a table, and a poller works through the table."""

from typing import TYPE_CHECKING

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.handler import Handler
from rabbitsim.clients.world import World
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import Flag

if TYPE_CHECKING:
    from rabbitsim.clients.consumer import Consumer

ROW = "WHERE message = ? AND consumer = ? AND via = ?"

Key = tuple[int, str, str]  # the table's primary key


class InboxWriter(Handler):
    """The consumer's own handler only writes the row. The poller runs the `application` handler later."""

    def __init__(self, consumer: "Consumer", queue: str, application: Handler) -> None:
        super().__init__(consumer, queue, follows_scenario=False)
        spec = consumer.spec.inbox
        assert spec
        self.application, self.steps.slowdowns = application, None
        self.work_time = lambda delivery: spec.write
        application.completed = self.trace.fact(Kind.APPLIED, queue, consumer.name)
        # Consumers that write related tables share a poller, so that the poller can put their rows in order.
        owner = spec.poll if self.table else consumer.group
        self.inbox = self.world.inboxes.setdefault(owner, Inbox(self.world, spec.poll))

    def check(self, delivery: Delivery) -> None:
        return None

    def complete(self, delivery: Delivery) -> None:
        self.inbox.add(self.application, delivery)


class Inbox:
    """One poller. It is a process of its own, and outlives a crash of the consumers that feed it."""

    def __init__(self, world: World, poll: int) -> None:
        self.world, self.database, self.poll = world, world.database, poll
        self.execute = self.database.connection.execute
        self.waiting: dict[Key, tuple[Handler, Delivery]] = {}

    def add(self, handler: Handler, delivery: Delivery) -> None:
        """The table's primary key drops a duplicate. What two services each made of one message is no duplicate."""
        consumer, origin = handler.consumer, delivery.message.attachment
        via = " > ".join(hop.stage for hop in origin.via)
        key = handler.number_of(delivery), consumer.name if consumer.spec.subscribe else consumer.group, via
        entity = origin.entity(handler.sequence_of(delivery))
        insert = "INSERT OR IGNORE INTO inbox (message, consumer, via, entity, received_s) VALUES (?, ?, ?, ?, ?)"
        if not self.execute(insert, (*key, entity, self.database.seconds)).rowcount:
            consumer.note(Kind.DISCARDED, delivery, Flag.DUPLICATE)
            return
        consumer.note(Kind.STORED, delivery)
        if not self.waiting:
            self.world.env.process(self._poll())
        self.waiting[key] = handler, delivery

    def _poll(self) -> Steps[None]:
        env = self.world.env
        while self.waiting:
            yield env.timeout(self.poll - env.now % self.poll)
            for key in sorted(self.waiting, key=self._dependency_order):
                handler, delivery = self.waiting[key]
                yield from handler.work(delivery)
                self._finish(key, handler, delivery)

    def _dependency_order(self, key: Key) -> tuple[int, int]:
        return self.database.depth(self.waiting[key][0].table or ""), key[0]

    def _finish(self, key: Key, handler: Handler, delivery: Delivery) -> None:
        if failure := handler.check(delivery):
            handler.count_failure(delivery)
            handler.consumer.note(Kind.DEFERRED, delivery, failure)
        else:
            handler.complete(delivery)
        state = "done" if failure is None else "given up" if handler.gives_up(delivery) else "waiting"
        update = f"UPDATE inbox SET attempts = attempts + 1, state = ?, last_error = ? {ROW}"
        self.execute(update, (state, failure, *key))
        if state == "given up":
            columns = "message, consumer, entity, attempts, last_error, ?"
            self.execute(f"INSERT INTO dead_letters SELECT {columns} FROM inbox {ROW}", (self.database.seconds, *key))
            handler.consumer.note(Kind.GAVE_UP, delivery, at=Place.INBOX)
        if failure and state == "waiting":
            self.world.observer.on_failure(handler, delivery, failure)
        else:
            del self.waiting[key]
