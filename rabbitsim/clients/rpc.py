"""An RPC client: a publisher that says where it wants the reply, and waits for the reply."""

from dataclasses import replace

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.publisher import Publisher
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.message import Message
from rabbitsim.model.topology import DIRECT_REPLY_TO
from rabbitsim.model.trace import Flag


class RpcClient(Publisher):
    reply_to = DIRECT_REPLY_TO
    awaited_id: str | None = None  # the correlation id of the call that waits for its reply

    def open_channel(self) -> Steps[None]:
        yield from super().open_channel()
        if self.spec.rpc != "queue-per-call":
            yield from self._listen_for_replies()

    def _listen_for_replies(self) -> Steps[None]:
        if self.spec.rpc != "direct-reply-to":
            self.reply_to = yield from self.channel.queue_declare(auto_delete=True)
        yield from self.channel.basic_consume(self.reply_to, auto_ack=True)

    def before_publish(self) -> Steps[None]:
        yield from super().before_publish()
        if self.spec.rpc == "queue-per-call":
            yield from self._listen_for_replies()

    def next_message(self, due: int) -> tuple[Message, int]:
        message, copy = super().next_message(due)
        self.awaited_id, self._reply = str(self.trace.numbers[copy]), self.env.event()
        return self.with_reply_address(message), copy

    def after_publish(self, copy: int) -> Steps[None]:
        yield self._reply | self.env.timeout(self.spec.timeout) if self.spec.timeout else self._reply
        if not self._reply.triggered:
            self.trace.note(Kind.TIMED_OUT, copy, client=self.name)
        self.awaited_id = None
        if self.spec.rpc == "queue-per-call":
            yield from self.channel.queue_delete(self.reply_to)
        yield from super().after_publish(copy)

    def with_reply_address(self, message: Message) -> Message:
        properties = replace(message.properties, reply_to=self.reply_to, correlation_id=self.awaited_id)
        return replace(message, properties=properties)

    def on_delivery(self, delivery: Delivery) -> None:
        """The correlation id routes nothing. It tells the reply to this call from a late reply to an earlier call."""
        if self.awaited_id and delivery.message.properties.correlation_id == self.awaited_id:
            self.note(Kind.ANSWERED, delivery)
            self._reply.succeed()
            self.awaited_id = None
        else:
            self.note(Kind.DISCARDED, delivery, Flag.LATE, Place.IN_FLIGHT)

    def forget_session(self, is_down: bool) -> None:
        super().forget_session(is_down)
        self.awaited_id = None
