"""The numbers of what real clients did."""

import pytest

from rabbitsim.api.result import Result


@pytest.fixture
def channel(running):
    opened = running.connect("app").channel()
    opened.queue_declare("q", durable=True)
    return opened


def summary(running, channel):
    channel.connection.close()
    return Result(running.stop(), "serve").summary


def test_messages_fetched_together_count_as_unacked(running, channel):
    for _ in range(5):
        channel.basic_publish("", "q", "m")
    for _ in range(5):
        channel.basic_get("q")
    channel.basic_ack(multiple=True)
    assert summary(running, channel)["consumers"]["app"]["max_unacked"] == 5


def test_messages_published_before_the_consumer_count_as_ready(running, channel):
    for _ in range(10):
        channel.basic_publish("", "q", "m")
    next(channel.consume("q", auto_ack=True))
    assert summary(running, channel)["queues"]["q"]["max_ready"] == 10


def test_a_publish_that_is_rolled_back_is_lost_and_not_unfinished(running, channel):
    channel.tx_select()
    channel.basic_publish("", "q", "m")
    channel.tx_rollback()
    counts = summary(running, channel)
    assert (sum(counts["lost"].values()), counts["unfinished"]) == (1, 0)
