import contextlib
import random
import socket
import struct

import pytest
from pika import spec

from rabbitsim.model.life import Kind
from tests.server.raw import Raw, framed, header, method, opening, publish, sized

FIELDS = {
    b"byte": b"b\xff",
    b"short": b"s\x00\x01",
    b"long": b"l" + bytes(7) + b"\x01",
    b"float": b"f" + struct.pack(">f", 0.1),
    b"double": b"d" + struct.pack(">d", 0.1),
    b"decimal": b"D\x02\x00\x00\x01\x00",
    b"far-future": b"T" + b"\x7f" * 8,
    b"bytes": b"x" + sized(b"\xff\x00"),
    b"not-utf8": b"S" + sized(b"\xff"),
    b"void": b"V",
    b"nested": b"F" + sized(b"\x01z" + b"A" + sized(b"u\x00\x01t\x01") + b"\x01aV"),
}
TABLE = b"".join(bytes([len(name)]) + name + value for name, value in FIELDS.items())
# An empty content type, the headers, a binary correlation id, and a timestamp in milliseconds.
FLAGS, AFTER_HEADERS = 0x8000 | 0x2000 | 0x0400 | 0x0040, b"\x02\xff\xfe" + struct.pack(">Q", 1_700_000_000_123)
PROPERTIES = b"\x00" + sized(TABLE) + AFTER_HEADERS


def test_properties_pass_byte_for_byte_and_through_dead_lettering(running):
    client = Raw(running.port)
    dead = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
    client.send(
        spec.Queue.Declare(queue="dead", durable=True), spec.Queue.Declare(queue="q", arguments=dead, durable=True)
    )
    client.send(publish("q", b"", FLAGS, PROPERTIES), spec.Basic.Get(queue="q"))
    client.until(spec.Basic.GetOk)
    assert client.read() == header(0, FLAGS, PROPERTIES)
    client.send(spec.Basic.Reject(1, requeue=False), spec.Basic.Get(queue="dead"))
    client.until(spec.Basic.GetOk)
    again = client.read()
    assert TABLE in again
    assert again.endswith(AFTER_HEADERS + b"\xce")
    assert b"\x05countl" + struct.pack(">q", 1) in again


@pytest.mark.parametrize("size", [0, 8184, 8185, 300_000])
def test_bodies_are_cut_to_each_clients_frame_size(running, size):
    body = random.Random(size).randbytes(size)
    with running.connect() as large, running.connect(frame_max=8192) as small:
        sender, receiver = large.channel(), small.channel()
        sender.queue_declare("q", durable=True)
        sender.confirm_delivery()
        sender.basic_publish("", "q", body)
        assert receiver.basic_get("q")[2] == body


def test_amqplain_names_the_user(running):
    login = b"\x05LOGINS" + sized(b"ann") + b"\x08PASSWORDS" + sized(b"x")
    client = Raw(running.port, mechanism="AMQPLAIN", response=login)
    client.send(publish("q", b"", 0x0010, b"\x03bob"))
    assert client.until(spec.Channel.Close).reply_text.endswith("authenticated user was 'ann'")


@pytest.mark.parametrize(("options", "code"), [({"mechanism": "EXTERNAL"}, 403), ({"vhost": "other"}, 530)])
def test_a_refused_handshake(running, options, code):
    client = Raw(running.port, opened=False)
    client.send(*opening(**options))
    assert client.until(spec.Connection.Close).reply_code == code


def test_another_protocol_is_told_ours(running):
    client = Raw(running.port, opened=False)
    client.send(b"GET / HTTP/1.1\r\n\r\n")
    assert client.file.read() == b"AMQP\x00\x00\x09\x01"


def test_the_secret_can_be_updated(running):
    client = Raw(running.port)
    client.send(method(spec.Connection.UpdateSecret("new", "the token ran out"), 0), spec.Tx.Select())
    assert [type(client.until(object)) for _ in range(2)] == [spec.Connection.UpdateSecretOk, spec.Tx.SelectOk]


def test_nowait_gets_no_reply_and_consume_ok_comes_before_deliveries(running):
    client = Raw(running.port)
    client.send(
        spec.Queue.Declare(queue="q", nowait=True, durable=True), publish("q", b"x"), spec.Basic.Consume(queue="q")
    )
    assert [type(client.until(object)) for _ in range(2)] == [spec.Basic.ConsumeOk, spec.Basic.Deliver]


def test_a_lost_socket_requeues(running):
    client, other = Raw(running.port), Raw(running.port)
    client.send(spec.Queue.Declare(queue="q", durable=True), publish("q", b"x"), spec.Basic.Get(queue="q"))
    client.until(spec.Basic.GetOk)
    other.send(spec.Basic.Consume(queue="q"))
    client.close()
    assert other.until(spec.Basic.Deliver).redelivered


