"""Restarts, alarms and the consumer timeout, as observed on RabbitMQ 4.0.5."""

import pytest

from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.events import Blocked, Close
from rabbitsim.model.environment import advance_to
from rabbitsim.model.trace import SECOND
from tests.broker.helpers import QUORUM, STREAM, Client, books


def restarted(node):
    node.stop()
    node.start()
    return Client(node)


def put_each_mode(client):
    for body, mode in zip("abcd", (2, 1, None, 2), strict=True):
        client.put("q", body, delivery_mode=mode)


@pytest.mark.parametrize(("kind", "left"), [({}, "ad"), (QUORUM, "abcd")])
def test_what_survives_in_a_durable_queue(node, client, kind, left):
    client.queue_declare("q", durable=True, arguments=kind)
    put_each_mode(client)
    assert restarted(node).drain("q") == left
    assert books(node.trace, "q") == (0, 0)


def test_a_stream_keeps_everything(node, client):
    client.queue_declare("q", durable=True, arguments=STREAM)
    put_each_mode(client)
    reader = restarted(node)
    reader.basic_qos(prefetch_count=9)
    reader.basic_consume("q", arguments={"x-stream-offset": "first"})
    assert b"".join(entry.message.body for entry in reader.inbox) == b"abcd"


def test_a_transient_queue_is_gone_with_its_persistent_messages(node, client):
    client.queue_declare("q")
    put_each_mode(client)
    with pytest.raises(AmqpError, match="404"):
        restarted(node).basic_get("q")


@pytest.mark.parametrize(("kind", "headers"), [({}, None), (QUORUM, {"x-delivery-count": 1})])
def test_only_unacked_messages_come_back_redelivered_and_first(node, client, kind, headers):
    client.queue_declare("q", durable=True, arguments=kind)
    client.put("q", *"ab", delivery_mode=2)
    client.basic_get("q")
    seen = [(e.message.body, e.redelivered, e.properties.headers) for e in restarted(node).entries("q")]
    assert seen == [(b"a", True, headers), (b"b", False, None)]


def test_only_a_durable_exchange_keeps_its_bindings(node, client):
    client.queue_declare("q", durable=True)
    for name in ("durable", "transient"):
        client.exchange_declare(name, durable=name == "durable")
        client.queue_bind("q", name)
    client = restarted(node)
    assert "transient" not in node.vhost.exchanges
    client.exchange_declare("transient")
    client.put("q", "d", exchange="durable")
    client.put("q", "t", exchange="transient")
    assert client.drain("q") == "d"


@pytest.mark.parametrize("resource", ["memory", "disk"])
def test_an_alarm_blocks_a_connection_only_when_it_publishes(node, client, resource):
    reader = Client(node, "reader")
    node.raise_alarm(resource)
    assert not client.connection.may_publish()
    node.clear_alarm(resource)
    assert client.connection.may_publish()
    assert (client.inbox, reader.inbox) == ([Blocked(resource), Blocked(None)], [])


@pytest.mark.parametrize("kind", [{}, QUORUM])
@pytest.mark.parametrize("by_argument", [False, True])
def test_a_timeout_of_five_seconds_closes_the_channel_after_a_minute(node, client, kind, by_argument):
    if not by_argument:
        node.consumer_timeout = 5 * SECOND
    client.queue_declare("q", durable=True, arguments={**kind, "x-consumer-timeout": 5000} if by_argument else kind)
    client.queue_declare("other")
    client.basic_consume("q")
    client.basic_consume("other")
    client.put("q", "a")
    advance_to(node.env, 59 * SECOND)
    assert client.is_open
    advance_to(node.env, 60 * SECOND)
    closed = client.inbox[-1]
    assert isinstance(closed, Close)
    assert closed.error.reply_text.startswith("PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out")
    assert (client.is_open, client.connection.is_open) == (False, True)
    witness = Client(node)
    assert witness.queue_declare("other", passive=True).consumer_count == 0
    assert [entry.redelivered for entry in witness.entries("q")] == [True]


def test_a_long_reply_text_is_cut_to_what_amqp_can_carry(client):
    with pytest.raises(AmqpError) as refusal:
        client.basic_get("é" * 125)
    assert len(refusal.value.reply_text.encode()) <= 255
    assert refusal.value.reply_text.endswith("é...")
