"""`Broker` refuses what pika refuses, in one line, and takes what pika takes. The verdicts are those of pika 1.5."""

import inspect
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pika
import pytest
from pika import exceptions

import rabbitsim
from rabbitsim.api.blocking.fields import PROPERTIES


def publish(**properties):
    return lambda channel: channel.basic_publish("", "q", "m", pika.BasicProperties(**properties))


def looped():
    table = {}
    table["again"] = table
    return table


SLIPS = [
    (lambda c: c.basic_publish("", ["a", "b"], "m"), TypeError, "routing_key must be a str, not the list"),
    (lambda c: c.basic_publish("", None, "m"), TypeError, "routing_key must be a str, not None"),
    (lambda c: c.basic_publish("", "q", 5), TypeError, "body must be a str or bytes, not the int 5"),
    (lambda c: c.basic_publish("", "q", {"a": 1}), TypeError, "json.dumps"),
    (lambda c: c.basic_publish("", "q", "\ud800"), ValueError, "UTF-8"),
    (lambda c: c.basic_publish("", "q", "m", "persistent"), TypeError, "properties must be BasicProperties"),
    (lambda c: c.basic_publish("", "q", "m", pika.BasicProperties), TypeError, "properties must be BasicProperties"),
    (lambda c: c.basic_publish("", "q", "m", {"replyto": "r"}), TypeError, "Did you mean 'reply_to'"),
    (lambda c: c.basic_publish("", "q", "m", correlation_id="7"), TypeError, "BasicProperties(correlation_id="),
    (lambda c: c.basic_publish("", key="q", body="m"), TypeError, "no argument 'key'"),
    (lambda c: c.basic_publish("q", "m"), TypeError, "It takes exchange, routing_key, body"),
    (lambda c: c.basic_publish("", "é" * 128, "m"), exceptions.ShortStringTooLong, "256 bytes"),
    (lambda c: c.queue_declare("x" * 256, durable=True), ValueError, "256 bytes"),
    (lambda c: c.queue_declare(b"r", durable=True), TypeError, "queue must be a str"),
    (lambda c: c.queue_declare("r", durable=True, arguments="x-max-length"), TypeError, "arguments must be a dict"),
    (lambda c: c.queue_declare("r", durabel=True), TypeError, "Did you mean 'durable'"),
    (lambda c: c.queue_bind("q", "amq.direct", ["a", "b"]), TypeError, "one call for each"),
    (lambda c: c.exchange_bind("amq.direct", "amq.topic", None), TypeError, "routing_key"),
    (lambda c: c.basic_qos(prefetch_count=70000), ValueError, "from 0 to 65,535"),
    (lambda c: c.basic_qos(prefetch_count="1"), TypeError, "must be an int"),
    (lambda c: c.basic_ack(None), TypeError, "delivery_tag"),
    (lambda c: c.basic_consume("q", True), TypeError, "must be a function"),
    (lambda c: c.close("bye"), TypeError, "reply_code"),
    (lambda c: c.connection.sleep("1"), TypeError, "number of seconds"),
    (lambda c: c.broker.restart(-1), ValueError, "at least 0"),
    (lambda c: c.broker.set_policy("p", ".*", "max-length"), TypeError, "definition must be a dict"),
    (publish(expiration=5000), TypeError, 'such as "5000"'),
    (publish(priority=256), ValueError, "from 0 to 255"),
    (publish(timestamp=1.5), TypeError, "timestamp must be an int"),
    (publish(headers={1: "a"}), TypeError, "a key of properties.headers"),
    (publish(headers={"a": [{1, 2}]}), exceptions.UnsupportedAMQPFieldException, "headers['a'][0]"),
    (publish(headers={"a": (1, 2)}), TypeError, "not the tuple"),
    (publish(headers={"a": 2**63}), exceptions.UnencodableLongError, "headers['a']"),
    (publish(headers={"a": float("nan")}), ValueError, "finite"),
    (publish(headers={"a": Decimal("3.0000000001")}), ValueError, "32 bits"),
    (publish(headers={"a": datetime(1969, 1, 1)}), ValueError, "1970"),
    (publish(headers=looped()), ValueError, "contains itself"),
    *((publish(**{name: object()}), TypeError, f"properties.{name} must be") for name in PROPERTIES),
]


@pytest.mark.parametrize(("slip", "kind", "words"), SLIPS, ids=[words for *_, words in SLIPS])
def test_a_slip_is_one_line_and_changes_nothing(broker, channel, slip, kind, words):
    rows = len(broker.node.trace.times)
    with pytest.raises(kind) as raised:
        slip(channel)
    [shown] = raised.value._render_traceback_()
    assert words in shown
    assert shown.startswith(("TypeError: ", "ValueError: ")) and "\n" not in shown
    assert (channel.is_open, len(broker.node.trace.times)) == (True, rows)


