"""Whatever clients do, each message is in exactly one place, and no consumer holds more than its prefetch.

The clients' side is kept here from what they are sent and what they answer, apart from the broker's own counts.
"""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from rabbitsim.broker.node import Node
from rabbitsim.model.environment import advance_to
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.model.versions import VERSIONS
from tests.broker.helpers import Client, books

who, pick = st.integers(0, 2), st.integers(0, 50)
QUEUES = st.one_of(
    st.fixed_dictionaries(
        {"x-queue-type": st.just(kind), "x-dead-letter-exchange": st.just("amq.fanout")},
        optional={
            "x-max-length": st.integers(0, 4),
            "x-message-ttl": st.sampled_from([0, 10]),
            "x-single-active-consumer": st.just(True),
            **extra,
        },
    )
    for kind, extra in (
        ("classic", {"x-max-priority": st.just(5), "x-overflow": st.just("reject-publish-dlx")}),
        ("quorum", {"x-delivery-limit": st.integers(-1, 2)}),
    )
)


class Worker(Client):
    def __init__(self, node):
        super().__init__(node)
        self.held, self.windows, self.shared = {}, {}, 0


class Clients(RuleBasedStateMachine):
    @initialize(arguments=QUEUES, version=st.sampled_from(["4.0", "4.3"]))
    def declare(self, arguments, version):
        self.node, self.arguments = Node(version=VERSIONS[version]), arguments
        self.publisher = Client(self.node)
        self.publisher.queue_declare("dead", durable=True)
        self.publisher.queue_bind("dead", "amq.fanout")
        self.publisher.queue_declare("q", durable=True, arguments=arguments)
        self.workers = [Worker(self.node) for _ in range(3)]
        self.sent, self.done = 0, []

    @rule(count=st.integers(1, 4), priority=st.sampled_from([None, 9]), commit=st.sampled_from([None, True, False]))
    def publish(self, count, priority, commit):
        client = Client(self.node)
        if transaction := commit is not None and "x-overflow" not in self.arguments:
            client.tx_select()
        client.put("q", *range(self.sent, self.sent + count), priority=priority)
        if transaction and commit:
            client.tx_commit()
        client.close()
        self.sent += 0 if transaction and not commit else count

    @rule(index=who, prefetch=st.integers(0, 3), shared=st.integers(0, 3), auto_ack=st.booleans(), priority=who)
    def consume(self, index, prefetch, shared, auto_ack, priority):
        worker = self.workers[index]
        worker.basic_qos(prefetch_count=prefetch)
        if not self.node.version.ignores_global_qos:
            worker.shared = shared if self.arguments["x-queue-type"] == "classic" and not worker.windows else 0
            worker.basic_qos(prefetch_count=worker.shared, global_qos=True)
        worker.windows[worker.basic_consume("q", auto_ack, arguments={"x-priority": priority})] = prefetch

    @rule(index=who, which=pick)
    def cancel(self, index, which):
        if tags := list(self.workers[index].windows):
            self.workers[index].basic_cancel(tags[which % len(tags)])

    @rule(index=who, auto_ack=st.booleans())
    def get(self, index, auto_ack):
        if "x-single-active-consumer" not in self.arguments and (
            entry := self.workers[index].basic_get("q", auto_ack)[0]
        ):
            self.workers[index].inbox.append(entry)

    @rule(index=who, which=pick, multiple=st.booleans(), how=st.sampled_from(["ack", "requeue", "drop", "roll back"]))
    def settle(self, index, which, multiple, how):
        worker = self.workers[index]
        if not worker.held:
            return
        tag = sorted(worker.held)[which % len(worker.held)]
        if how == "roll back":
            worker.tx_select()
            worker.basic_ack(tag, multiple)
            worker.tx_rollback()
            return
        entries = [worker.held.pop(each) for each in list(worker.held) if each == tag or (multiple and each < tag)]
        if how == "ack":
            self.done += entries
            worker.basic_ack(tag, multiple)
        else:
            worker.basic_nack(tag, multiple, requeue=how == "requeue")
        if worker.transaction:
            worker.tx_commit()

    @rule(index=who)
    def recover(self, index):
        self.workers[index].held.clear()
        self.workers[index].basic_recover(requeue=True)

    @rule(index=who)
    def crash(self, index):
        self.workers[index].connection.close()
        self.workers[index] = Worker(self.node)

    @rule()
    def wait(self):
        advance_to(self.node.env, self.node.env.now + 6 * MILLISECOND)

    @invariant()
    def nothing_is_lost_doubled_or_over_the_limit(self):
        for worker in self.workers:
            while worker.inbox:
                entry = worker.inbox.pop(0)
                if entry.consumer.auto_ack:
                    self.done.append(entry)
                else:
                    worker.held[entry.delivery_tag] = entry
            pushed = Counter(entry.consumer.tag for entry in worker.held.values() if entry.consumer.tag)
            assert all(count <= (worker.windows[tag] or count) for tag, count in pushed.items())
            assert not worker.shared or pushed.total() <= worker.shared
        queues = self.node.vhost.queues
        held = [entry for worker in self.workers for entry in worker.held.values()]
        everywhere = [*self.done, *held, *queues["q"].ready, *queues["dead"].ready]
        assert sorted(int(entry.message.body) for entry in everywhere) == list(range(self.sent))
        assert books(self.node.trace, "q") == (queues["q"].ready_count, len(held))
        if queues["q"].ready_count and "x-single-active-consumer" not in self.arguments:
            assert not any(consumer.check_room() for consumer in queues["q"].consumers), "a consumer is left idle"


TestClients = Clients.TestCase
TestClients.settings = settings(
    max_examples=120, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
