"""The application's database: real SQLite, so that a row without its parent fails on a real foreign key."""

import sqlite3
from collections.abc import Sequence

from rabbitsim.model.environment import Environment
from rabbitsim.model.trace import SECOND, Failure
from rabbitsim.scenario import Scenario

INBOX_TABLES = """
CREATE TABLE inbox (
    message INTEGER, consumer TEXT, entity INTEGER, received_s REAL,
    attempts INTEGER DEFAULT 0, state TEXT DEFAULT 'waiting', last_error TEXT, via TEXT,
    PRIMARY KEY (message, consumer, via)
);
CREATE TABLE dead_letters (
    message INTEGER, consumer TEXT, entity INTEGER, attempts INTEGER, last_error TEXT, given_up_s REAL
);
"""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    @staticmethod
    def is_needed(scenario: Scenario) -> bool:
        return any(each.provides or each.needs or each.inbox for each in scenario.consumers.values())

    def __init__(self, scenario: Scenario, env: Environment) -> None:
        self.env = env
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.connection.executescript("PRAGMA foreign_keys = ON;" + INBOX_TABLES)
        self.needs: dict[str, dict[str, None]] = {}  # by table: the tables that it refers to
        for name, spec in scenario.consumers.items():
            if spec.provides or spec.needs:
                self.needs.setdefault(spec.provides or name, {}).update(dict.fromkeys(spec.needs))
            for need in spec.needs:
                self.needs.setdefault(need, {})
        for table, needs in self.needs.items():
            keys = "".join(f", {quoted(need + '_id')} INTEGER REFERENCES {quoted(need)} (id)" for need in needs)
            columns = f"id INTEGER PRIMARY KEY, message INTEGER, stored_s REAL{keys}"
            self.connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")

    @property
    def seconds(self) -> float:
        return self.env.now / SECOND

    def insert(self, table: str, entity: int, message: int, needs: Sequence[str]) -> Failure | None:
        """Write the entity's row. If a parent row is missing, return a failure that names it."""
        keys = "".join(f", {quoted(need + '_id')}" for need in needs)
        try:
            self.connection.execute(
                f"INSERT INTO {quoted(table)} (id, message, stored_s{keys}) VALUES (?, ?, ?{', ?' * len(needs)}) "
                "ON CONFLICT (id) DO UPDATE SET message = excluded.message",
                (entity, message, self.seconds, *[entity] * len(needs)),
            )
        except sqlite3.IntegrityError as error:
            missing = [f"{need} {entity}" for need in needs if not self.had([need], entity, self.env.now)]
            return Failure(f"{error}: no {' and no '.join(missing)}")
        return None

    def had(self, tables: Sequence[str], entity: int, time: int) -> bool:
        """Return whether each of these tables had the entity's row at that time."""
        query = "SELECT 1 FROM {} WHERE id = ? AND stored_s <= ?"
        return all(self.connection.execute(query.format(quoted(t)), (entity, time / SECOND)).fetchone() for t in tables)

    def depth(self, table: str) -> int:
        """Return how many tables this table needs, directly or indirectly. Sorting by depth puts parents first."""
        below = list(self.needs.get(table, ()))
        for each in below:
            below += [need for need in self.needs[each] if need not in below]
        return len(below)
