"""The consumer timeout: a channel that holds a delivery unacked for too long is closed, with all its consumers."""

from typing import TYPE_CHECKING

from rabbitsim.broker.errors import precondition_failed
from rabbitsim.broker.events import Close
from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Cause
from rabbitsim.model.trace import MILLISECOND, SECOND

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel

CHECK_INTERVAL = 60 * SECOND


class AckTimeout:
    """RabbitMQ looks for an overdue ack once a minute, counted from when the channel opened."""

    def __init__(self, channel: "Channel") -> None:
        self.channel, self.clock = channel, channel.node.clock
        self.opened_at = self.clock.now
        self._check_is_due = False

    def watch(self, entry: Entry) -> None:
        entry.delivered_at = self.clock.now
        if not self._check_is_due:
            self._plan_check()

    def _plan_check(self) -> None:
        self._check_is_due, now = True, self.clock.now
        self.clock.at(now + CHECK_INTERVAL - (now - self.opened_at) % CHECK_INTERVAL, self._check)

    def _check(self) -> None:
        self._check_is_due, channel = False, self.channel
        oldest = next(iter(channel.unacked), None)
        if oldest is None:
            return
        default = channel.node.consumer_timeout // MILLISECOND
        limit = oldest.consumer.queue.definition.settings.get("consumer-timeout", default)
        if self.clock.now - oldest.delivered_at <= limit * MILLISECOND:
            self._plan_check()
            return
        error = precondition_failed(
            f"delivery acknowledgement on channel {channel.number} timed out. Timeout value used: {limit} ms. "
            "This timeout value can be configured, see consumers doc guide to learn more"
        )
        channel.connection.outbox(Close(channel, error))
        channel.release(channel.end_subscriptions(), Cause.ACK_TIMEOUT)
