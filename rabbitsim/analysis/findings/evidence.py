"""What every finder is given: the trace, the ledger and the summary's numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

from rabbitsim.analysis.consumers import Consumers
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.ledger import Ledger
from rabbitsim.analysis.rows import Rows
from rabbitsim.model.finding import Finding
from rabbitsim.model.topology import Subscription
from rabbitsim.model.versions import VERSIONS

Cure = dict[str, Any]


class Evidence:
    def __init__(self, rows: Rows, ledger: Ledger, summary: Mapping[str, Any]) -> None:
        self.rows, self.run, self.ledger, self.summary = rows, rows.run, ledger, summary
        self.version, self.consumers = VERSIONS[rows.run.version], Consumers(rows)
        self.found: list[Finding] = []  # what the earlier finders have found

    def has_found(self, *codes: str) -> bool:
        return any(each.code in codes for each in self.found)

    def at(self, row: int) -> tuple[int, int | None, int]:
        """Return the time, the message and the row that a finding points to: `Finding(code, text, *at(row))`."""
        return int(self.rows.times[row]), self.rows.number_at(row) or None, int(row)

    def max_unacked(self, client: str) -> int:
        return int(self.summary["consumers"][client]["max_unacked"])

    def names(self, clients: Iterable[str]) -> str:
        """Return these clients as a list in words, with all replicas under one name."""
        return listing(list(dict.fromkeys(map(self.rows.group_of, clients))), 3)

    def queue(self, name: str) -> str:
        """Return the words for a queue in a sentence."""
        owner = self.rows.owners.get(name)
        return f"the queue of {owner}" if owner else f"queue '{name}'"

    # Cures. Only a scenario has settings to change.

    def consumer_cure(self, client: str, **settings: Any) -> Cure:
        return self._cure(f"consumers.{self.rows.group_of(client)}", settings)

    def prefetch_cure(self, subscription: Subscription, prefetch: int) -> Cure:
        """Return the cure that sets a prefetch, with the other settings that a small prefetch needs."""
        acks: Cure = {"auto_ack": False} if subscription.auto_ack else {}
        if subscription.client in self.run.batching_acks:
            acks["ack_every"] = 1
        if batch := self.run.batches.get(subscription.client):
            prefetch = max(prefetch, batch.size)
        return self.consumer_cure(subscription.client, prefetch=prefetch, **acks)

    def publisher_cure(self, client: str, **settings: Any) -> Cure:
        return self._cure(f"publishers.{self.rows.group_of(client)}", settings)

    def queue_cure(self, queue: str, arguments: Mapping[str, Any]) -> Cure:
        return {} if queue in self.rows.owners else self._cure(f"queues.{queue}.arguments", arguments)

    def _cure(self, path: str, settings: Mapping[str, Any]) -> Cure:
        return {f"{path}.{key}": value for key, value in settings.items()} if self.run.clients else {}
