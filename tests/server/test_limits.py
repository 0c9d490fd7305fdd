from pika import spec

from rabbitsim.server import session
from tests.broker.helpers import books
from tests.server.raw import Raw, publish

LARGE = bytes(100_000)


def test_a_client_that_stops_reading_is_passed_over(running):
    stalled = Raw(running.port)
    stalled.send(spec.Queue.Declare(queue="q", durable=True), spec.Basic.Consume(queue="q", no_ack=True))
    stalled.until(spec.Basic.ConsumeOk)
    with running.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for _ in range(300):
            channel.basic_publish("", "q", LARGE)
        waiting = channel.queue_declare("q", passive=True).method.message_count
        assert waiting > 100  # the rest is in socket buffers
        assert channel.basic_get("q", auto_ack=True)[2] == LARGE
        for _ in range(299):
            stalled.until(spec.Basic.Deliver)
        assert channel.queue_declare("q", passive=True).method.message_count == 0


def test_a_client_that_does_not_read_its_replies_is_held_up_and_loses_none(running, monkeypatch):
    monkeypatch.setattr(session, "REPLY_LIMIT", 200_000)
    client = Raw(running.port)
    client.send(spec.Queue.Declare(queue="q", durable=True), publish("q", LARGE))
    client.send(*[spec.Basic.Get(queue="q"), spec.Basic.Nack(multiple=True)] * 300)
    running.until(lambda: any(each.reading_paused and each.stalled_since for each in list(running.server.sessions)))
    assert [client.until(spec.Basic.GetOk).delivery_tag for _ in range(300)] == list(range(1, 301))


def test_the_memory_alarm_holds_publishers_until_consumers_catch_up(running):
    running.server.memory.limit = 250_000
    publisher, consumer = Raw(running.port), Raw(running.port)
    publisher.send(
        spec.Queue.Declare(queue="q", durable=True),
        spec.Confirm.Select(),
        *[publish("q", LARGE)] * 3,
        publish("q", b"x"),
    )
    assert publisher.until(spec.Connection.Blocked).reason == "low on memory"
    consumer.send(spec.Queue.Purge(queue="q"))
    assert consumer.until(spec.Queue.PurgeOk).message_count == 3
    publisher.until(spec.Connection.Unblocked)
    assert publisher.until(spec.Basic.Ack).delivery_tag == 4
    consumer.send(spec.Queue.Delete(queue="q"))
    running.until(lambda: running.server.memory.used == 0)


def test_a_client_that_holds_the_memory_and_does_not_read_is_dropped(running, monkeypatch):
    monkeypatch.setattr(session, "STALLED_SECONDS", 0)
    stalled = Raw(running.port)
    stalled.send(
        spec.Queue.Declare(queue="q", durable=True),
        *[publish("q", LARGE)] * 300,
        spec.Basic.Consume(queue="q", no_ack=True),
    )
    stalled.until(spec.Basic.ConsumeOk)
    running.server.memory.limit = 1_000_000
    running.until(lambda: not running.server.sessions and running.server.memory.used == 0)


def test_a_client_that_never_says_hello_is_dropped(running, monkeypatch):
    monkeypatch.setattr(session, "HANDSHAKE_SECONDS", 0)
    assert Raw(running.port, opened=False).read() == b""


def test_a_full_recording_ends_balanced_while_the_broker_goes_on(running):
    running.server.trace.max_rows = 500
    with running.connect() as connection:
        channel = connection.channel()
        channel.queue_declare("q", durable=True)
        for number in range(1000):
            channel.basic_publish("", "q", str(number))
        assert [channel.basic_get("q", auto_ack=True)[2] for _ in range(1000)] == [b"%d" % n for n in range(1000)]
    assert "recording was full" in running.stop().stopped
    trace = running.stop().trace
    assert 500 <= len(trace.times) == len(running.server.trace.times) < 503
    assert books(trace, "q") == (len(trace.due) - 1, 0)


def test_endless_declaring_is_refused(running, monkeypatch):
    monkeypatch.setattr(session, "MAX_DECLARED", 20)
    client = Raw(running.port)
    client.send(*[spec.Queue.Declare(queue="q", durable=True), spec.Queue.Delete(queue="q")] * 30, spec.Tx.Select())
    client.until(spec.Tx.SelectOk)
    client.send(*[spec.Queue.Declare(durable=True)] * 30)
    assert client.until(spec.Connection.Close).reply_code == 506
