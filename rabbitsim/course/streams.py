"""The exercises of lesson 18."""

from rabbitsim.api.blocking.channel import BlockingChannel
from rabbitsim.api.broker import Broker
from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.helpers import Code, in_case, require_known_arguments, require_no_limits
from rabbitsim.text import plural

STORED = 12  # messages that are in the stream before a reader subscribes
BIND = "Bind '{}' to the exchange 'shop', so that the binding matches the key 'order'."


@exercise("18a")
def resume_after_a_restart(subscribe: Code) -> str:
    for last_done in (4, None, 0, STORED - 2, STORED - 1):
        broker = Broker({"queues": {"events": {"type": "stream"}}})
        shop, reader = broker.connect("shop").channel(), broker.connect("reader").channel()
        for offset in range(STORED):
            shop.basic_publish("", "events", str(offset))
        with in_case(f"last_done was {last_done}."):
            subscribe(reader, last_done)
        shop.basic_publish("", "events", str(STORED))
        _read_all(reader)
        # The trace also has the deliveries that went to a callback of the learner's. Message 1 has offset 0.
        offsets = [row["message"] - 1 for row in broker.result().events() if row["event"] == "delivered"]
        case = "With no stored offset" if last_done is None else f"With last_done={last_done}"
        first = 0 if last_done is None else last_done + 1
        if not offsets:
            raise NotYet(f"{case}, your reader got no message. It must subscribe to 'events' at offset {first}.")
        if offsets[0] > first:
            missed = plural(offsets[0] - first, "message")
            facts = f"{case}, your reader begins too late, at offset {offsets[0]}. It misses {missed}."
            if offsets[0] == STORED:
                facts += " It gets only new messages. Choose its start with the consumer's argument 'x-stream-offset'."
            raise NotYet(facts)
        if offsets[0] < first:
            repeated = plural(first - offsets[0], "message")
            raise NotYet(f"{case}, your reader begins too early, at offset {offsets[0]}. It repeats {repeated}.")
        if offsets != list(range(first, STORED + 1)):
            raise NotYet(f"{case}, your reader got the offsets {offsets}. Subscribe once, and ack in any callback.")
        if reader.inner.unacked.by_tag:
            raise NotYet("Your callback does not ack, so your reader stops at its prefetch limit. Ack each message.")
    return "Your reader continues with the first message that it has not finished, so it misses and repeats nothing."


def _read_all(channel: BlockingChannel) -> list[str]:
    """Ack each delivery, so that the prefetch does not hold the next deliveries back. Return all bodies."""
    acked = 0
    while acked < len(channel.received):
        acked += 1
        channel.basic_ack(acked)
    return list(channel.received)


@exercise("18b")
def replay_and_share(declare: Code) -> str:
    broker = Broker()
    shop = broker.connect("shop").channel()
    declare(shop)
    require_known_arguments(broker)
    for queue in ("history", "emails"):
        if queue not in broker.node.vhost.queues:
            raise NotYet(f"There is no queue '{queue}'. Declare both 'history' and 'emails'.")
        require_no_limits(broker, queue)
    mailers = [_subscriber(broker, f"mailer-{number}", "emails") for number in (1, 2, 3)]
    orders = [str(number) for number in range(STORED)]
    for order in orders:
        shop.basic_publish("shop", "order", order)
    shares = [_read_all(mailer) for mailer in mailers]
    emails = sum(map(len, shares))
    if emails < STORED:
        raise NotYet(f"{STORED} orders led to only {plural(emails, 'email')}. {BIND.format('emails')}")
    if emails > STORED:
        raise NotYet(f"{STORED} orders led to {emails} emails. Readers of a stream do not share its messages.")
    if not all(shares):
        raise NotYet("Each order got one email, but some mailers did no work. All three mailers must share the work.")
    for auditor in ("first", "second"):
        channel = _subscriber(broker, auditor, "history", "first")
        if (read := _read_all(channel)) != orders:
            cause = "The acks of the first auditor removed the orders. Only a stream keeps a message after its ack."
            if auditor == "first":
                cause = BIND.format("history")
            raise NotYet(f"The {auditor} auditor found {len(read)} of {STORED} orders in 'history'. {cause}")
        channel.close()
    return "The mailers share a queue, and any auditor can replay the stream. One exchange feeds both."


def _subscriber(broker: Broker, name: str, queue: str, offset: str = "next") -> BlockingChannel:
    channel = broker.connect(name).channel()
    channel.basic_qos(prefetch_count=2)
    is_stream = broker.node.vhost.queues[queue].definition.type == "stream"  # other queues refuse an offset
    channel.basic_consume(queue, arguments={"x-stream-offset": offset} if is_stream else {})
    return channel
