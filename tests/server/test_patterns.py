"""The six tutorial patterns, with two real client libraries."""

import asyncio

import aio_pika
import pika
import pytest

# Exchange type, each queue's binding keys, the routing keys sent, and what each queue should get.
ROUTED = {
    "pubsub": ("fanout", [[""], [""]], ["a", "b"], [["a", "b"], ["a", "b"]]),
    "routing": ("direct", [["error"], ["error", "info"]], ["info", "error", "debug"], [["error"], ["info", "error"]]),
    "topics": ("topic", [["*.b"], ["a.#"]], ["a.b", "c.b", "a"], [["a.b", "c.b"], ["a.b", "a"]]),
}


def take(channel, queue, count, **options):
    deliveries = channel.consume(queue, inactivity_timeout=10, **options)
    return [next(deliveries) for _ in range(count)]


def with_aio_pika(running, story):
    async def main():
        async with await aio_pika.connect(host="127.0.0.1", port=running.port) as connection:
            return await asyncio.wait_for(story(connection), 10)

    return asyncio.run(main())


async def subscribe(queue, **options):
    inbox = asyncio.Queue()
    await queue.consume(inbox.put, **options)
    return inbox


def test_simple_with_pika(running):
    with running.connect() as connection:
        channel = connection.channel()
        channel.queue_declare("hello", durable=True)
        channel.basic_publish("", "hello", "Hello World!")
    with running.connect() as connection:
        assert take(connection.channel(), "hello", 1, auto_ack=True)[0][2] == b"Hello World!"


def test_simple_with_aio_pika(running):
    async def story(connection):
        channel = await connection.channel()
        queue = await channel.declare_queue("hello", durable=True)
        await channel.default_exchange.publish(aio_pika.Message(b"Hello World!"), "hello")
        return (await (await subscribe(queue, no_ack=True)).get()).body

    assert with_aio_pika(running, story) == b"Hello World!"


def test_worker_with_pika(running):
    with running.connect() as slow, running.connect() as quick:
        busy, free = slow.channel(), quick.channel()
        busy.queue_declare("tasks", durable=True)
        for body in "123":
            busy.basic_publish("", "tasks", body, pika.BasicProperties(delivery_mode=2))
        for channel in (busy, free):
            channel.basic_qos(prefetch_count=1)
        assert take(busy, "tasks", 1)[0][2] == b"1"
        done = []
        for method, _, body in free.consume("tasks", inactivity_timeout=10):
            done.append((body, method.redelivered))
            free.basic_ack(method.delivery_tag)
            if body == b"3":
                busy.close()
            if body == b"1":
                break
    assert done == [(b"2", False), (b"3", False), (b"1", True)]


def test_worker_with_aio_pika(running):
    async def story(connection):
        inboxes = []
        for _ in range(2):
            channel = await connection.channel()
            await channel.set_qos(prefetch_count=1)
            inboxes.append(await subscribe(await channel.declare_queue("tasks", durable=True)))
        for body in (b"1", b"2", b"3"):
            await channel.default_exchange.publish(aio_pika.Message(body), "tasks")
        held, quick = await inboxes[0].get(), await inboxes[1].get()
        await quick.ack()
        return held.body, quick.body, (await inboxes[1].get()).body

    assert with_aio_pika(running, story) == (b"1", b"2", b"3")


@pytest.mark.parametrize("pattern", ROUTED)
def test_exchanges_with_pika(running, pattern):
    kind, bindings, keys, expected = ROUTED[pattern]
    with running.connect() as connection:
        channel = connection.channel()
        channel.exchange_declare("logs", kind)
        queues = [channel.queue_declare("", exclusive=True).method.queue for _ in bindings]
        for queue, patterns in zip(queues, bindings, strict=True):
            for key in patterns:
                channel.queue_bind(queue, "logs", key)
        for key in keys:
            channel.basic_publish("logs", key, key)
        for queue, wanted in zip(queues, expected, strict=True):
            assert channel.queue_declare(queue, passive=True).method.message_count == len(wanted)
            assert [body.decode() for _, _, body in take(connection.channel(), queue, len(wanted))] == wanted


@pytest.mark.parametrize("pattern", ROUTED)
def test_exchanges_with_aio_pika(running, pattern):
    kind, bindings, keys, expected = ROUTED[pattern]

    async def story(connection):
        channel = await connection.channel()
        exchange = await channel.declare_exchange("logs", kind)
        inboxes = []
        for patterns in bindings:
            queue = await channel.declare_queue(exclusive=True)
            for key in patterns:
                await queue.bind(exchange, key)
            inboxes.append(await subscribe(queue, no_ack=True))
        for key in keys:
            await exchange.publish(aio_pika.Message(key.encode()), key, mandatory=False)
        pairs = zip(inboxes, expected, strict=True)
        return [[(await inbox.get()).body.decode() for _ in wanted] for inbox, wanted in pairs]

    assert with_aio_pika(running, story) == expected


@pytest.mark.parametrize("direct", [False, True])
def test_rpc_with_pika(running, direct):
    with running.connect() as calling, running.connect() as serving:
        client, server, answers = calling.channel(), serving.channel(), []
        server.queue_declare("rpc", durable=True)
        replies = "amq.rabbitmq.reply-to" if direct else client.queue_declare("", exclusive=True).method.queue
        client.basic_consume(replies, lambda _, __, p, body: answers.append((p.correlation_id, body)), auto_ack=True)
        client.basic_publish("", "rpc", "12", pika.BasicProperties(reply_to=replies, correlation_id="call-1"))
        [(_, request, body)] = take(server, "rpc", 1, auto_ack=True)
        answer = pika.BasicProperties(correlation_id=request.correlation_id)
        server.basic_publish("", request.reply_to, str(int(body) ** 2), answer)
        calling.process_data_events(time_limit=10)
    assert answers == [("call-1", b"144")]


def test_rpc_with_aio_pika(running):
    async def story(connection):
        client, server = await connection.channel(), await connection.channel()
        requests = await subscribe(await server.declare_queue("rpc", durable=True))
        replies = await client.declare_queue(exclusive=True)
        answers = await subscribe(replies, no_ack=True)
        await client.default_exchange.publish(aio_pika.Message(b"12", reply_to=replies.name, correlation_id="1"), "rpc")
        async with (request := await requests.get()).process():
            answer = aio_pika.Message(b"%d" % int(request.body) ** 2, correlation_id=request.correlation_id)
            await server.default_exchange.publish(answer, request.reply_to)
        answer = await answers.get()
        return answer.correlation_id, answer.body

    assert with_aio_pika(running, story) == ("1", b"144")
