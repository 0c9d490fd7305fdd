"""Reads all that the management API shows of a virtual host. It never reads /api/definitions, which needs an admin."""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from rabbitsim.analysis.formatting import listing
from rabbitsim.errors import InputError, suggest
from rabbitsim.progress import progress_bar
from rabbitsim.remote.management.client import NOT_THE_API, Client, Unavailable
from rabbitsim.remote.management.replies import (
    ChannelReply,
    ConnectionReply,
    ConsumerReply,
    ExchangeReply,
    NodeReply,
    Overview,
    QueueReply,
    Reply,
)
from rabbitsim.remote.management.series import INTERVAL, Series, total

R = TypeVar("R", bound=Reply)

FEW = 200  # up to this many queues or channels get a longer history, are watched, or are asked for one by one
LONG_HISTORY, SHORT_HISTORY = 300, 60  # seconds
SETTLED = 4 * INTERVAL  # how many seconds a client must have been connected to have a rate
GAP = 0.04  # the mean of the seconds between two looks at the queues
NO_STATS: dict[str, Any] = {"disable_stats": "true"}
LIVE = {**NO_STATS, "enable_queue_totals": "true"}  # asks the queues themselves, and not the statistics


@dataclass
class Snapshot:
    vhost: str
    overview: Overview
    nodes: list[NodeReply] = field(default_factory=list)
    exchanges: list[ExchangeReply] = field(default_factory=list)
    queues: dict[str, QueueReply] = field(default_factory=dict)
    bindings: list[Any] = field(default_factory=list)  # these three are in the form of a definitions export
    policies: list[Any] = field(default_factory=list)
    operator_policies: list[Any] = field(default_factory=list)
    consumers: list[ConsumerReply] = field(default_factory=list)
    channels: dict[str, ChannelReply] = field(default_factory=dict)
    connections: dict[str, ConnectionReply] = field(default_factory=dict)
    watched: dict[str, list[float]] = field(default_factory=dict)  # each queue's unacked messages, at each look
    exchanges_of: dict[str, set[str]] = field(default_factory=dict)  # by channel, if the rates mode is `detailed`
    notes: list[str] = field(default_factory=list)  # on what could not be read

    def churn(self) -> dict[str, float]:
        """Return how many connections close per second on the whole broker, and how many channels besides theirs."""
        connections = self._rate([each.connections_closed for each in self.nodes], self.overview.connections_closed)
        channels = self._rate([each.channels_closed for each in self.nodes], self.overview.channels_closed)
        return {"connection": connections, "channel": channels - connections}

    @staticmethod
    def _rate(of_nodes: list[Series], overall: Series) -> float:
        """Only the nodes have a history, and only a monitoring user may read them."""
        return total(of_nodes).rate if any(each.samples for each in of_nodes) else overall.rate