def test_every_method_that_pika_has_too_is_checked(channel):
    for ours, theirs in (
        (channel, pika.adapters.blocking_connection.BlockingChannel),
        (channel.connection, pika.BlockingConnection),
    ):
        for name, _ in inspect.getmembers(theirs, inspect.isfunction):
            if not name.startswith("_") and hasattr(ours, name):
                with pytest.raises(TypeError, match=f"^{name}: there is no argument 'zzz'"):
                    getattr(ours, name)(zzz=1)


def test_what_pika_takes_arrives_as_from_rabbitmq(channel):
    channel.exchange_declare("x", pika.exchange_type.ExchangeType.topic, durable="yes", arguments=[])
    channel.queue_bind("q", "x", b"k")
    channel.queue_bind("q", "x", None)
    headers = {b"k": b"v", "e": pika.DeliveryMode.Persistent, "d": datetime(2020, 1, 1, 1, 1, 1, 5), "n": None}
    sent = pika.BasicProperties(priority=True, correlation_id=b"\xff", message_id=b"a", headers=headers)
    channel.basic_publish(b"x", b"k", b"", sent)
    method, arrived, _ = channel.basic_get("q")
    assert (method.exchange, method.routing_key) == ("x", "k")
    assert (arrived.priority, arrived.correlation_id, arrived.message_id) == (1, b"\xff", "a")
    assert arrived.headers == {"k": b"v", "e": 2, "d": datetime(2020, 1, 1, 1, 1, 1, tzinfo=UTC), "n": None}
    channel.queue_unbind("q", b"x", b"k")
    channel.exchange_delete(b"x")
    channel.basic_cancel(None)


def test_a_dead_letter_can_be_published_again_with_its_properties(channel):
    channel.queue_declare("first", durable=True, arguments={"x-dead-letter-exchange": "amq.fanout"})
    channel.queue_bind("q", "amq.fanout")
    channel.basic_publish("", "first", "m", {"expiration": "0"})
    _, properties, body = channel.basic_get("q", auto_ack=True)
    channel.basic_publish("", "q", body, properties)
    assert channel.basic_get("q")[1].headers["x-death"] == properties.headers["x-death"]


def test_a_callback_with_the_wrong_parameters_is_told_the_right_ones(channel):
    channel.basic_consume("q", lambda body: None)
    with pytest.raises(TypeError, match=r"must take \(channel, method, properties, body\)"):
        channel.basic_publish("", "q", "m")


def test_a_type_error_inside_a_callback_is_left_alone(channel):
    channel.basic_consume("q", partial(lambda extra, *_: extra + "", 1))
    with pytest.raises(TypeError) as raised:
        channel.basic_publish("", "q", "m")
    assert type(raised.value) is TypeError


def test_a_tag_in_use_is_refused_by_the_client(channel):
    channel.basic_consume("q", consumer_tag="t")
    with pytest.raises(exceptions.DuplicateConsumerTag):
        channel.basic_consume("q", consumer_tag="t")
    assert channel.consumer_tags == ["t"]


def test_pikas_except_clauses_catch_a_refusal(broker, channel):
    with pytest.raises(exceptions.ChannelClosedByBroker) as raised:
        channel.basic_get("missing")
    assert isinstance(raised.value, rabbitsim.AmqpError)
    assert (raised.value.reply_code, raised.value.reply_text[:9]) == (404, "NOT_FOUND")
    with pytest.raises(exceptions.ConnectionClosedByBroker, match="540"):
        broker.connect().channel().basic_recover()


def test_a_connection_has_2047_channels(broker):
    connection = broker.connect()
    channels = [connection.channel() for _ in range(2047)]
    with pytest.raises(exceptions.NoFreeChannels):
        connection.channel()
    channels[4].close()
    assert connection.channel().channel_number == 5


def test_a_program_may_change_the_properties_of_a_delivery_but_not_the_queues_copy(channel):
    channel.queue_declare("own", durable=True)
    channel.basic_publish("", "own", "m", sent := rabbitsim.BasicProperties(headers={"n": 1}))
    sent.headers = {"n": 2}
    method, properties, _ = channel.basic_get("own")
    properties.headers["n"] += 10
    properties.headers, properties.priority = {"retries": properties.headers["n"]}, 3
    assert properties.headers == {"retries": 11}
    channel.basic_nack(method.delivery_tag)
    assert channel.basic_get("own")[1] == rabbitsim.BasicProperties(headers={"n": 1})
