"""What every finder is given: the trace, the ledger, the load on each queue and the summary's numbers."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from rabbitsim.analysis.capacity import Load, MeanWork, loads, unread_growth
from rabbitsim.analysis.consumers import Consumers
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.ledger import Ledger, ledger
from rabbitsim.analysis.outages import Outages
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.summary import Json, summarize
from rabbitsim.analysis.useful_work import useful_work
from rabbitsim.model.finding import Changes, Cure
from rabbitsim.model.life import Cause
from rabbitsim.model.run import Run
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.model.versions import VERSIONS

NOTICEABLE = 100 * MILLISECOND  # a shorter wait does no harm
REQUEUES = (Cause.NACK, Cause.REJECT, Cause.RECOVER)  # the ways in which a consumer asks for a requeue


class Evidence:
    def __init__(self, run: Run, mean_work: Mapping[str, MeanWork]) -> None:
        self.run, self.rows, self.mean_work = run, Rows(run), mean_work
        self.version, self.consumers = VERSIONS[run.version], Consumers(self.rows)
        self.outages = Outages(self.rows)
        self.ran_dry = run.window[1] is None  # the run ended because no work was left

    @cached_property
    def ledger(self) -> Ledger:
        return ledger(self.rows)

    @cached_property
    def loads(self) -> list[Load]:
        return loads(self.consumers, self.mean_work)

    @cached_property
    def unread_growth(self) -> float:
        return unread_growth(self.rows, self.outages)

    @cached_property
    def summary(self) -> Json:
        """The summary without its findings."""
        growth = sum(each.growth for each in self.loads) + self.unread_growth
        return summarize(self.rows, self.ledger, self.outages, growth) | {"useful": useful_work(self.rows, self.ledger)}

    def at(self, row: int) -> tuple[int, int | None, int]:
        """Return the time, the message and the row that a finding points to: `Finding(code, text, *at(row))`."""
        return int(self.rows.times[row]), self.rows.number_at(row) or None, int(row)

    def max_unacked(self, client: str) -> int:
        return int(self.summary["consumers"][client]["max_unacked"])

    def names(self, clients: Iterable[str]) -> str:
        """Return these clients as a list in words, with all replicas under one name."""
        return listing(list(dict.fromkeys(map(self.rows.group_of, clients))), 3)

    def replicas(self, group: str) -> list[str]:
        """Return all replicas of a consumer, including those that an autoscaler has not started."""
        return [client for client in self.run.handlers if self.rows.group_of(client) == group]

    def queue(self, name: str) -> str:
        return self.rows.queue_in_words(name)

    # Changes for cures. Only a scenario has settings to change.

    def consumer_changes(self, *clients: str, **settings: Any) -> dict[str, Any]:
        return self._changes([f"consumers.{self.rows.group_of(each)}" for each in clients], settings)

    def publisher_changes(self, *clients: str, **settings: Any) -> dict[str, Any]:
        return self._changes([f"publishers.{self.rows.group_of(each)}" for each in clients], settings)

    def queue_changes(self, queue: str, arguments: Changes) -> dict[str, Any]:
        return {} if queue in self.rows.owners else self._changes([f"queues.{queue}.arguments"], arguments)

    def prefetch_changes(self, subscription: Subscription, prefetch: int) -> dict[str, Any]:
        """Return the changes that set a prefetch, with the other settings that a small prefetch needs."""
        if batch := self.run.batches.get(subscription.client):
            prefetch = max(prefetch, batch.size)
        return self.consumer_changes(subscription.client, prefetch=prefetch) | self._prompt_acks(subscription)

    def tuning(self, advice: str, subscriptions: Iterable[Subscription]) -> Cure:
        """Return the cure that leaves the prefetch of these consumers to the search of `tune` and `compare`."""
        by_group = {self.rows.group_of(each.client): each for each in subscriptions if self.run.clients}
        changes = {path: value for each in by_group.values() for path, value in self._prompt_acks(each).items()}
        return Cure(advice, changes, tuple(by_group))

    def _prompt_acks(self, subscription: Subscription) -> dict[str, Any]:
        acks: dict[str, Any] = {"auto_ack": False} if subscription.auto_ack else {}
        if subscription.client in self.run.batching_acks:
            acks["ack_every"] = 1
        return self.consumer_changes(subscription.client, **acks)

    def _changes(self, paths: list[str], settings: Changes) -> dict[str, Any]:
        return {f"{path}.{key}": value for path in paths for key, value in settings.items()} if self.run.clients else {}
