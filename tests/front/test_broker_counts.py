"""The numbers and pictures of what was done on a `Broker`."""


def publish(channel, count):
    for number in range(count):
        channel.basic_publish("", "q", str(number))


def test_messages_fetched_at_one_instant_count_as_unacked(broker, channel):
    publish(channel, 5)
    for _ in range(5):
        channel.basic_get("q")
    channel.basic_ack(multiple=True)
    assert broker.result().summary["consumers"]["consumer"]["max_unacked"] == 5


def test_messages_published_before_the_consumer_count_as_ready(broker, channel):
    publish(channel, 10)
    channel.basic_consume("q", auto_ack=True)
    assert broker.result().summary["queues"]["q"]["max_ready"] == 10


def test_a_publish_that_is_rolled_back_is_lost_and_not_unfinished(broker, channel):
    channel.tx_select()
    publish(channel, 1)
    channel.tx_rollback()
    summary = broker.result().summary
    assert (sum(summary["lost"].values()), summary["unfinished"]) == (1, 0)


def test_a_client_that_subscribes_twice_and_cancels_once_is_still_drawn(broker):
    channel = broker.connect("reader").channel()
    channel.queue_declare("q", durable=True)
    first, _ = channel.basic_consume("q"), channel.basic_consume("q")
    channel.basic_cancel(first)
    assert [node.members for node in broker.diagram().layout.nodes].count(("reader",)) == 1


def test_header_bindings_on_one_and_true_are_drawn_as_two(broker, channel):
    channel.queue_bind("q", "amq.headers", "", {"v": 1})
    channel.queue_bind("q", "amq.headers", "", {"v": True})
    drawn = broker.diagram().to_bytes("mmd").decode().replace(" ", "")
    assert "v=1" in drawn and "v=true" in drawn


def test_nacking_many_with_multiple_settles_each_once(broker, channel):
    """`benchmarks/speed.py` has the time that it takes."""
    publish(channel, 10_000)
    channel.basic_cancel(channel.basic_consume("q"))
    for tag in range(1, 10_001):
        channel.basic_nack(tag, multiple=True)
    assert broker.waiting("q") == [str(number) for number in range(10_000)]
