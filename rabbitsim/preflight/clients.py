"""What a scenario's clients declare and publish, in the rehearsal and in the run alike."""

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.message import PERSISTENT, BasicProperties, Message
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec


def messages_of(spec: PublisherSpec, reply_to: str | None = None) -> list[Message]:
    """The publisher's message for each of its routing keys."""
    properties = BasicProperties(
        headers=spec.headers or None,
        delivery_mode=PERSISTENT if spec.persistent else None,
        priority=spec.priority,
        reply_to=reply_to,
        expiration=None if spec.expiration is None else str(spec.expiration // MILLISECOND),
    )
    return [Message(spec.exchange, key, b"", properties, spec.size) for key in spec.routing_keys]


def own_queue(channel: Channel, spec: ConsumerSpec) -> str:
    """Declare and bind a subscriber's own queue."""
    assert spec.subscribe
    queue = channel.queue_declare(exclusive=True).queue
    for key in spec.subscribe.keys:
        channel.queue_bind(queue, spec.subscribe.exchange, key, spec.subscribe.arguments)
    return queue
