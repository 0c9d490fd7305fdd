"""A scenario's clients, at any endpoint: a simulated broker or, for `verify`, a real broker."""

from typing import Any

from rabbitsim.clients import draws
from rabbitsim.clients.batches import BatchConsumer
from rabbitsim.clients.client import Client
from rabbitsim.clients.consumer import Consumer
from rabbitsim.clients.database import Database
from rabbitsim.clients.publisher import Publisher
from rabbitsim.clients.rpc import RpcClient
from rabbitsim.clients.world import Origin, UserHandlers, World
from rabbitsim.model.life import Kind
from rabbitsim.model.message import PERSISTENT, BasicProperties, Message
from rabbitsim.model.run import Run
from rabbitsim.preflight.rehearsal import Rehearsal
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import BACKLOG_SIZE
from rabbitsim.simulation.autoscaler import Autoscaler, MeteredEndpoint


class Application:
    def __init__(
        self, scenario: Scenario, rehearsal: Rehearsal, endpoint: MeteredEndpoint, handlers: UserHandlers | None
    ) -> None:
        self.scenario, self.rehearsal = scenario, rehearsal
        self.env, self.world = endpoint.env, World(scenario, endpoint, handlers)
        self.database = self.world.database.connection if Database.is_needed(scenario) else None
        self.stopped: str | None = None  # why the run must end early
        self.consumers: list[Consumer] = []
        self.autoscalers: list[Autoscaler] = []
        for group, spec in scenario.consumers.items():
            kind = BatchConsumer if spec.batch else Consumer
            replicas = [kind(self.world, name, group, spec) for name in spec.names(group)]
            self.consumers += replicas
            if spec.autoscale:
                self.autoscalers.append(Autoscaler(endpoint, spec, replicas))
        self.publishers = [
            (RpcClient if spec.rpc else Publisher)(self.world, name, group, spec, replica)
            for group, spec in scenario.publishers.items()
            for replica, name in enumerate(spec.names(group))
        ]
        self.clients: list[Client[Any]] = [*self.consumers, *self.publishers]

    def backlog_message(self, queue: str) -> Message:
        origin = Origin(draws.key(self.scenario.seed, "backlog", queue))
        return Message("", queue, b"", BasicProperties(delivery_mode=PERSISTENT), BACKLOG_SIZE, attachment=origin)

    def end_of_run(self) -> int:
        """A last round trip to a proxy changes nothing in the broker, so it does not make the run longer."""
        trace = self.world.trace
        if self.stopped:
            return trace.times[-1]
        latest_first = zip(reversed(trace.times), reversed(trace.fact_ids), strict=True)
        changes = (time for time, fact in latest_first if trace.facts[fact].kind is not Kind.ROUND_TRIP)
        return self.scenario.duration or next(changes)

    def run_as_clients_know_it(self, end: int) -> Run:
        scenario, world, publishers, consumers = self.scenario, self.world, self.publishers, self.consumers
        return Run(
            world.trace.finish(),
            self.rehearsal.version.name,
            end,
            window=(scenario.warmup, end if self.stopped else scenario.duration),
            stopped=self.stopped,
            publishers=[each.name for each in publishers],
            scheduled=frozenset(each.name for each in publishers if each.spec.rate),
            ids={each.name: each.spec.ids for each in publishers if each.spec.ids},
            handlers={each.name: each.spec.concurrency * each.spec.batch_size for each in consumers},
            batches={each.name: each.use() for each in consumers if isinstance(each, BatchConsumer)},
            blocking=frozenset(name for name, spec in scenario.consumers.items() if spec.blocking),
            resuming=frozenset(name for name, spec in scenario.consumers.items() if spec.resume),
            batching_acks=frozenset(each.name for each in consumers if each.spec.ack_every > 1),
            autoscaled=frozenset(group for group, spec in scenario.consumers.items() if spec.autoscale),
            replicas=dict(self.rehearsal.outline.replicas),
            dependents=frozenset(each.name for each in consumers if each.spec.needs),
            healthy=frozenset(world.healthy),
            database_writes=self.database.total_changes if self.database else 0,
            send_times=world.send_times,
            pools={name: pool.use() for name, pool in world.resources.items()},
            uptimes={each.name: each.uptimes for each in consumers},
            handler_errors=list(world.handler_errors.values()) if world.user_handlers else None,
        )
