import rabbitsim


def test_a_consumer_that_never_gets_a_message_does_not_break_the_plot():
    broker = rabbitsim.Broker()
    for queue in ("busy", "idle"):
        channel = broker.connect().channel()
        channel.queue_declare(queue, durable=True)
        channel.basic_get(queue, auto_ack=True)
    channel = broker.connect().channel()
    channel.basic_publish("", "busy", "hello")
    channel.basic_get("busy", auto_ack=True)
    result = broker.result()
    assert result.summary["completed"] == 1
    assert result.plot().axes
