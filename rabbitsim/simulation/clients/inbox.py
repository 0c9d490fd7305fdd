"""The inbox pattern: a consumer only writes each message to a table, and a poller works the table."""

from typing import TYPE_CHECKING

from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import Flag
from rabbitsim.simulation.clients.client import Steps
from rabbitsim.simulation.world import World

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.handler import Handler

ROW = "WHERE message = ? AND consumer = ? AND via = ?"

Key = tuple[int, str, str]  # the table's primary key


class Inbox:
    """One poller. It is a process of its own, and outlives a crash of the consumers that feed it."""

    def __init__(self, world: World, poll: int) -> None:
        assert world.database
        self.world, self.database, self.poll = world, world.database, poll
        self.execute = self.database.connection.execute
        self.waiting: dict[Key, tuple[Handler, Entry]] = {}

    def add(self, handler: "Handler", entry: Entry) -> None:
        """The table's primary key drops a duplicate. What two services each made of one message is no duplicate."""
        number, origin = self.world.trace.numbers[entry.copy], entry.message.attachment
        consumer = handler.name if handler.spec.subscribe else handler.consumer.group
        key = number, consumer, " > ".join(hop.stage for hop in origin.via)
        entity = origin.entity(self.world.sequences[number])
        insert = "INSERT OR IGNORE INTO inbox (message, consumer, via, entity, received_s) VALUES (?, ?, ?, ?, ?)"
        if not self.execute(insert, (*key, entity, self.database.seconds)).rowcount:
            handler.consumer.note(Kind.DISCARDED, entry, Flag.DUPLICATE)
            return
        handler.consumer.note(Kind.STORED, entry)
        if not self.waiting:
            self.world.clock.process(self._work())
        self.waiting[key] = handler, entry

    def has_plans(self) -> bool:
        return any(not self.world.watchdog.is_hopeless(entry) for _, entry in self.waiting.values())

    def _work(self) -> Steps:
        clock = self.world.clock
        while self.waiting:
            yield clock.timeout(self.poll - clock.now % self.poll)
            for key in sorted(self.waiting, key=self._dependency_order):
                handler, entry = self.waiting[key]
                worked = clock.event()
                handler.work.begin(entry, worked.succeed)
                yield worked
                self._attempt(key, handler, entry)

    def _dependency_order(self, key: Key) -> tuple[int, int]:
        return self.database.depth(self.waiting[key][0].table), key[0]

    def _attempt(self, key: Key, handler: "Handler", entry: Entry) -> None:
        if why := handler.attempt(entry):
            handler.consumer.note(Kind.DEFERRED, entry, why)
        else:
            handler.succeed(entry, self.world.trace.fact(Kind.APPLIED, entry.consumer.queue.name, handler.name))
        state = "done" if why is None else "given up" if handler.gives_up(entry) else "waiting"
        self.execute(f"UPDATE inbox SET attempts = attempts + 1, state = ?, last_error = ? {ROW}", (state, why, *key))
        if state == "given up":
            columns = "message, consumer, entity, attempts, last_error, ?"
            self.execute(f"INSERT INTO dead_letters SELECT {columns} FROM inbox {ROW}", (self.database.seconds, *key))
            handler.consumer.note(Kind.GAVE_UP, entry, at=Place.INBOX)
        if why and state == "waiting":
            handler.retries.watch(entry, why)
        else:
            del self.waiting[key]
