"""Programs with the calls of RabbitMQ's six Python tutorials. Only the connection and `durable=True` differ."""

import uuid

import pika
import pytest


def test_hello_world(broker):
    connection = broker.connect()
    channel = connection.channel()
    channel.queue_declare(queue="hello", durable=True)
    channel.basic_publish(exchange="", routing_key="hello", body="Hello World!")
    connection.close()

    got = []
    channel = broker.connect().channel()
    channel.queue_declare(queue="hello", durable=True)
    channel.basic_consume(queue="hello", on_message_callback=lambda ch, m, p, body: got.append(body), auto_ack=True)
    channel.start_consuming()
    assert got == [b"Hello World!"]


@pytest.mark.parametrize("arguments", [None, {"x-queue-type": "quorum"}])
def test_work_queues(broker, arguments):
    def worker():
        def callback(ch, method, properties, body):
            done.append(body.decode())
            ch.basic_ack(delivery_tag=method.delivery_tag)

        channel, done = broker.connect().channel(), []
        channel.queue_declare(queue="tasks", durable=True, arguments=arguments)
        channel.basic_qos(prefetch_count=1)
        channel.basic_consume(queue="tasks", on_message_callback=callback)
        channel.start_consuming()
        return done

    first, second, channel = worker(), worker(), broker.connect().channel()
    for task in "abcd":
        properties = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
        channel.basic_publish(exchange="", routing_key="tasks", body=task, properties=properties)
    assert (first, second) == (["a", "c"], ["b", "d"])


@pytest.mark.parametrize(
    ("kind", "binding", "expected"),
    [
        ("fanout", {}, ["error", "kern.info"]),
        ("direct", {"routing_key": "error"}, ["error"]),
        ("topic", {"routing_key": "kern.*"}, ["kern.info"]),
    ],
)
def test_publish_subscribe_routing_and_topics(broker, kind, binding, expected):
    def callback(ch, method, properties, body):
        got.append(method.routing_key)

    channel, got = broker.connect().channel(), []
    channel.exchange_declare(exchange="logs", exchange_type=kind)
    queue = channel.queue_declare(queue="", exclusive=True).method.queue
    channel.queue_bind(exchange="logs", queue=queue, **binding)
    channel.basic_consume(queue=queue, on_message_callback=callback, auto_ack=True)
    channel.start_consuming()

    for key in ("error", "kern.info"):
        connection = broker.connect()
        sender = connection.channel()
        sender.exchange_declare(exchange="logs", exchange_type=kind)
        sender.basic_publish(exchange="logs", routing_key=key, body="text")
        connection.close()
    assert got == expected


class SquareClient:
    def __init__(self, connection):
        self.connection, self.channel = connection, connection.channel()
        self.replies = self.channel.queue_declare(queue="", exclusive=True).method.queue
        self.channel.basic_consume(queue=self.replies, on_message_callback=self.on_response, auto_ack=True)

    def on_response(self, ch, method, properties, body):
        if properties.correlation_id == self.call_id:
            self.response = body

    def call(self, number):
        self.response, self.call_id = None, str(uuid.uuid4())
        properties = pika.BasicProperties(reply_to=self.replies, correlation_id=self.call_id)
        self.channel.basic_publish(exchange="", routing_key="rpc", properties=properties, body=str(number))
        while self.response is None:
            self.connection.process_data_events(time_limit=None)
        return int(self.response)


@pytest.mark.parametrize("takes", [0, 3])
def test_rpc(broker, takes):
    def on_request(ch, method, properties, body):
        def answer():
            own = pika.BasicProperties(correlation_id=properties.correlation_id)
            ch.basic_publish(exchange="", routing_key=properties.reply_to, properties=own, body=str(int(body) ** 2))
            ch.basic_ack(delivery_tag=method.delivery_tag)

        if takes:
            ch.connection.call_later(takes, answer)
        else:
            answer()

    channel = broker.connect().channel()
    channel.queue_declare(queue="rpc", durable=True)
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume(queue="rpc", on_message_callback=on_request)
    channel.start_consuming()
    client = SquareClient(broker.connect())
    assert (client.call(4), client.call(5), broker.now) == (16, 25, 2 * takes)
