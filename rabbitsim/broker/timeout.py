"""The consumer timeout: what happens when a delivery stays unacked for too long.

Up to 4.2, the channel checks the timeout for every queue type, and closes itself. From 4.3, only a quorum queue checks
it: the queue takes the message back, and cancels only that consumer.
"""

from typing import TYPE_CHECKING

from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.broker.errors import precondition_failed
from rabbitsim.broker.events import Cancel, Close
from rabbitsim.broker.timer import Timer
from rabbitsim.model.environment import call_at
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.trace import MILLISECOND, SECOND

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel
    from rabbitsim.broker.consumer import Consumer
    from rabbitsim.broker.queues.base import BaseQueue

CHECK_INTERVAL = 60 * SECOND


def timeout_for(consumer: "Consumer") -> "ChannelTimeout | ConsumerTimeout | None":
    if not consumer.queue.node.version.times_out_consumers:
        return consumer.channel.ack_timeout
    return ConsumerTimeout(consumer) if consumer.queue.definition.type == "quorum" else None


class ChannelTimeout:
    """RabbitMQ looks for an overdue ack once a minute, counted from when the channel opened."""

    def __init__(self, channel: "Channel") -> None:
        self.channel, self.env = channel, channel.node.env
        self.opened_at = self.env.now
        self._check_is_due = False

    def watch(self, entry: Entry) -> None:
        entry.delivered_at = self.env.now
        if not self._check_is_due:
            self._plan_check()

    def _plan_check(self) -> None:
        self._check_is_due, now = True, self.env.now
        call_at(self.env, now + CHECK_INTERVAL - (now - self.opened_at) % CHECK_INTERVAL, self._check)

    def _check(self) -> None:
        self._check_is_due, channel = False, self.channel
        oldest = next(iter(channel.unacked), None)
        if oldest is None:
            return
        limit = _limit_of(oldest.consumer.queue)
        if self.env.now - oldest.delivered_at <= limit * MILLISECOND:
            self._plan_check()
        else:
            _close(channel, limit)


class ConsumerTimeout:
    """Each delivery has its own deadline."""

    def __init__(self, consumer: "Consumer") -> None:
        self.consumer, self.env = consumer, consumer.queue.env
        self.limit = limit_for(consumer)
        self._timer = Timer(self.env, self._check)
        self._next_tag = 0  # this consumer's deliveries with lower tags are no longer watched

    def watch(self, entry: Entry) -> None:
        entry.delivered_at = self.env.now
        if self.consumer.unacked == 1:
            self._next_tag = entry.delivery_tag
            self._timer.ring_by(self.env.now + self.limit)

    def _check(self) -> None:
        consumer, channel = self.consumer, self.consumer.channel
        if not (overdue := self._overdue()):
            return
        consumer.timed_out.update(overdue)
        consumer.unacked -= len(overdue)
        consumer.check_room()
        can_cancel = channel.connection.takes_cancels and channel.consumers.get(consumer.tag) is consumer
        if can_cancel:  # the subscription stays, and resumes once the client has settled these deliveries
            channel.connection.outbox(Cancel(channel, consumer.tag))
        consumer.queue.take_back(overdue, Rejection(Cause.CONSUMER_TIMEOUT, failed=False))
        if not can_cancel:
            _close(channel, limit=-1)

    def _overdue(self) -> list[Entry]:
        """Return the deliveries whose deadline has passed, and set the timer for the next deadline."""
        consumer, unacked = self.consumer, self.consumer.channel.unacked
        overdue: list[Entry] = []
        while len(overdue) < consumer.unacked and self._next_tag <= unacked.last_tag and not consumer.queue.deleted:
            entry = unacked.by_tag.get(self._next_tag)
            if entry and entry.consumer is consumer:
                if entry.delivered_at + self.limit > self.env.now:
                    self._timer.ring_by(entry.delivered_at + self.limit)
                    break
                overdue.append(entry)
            self._next_tag += 1
        return overdue


def limit_for(consumer: "Consumer") -> int:
    """Return a consumer's timeout in nanoseconds."""
    argument = consumer.arguments.get("x-consumer-timeout") if consumer.queue.version.times_out_consumers else None
    return int(_limit_of(consumer.queue) if argument is None else argument) * MILLISECOND


def _limit_of(queue: "BaseQueue") -> int:
    """Return a queue's consumer timeout in milliseconds."""
    return int(queue.definition.settings.get("consumer-timeout", queue.node.consumer_timeout // MILLISECOND))


def _close(channel: "Channel", limit: int) -> None:
    error = precondition_failed(
        f"delivery acknowledgement on channel {channel.number} timed out. Timeout value used: {limit} ms. "
        "This timeout value can be configured, see consumers doc guide to learn more"
    )
    channel.trace.note(Kind.REFUSED, client=channel.connection.name, detail=error.refusal())
    channel.connection.outbox(Close(channel, error))
    channel.release(channel.end_subscriptions(), Cause.ACK_TIMEOUT)
