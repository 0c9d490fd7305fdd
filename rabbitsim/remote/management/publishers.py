"""Describes the flows of messages as a scenario's publishers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rabbitsim.remote.management.keys import Flow
from rabbitsim.remote.management.placement import Placement
from rabbitsim.remote.management.replies import QueueReply
from rabbitsim.remote.management.scenario_file import Noted, quantity
from rabbitsim.remote.management.senders import Sender, are_close
from rabbitsim.remote.management.services import Names
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.work import ROUND_TRIP
from rabbitsim.scenario.document import Bare

MOST_REPLICAS = 500
GUESSED_SIZE = 100  # bytes
FRAME_BYTES, ACK_BYTES = 55, 21  # what AMQP adds to a body, beside the exchange's name and the key; an ack's frame


class Publishers:
    def __init__(self, snapshot: Snapshot, names: Names, answer_times: Mapping[str, float], callers: set[str]) -> None:
        """`answer_times` has the work time of each queue whose consumers reply. `callers` have a reply queue."""
        self.snapshot, self.names, self.answer_times, self.callers = snapshot, names, answer_times, callers
        self.placement = Placement(snapshot)
        self.churn = snapshot.churn()  # the part that no publisher explains yet

    def of(self, sender: Sender | None, flows: list[Flow]) -> Iterator[tuple[str, Noted]]:
        """A publisher of a scenario has one exchange and one set of headers, and all its messages are calls or none."""
        groups = defaultdict(list)
        for each in flows:
            may_flap = not (sender or each.exchange) and any(are_close(each.rate, c) for c in self.churn.values())
            is_call = bool(each.queues & self.answer_times.keys())
            groups[each.exchange, repr(each.headers), is_call, may_flap and each.key].append(each)
        application = sender.application if sender else ""
        comment = (
            "estimate: matched to its messages by their rate"
            if sender
            else "the API lists no channel for these messages"
        )
        for group in groups.values():
            where = group[0].exchange or (group[0].key if len(group) == 1 else "queues")
            name = self.names.new(application, f"{application}-to-{where}" if application else f"{where}-publisher")
            queues = [self.snapshot.queues[name] for name in sorted({name for each in group for name in each.queues})]
            keys = _address(group) | self._timing(sender, group, queues) | self._messages(sender, group[0], queues)
            if sender:
                keys |= self.placement.of_client(sender.channels)
                keys |= {"service": sender.service.name} if sender.service else {}
            yield name, Noted(keys, comment)

    def _timing(self, sender: Sender | None, flows: list[Flow], queues: list[QueueReply]) -> dict[str, Any]:
        rate = sum(each.rate for each in flows)
        seen = max(1, round(len(sender.channels) * min(1, rate / sender.published.rate))) if sender else 1
        keys: dict[str, Any] = {}
        wait = 0.0  # the seconds for which one message keeps the publisher
        if times := [self.answer_times[each.name] for each in queues if each.name in self.answer_times]:
            has_queue = any(each.connection in self.callers for each in sender.channels) if sender else self.callers
            kind = "queue-per-client" if has_queue else "direct-reply-to"
            keys["rpc"] = Noted(kind, "estimate: its consumers publish one reply for each message")
            wait = 2 * ROUND_TRIP + max(times)
        elif not sender and (kind := next((each for each, churn in self.churn.items() if churn > 0.7 * rate), "")):
            # A channel that lives for one message is gone before the API lists it, so only the churn shows it. The
            # broker also misses some publishes of such channels, so the churn is the better rate if the two are close.
            rate = self.churn[kind] if are_close(self.churn[kind], rate) else rate
            self.churn[kind] -= rate
            keys["lifecycle"] = Noted(
                f"{kind}-per-message", f"estimate: {kind}s open and close at the rate of its messages"
            )
            wait = 10 * ROUND_TRIP
        if (replicas := min(max(seen, math.ceil(2 * rate * wait)), MOST_REPLICAS)) > 1:
            keys["replicas"] = Noted(replicas, "estimate: enough to keep up this rate" if replicas > seen else "")
        keys["rate"] = Noted(quantity(rate / replicas, "/s"), "for each replica" if replicas > 1 else "")
        counters = [sender.published] if sender else [each.published for each in queues]
        if counters and counters[0].is_steady:
            keys["arrivals"] = Noted("steady", "estimate: it sends almost the same number of messages every 5 s")
        else:
            keys["arrivals"] = Noted("poisson", "estimate: its rate varies, or its history is too short to tell")
        return keys

    def _messages(self, sender: Sender | None, flow: Flow, queues: list[QueueReply]) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        if size := sender and self._size(sender, flow):
            keys["size"] = Noted(Bare(f"{size}B"), "estimate: from the bytes that its connections send")
        elif size := self._stored_size(queues):
            keys["size"] = Noted(Bare(f"{size}B"), "estimate: the average size of the messages that wait in its queue")
        else:
            keys["size"] = Noted(Bare(f"{GUESSED_SIZE}B"), "estimate: a guess, because the API does not show the size")
        if queues and all(each.durable for each in queues):
            keys["persistent"] = Noted(True, "estimate: its queues are durable")
        if sender and sender.channels[0].confirm:
            keys["confirm"] = Noted(
                "async", "estimate: it uses confirms. The API does not show whether it waits for them"
            )
        return keys

    def _stored_size(self, queues: list[QueueReply]) -> int:
        """The queue with the least traffic has the fewest messages of other publishers."""
        sizes = {
            each.published.rate: each.message_bytes / count
            for each in queues
            if each.message_bytes and (count := each.messages_ready + each.messages_unacknowledged)
        }
        return int(float(f"{sizes[min(sizes)]:.2g}")) if sizes else 0

    def _size(self, sender: Sender, flow: Flow) -> int:
        connections = {each.connection for each in sender.channels} & self.snapshot.connections.keys()
        sent = sum(self.snapshot.connections[name].bytes_received.rate for name in connections)
        channels = [each for each in self.snapshot.channels.values() if each.connection in connections]
        if not (sent and (published := sum(each.published.rate for each in channels))):
            return 0
        each_time = (sent - ACK_BYTES * sum(each.acked.rate for each in channels)) / published
        return max(1, int(float(f"{each_time - FRAME_BYTES - len(flow.exchange) - len(flow.key):.2g}")))


def _address(flows: list[Flow]) -> dict[str, Any]:
    first = flows[0]
    keys: dict[str, Any] = {"exchange": first.exchange} if first.exchange else {}
    weights = {each.key: quantity(each.rate, "") for each in sorted(flows, key=lambda each: -each.rate)}
    why = "estimate: chosen so that each queue gets its real rate"
    if len(flows) > 1 or first.key:
        keys["routing_key"] = Noted(weights if len(flows) > 1 else first.key, why if first.exchange else "")
    if first.headers:
        keys["headers"] = Noted(dict(first.headers), why)
    return keys
