"""`rabbitsim.Broker`, used as pika's tutorials use a real one."""

import pika
import pytest

import rabbitsim


@pytest.fixture
def broker():
    return rabbitsim.Broker()


@pytest.fixture
def channel(broker):
    opened = broker.connect().channel()
    opened.queue_declare("q", durable=True)
    return opened


def test_rpc_with_callbacks_and_pikas_own_properties(broker, channel):
    def serve(server, method, properties, body):
        answer = pika.BasicProperties(correlation_id=properties.correlation_id)
        server.basic_publish(exchange="", routing_key=properties.reply_to, properties=answer, body=body.upper())
        server.basic_ack(delivery_tag=method.delivery_tag)

    channel.basic_consume(queue="q", on_message_callback=serve)
    client = broker.connect().channel()
    replies = client.queue_declare(queue="", exclusive=True).method.queue
    client.basic_consume(replies, auto_ack=True)
    client.basic_publish("", "q", "hi", pika.BasicProperties(reply_to=replies, correlation_id="7"))
    [(_, properties, body)] = client.deliveries
    assert (properties.correlation_id, body) == ("7", b"HI")
    assert broker.result().summary["queues"]["q"]["acked"] == 1


def test_advance_includes_what_falls_due_at_its_end(broker, channel):
    channel.basic_publish("", "q", "m", {"expiration": "5000"})
    broker.advance(4.999)
    before = broker.result()
    broker.advance(0.001)
    assert (before.summary["lost"], broker.result().summary["lost"], broker.now) == ({}, {"expired": 1}, 5)
    assert channel.basic_get("q") == (None, None, None)


def test_a_refusal_closes_the_channel_and_reads_well(channel):
    with pytest.raises(rabbitsim.AmqpError) as raised:
        channel.queue_declare("q", durable=False)
    [shown] = raised.value._render_traceback_()
    assert (raised.value.reply_code, channel.is_open, "inequivalent arg 'durable'" in shown) == (406, False, True)
    with pytest.raises(rabbitsim.BrokerError, match=r"closed.*406"):
        channel.basic_publish("", "q", "m")


def test_returns_and_nacks_reach_the_publisher_as_in_pika(channel):
    returned = []
    channel.add_on_return_callback(lambda _, method, __, body: returned.append((method.reply_code, body)))
    channel.basic_publish("", "nobody", "m", mandatory=True)
    assert returned == [(312, b"m")]
    channel.queue_declare("full", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    channel.confirm_delivery()
    with pytest.raises(rabbitsim.UnroutableError):
        channel.basic_publish("", "nobody", "m", mandatory=True)
    with pytest.raises(rabbitsim.NackError):
        channel.basic_publish("", "full", "m")


def test_a_restart_closes_connections_and_keeps_what_is_persistent(broker, channel):
    channel.basic_publish("", "q", "gone")
    channel.basic_publish("", "q", "kept", pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent))
    broker.restart()
    method, _, body = broker.connect().channel().basic_get("q")
    assert (channel.is_open, body, method.message_count) == (False, b"kept", 0)
    assert "the broker went down" in broker.result().explain(1)


def test_a_callback_that_requeues_forever_is_stopped(channel):
    channel.basic_consume("q", lambda own, method, *_: own.basic_nack(method.delivery_tag))
    with pytest.raises(rabbitsim.BrokerError, match=r"message 1 .*requeue=False"):
        channel.basic_publish("", "q", "poison")


def test_what_is_not_modelled_is_reported(channel):
    with pytest.warns(UserWarning, match="not modelled"):
        channel.queue_declare("lazy", arguments={"x-queue-mode": "lazy"})


def test_a_callback_that_publishes_to_its_own_queue_is_stopped(channel, monkeypatch):
    monkeypatch.setattr("rabbitsim.api.broker.MOST_OFFSPRING", 100)
    channel.basic_consume("q", lambda own, *_: own.basic_publish("", "q", "again"), auto_ack=True)
    with pytest.raises(rabbitsim.BrokerError, match="without time passing"):
        channel.basic_publish("", "q", "first")


def test_what_arrives_after_stop_consuming_goes_back(broker, channel):
    def once(own, method, *_):
        own.basic_ack(method.delivery_tag)
        own.stop_consuming()

    for body in "abc":
        channel.basic_publish("", "q", body)
    channel.basic_consume("q", once)
    assert broker.waiting("q") == ["b", "c"]


def test_consume_as_a_generator(broker, channel):
    for body in "ab":
        channel.basic_publish("", "q", body, {"headers": {"n": 1}})
    _, properties, body = next(channel.consume("q"))
    properties.headers["n"] = 2
    channel.cancel()
    assert (body, broker.waiting("q")) == (b"a", ["b"])
    assert channel.basic_get("q")[1].headers == {"n": 1}
    assert (next(channel.consume("q", inactivity_timeout=3)), broker.now) == ((None, None, None), 3)


def test_the_picture_of_a_priority_queue_shows_what_leaves_first(broker, channel):
    channel.queue_declare("p", arguments={"x-max-priority": 5})
    for body, priority in (("a", 1), ("b", 5), ("c", 3)):
        channel.basic_publish("", "p", body, {"priority": priority})
    channel.basic_get("p")
    [queue] = (node for node in broker.diagram().layout.nodes if node.members == ("p",))
    assert [tuple(cell) for cell in queue.cells[:3]] == [("unacked", "b"), ("ready", "c"), ("ready", "a")]
