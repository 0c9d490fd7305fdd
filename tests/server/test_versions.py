"""What a client meets on the wire, by the version of RabbitMQ."""

import pytest
from pika import spec

from rabbitsim import Result
from tests.server.raw import GREETING, Raw, method, opening, publish

TIMES_OUT = {"x-queue-type": "quorum", "x-consumer-timeout": 50}


@pytest.mark.parametrize(("running", "release"), [("4.0", "4.0.5"), ("4.3", "4.3.5")], indirect=["running"])
def test_it_passes_for_rabbitmq_and_says_that_it_is_a_simulator(running, release):
    client = Raw(running.port, opened=False)
    client.send(GREETING)
    properties = client.until(spec.Connection.Start).server_properties
    keys = "capabilities cluster_name copyright information platform product version"  # as RabbitMQ 4.0.5 sent them
    assert list(properties) == keys.split()
    assert (properties["product"], properties["version"]) == ("RabbitMQ", release)
    assert "simulator" in properties["information"]


@pytest.mark.parametrize(("running", "least"), [("4.0", 4096), ("4.1", 8192), ("4.3", 8192)], indirect=["running"])
def test_the_least_frame_max(running, least):
    Raw(running.port, frame_max=least)
    client = Raw(running.port, opened=False)
    client.send(*opening(frame_max=least - 1))
    expected = f"NOT_ALLOWED - negotiated frame_max = {least - 1} is lower than the minimum allowed value ({least})"
    assert client.until(spec.Connection.Close).reply_text == expected


@pytest.mark.parametrize("running", ["4.3"], indirect=True)
def test_a_late_consumer_is_cancelled_and_its_cancel_ok_ends_the_subscription(running):
    client = Raw(running.port, capabilities=["consumer_cancel_notify"])
    client.send(spec.Queue.Declare(queue="q", durable=True, arguments=TIMES_OUT), publish("q", b"x"))
    client.send(spec.Basic.Consume(queue="q", consumer_tag="late"))
    assert client.until(spec.Basic.Cancel).consumer_tag == "late"
    client.send(spec.Basic.CancelOk("late"), spec.Queue.Declare(queue="q", passive=True))
    assert client.until(object) == spec.Queue.DeclareOk("q", message_count=1, consumer_count=0)


@pytest.mark.parametrize("running", ["4.3"], indirect=True)
def test_a_late_consumer_that_takes_no_cancels_loses_its_channel(running):
    client = Raw(running.port)
    client.send(spec.Queue.Declare(queue="q", durable=True, arguments=TIMES_OUT), publish("q", b"x"))
    client.send(spec.Basic.Consume(queue="q"))
    assert "delivery acknowledgement on channel 1 timed out" in client.until(spec.Channel.Close).reply_text


@pytest.mark.parametrize("running", ["4.0"], indirect=True)
def test_an_older_broker_knows_no_cancel_ok(running):
    client = Raw(running.port)
    client.send(method(spec.Basic.CancelOk("any")))
    assert client.until(spec.Connection.Close).reply_text == "COMMAND_INVALID - unimplemented method"


@pytest.mark.parametrize("running", ["4.3"], indirect=True)
def test_a_deprecated_feature_is_told_with_its_mend(running):
    client = Raw(running.port)
    client.send(spec.Queue.Declare(queue="hello"))
    assert client.until(spec.Connection.Close).reply_code == 541
    [finding] = Result(running.stop(), "serve").findings
    warning = finding.text
    assert finding.code == "refused-by-version"
    assert "541 INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated" in warning
    assert "durable=True" in warning
    assert any(line.endswith(warning) for line in running.lines)


@pytest.mark.parametrize(
    ("tuning", "asked", "limit"),
    [
        ({"channel_max": 0}, "channel_max = 0 (no limit)", 2047),
        ({"channel_max": 65535}, "channel_max = 65535", 2047),
        ({"frame_max": 0}, "frame_max = 0", 131072),
    ],
)
def test_a_client_may_not_tune_above_the_brokers_limits(running, tuning, asked, limit):
    client = Raw(running.port, opened=False)
    client.send(*opening(**tuning))
    close = client.until(spec.Connection.Close)
    expected = f"NOT_ALLOWED - negotiated {asked} is higher than the maximum allowed value ({limit})"
    assert (close.reply_code, close.reply_text) == (530, expected)
