"""What no recording of 4.3 shows. The expected values follow its source, at the tag v4.3.5."""

from collections import Counter

import pytest

from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.events import Cancel, Close
from rabbitsim.broker.node import Node
from rabbitsim.model.environment import advance_to
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.topology import Policy
from rabbitsim.model.trace import MILLISECOND, SECOND
from tests.broker.helpers import QUORUM, Client

RETRY = {"delayed-retry-type": "all", "delayed-retry-min": 100}


@pytest.fixture
def node():
    return Node()


def declare(client, name="q", **settings):
    arguments = {f"x-{key.replace('_', '-')}": value for key, value in settings.items()}
    client.queue_declare(name, durable=True, arguments=QUORUM | arguments)


def wait(node, milliseconds):
    advance_to(node.env, node.env.now + milliseconds * MILLISECOND)


def delay_after_reject(node, client):
    client.basic_reject(client.basic_get("q")[0].delivery_tag)
    began = node.env.now
    while not node.vhost.queues["q"].ready_count:
        wait(node, 10)
    return (node.env.now - began) // MILLISECOND


def test_a_retry_delay_grows_by_the_minimum_up_to_the_maximum(node, client):
    node.vhost.set_policy(Policy("retry", "", RETRY | {"delayed-retry-max": 250}))
    declare(client)
    client.put("q", "a")
    assert [delay_after_reject(node, client) for _ in range(4)] == [100, 200, 250, 250]


def test_an_operators_higher_minimum_wins_and_then_a_lower_argument(node, client):
    node.vhost.set_policy(Policy("retry", "", RETRY))
    node.vhost.set_policy(Policy("floor", "", {"delayed-retry-min": 500}, operator=True))
    declare(client)
    declare(client, "own", delayed_retry_min=300)
    assert [node.vhost.queues[name].definition.settings["delayed-retry-min"] for name in ("q", "own")] == [500, 300]


def test_a_retry_policy_does_nothing_on_a_classic_queue_and_still_displaces_another(node, client):
    node.vhost.set_policy(Policy("ttl", "", {"message-ttl": 5}))
    node.vhost.set_policy(Policy("retry", "", RETRY, priority=1))
    client.queue_declare("q", durable=True)
    assert node.vhost.queues["q"].definition.settings == {}


@pytest.mark.parametrize("definition", [{"delayed-retry-type": "all"}, RETRY | {"delayed-retry-max": 99}])
def test_a_retry_policy_needs_a_minimum_below_its_maximum(node, definition):
    with pytest.raises(AmqpError, match="delayed-retry-min"):
        node.vhost.set_policy(Policy("retry", "", definition))


def test_a_delayed_message_counts_towards_the_length_limit_and_outlives_a_restart(node, client):
    declare(client, delayed_retry_type="all", delayed_retry_min=1000, max_length=2)
    client.put("q", "a")
    client.basic_nack(client.basic_get("q")[0].delivery_tag)
    client.put("q", "b", "c")
    node.stop()
    wait(node, 2000)
    node.start()
    assert Client(node).drain("q") == "ac"


def test_a_byte_limit_counts_the_two_bytes_of_empty_properties(client):
    declare(client, max_length_bytes=10)
    client.put("q", "12345", "67890")
    assert client.drain("q") == "67890"


def test_a_classic_queue_has_no_consumer_timeout(node, client):
    client.queue_declare("q", durable=True)
    client.put("q", "a")
    client.basic_consume("q")
    advance_to(node.env, 10 * 3600 * SECOND)
    assert client.is_open and len(client.inbox) == 1


def test_each_delivery_has_its_own_deadline(node, client):
    declare(client, consumer_timeout=100)
    client.basic_consume("q")
    for body in "abc":
        client.put("q", body)
        wait(node, 30)
    client.basic_ack(1)
    waiting = []
    for _ in range(3):  # at 120, 150 and 180 ms; b is due at 130 and c at 160
        wait(node, 30)
        waiting.append(node.vhost.queues["q"].ready_count)
    assert waiting == [0, 1, 2]
    assert sum(isinstance(event, Cancel) for event in client.inbox) == 2


def test_a_client_that_cannot_be_cancelled_has_its_channel_closed(node, client):
    declare(client, consumer_timeout=100)
    client.connection.takes_cancels = False
    client.put("q", "a")
    client.basic_consume("q")
    wait(node, 100)
    assert isinstance(client.inbox[-1], Close) and not client.is_open
    assert Client(node).drain("q") == "a"


def test_a_single_active_consumer_that_times_out_gives_way(node, client):
    declare(client, consumer_timeout=100, single_active_consumer=True)
    standby = Client(node)
    client.basic_consume("q")
    standby.basic_consume("q")
    client.put("q", "a")
    wait(node, 100)
    assert [entry.message.body for entry in standby.inbox] == [b"a"]


def test_a_transient_exchange_survives_a_restart_with_its_bindings(node, client):
    client.exchange_declare("x", "fanout", durable=False)
    declare(client)
    client.queue_bind("q", "x")
    node.stop()
    node.start()
    assert Client(node).basic_publish(Message("x", "")).queues == ("q",)


def shards(client, kind, weights, **arguments):
    client.exchange_declare("x", kind, arguments=arguments)
    for name, weight in weights.items():
        client.queue_declare(name, durable=True)
        client.queue_bind(name, "x", str(weight))


def spread(node):
    return [node.vhost.router.route(Message("x", f"order.{n}")).queues for n in range(6000)]


@pytest.mark.parametrize(
    ("kind", "shares"), [("x-consistent-hash", [1000, 2000, 3000]), ("x-modulus-hash", [2000, 2000, 2000])]
)
def test_a_key_goes_to_one_queue_and_the_shares_follow_the_weights(node, client, kind, shares):
    shards(client, kind, {"a": 1, "b": 2, "c": 3})
    first = spread(node)
    assert [Counter(first)[(name,)] for name in "abc"] == pytest.approx(shares, rel=0.1)
    node.vhost.router.changed("x")  # so that no route is remembered
    assert spread(node) == first


def test_a_new_queue_takes_its_share_from_a_consistent_hash_and_no_other_key_moves(node, client):
    shards(client, "x-consistent-hash", dict.fromkeys("abcd", 5))
    before = spread(node)
    shards(client, "x-consistent-hash", {"e": 5})
    moved = [new for old, new in zip(before, spread(node), strict=True) if new != old]
    assert set(moved) == {("e",)}
    assert len(moved) == pytest.approx(6000 / 5, rel=0.1)


@pytest.mark.parametrize(
    ("argument", "properties"),
    [
        ({"hash-header": "user"}, lambda n: BasicProperties(headers={"user": n})),
        ({"hash-property": "message_id"}, lambda n: BasicProperties(message_id=str(n))),
    ],
)
def test_a_consistent_hash_can_go_by_a_header_or_a_property(client, argument, properties):
    shards(client, "x-consistent-hash", {"a": 1, "b": 1}, **argument)
    reached = [{client.basic_publish(Message("x", key, b"", properties(n))).queues for key in "klm"} for n in range(20)]
    assert all(len(queues) == 1 for queues in reached)
    assert set.union(*reached) == {("a",), ("b",)}
