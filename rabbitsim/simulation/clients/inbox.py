"""The inbox pattern: a consumer only writes each message to a table, and a poller works the table."""

from typing import TYPE_CHECKING

from rabbitsim.broker.message import Entry
from rabbitsim.model.trace import Kind
from rabbitsim.simulation.clients.client import Steps
from rabbitsim.simulation.world import World

if TYPE_CHECKING:
    from rabbitsim.simulation.clients.handler import Handler

ROW = "WHERE message = ? AND consumer = ?"


class Inbox:
    """One poller. It is a process of its own, and outlives a crash of the consumers that feed it."""

    def __init__(self, world: World, poll: int) -> None:
        assert world.store
        self.world, self.store, self.poll = world, world.store, poll
        self.execute = self.store.database.execute
        self.waiting: dict[tuple[int, str], tuple[Handler, Entry]] = {}

    def add(self, handler: "Handler", entry: Entry) -> bool:
        """False for a duplicate, which the table's primary key drops."""
        key = entry.number, handler.name if handler.spec.subscribe else handler.consumer.group
        entity = entry.message.source.entity(self.world.sequences[entry.number])
        insert = "INSERT OR IGNORE INTO inbox (message, consumer, entity, received_s) VALUES (?, ?, ?, ?)"
        if not self.execute(insert, (*key, entity, self.store.seconds)).rowcount:
            return False
        if not self.waiting:
            self.world.clock.process(self._work())
        self.waiting[key] = handler, entry
        return True

    def has_plans(self) -> bool:
        return any(not self.world.watchdog.is_hopeless(entry) for _, entry in self.waiting.values())

    def _work(self) -> Steps:
        clock = self.world.clock
        while self.waiting:
            yield clock.timeout(self.poll - clock.now % self.poll)
            for key in sorted(self.waiting, key=self._dependency_order):
                handler, entry = self.waiting[key]
                yield clock.timeout(handler.work_time(entry))
                self._attempt(key, handler, entry)

    def _dependency_order(self, key: tuple[int, str]) -> tuple[int, int]:
        return self.store.depth(self.waiting[key][0].table), key[0]

    def _attempt(self, key: tuple[int, str], handler: "Handler", entry: Entry) -> None:
        why = handler.attempt(entry, Kind.APPLIED, Kind.DEFERRED)
        state = "done" if why is None else "given up" if handler.gives_up(entry) else "waiting"
        self.execute(f"UPDATE inbox SET attempts = attempts + 1, state = ?, last_error = ? {ROW}", (state, why, *key))
        if state == "given up":
            columns = "message, consumer, entity, attempts, last_error, ?"
            self.execute(f"INSERT INTO dead_letters SELECT {columns} FROM inbox {ROW}", (self.store.seconds, *key))
            self.world.trace.note(Kind.GAVE_UP, entry.number, entry.consumer.queue.name, handler.name, True)
        if why and state == "waiting":
            handler.retrying(entry, why)
        else:
            del self.waiting[key]
