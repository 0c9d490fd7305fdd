"""Puts a snapshot and its estimates together as a scenario."""

import math
from typing import Any

from rabbitsim.analysis.formatting import listing, number
from rabbitsim.model.nodes import MAX_NODES
from rabbitsim.model.settings import LARGEST_PREFETCH
from rabbitsim.remote.management.keys import flows_of
from rabbitsim.remote.management.placement import Placement
from rabbitsim.remote.management.publishers import Publishers
from rabbitsim.remote.management.scenario_file import Draft, Noted, quantity
from rabbitsim.remote.management.senders import traffic_of
from rabbitsim.remote.management.services import Names, Service, is_reply_queue
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.topology import Layout
from rabbitsim.remote.management.work import ROUND_TRIP, estimate_failures, estimate_work
from rabbitsim.scenario.schema import MAX_REPLICAS
from rabbitsim.text import plural

DURATION = 30  # seconds
MOST_MESSAGES = 1_000_000  # that are published, and again as many in backlogs, so that a run stays quick
MOST_SERVICES, MOST_CONSUMERS = 2_000, 6_000  # within the limits of a scenario, with room for publishers
KEPT_ARGUMENTS = ("x-priority", "x-consumer-timeout")  # a stream's offset is long past
STREAM_PREFETCH = 100  # for a reader that uses the stream protocol, which has no prefetch


def draft_of(snapshot: Snapshot, layout: Layout, services: list[Service], names: Names) -> Draft:
    return _Drafter(snapshot, layout, services, names).draft()


