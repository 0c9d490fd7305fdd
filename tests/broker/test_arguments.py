import pytest

from rabbitsim.broker.errors import AmqpError
from rabbitsim.model.topology import Binding, Exchange, Queue


@pytest.mark.parametrize(
    ("value", "blamed"),
    [
        (Queue("new", arguments={"x-max-length": 1, "x-message-ttl": -1}), "x-message-ttl"),
        (Queue("new", arguments={"x-queue-type": "ring"}), "x-queue-type"),
        (Queue("new", arguments={"x-queue-type": "quorum", "x-max-priority": 5}), "x-max-priority"),
        (Queue("new", arguments={"x-dead-letter-exchange": 5}), "x-dead-letter-exchange"),
        (Queue("new", arguments={"x-dead-letter-routing-key": "k"}), "x-dead-letter-routing-key"),
        (Queue("new", durable=False, arguments={"x-queue-type": "quorum"}), None),
        (Queue("old", arguments={"x-expires": 5}), "x-expires"),
        (Queue("old", durable=False), None),
        (Exchange("new", arguments={"alternate-exchange": 5}), "alternate-exchange"),
        (Binding("amq.headers", "old", arguments={"x-match": "some"}), "x-match"),
    ],
)
def test_a_refusal_names_the_argument_to_blame(node, value, blamed):
    vhost = node.vhost
    vhost.declare_queue(Queue("old"))
    with pytest.raises(AmqpError) as refusal:
        {Queue: vhost.declare_queue, Exchange: vhost.declare_exchange, Binding: vhost.bind}[type(value)](value)
    assert refusal.value.argument == blamed
