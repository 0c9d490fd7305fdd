"""The checks of lessons 1 to 6. Each returns a hint, or None if the exercise is solved."""

from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.course.exercise import Exercise
from rabbitsim.model.topology import Table


def reach_a_queue(broker: Broker) -> str | None:
    if broker.waiting("invoices"):
        return None
    return "Queue 'invoices' is empty. The default exchange looks at one thing to choose a queue. Which?"


def two_streams(broker: Broker) -> str | None:
    for exchange, key in (("shop", "sale"), ("support", "refund")):
        if "accounts" not in broker.route(exchange, key).queues:
            return f"Nothing leads from exchange '{exchange}' to 'accounts' for the key '{key}'. Use queue_bind."
    if len(broker.waiting("accounts")) < 2:
        return "The bindings are right, but came too late. Bind before you publish."
    return None


def survive_a_crash(broker: Broker) -> str | None:
    left = broker.waiting("tasks")
    if left == ["t2", "t3"]:
        return None
    if "t1" in left:
        return "t1 is back too, and would be done twice. Ack it before the crash: its delivery tag is 1."
    return f"The queue holds {', '.join(left) or 'nothing'}. With auto-ack, or after an ack, the broker forgets a task."


def share_fairly(result: Result) -> str | None:
    summary = result.summary
    slow, took = summary["consumers"]["slow"], summary["window_s"][1]
    if summary["completed"] < 200:
        return "Keep all 200 tasks."
    if took < 1.5:
        return None
    if slow["max_unacked"] > 10:
        return f"It takes {took:.1f} s, and 'slow' holds up to {slow['max_unacked']} tasks at once. Limit that."
    return f"It takes {took:.1f} s. After each ack, 'fast' waits for its next task. Let it hold a few more."


def miss_nothing(broker: Broker) -> str | None:
    queues = broker.route("logs", "").queues
    if not queues:
        return "No queue is bound to 'logs' now. What becomes of an exclusive queue when its connection closes?"
    if not any("away" in broker.waiting(queue) for queue in queues):
        return "There is a queue, but the message is not in it. Bind it before the auditor leaves."
    return None


def one_mail_each(result: Result) -> str | None:
    summary = result.summary
    done = {name: each["completed"] for name, each in summary["consumers"].items()}
    mails = [count for name, count in done.items() if name.startswith("mailer")]
    if sum(mails) > summary["published"]:
        return f"{summary['published']} orders made {sum(mails)} mails. Each queue gets a copy: how many are there?"
    if sum(mails) < summary["published"]:
        return f"Only {sum(mails)} mails were sent. Is the mailers' queue bound to 'orders'?"
    if sum(map(bool, mails)) < 2:
        return "Keep two mailers at work."
    return None if done["stock"] == summary["published"] else "'stock' must still see every order."


def choose_by_key(broker: Broker) -> str | None:
    wanted = {"info": {"file"}, "error": {"file", "pager"}, "fatal": {"file", "pager"}}
    for key, queues in wanted.items():
        reached = set(broker.route("logs", key).queues)
        if missed := sorted(queues - reached):
            return f"'{key}' does not reach '{missed[0]}'. A direct exchange needs a binding for each key and queue."
        if extra := sorted(reached - queues):
            return f"'{key}' reaches '{extra[0]}', which does not want it."
    return None


def catch_the_rest(broker: Broker) -> str | None:
    if broker.route("orders", "eu").queues != ["europe"]:
        return "'eu' must go to 'europe', and only there."
    route = broker.route("orders", "atlantis")
    if route.queues == ["unknown"]:
        return None
    if route.route.visits[0].alternate is None:
        return "A key that nobody thought of is dropped. Declare 'orders' with the argument 'alternate-exchange'."
    return "The alternate exchange must pass any key on to 'unknown'. Is it declared, of the right type, and bound?"


def one_pattern(pattern: str) -> str | None:
    broker = Broker()
    channel = broker.connect().channel()
    channel.queue_declare("mine", durable=True)
    channel.queue_bind("mine", "amq.topic", pattern)
    for key in ("order.eu.paid", "order.paid", "order.us.gift.paid", "order.eu.created", "invoice.eu.paid", "order"):
        wanted = key.startswith("order.") and key.endswith(".paid")
        if wanted and not broker.route("amq.topic", key).queues:
            return f"'{pattern}' misses '{key}'. * is exactly one word, and # is any number of words."
        if not wanted and broker.route("amq.topic", key).queues:
            return f"'{pattern}' also takes '{key}'. Spell out the words that must be there."
    return None


def either_header(arguments: Table) -> str | None:
    broker = Broker()
    channel = broker.connect().channel()
    channel.queue_declare("mine", durable=True)
    channel.queue_bind("mine", "amq.headers", arguments=arguments)
    for tier, size in (("gold", "large"), ("gold", "small"), ("basic", "large"), ("basic", "small")):
        headers = {"tier": tier, "size": size}
        wanted, reached = tier == "gold" or size == "large", broker.route("amq.headers", "", headers).queues
        if wanted and not reached:
            return f"It misses {headers}. Name both headers, and remember that without x-match all must match."
        if reached and not wanted:
            return f"It also takes {headers}."
    return None


def reply_to_the_caller(broker: Broker) -> str | None:
    """A caller that the learner's code has never heard of asks a question."""
    with broker.connect("checker") as connection:
        channel = connection.channel()
        mine = channel.queue_declare("", exclusive=True).queue
        channel.basic_consume(mine, auto_ack=True)
        channel.basic_publish("", "shout", "hey", {"reply_to": mine, "correlation_id": "check-7"})
        unacked = broker.result().summary["queues"]["shout"]["unacked"]
    if not channel.deliveries:
        return "A new caller got no reply. The request itself says where the reply should go: look at its properties."
    if channel.deliveries[0].properties.correlation_id != "check-7":
        return "The reply arrives, but the caller cannot tell what it answers. Copy the request's correlation_id."
    if channel.received != ["HEY"]:
        return f"The caller sent 'hey' and expects one reply, 'HEY'. It got {channel.received}."
    return "The request is never acked." if unacked else None


def match_replies(prices: Table) -> str | None:
    if prices == {"tea": "3", "cake": "5"}:
        return None
    return f"Tea costs 3 and cake 5, but you have {prices}. The replies came out of order. What says which is which?"


EXERCISES = {
    "1a": Exercise(Broker, reach_a_queue, "The default exchange takes the routing key as a queue's name."),
    "1b": Exercise(Broker, two_streams, "Two exchanges feed one queue, and one subscription can read both streams."),
    "2a": Exercise(Broker, survive_a_crash, "What was finished is gone, and the rest waits for another worker."),
    "2b": Exercise(Result, share_fairly, "A worker that holds only a few tasks gets new ones as fast as it acks."),
    "3a": Exercise(Broker, miss_nothing, "The queue outlives the connection, and collects while nobody reads."),
    "3b": Exercise(Result, one_mail_each, "One queue for each service, shared by all its instances."),
    "4a": Exercise(Broker, choose_by_key, "A queue may have many keys, and a key many queues."),
    "4b": Exercise(Broker, catch_the_rest, "Whatever matches no binding now waits in 'unknown'."),
    "5a": Exercise(str, one_pattern, "# may stand in the middle, and for no word at all."),
    "5b": Exercise(dict, either_header, "With x-match any, one equal header is enough."),
    "6a": Exercise(Broker, reply_to_the_caller, "reply_to says where, and correlation_id says to which question."),
    "6b": Exercise(dict, match_replies, "The order of the replies no longer matters."),
}
