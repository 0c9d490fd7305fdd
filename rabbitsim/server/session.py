"""One client's socket. It splits the input into frames, and closes the channel or the connection after an error."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import AmqpError, Code, NotModelled
from rabbitsim.broker.events import Event
from rabbitsim.model.life import Cause, Kind
from rabbitsim.server import wire
from rabbitsim.server.calls import PUBLISH_ID, ChannelCalls
from rabbitsim.server.handshake import handshake
from rabbitsim.server.heartbeats import HeartbeatTimers
from rabbitsim.server.limits import MAX_DECLARED, REPLY_LIMIT, UNFINISHED_LIMIT
from rabbitsim.server.outbox import Outbox

if TYPE_CHECKING:
    from rabbitsim.server.service import Server

HANDSHAKE_SECONDS, CLOSE_SECONDS, STALLED_SECONDS = 10, 2, 5
DECLARE_METHODS = ("Exchange.Declare", "Exchange.Bind", "Queue.Declare", "Queue.Bind", "Basic.Consume")


class Session(asyncio.Protocol):
    def __init__(self, server: "Server") -> None:
        self.server, self.now = server, asyncio.get_running_loop().time
        self.name = "a new client"
        self.unread, self.outbox = bytearray(), Outbox()
        self.has_protocol_header = self.closing = False
        self.ignores_input = False  # set when the client has closed the connection, or has sent a broken frame
        self.reading_paused = False  # frames wait in `unread` until an alarm ends or the client reads its replies
        self.handshake = handshake(self.outbox, server.node.vhost.name, server.node.version)
        self.connection: Connection | None = None
        self.channels: dict[int, ChannelCalls] = {}  # a channel that the broker closed stays until close-ok arrives
        self.receiving: set[ChannelCalls] = set()  # the channels that have received only part of a message body
        self.channel_max = 0
        self.heartbeats: HeartbeatTimers | None = None  # None unless heartbeats were negotiated
        self.deadline: float | None = self.now() + HANDSHAKE_SECONDS
        self.stalled_since: float | None = None
        self.method_id = 0  # the id of the method being handled, which an error reply must name

    # The socket.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.server.sessions.add(self)

    def data_received(self, data: bytes) -> None:
        if self.heartbeats:
            self.heartbeats.note_read()
        if not self.ignores_input:
            self.unread += data
            with self.server.using_broker(self):
                self.read()

    def connection_lost(self, exc: Exception | None) -> None:
        with self.server.using_broker():
            self.server.sessions.discard(self)
            self._release(Cause.CONNECTION_LOST)
            self.outbox.items.clear()

    def pause_writing(self) -> None:
        self.stalled_since = self.now()

    def resume_writing(self) -> None:
        with self.server.using_broker(self):
            self.stalled_since = None
            if self.connection:
                self.connection.set_congested(False)

    def flush(self) -> None:
        while self.outbox.items and self.stalled_since is None and not self.transport.is_closing():
            self.transport.write(self.outbox.take())
            if self.heartbeats:
                self.heartbeats.note_write()
        if self.ignores_input and not self.outbox.items:
            with suppress(OSError):  # the client has already disconnected
                self.transport.write_eof()
        if self.stalled_since is not None and self.connection:
            self.connection.set_congested(True)
        if self._must_pause_reading():
            self.reading_paused = True
            self.transport.pause_reading()
            if self.heartbeats:
                self.heartbeats.stop_checking()
        elif self.reading_paused:
            self.reading_paused = False
            self.transport.resume_reading()
            if self.heartbeats:
                self.heartbeats.start_checking()
            asyncio.get_running_loop().call_soon(self.data_received, b"")

    def _must_pause_reading(self) -> bool:
        return self.outbox.reply_bytes > REPLY_LIMIT or bool(self.connection and self.connection.blocked)

    def tick(self) -> None:
        now = self.now()
        if self.deadline is not None and now > self.deadline:
            self._drop("" if self.closing else "it did not finish the handshake")
        elif self.server.node.alarms and self.stalled_since is not None and now - self.stalled_since > STALLED_SECONDS:
            self._drop("it has stopped reading, and memory is short")

    def _send_heartbeat(self) -> None:
        if not self.outbox.items:
            self.outbox.put(wire.frame(wire.HEARTBEAT, 0, b""))
            self.flush()

    def _missed_heartbeats(self) -> None:
        """Drop the connection. RabbitMQ sends no connection.close to a client that it considers dead."""
        with self.server.using_broker():
            self._release(Cause.MISSED_HEARTBEATS)
            self.transport.abort()

    def _drop(self, reason: str) -> None:
        if reason:
            self.server.log.write(f"The broker drops {self.name}: {reason}.")
        self.transport.abort()

    # Frames.

    def read(self) -> None:
        while not (self.ignores_input or self._must_pause_reading() or self.transport.is_closing()):
            self.method_id = 0
            try:
                if not self._read_frame():
                    break
            except AmqpError as error:
                self.close(error)
            except NotModelled as error:
                self.close(AmqpError(Code.NOT_IMPLEMENTED, str(error)))
            except Exception as error:  # a bug in rabbitsim must close only this connection, and keep the recording
                self.close(AmqpError(Code.INTERNAL_ERROR, repr(error)))
            self.server.between_frames()
        self.reading_paused |= self._must_pause_reading()

    def _read_frame(self) -> bool:
        unread = self.unread
        if len(unread) < wire.FRAME_OVERHEAD:
            return False
        if not self.has_protocol_header:
            return self._read_protocol_header()
        kind, number, size = wire.FRAME_START.unpack_from(unread)
        end = wire.FRAME_START.size + size
        if size > self.outbox.frame_max:
            self.ignores_input = True
            raise AmqpError(Code.FRAME_ERROR, f"a frame of {size} bytes is over the limit of {self.outbox.frame_max}")
        if len(unread) <= end:
            return False
        if unread[end] != wire.FRAME_END or kind not in (wire.METHOD, wire.HEADER, wire.BODY, wire.HEARTBEAT):
            self.ignores_input = True
            raise AmqpError(Code.FRAME_ERROR, "a frame has an unknown type or no end marker")
        payload = bytes(unread[wire.FRAME_START.size : end])
        publishes = kind == wire.METHOD and int.from_bytes(payload[:4]) == PUBLISH_ID
        if publishes and self.connection and not self.connection.may_publish():
            return False
        del unread[: end + 1]
        self._handle_frame(kind, number, payload)
        return True

    def _read_protocol_header(self) -> bool:
        self.has_protocol_header = self.unread.startswith(wire.PROTOCOL)
        if self.has_protocol_header:
            del self.unread[: len(wire.PROTOCOL)]
            next(self.handshake)
        else:
            self.server.log.write("The broker refuses a client that does not speak plain AMQP 0-9-1.")
            self.transport.write(wire.PROTOCOL)
            self.transport.close()
        return self.has_protocol_header

    def _handle_frame(self, kind: int, number: int, payload: bytes) -> None:
        if self.closing and (number or kind != wire.METHOD):
            return
        if kind == wire.HEARTBEAT:
            if number:
                raise AmqpError(Code.FRAME_ERROR, f"a heartbeat on channel {number}")
            return
        method = wire.read_method(payload) if kind == wire.METHOD else None
        self.method_id = method.id if method else PUBLISH_ID
        if not number:
            if not method:
                raise AmqpError(Code.UNEXPECTED_FRAME, "content on channel 0")
            self._handle_connection_method(method)
        elif method and method.name == "Channel.Open":
            self._open_channel(number)
        elif calls := self.channels.get(number):
            self._handle_channel_frame(calls, method, kind, payload)
        elif not method or method.name != "Channel.CloseOk":  # close-ok arrives late if both sides closed at once
            raise AmqpError(Code.CHANNEL_ERROR, "expected 'channel.open'")

    def _handle_connection_method(self, method: wire.Method) -> None:
        if method.name == "Connection.Close":
            self._release(Cause.CONNECTION_CLOSED)
            self.outbox.put(wire.method(0, "Connection.CloseOk"))
            self.ignores_input = True
        elif self.closing:
            if method.name == "Connection.CloseOk":
                self.transport.close()
        elif self.connection and method.name == "Connection.UpdateSecret":  # any secret is accepted
            self.outbox.put(wire.method(0, "Connection.UpdateSecretOk"))
        elif self.connection:
            code = Code.NOT_IMPLEMENTED if method.name.startswith("Connection.") else Code.COMMAND_INVALID
            raise AmqpError(code, f"{method.name} is not a method that rabbitsim takes on channel 0")
        else:
            try:
                self.handshake.send(method)
            except StopIteration as done:
                user, client, heartbeat, self.channel_max = done.value
                self.name, self.deadline = self.server.connection_name(client), None
                self.connection = Connection(self.server.node, self.name, self._send_event)
                self.connection.user = user
                self.connection.takes_cancels = bool(self.outbox.capabilities.get("consumer_cancel_notify"))
                if heartbeat:
                    self.heartbeats = HeartbeatTimers(heartbeat, self._send_heartbeat, self._missed_heartbeats)

    def _open_channel(self, number: int) -> None:
        if not self.connection or number in self.channels:
            raise AmqpError(Code.CHANNEL_ERROR, "second 'channel.open' seen, or one before 'connection.open'")
        if number > self.channel_max:
            raise AmqpError(Code.NOT_ALLOWED, f"channel {number} is over the negotiated limit of {self.channel_max}")
        self.channels[number] = ChannelCalls(Channel(self.connection, number), self.outbox, self.server.memory)
        self.outbox.put(wire.method(number, "Channel.OpenOk", ""))

    def _handle_channel_frame(self, calls: ChannelCalls, method: wire.Method | None, kind: int, payload: bytes) -> None:
        channel, name = calls.channel, method.name if method else ""
        if name == "Channel.Close" or (name == "Channel.CloseOk" and not channel.is_open):
            calls.discard_content()
            self.receiving.discard(calls)
            del self.channels[channel.number]
            if channel.is_open:
                channel.close()
            if name == "Channel.Close":
                self.outbox.put(wire.method(channel.number, "Channel.CloseOk"))
        elif channel.is_open:
            if name in DECLARE_METHODS and self.server.trace.declared >= MAX_DECLARED:
                raise AmqpError(Code.RESOURCE_ERROR, f"over {MAX_DECLARED} exchanges, queues, bindings and consumers")
            try:
                if method:
                    calls.handle_method(method)
                else:
                    calls.handle_content(kind, payload)
                    self._check_unfinished(calls)
            except AmqpError as error:
                if error.closes == "connection":
                    raise
                channel.fail(error, name.lower() or "basic.publish")
                self.outbox.put(wire.close(channel.number, error, self.method_id))

    def _check_unfinished(self, calls: ChannelCalls) -> None:
        if not calls.body:
            self.receiving.discard(calls)
            return
        self.receiving.add(calls)
        if sum(len(each.body) for each in self.receiving) > UNFINISHED_LIMIT:
            raise AmqpError(Code.RESOURCE_ERROR, f"over {UNFINISHED_LIMIT} bytes of half-sent messages")

    def _send_event(self, event: Event) -> None:
        self.outbox.put_event(event)
        self.server.unflushed.add(self)

    # Closing.

    def close(self, error: AmqpError) -> None:
        if not self.closing:
            if not self.connection or self.connection.is_open:  # otherwise a channel has already recorded the error
                self.server.trace.note(Kind.REFUSED, client=self.name, detail=error.refusal())
            self.outbox.put(wire.close(0, error, self.method_id))
            self._release(Cause.CONNECTION_CLOSED)

    def _release(self, cause: Cause) -> None:
        """Free the connection's state. The client then has CLOSE_SECONDS to read the remaining data and close."""
        connection, self.connection = self.connection, None
        self.closing, self.deadline = True, self.now() + CLOSE_SECONDS
        if self.heartbeats:
            self.heartbeats.stop()
            self.heartbeats = None
        self.channels.clear()
        self.receiving.clear()
        if connection:
            connection.close(cause)