class _Drafter:
    def __init__(self, snapshot: Snapshot, layout: Layout, services: list[Service], names: Names) -> None:
        self.snapshot, self.layout, self.names = snapshot, layout, names
        self.notes = [*snapshot.notes, *layout.notes]
        self.services = self._that_fit(services)
        self.flows = flows_of(snapshot, layout)
        self.traffic = traffic_of(self.flows, self.services, snapshot, layout)
        self.work = {each: estimate_work(each, snapshot) for each in self.services}
        self.placement = Placement(snapshot)
        self.reply_queues = {name for name, each in snapshot.queues.items() if is_reply_queue(each, layout)}

    def draft(self) -> Draft:
        if polled := [f"'{name}'" for name, each in self.snapshot.queues.items() if each.poll_rate]:
            self.notes.append(
                f"Clients poll {listing(polled)} with basic.get, which a scenario cannot describe. They are left out."
            )
        if self.reply_queues:
            count = plural(len(self.reply_queues), "private queue")
            self.notes.append(f"Left out: {count} with no binding. Such a queue usually takes RPC replies.")
        own = self.reply_queues | {name for each in self.services if each.subscribes for name in each.shares}
        return Draft(
            run=self._run(),
            whole_topology=self.layout.rehearsal.topology,
            left_out={self.layout.names[name] for name in own},
            queues=self._queues(own),
            publishers=self._publishers(),
            consumers={each.name: self._consumer(each) for each in self.services},
            notes=self.notes,
        )

    def _run(self) -> dict[str, Any]:
        snapshot, nodes = self.snapshot, self.placement.numbers
        broker: dict[str, Any] = {"version": self.layout.rehearsal.version.name}
        if nodes:
            broker["nodes"] = max(nodes.values())
        if len(nodes) > MAX_NODES:
            self.notes.append(f"The cluster has {len(nodes)} nodes, and a scenario at most {MAX_NODES}.")
        if cores := max((each.processors for each in snapshot.nodes), default=0):
            broker["cores"] = min(cores, 1024)
        seconds = min(DURATION, MOST_MESSAGES // (sum(each.rate for each in self.flows) or 1))
        return {
            **({} if snapshot.vhost == "/" else {"vhost": snapshot.vhost}),
            "duration": quantity(max(1, seconds), "s"),
            "rtt": Noted(quantity(ROUND_TRIP * 1000, "ms"), "estimate: a guess. Ping the broker from a client"),
            "broker": Noted(broker, ", ".join(f"node-{n} is {name}" for name, n in nodes.items())),
        }

    def _publishers(self) -> dict[str, Noted]:
        answer_times = {name: self.work[each].seconds for each in self.traffic.answering for name in each.shares}
        callers = {each.connection for each in self.snapshot.consumers if each.queue in self.reply_queues}
        publishers = Publishers(self.snapshot, self.names, answer_times, callers)
        if split := [sender.service.name for sender, _ in self.traffic.publishes if sender and sender.service]:
            self.notes.append(
                "In a scenario, a consumer can forward each message only once, with one routing key. So a separate "
                f"publisher sends the messages of {listing(split)}. Its rate does not depend on the consumer."
            )
        return dict(each for sender, flows in self.traffic.publishes for each in publishers.of(sender, flows))

    def _that_fit(self, services: list[Service]) -> list[Service]:
        kept, room = [], MOST_CONSUMERS
        for service in services[:MOST_SERVICES]:
            if (replicas := min(len(service.replicas), MAX_REPLICAS)) <= room:
                kept.append(service)
                room -= replicas
        if len(kept) < len(services):
            left_out = plural(len(services) - len(kept), "service")
            self.notes.append(
                f"A scenario cannot hold all the consumers, so the {left_out} with least traffic are left out."
            )
        return kept

    def _queues(self, left_out: set[str]) -> dict[str, dict[str, Any]]:
        """Return what is known of each queue beyond its declaration."""
        queues = [each for each in self.snapshot.queues.values() if each.name not in left_out]
        behind = {name for service, work in self.work.items() if work.is_saturated for name in service.shares}
        backlogs = {
            each.name: each.messages_ready + each.messages_unacknowledged * (each.name in behind)
            for each in queues
            if each.type != "stream"  # what a stream stores does not wait for a reader
        }
        scale = min(1, MOST_MESSAGES / (sum(backlogs.values()) or 1))
        if scale < 1:
            self.notes.append(f"The backlogs are cut to {scale:.1%} of their size, so that a run stays quick.")
        result: dict[str, dict[str, Any]] = {}
        for each in queues:
            keys = result[self.layout.names[each.name]] = {}
            if backlog := backlogs.get(each.name):
                keys["backlog"] = Noted(math.ceil(backlog * scale), f"cut from {backlog:,}" if scale < 1 else "")
            if each.node in self.placement.numbers:
                keys["node"] = self.placement.numbers[each.node]
        return result

    def _consumer(self, service: Service) -> Noted:
        sample, work = service.sample, self.work[service]
        keys: dict[str, Any] = {}
        if service.subscribes:
            first = service.subscribes[0]
            keys["subscribe"] = {"exchange": first.source, "keys": [each.key for each in service.subscribes]}
            if first.arguments:
                keys["subscribe"]["arguments"] = dict(first.arguments)
        else:
            queues = [self.layout.names[name] for name in service.shares]
            keys["queue"] = queues if len(queues) > 1 else queues[0]
        keys["replicas"] = min(len(service.replicas), MAX_REPLICAS)
        reads_stream = any(each.type == "stream" for each in service.queues)
        if reads_stream and not (service.prefetch and sample.ack_required):
            keys["prefetch"] = Noted(STREAM_PREFETCH, "estimate: it does not read the stream through AMQP 0-9-1")
        elif sample.ack_required:
            keys["prefetch"] = Noted(min(service.prefetch, LARGEST_PREFETCH), "" if service.prefetch else "no limit")
        else:
            keys["auto_ack"] = True
        if sample.exclusive and not service.subscribes and len(service.replicas) == 1:
            keys["exclusive"] = True
        if arguments := {key: value for key in KEPT_ARGUMENTS if isinstance(value := sample.arguments.get(key), int)}:
            keys["arguments"] = arguments
        keys["work"] = Noted(quantity(work.seconds * 1000, "ms"), f"estimate: {work.basis}")
        if work.concurrency > 1:
            keys["concurrency"] = Noted(work.concurrency, "estimate: it is never idle, but it keeps up with its queue")
        if failures := estimate_failures(service):
            keys["fail"] = Noted(quantity(100 * failures.share, "%"), "estimate: the deliveries that are not acked")
            if not failures.are_requeued:
                keys["on_failure"] = Noted("reject", "estimate: the failed messages are not requeued")
        if flow := self.traffic.forwards.get(service):
            to = {**({"exchange": flow.exchange} if flow.exchange else {}), "routing_key": flow.key}
            keys["forward"] = Noted(to, "estimate: it publishes as many messages as it gets")
        keys |= self.placement.of_client(service.consumers)
        return Noted(keys, f"gets {number(service.rate)}/s today" if service.rate else "")