def test_a_channel_error_names_its_method_and_the_number_can_be_used_again(running):
    client = Raw(running.port)
    client.send(method(spec.Basic.Publish()), header(16 * 2**20 + 1), framed(3, b"ignored"))
    closed = client.until(spec.Channel.Close)
    assert (closed.reply_code, closed.class_id, closed.method_id) == (406, 60, 40)
    client.send(spec.Channel.CloseOk(), spec.Channel.Open(), spec.Queue.Declare(queue="ok ✓", durable=True))
    assert client.until(spec.Queue.DeclareOk).queue == "ok ✓"


def test_clients_are_told_of_the_shutdown(running):
    client = Raw(running.port)
    running.stop()
    assert client.until(spec.Connection.Close).reply_code == 320


def nested(depth):
    return sized(b"\x01aF" + nested(depth - 1)) if depth else sized(b"")


START = method(spec.Basic.Publish())
BROKEN = {
    "oversized": (struct.pack(">BHI", 1, 1, 2**31) + b"x", 501),
    "no end marker": (method(spec.Tx.Select())[:-1] + b"\x00", 501),
    "unknown frame type": (framed(9, b""), 501),
    "cut method": (framed(1, b"\x00\x32\x00\x0a\x00"), 501),
    "array past its end": (START + header(0, 0x2000, sized(b"\x01aA\xff\xff\xff\xff")), 501),
    "long body": (START + header(1) + framed(3, b"xx"), 501),
    "heartbeat on a channel": (framed(8, b""), 501),
    "deep table": (START + header(0, 0x2000, nested(100)), 502),
    "method on channel 0": (method(spec.Tx.Select(), 0), 503),
    "unopened channel": (method(spec.Tx.Select(), 7), 504),
    "opened twice": (method(spec.Channel.Open()), 504),
    "body from nowhere": (framed(3, b"x"), 505),
    "method inside content": (START + START, 505),
    "channel over the limit": (method(spec.Channel.Open(), 3000), 530),
    "unknown method": (framed(1, b"\x00\x63\x00\x63"), 540),
    "immediate": (method(spec.Basic.Publish(immediate=True)), 540),
    "flow off": (method(spec.Channel.Flow(False)), 540),
}


@pytest.mark.parametrize("mistake", BROKEN)
def test_a_broken_frame_closes_that_connection_alone(running, mistake):
    data, code = BROKEN[mistake]
    client, bystander = Raw(running.port), Raw(running.port)
    client.send(data)
    assert client.until(spec.Connection.Close).reply_code == code
    bystander.send(spec.Queue.Declare(queue="q", durable=True))
    assert bystander.until(spec.Queue.DeclareOk).queue == "q"


def test_no_damage_to_a_conversation_takes_the_server_down(running):
    arguments = {"x-max-length": 1, "x-dead-letter-exchange": "amq.topic", "other": [1, {"a": "b"}]}
    talk = [
        *opening(),
        method(spec.Exchange.Declare(exchange="x", type="headers")),
        method(spec.Queue.Declare(queue="q", exclusive=True, arguments=arguments)),
        method(spec.Queue.Bind(queue="q", exchange="x", arguments={"x-match": "any"})),
        method(spec.Basic.Consume(queue="q", arguments={"x-priority": 1})),
        method(spec.Basic.Publish(routing_key="q")),
        header(2, FLAGS, PROPERTIES),
        framed(3, b"hi"),
        method(spec.Basic.Nack(1, requeue=False)),
        method(spec.Channel.Close(200, "", 0, 0)),
    ]
    draw = random.Random(1)
    for _ in range(600):
        parts = [bytearray(part) for part in talk]
        for _ in range(draw.randint(1, 3)):
            part, damage = draw.choice(parts), draw.random()
            if damage < 0.7 and part:
                part[draw.randrange(len(part))] = draw.choice([0, 1, 255, *b"AFSVtd", draw.randrange(256)])
            elif damage < 0.8:
                del part[draw.randint(0, len(part)) :]
            else:
                parts.insert(draw.randrange(1, len(parts)), part)
        client = Raw(running.port, opened=False)
        with contextlib.suppress(OSError):
            client.send(b"".join(parts))
            client.sock.shutdown(socket.SHUT_WR)
            client.file.read()
        client.close()
    refusals = [fact.detail for fact in running.server.trace.facts if fact.kind is Kind.REFUSED]
    codes = {each.code for each in refusals if not each.is_deprecation}  # its 541 is no crash
    assert {501, 502, 504, 505, 540} <= codes
    assert 541 not in codes
    running.until(lambda: not running.server.sessions)
    assert not running.server.node.connections
    with running.connect() as connection:
        assert connection.channel().queue_declare("alive", durable=True).method.queue == "alive"
