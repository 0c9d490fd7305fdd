"""Precedence and applicability as observed on RabbitMQ 4.0.5."""

from collections import Counter

import pytest

from rabbitsim.broker.errors import AmqpError
from rabbitsim.errors import InputError
from rabbitsim.model import patterns
from rabbitsim.model.environment import advance_to
from rabbitsim.model.topology import Policy, Queue
from rabbitsim.model.trace import MILLISECOND
from tests.broker.helpers import QUORUM, STREAM


def apply(node, definition, name="p", pattern="^q", **options):
    node.vhost.set_policy(Policy(name, pattern, definition, **options))


@pytest.mark.parametrize(("argument", "policy", "operator"), [(2, 3, 4), (3, 2, 4), (4, 3, 2)])
def test_the_lowest_length_limit_wins(node, client, argument, policy, operator):
    apply(node, {"max-length": policy})
    apply(node, {"max-length": operator}, operator=True)
    client.queue_declare("q", arguments={"x-max-length": argument})
    client.put("q", *"abcde")
    assert client.drain("q") == "de"


@pytest.mark.parametrize(("argument", "policy"), [(100, 500), (500, 100)])
def test_the_lower_ttl_wins(node, client, argument, policy):
    apply(node, {"message-ttl": policy})
    client.queue_declare("q", arguments={"x-message-ttl": argument})
    client.put("q", "a")
    advance_to(node.env, 99 * MILLISECOND)
    assert client.queue_declare("q", passive=True).message_count == 1
    advance_to(node.env, 101 * MILLISECOND)
    assert client.queue_declare("q", passive=True).message_count == 0


@pytest.mark.parametrize(("argument", "policy"), [(1, -1), (-1, 1)])
def test_a_delivery_limit_beats_none(node, client, argument, policy):
    apply(node, {"delivery-limit": policy})
    client.queue_declare("q", durable=True, arguments={**QUORUM, "x-delivery-limit": argument})
    client.put("q", "a")
    for _ in range(2):
        client.basic_nack(client.basic_get("q")[0].delivery_tag)
    assert client.drain("q") == ""


def test_the_argument_names_the_dead_letter_exchange(node, client):
    for name in ("direct", "fanout"):
        client.queue_declare(name)
        client.queue_bind(name, f"amq.{name}", "q")
    apply(node, {"dead-letter-exchange": "amq.fanout", "max-length": 0})
    client.queue_declare("q", arguments={"x-dead-letter-exchange": "amq.direct"})
    client.put("q", "a")
    assert (client.drain("direct"), client.drain("fanout")) == ("a", "")


@pytest.mark.parametrize("operator", [False, True])
@pytest.mark.parametrize(("kind", "left"), [({}, "d"), (QUORUM, "ab")])
def test_overflow_follows_the_argument_except_on_a_quorum_queue(node, client, kind, left, operator):
    apply(node, {"overflow": "reject-publish"}, operator=operator)
    client.queue_declare("q", durable=True, arguments={**kind, "x-max-length": 1, "x-overflow": "drop-head"})
    client.put("q", *"abcd")
    assert client.drain("q") == left


def test_an_operator_policy_beats_a_policy(node, client):
    apply(node, {"overflow": "drop-head", "max-length": 1})
    apply(node, {"overflow": "reject-publish"}, operator=True)
    client.queue_declare("q")
    client.put("q", *"abc")
    assert client.drain("q") == "a"


def test_only_the_policy_with_the_higher_priority_applies(node, client):
    apply(node, {"max-length": 3}, "high", priority=2)
    apply(node, {"max-length": 1, "message-ttl": 0}, "low", priority=1)
    client.queue_declare("q")
    client.put("q", *"abcd")
    assert client.drain("q") == "bcd"


def test_a_new_length_limit_drops_the_oldest_at_once_and_can_be_lifted(node, client):
    client.queue_declare("q")
    client.put("q", *"abcd")
    apply(node, {"max-length": 2})
    node.vhost.clear_policy("p")
    client.put("q", "e")
    assert client.drain("q") == "cde"


@pytest.mark.parametrize(("kind", "left"), [({}, "bc"), (QUORUM, "c")])
def test_one_key_that_a_queue_type_lacks_rules_the_policy_out(node, client, kind, left):
    apply(node, {"max-length": 1, "delivery-limit": 5}, "high", priority=5)
    apply(node, {"max-length": 2}, "low")
    client.queue_declare("q", durable=True, arguments=kind)
    client.put("q", *"abc")
    assert client.drain("q") == left
    assert any("'high'" in each.text for each in node.findings) == (not kind)


def test_apply_to_picks_the_kind(node, client):
    apply(node, {"max-length": 1}, apply_to="quorum_queues")
    apply(node, {"alternate-exchange": "amq.fanout"}, "alternate", apply_to="exchanges")
    client.exchange_declare("qx")
    client.queue_declare("q")
    client.queue_bind("q", "amq.fanout")
    client.put("any", *"ab", exchange="qx")
    assert client.drain("q") == "ab"


@pytest.mark.parametrize(
    "policy",
    [
        Policy("p", "(", {"max-length": 1}),
        Policy("p", "", {}),
        Policy("p", "", {"max-length": "1"}),
        Policy("p", "", {"expires": 0}),
        Policy("p", "", {"overflow": "spill"}),
        Policy("p", "", {"max-priority": 5}),
        Policy("p", "", {"max-length": 1}, apply_to="channels"),
        Policy("p", "", {"dead-letter-exchange": "x"}, operator=True),
    ],
)
def test_an_invalid_policy_is_refused(node, policy):
    with pytest.raises(AmqpError):
        node.vhost.set_policy(policy)
    assert not list(node.vhost.policies)


