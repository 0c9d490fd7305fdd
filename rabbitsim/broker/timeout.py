"""The consumer timeout: a channel that holds a delivery unacked for too long is closed, with all its consumers."""

from typing import TYPE_CHECKING

from rabbitsim.broker.errors import precondition_failed
from rabbitsim.broker.events import Close
from rabbitsim.model.trace import MILLISECOND, SECOND

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel

CHECK_INTERVAL = 60 * SECOND


class AckTimeout:
    """RabbitMQ looks for an overdue ack once a minute, counted from when the channel opened."""

    __slots__ = ("channel", "opened_at", "watching")

    def __init__(self, channel: "Channel") -> None:
        self.channel, self.opened_at, self.watching = channel, channel.env.now, False

    def watch(self) -> None:
        self.watching = True
        env = self.channel.env
        env.at(env.now + CHECK_INTERVAL - (env.now - self.opened_at) % CHECK_INTERVAL, self._check)

    def _check(self) -> None:
        self.watching = False
        channel = self.channel
        oldest = next(iter(channel.unacked.values()), None)
        if oldest is None:
            return
        default = channel.node.consumer_timeout // MILLISECOND
        limit = oldest.consumer.queue.definition.settings.get("consumer-timeout", default)
        if channel.env.now - oldest.delivered_at <= limit * MILLISECOND:
            self.watch()
            return
        error = precondition_failed(
            f"delivery acknowledgement on channel {channel.channel_number} timed out. Timeout value used: {limit} ms. "
            "This timeout value can be configured, see consumers doc guide to learn more"
        )
        channel.connection.outbox(Close(channel, error))
        channel.release(channel.cancel_all(), "ack timeout")
