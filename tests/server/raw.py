"""A client that sends just the bytes it is told to, with pika's codec and none of the server's."""

import socket
import struct

from pika import frame, spec

GREETING = frame.ProtocolHeader().marshal()


def method(value, channel=1):
    return frame.Method(channel, value).marshal()


def framed(kind, payload, channel=1):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def header(size, flags=0, properties=b""):
    return framed(2, struct.pack(">HHQH", 60, 0, size, flags) + properties)


def sized(data):
    return struct.pack(">I", len(data)) + data


def publish(key, body, flags=0, properties=b""):
    start = method(spec.Basic.Publish(routing_key=key)) + header(len(body), flags, properties)
    return start + (framed(3, body) if body else b"")


def opening(
    heartbeat=0,
    mechanism="PLAIN",
    response="\0guest\0guest",
    vhost="/",
    frame_max=131072,
    capabilities=("connection.blocked",),
    channel_max=2047,
):
    start = spec.Connection.StartOk({"capabilities": dict.fromkeys(capabilities, True)}, mechanism, response)
    steps = (start, spec.Connection.TuneOk(channel_max, frame_max, heartbeat), spec.Connection.Open(vhost))
    return [GREETING, *(method(step, 0) for step in steps), method(spec.Channel.Open())]


class Raw:
    def __init__(self, port, *, opened=True, **options):
        self.sock = socket.create_connection(("127.0.0.1", port), timeout=10)
        self.file = self.sock.makefile("rb")
        if opened:
            self.send(*opening(**options))
            self.until(spec.Channel.OpenOk)

    def send(self, *parts):
        self.sock.sendall(b"".join(part if isinstance(part, bytes) else method(part) for part in parts))

    def read(self):
        """The next frame's bytes; empty at the end."""
        start = self.file.read(7)
        return start and start + self.file.read(int.from_bytes(start[3:]) + 1)

    def until(self, wanted):
        while data := self.read():
            if data[0] == 1 and isinstance(found := frame.decode_frame(data)[1].method, wanted):
                return found
        raise EOFError(f"no {wanted} came")

    def close(self):
        self.file.close()
        self.sock.close()