class Reader:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.overview = self._parse(Overview, client.get("overview"))

    def vhosts(self, asked: str | None) -> list[str]:
        """Return the virtual host that was asked for, or else those that have queues, with the default one first."""
        known = [str(each.get("name")) for each in self.client.every("vhosts", columns="name")]
        if asked is not None and asked not in known:
            problem = f"has no virtual host '{asked}' that this user may read. {suggest(asked, known)}"
            raise InputError(problem, self.client.address)
        if not known:
            problem = (
                "shows this user no virtual host. Give the user a permission, even an empty one, in a virtual host."
            )
            raise InputError(problem, self.client.address)
        if asked is not None or len(known) == 1:
            return [asked or known[0]]
        with progress_bar("Looking for queues") as report:
            used = {each.get("vhost") for each in self.client.every("queues", report, columns="vhost", **NO_STATS)}
        ordered = sorted(known, key=lambda name: (name != "/", name))
        if not used and self.overview.queues:  # a monitoring user sees every virtual host, but not its queues
            names = listing((f"'{each}'" for each in ordered), limit=10)
            problem = (
                f"has queues, but shows none to this user. Its virtual hosts are {names}. "
                "Give the user a permission in the virtual host that you want to read. An empty permission is enough."
            )
            raise InputError(problem, self.client.address)
        return [name for name in ordered if name in used] or ordered[:1]

    def read(self, vhost: str, watch: float = 0, *, with_rates: bool = True) -> Snapshot:
        """`watch` is for how many seconds to look at the unacked messages, from which work times are estimated."""
        snapshot, name = Snapshot(vhost, self.overview), quote(vhost, safe="")
        has_stats = not self.overview.disable_stats
        if has_stats and watch and self.overview.rates_mode != "none":
            self._watch(snapshot, name, watch)
        age = LONG_HISTORY if max(self.overview.queues, self.overview.channels) <= FEW else SHORT_HISTORY

        def history(*kinds: str) -> dict[str, int]:
            pairs = [("age", age), ("incr", INTERVAL)] if has_stats and with_rates else []
            return {f"{kind}_{key}": value for kind in kinds for key, value in pairs}

        # The lists that have rates are read one right after the other, so that their histories cover the same time.
        queues = self._list(QueueReply, f"queues/{name}", **(history("msg_rates", "lengths") if has_stats else LIVE))
        snapshot.queues = {each.name: each for each in queues}
        snapshot.exchanges = self._list(ExchangeReply, f"exchanges/{name}", **history("msg_rates"))
        if has_stats:
            with suppress(Unavailable):
                channels = self._list(ChannelReply, f"vhosts/{name}/channels", **history("msg_rates"))
                snapshot.channels = {each.name: each for each in channels}
                connections = self._list(ConnectionReply, f"vhosts/{name}/connections", **history("data_rates"))
                snapshot.connections = {each.name: each for each in connections}
            self._read_consumers(snapshot, name)
        with suppress(Unavailable):
            snapshot.nodes = self._list(NodeReply, "nodes", **history("node_stats"))
        with progress_bar("Reading bindings") as report:
            snapshot.bindings = self.client.every(f"bindings/{name}", report)
        try:
            snapshot.policies = self.client.every(f"policies/{name}")
            snapshot.operator_policies = self.client.every(f"operator-policies/{name}")
        except Unavailable:
            snapshot.notes.append("The broker does not show this user all policies, so some may be missing.")
        if with_rates and self.overview.rates_mode == "detailed":
            self._read_exchanges_of_channels(snapshot)
        snapshot.notes += self._limits(snapshot, with_rates)
        return snapshot

    def _parse(self, model: type[R], reply: Any) -> R:
        try:
            return model.model_validate(reply)
        except ValidationError:
            raise InputError(NOT_THE_API, self.client.address) from None

    def _list(self, model: type[R], path: str, **query: Any) -> list[R]:
        kind = path.split("/")[-1 if path.startswith("vhosts") else 0]
        with progress_bar(f"Reading {kind}") as report:
            items = self.client.every(path, report, columns=model.columns(), **query)
        return [self._parse(model, each) for each in items if each]

    def _read_consumers(self, snapshot: Snapshot, vhost: str) -> None:
        """A user without the tag `monitoring` finds other users' consumers only in the details of each queue."""
        with suppress(Unavailable):
            listed = self._list(ConsumerReply, f"consumers/{vhost}")
            snapshot.consumers = [each for each in listed if each.queue in snapshot.queues]
        seen = Counter(each.queue for each in snapshot.consumers)
        hidden = [each for each in snapshot.queues.values() if each.consumers > seen[each.name]]
        hidden.sort(key=lambda each: -each.delivered.rate - each.auto_acked.rate)
        found: dict[str, list[ConsumerReply]] = {}
        with progress_bar("Reading consumers") as report:
            for number, queue in enumerate(hidden[:FEW]):
                report(number / len(hidden[:FEW]))
                with suppress(Unavailable):  # the queue has been deleted meanwhile
                    reply = self.client.get(f"queues/{vhost}/{quote(queue.name, safe='')}", columns="consumer_details")
                    details = reply.get("consumer_details", []) if isinstance(reply, dict) else []
                    found[queue.name] = [self._parse(ConsumerReply, each) for each in details]
        kept = [each for each in snapshot.consumers if each.queue not in found]
        snapshot.consumers = kept + [each for consumers in found.values() for each in consumers]
        if missed := [f"'{each.name}'" for each in hidden[FEW:]]:
            snapshot.notes.append(f"The consumers of {listing(missed)} are left out. A monitoring user sees them all.")

    def _read_exchanges_of_channels(self, snapshot: Snapshot) -> None:
        busiest = sorted(snapshot.channels.values(), key=lambda each: -each.published.rate)
        for channel in (each for each in busiest[:FEW] if each.published.rate):
            with suppress(Unavailable, LookupError, TypeError):
                reply = self.client.get(f"channels/{quote(channel.name, safe='')}", columns="publishes")
                snapshot.exchanges_of[channel.name] = {each["exchange"]["name"] for each in reply["publishes"]}

    def _watch(self, snapshot: Snapshot, vhost: str, seconds: float) -> None:
        """If most clients are new, go on until they have rates. The API lists a new client only after some seconds."""
        with suppress(Unavailable):
            if 0 < len(self.client.every(f"queues/{vhost}", columns="name", **NO_STATS)) <= FEW:
                self._count_unacked(snapshot, vhost, seconds)
                if connections := self._list(ConnectionReply, f"vhosts/{vhost}/connections"):
                    age = time.time() - median(each.connected_at for each in connections) / 1000
                    self._count_unacked(snapshot, vhost, SETTLED - max(0, age))

    def _count_unacked(self, snapshot: Snapshot, vhost: str, seconds: float) -> None:
        """Look at random moments. A slow answer makes the pause longer, so that a busy broker is mostly left alone."""
        start = time.monotonic()
        with progress_bar("Watching the consumers") as report:
            while (began := time.monotonic()) < start + seconds:
                report((began - start) / seconds)
                for each in self.client.every(f"queues/{vhost}", columns="name,messages_unacknowledged", **LIVE):
                    if isinstance(each, dict) and isinstance(count := each.get("messages_unacknowledged"), int):
                        snapshot.watched.setdefault(str(each.get("name")), []).append(count)
                time.sleep(random.uniform(0, 2 * max(GAP, 2 * (time.monotonic() - began))))

    def _limits(self, snapshot: Snapshot, with_rates: bool) -> list[str]:
        if self.overview.disable_stats:
            return ["The broker's statistics are disabled, so the API shows no consumers, publishers or rates."]
        if with_rates and self.overview.rates_mode == "none":
            return ["The broker's `management.rates_mode` is none, so the API shows no publishers or rates."]
        if any(each.connection not in snapshot.connections for each in snapshot.consumers) and not snapshot.nodes:
            return [
                "Without the tag `monitoring`, this user does not see other users' connections. "
                "So clients have no names, and it is not known which consumers also publish."
            ]
        return []
