"""Refuses, before the run, a `by_publisher` that leaves out a source whose messages the consumer is sure to get.

A consumer that never begins such a message needs no time for it, and much can keep it from that. So a scenario that
is not plain is left to the run, which refuses when the first such message comes.
"""

import math
from collections.abc import Iterator, Mapping

from rabbitsim.broker.node import Node
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.rates import messages_between
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec
from rabbitsim.scenario.work import no_work_for

# The keys of clients, and the settings of queues, that neither lose a message nor hold it up for good.
PLAIN = {"start", "replicas", "service", "exchange", "routing_key", "rate", "arrivals", "count", "persistent"}
PLAIN |= {"confirm", "queue", "work", "prefetch", "concurrency", "auto_ack"}
PLAIN |= {"dead-letter-exchange", "dead-letter-routing-key", "delivery-limit"}
SURELY_ONE = 20  # messages that are expected at random
BAD_LUCK = 5  # how many times longer than expected random work may take


def check_work_times(scenario: Scenario, node: Node, reached: Mapping[str, list[set[str]]]) -> None:
    """`reached` has, by publisher, the queues that each of its keys leads to."""
    for group, consumer in scenario.consumers.items():
        if consumer.work.by_publisher and _is_plain(scenario, node):
            for source in _sure_sources(scenario, consumer, reached):
                if consumer.work.of_publisher(source) is None:
                    raise scenario.origin.error(["consumers", group, "work"], no_work_for(source))


def _is_plain(scenario: Scenario, node: Node) -> bool:
    queues = [each.definition for each in node.vhost.queues.values()]
    given = [each.model_fields_set for each in (*scenario.publishers.values(), *scenario.consumers.values())]
    given += [set(each.settings) for each in queues]
    return not scenario.events and all(keys <= PLAIN for keys in given) and all(q.type != "stream" for q in queues)


def _sure_sources(scenario: Scenario, consumer: ConsumerSpec, reached: Mapping[str, list[set[str]]]) -> Iterator[str]:
    """Those that have a message due in the first half of the run, in a queue that no other consumer reads.

    There are none if the work that is ahead of it may last until the end. A backlog's name is empty.
    """
    half = scenario.duration / 2 if scenario.duration else math.inf
    reads = set(consumer.queue)
    own = reads - {queue for each in scenario.consumers.values() if each is not consumer for queue in each.queue}
    backlogs = {name: queue.backlog for name, queue in scenario.queues.items() if name in reads and queue.backlog}
    due = {name: _due(each, half) for name, each in scenario.publishers.items() if reads & set().union(*reached[name])}
    ahead = sum(
        count * (max(work.times) + scenario.rtt + MILLISECOND)
        for source, count in {"": sum(backlogs.values()), **due}.items()
        if (work := consumer.work.of_publisher(source))
    )
    if consumer.start + 10 * scenario.rtt + BAD_LUCK * ahead / consumer.replicas > half:
        return
    if own & backlogs.keys():
        yield ""
    for name, count in due.items():
        is_random = scenario.publishers[name].arrivals == "poisson"
        if count >= (SURELY_ONE if is_random else 1) and all(own & queues for queues in reached[name]):
            yield name


def _due(publisher: PublisherSpec, until: float) -> float:
    """How many messages, of all its replicas."""
    count = math.inf if publisher.count is None else publisher.count
    if publisher.start >= until:
        return 0
    if publisher.rate and (end := min(until, publisher.end or math.inf)) < math.inf:
        count = min(count, messages_between(publisher.rate, publisher.start, int(end)))
    return count * publisher.replicas
