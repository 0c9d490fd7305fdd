"""What a queue does about a consumer whose node it cannot reach."""

from typing import TYPE_CHECKING

from rabbitsim.broker.consumer import Consumer
from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.model.environment import call_at
from rabbitsim.model.life import Cause, Reason
from rabbitsim.model.trace import MILLISECOND

if TYPE_CHECKING:
    from rabbitsim.broker.queues.base import BaseQueue

DISCONNECTED_TIMEOUT = 60_000  # RabbitMQ's default for `consumer_disconnected_timeout`, in milliseconds


def cancel(queue: "BaseQueue", consumers: list[Consumer]) -> None:
    """A classic queue ends these subscriptions, and requeues their messages."""
    for consumer in consumers:
        queue.cancel(consumer)
    for consumer in consumers:
        cause = Cause.UNREACHABLE if queue.is_available else Cause.HOME_DOWN
        queue.take_back(_revoke(consumer), Rejection(cause, failed=True))
    if consumers:
        queue.delete_if_abandoned()


def _revoke(consumer: Consumer) -> list[Entry]:
    """Return the consumer's unacked deliveries. From now on the queue ignores any ack for them."""
    entries = [
        each for each in consumer.channel.unacked if each.consumer is consumer and each not in consumer.timed_out
    ]
    consumer.timed_out.update(entries)
    consumer.unacked -= len(entries)
    consumer.was_cut_off = True
    return entries


class Absence:
    """A quorum queue keeps the subscription, because it cannot tell a dead node from a node that will come back."""

    def __init__(self, consumer: Consumer) -> None:
        self.consumer, self.queue = consumer, consumer.queue
        self._stranded: list[Entry] = []  # the deliveries that were unacked when the consumer's node crashed
        self._has_timer = self._has_timed_out = self._is_over = False
        consumer.is_unreachable = True
        consumer.check_room()

    def outlive_channel(self) -> None:
        """The consumer's node has crashed, so nobody tells the queue that the channel is gone."""
        consumer = self.consumer
        self._stranded = _revoke(consumer)
        del consumer.channel.consumers[consumer.tag]
        if self._has_timed_out:
            self.queue.remove_consumer(consumer)

    def start_timer(self) -> None:
        if self._has_timer:
            return
        self._has_timer, queue = True, self.queue
        timeout = queue.definition.settings.get("consumer-disconnected-timeout", DISCONNECTED_TIMEOUT) * MILLISECOND
        if self.consumer.inactive_because is Reason.STANDBY or not queue.version.waits_for_unreachable_consumers:
            timeout = 0
        call_at(queue.env, queue.env.now + max(0, timeout), self._time_out)

    def _time_out(self) -> None:
        """Take the messages back. If the consumer was the single active consumer, another consumer takes over."""
        consumer, queue = self.consumer, self.queue
        if self._is_over or consumer not in queue.consumers:
            return
        self._has_timed_out = True
        rejection = Rejection(Cause.UNREACHABLE, failed=not queue.version.waits_for_unreachable_consumers)
        if consumer.channel.is_open:
            queue.set_taking_turns(consumer, False)
            queue.take_back(_revoke(consumer), rejection)
        else:
            queue.remove_consumer(consumer)
            queue.take_back(self._stranded, rejection)

    def end(self) -> None:
        """The node is back. The consumer goes on if its channel is still alive."""
        consumer, queue = self.consumer, self.queue
        self._is_over = True
        if consumer.channel.is_open:
            consumer.is_unreachable = False
            if self._has_timed_out:
                queue.set_taking_turns(consumer, True)
            queue.offer(consumer)
        else:
            queue.remove_consumer(consumer)
            queue.take_back(self._stranded, Rejection(Cause.NODE_DOWN, failed=True))
