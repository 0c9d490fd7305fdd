"""`rabbitsim.Broker`, used as pika's tutorials use a real one."""

import pika
import pytest

import rabbitsim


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
        channel.queue_declare("q", durable=True, auto_delete=True)
    [shown] = raised.value._render_traceback_()
    assert (raised.value.reply_code, channel.is_open, "inequivalent arg" in shown) == (406, False, True)
    with pytest.raises(rabbitsim.BrokerError, match=r"closed.*406"):
        channel.basic_publish("", "q", "m")


def test_returns_and_nacks_reach_the_publisher_as_in_pika(channel):
    returned = []
    channel.add_on_return_callback(lambda _, method, __, body: returned.append((method.reply_code, body)))
    channel.basic_publish("", "nobody", "m", mandatory=True)
    assert returned == [(312, b"m")]
    channel.queue_declare("full", durable=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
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
        channel.queue_declare("lazy", durable=True, arguments={"x-queue-mode": "lazy"})


@pytest.mark.parametrize(
    ("method", "typed", "meant"),
    [
        ("queue_declare", "x-delivery-limt", "x-delivery-limit"),
        ("queue_declare", "x-expirs", "x-expires"),
        ("queue_declare", "message-ttl", "x-message-ttl"),
        ("exchange_declare", "x-alternate-exchange", "alternate-exchange"),
        ("basic_consume", "x-priorty", "x-priority"),
    ],
)
def test_a_misspelt_argument_is_told_what_was_meant(channel, method, typed, meant):
    target = {"queue": "q"} if method == "basic_consume" else {method.partition("_")[0]: "new", "durable": True}
    with pytest.warns(UserWarning, match=f"'{typed}', and ignores it. Did you mean '{meant}'") as told:
        getattr(channel, method)(**target, arguments={typed: 5})
    assert len(told) == 1


def test_a_misspelt_key_of_a_policy_is_told_what_was_meant():
    broker = rabbitsim.Broker({"queues": {"q": {}}})
    with pytest.warns(UserWarning, match="Did you mean 'max-length'") as told:
        broker.set_policy("cap", "", {"max-lenght": 5})
    assert len(told) == 1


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
    channel.queue_declare("p", durable=True, arguments={"x-max-priority": 5})
    for body, priority in (("a", 1), ("b", 5), ("c", 3)):
        channel.basic_publish("", "p", body, {"priority": priority})
    channel.basic_get("p")
    [queue] = (node for node in broker.diagram().layout.nodes if node.members == ("p",))
    assert [tuple(cell) for cell in queue.cells[:3]] == [("unacked", "b"), ("ready", "c"), ("ready", "a")]


def test_a_warning_points_at_the_users_line(channel):
    channel.basic_consume("q", lambda own, *_: own.basic_consume("q", arguments={"x-one": 1}), auto_ack=True)
    with pytest.warns(UserWarning) as caught:
        channel.basic_publish("", "q", "m")
        channel.queue_declare("r", durable=True, arguments={"x-queue-mode": "lazy"})
        next(channel.consume("r", arguments={"x-two": 1}), None)
    assert [each.filename for each in caught] == [__file__] * 3


def test_an_error_of_a_publish_holds_the_messages_that_came_back(channel):
    channel.queue_declare("full", durable=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    channel.confirm_delivery()
    with pytest.raises(pika.exceptions.UnroutableError) as raised:
        channel.basic_publish("", "nobody", "m", {"message_id": "1"}, mandatory=True)
    [back] = raised.value.messages
    assert (back.method.reply_code, back.method.routing_key) == (312, "nobody")
    assert (back.properties.message_id, back.body) == ("1", b"m")
    with pytest.raises(pika.exceptions.NackError) as raised:
        channel.basic_publish("", "full", "m")
    assert raised.value.messages == []


def test_a_cancel_callback_gets_a_frame(channel):
    frames, tag = [], channel.basic_consume("q")
    channel.add_on_cancel_callback(frames.append)
    channel.queue_delete("q")
    assert [frame.method.consumer_tag for frame in frames] == [tag]


def test_closing_twice_and_use_after_close_are_refused(channel):
    connection = channel.connection
    with connection, channel:
        channel.close(200, "done")
        for call in (channel.close, channel.start_consuming, channel.basic_ack, lambda: next(channel.consume("q"))):
            with pytest.raises(pika.exceptions.ChannelWrongStateError):
                call()
        channel.stop_consuming()
        connection.close(reply_code=200, reply_text="done")
    for call in (connection.close, connection.channel, connection.process_data_events):
        with pytest.raises(pika.exceptions.ConnectionWrongStateError):
            call()
