"""What every finder is given: the trace, the ledger and the summary's numbers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Rows
from rabbitsim.model.trace import Fact


class Moment(NamedTuple):
    """Where a finding points: `Finding(code, text, *moment)`."""

    time: int | None = None
    message: int | None = None


class Evidence:
    def __init__(self, rows: Rows, ledger: Ledger, summary: Mapping[str, Any]) -> None:
        self.rows, self.run, self.ledger, self.summary = rows, rows.run, ledger, summary

    def at(self, row: int) -> Moment:
        rows = self.rows
        return Moment(int(rows.times[row]), int(rows.numbers[rows.copies[row]]) or None)

    def first(self, test: Callable[[Fact], Any]) -> Moment:
        """Of the first row whose fact passes a test."""
        own = self.rows.where(test)
        return self.at(own[0]) if len(own) else Moment()

    def consumer_cure(self, client: str, **settings: Any) -> dict[str, Any]:
        """Nothing for a client that is not of a scenario."""
        if client not in self.run.handlers:
            return {}
        return {f"consumers.{self.rows.group_of(client)}.{key}": value for key, value in settings.items()}