def test_what_is_not_modelled_is_reported(node, client):
    client.queue_declare("plain", arguments={"x-max-length": 5, "x-queue-type": "classic"})
    client.basic_consume("plain", arguments={"x-priority": 1})
    assert not node.findings
    client.queue_declare("log", durable=True, arguments={**STREAM, "x-max-age": "1h"})
    client.exchange_declare("x", arguments={"hash-header": "id"})
    client.basic_consume("plain", arguments={"x-cancel-on-ha-failover": True})
    apply(node, {"federation-upstream-set": "all"}, pattern="^x$")
    apply(node, {"queue-mode": "lazy"}, "lazy", pattern="plain")
    keys = ["max-age", "hash-header", "x-cancel-on-ha-failover", "federation-upstream-set", "queue-mode"]
    assert [each.text.split("'")[1] for each in node.findings] == keys


def matches(node, pattern, name):
    apply(node, {"max-length": 1}, pattern=pattern)
    return "max-length" in node.vhost.declare_queue(Queue(name)).definition.settings


@pytest.mark.parametrize(
    ("pattern", "name", "on_rabbitmq"),
    [
        ("^q[[:digit:]]$", "q1", True),
        (r"^\Qa.b\E$", "a.b", True),
        (r"^(?<n>a)\k<n>$", "aa", True),
        (r"^a\z", "a", True),
        ("a(?i)b", "aB", True),
        (r"[\w-.]+$", "a-b", True),
        (r"^[a-z\d-_]+$", "a-b", True),
        ("^заказ", "заказы", True),
        (r"^\w+$", "заказ", False),
        ("^..$", "é", True),
        ("(*UTF8)^.$", "é", True),
        ("(?i)^É", "é", False),
        (r"^([a-z]+\.?)+$", "orderprocessingservicepaym-dlq", False),
        (r"^([a-z]+\.?)+$|dlq", "orderprocessingservi-dlq", True),
        (r"^([a-z]+\.?)+$|dlq", "orderprocessingservicepaym-dlq", False),  # it gives up before the second branch
    ],
)
def test_a_pattern_is_read_as_rabbitmq_reads_it(node, pattern, name, on_rabbitmq):
    assert matches(node, pattern, name) == on_rabbitmq


def test_a_pattern_that_is_slow_on_many_names_is_refused_and_changes_nothing(node):
    for number in range(500):
        node.vhost.declare_queue(Queue(f"orderprocessingservicepayments-{number}"))
    with pytest.raises(InputError, match="policy 'p' backtracks"):
        apply(node, {"max-length": 1}, pattern=r"^([a-z]+\.?)+$")
    assert not list(node.vhost.policies)
    assert matches(node, "^[a-z.]+$", "orders")


def test_steps_count_at_every_position_of_a_name(node):
    apply(node, {"max-length": 1}, pattern="[a-z]?" * 11 + r"\d\D")
    with pytest.raises(InputError, match="policy 'p' backtracks"):
        for number in range(500):
            node.vhost.declare_queue(Queue(f"{'a' * 240}-{number}"))


def test_ordinary_wildcards_are_never_too_slow(node):
    apply(node, {"max-length": 1}, pattern=r".*\..*\.dlq$")
    names = [
        f"company.billing.invoices.europe.{number}.{end}" for number in range(1000) for end in ("dlq", "dlq.quiet")
    ]
    limited = [name for name in names if node.vhost.declare_queue(Queue(name)).definition.settings]
    assert limited == names[::2]


def test_each_pattern_meets_each_name_once(node, monkeypatch):
    searches, search = Counter(), patterns.search
    monkeypatch.setattr(patterns, "search", lambda *pair: searches.update([pair]) or search(*pair))
    node.vhost.declare_queue(Queue("q519"))
    for number in range(520):
        apply(node, {"max-length": number}, f"p{number}", f"^q{number}$")
    node.vhost.declare_queue(Queue("q7"))
    assert [queue.definition.settings["max-length"] for queue in node.vhost.queues.values()] == [519, 7]
    assert set(searches.values()) == {1}


def test_a_replaced_policy_lets_go_of_what_it_matched(node, client):
    for name in ("q", "r", "deleted"):
        client.queue_declare(name)
    apply(node, {"max-length": 1}, pattern="q|deleted")
    client.queue_delete("deleted")
    apply(node, {"max-length": 2}, pattern="r")
    assert [queue.definition.settings for queue in node.vhost.queues.values()] == [{}, {"max-length": 2}]


@pytest.mark.parametrize("key", ["ha-mode", "x-max-length", "queue-mode"])
def test_a_bad_key_with_no_effect_here_is_a_warning(node, key):
    apply(node, {key: "all"})
    [warning] = [each.text for each in node.findings]
    assert f"would refuse policy 'p' for its '{key}'" in warning


@pytest.mark.parametrize("kind", [{}, QUORUM])
@pytest.mark.parametrize("before", [10, 500])
def test_a_message_that_a_new_length_limit_brings_to_the_head_expires(node, client, kind, before):
    """RabbitMQ looks for expired messages after each change of policy, and sets its timer by the new head."""
    client.queue_declare("q", durable=True, arguments=kind)
    client.put("q", "a")
    client.put("q", "b", expiration="100")
    advance_to(node.env, before * MILLISECOND)
    apply(node, {"max-length": 1})
    advance_to(node.env, 600 * MILLISECOND)
    assert node.vhost.queues["q"].counts()[0] == 0
