from collections import Counter

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.model.life import Kind
from rabbitsim.model.message import BasicProperties, Message

QUORUM, STREAM = {"x-queue-type": "quorum"}, {"x-queue-type": "stream"}


class Client(Channel):
    """A connection with one channel, that keeps what it is sent."""

    def __init__(self, node, name="client"):
        self.inbox = []
        super().__init__(Connection(node, name, self.inbox.append))

    def put(self, key, *bodies, exchange="", **properties):
        for body in bodies:
            self.basic_publish(Message(exchange, key, str(body).encode(), BasicProperties(**properties)))

    def entries(self, queue):
        return list(iter(lambda: self.basic_get(queue, auto_ack=True)[0], None))

    def drain(self, queue):
        return "".join(entry.message.body.decode() for entry in self.entries(queue))


def books(trace, queue):
    """What the trace says is ready and unacked in a queue."""
    count = Counter()
    for _, _, fact in trace.rows():
        if fact.queue != queue:
            continue
        if fact.kind in (Kind.ENQUEUED, Kind.REQUEUED):
            count["ready"] += 1
        if fact.kind is Kind.DELIVERED:
            count.update(ready=-1, unacked=1)
        if fact.kind in (Kind.ACKED, Kind.REQUEUED, Kind.DEAD_LETTERED, Kind.DROPPED):
            count["unacked" if fact.client else "ready"] -= 1
    return count["ready"], count["unacked"]
