"""For each exercise, tempting wrong answers with a part of the hint that each deserves, and right answers.

The parts are the exercises' own words, and never those of a finding.
"""

import math
from contextlib import nullcontext

from rabbitsim import BasicProperties

RIGHT = None
QUORUM = {"x-queue-type": "quorum"}
TO_PARKED = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"}
TO_DUE = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "due"}
SINGLE = {"x-single-active-consumer": True}
FAILED = {"dead-letter-exchange": "failed"}
QUESTIONS = {"call-7": "tea", "call-10": "cake", "call-8": "soup"}  # as a hint of 6b gives them away
PREFETCHES = {30: 9, 35: 5, 2: 2, 70: 19}  # by round trip: what the hints of 7a give away


def send_through_own_exchange(channel, queue, body):
    channel.exchange_declare("mine", durable=True)
    channel.queue_bind(queue, "mine", "key")
    channel.basic_publish("mine", "key", body)
    channel.exchange_delete("mine")


def send_and_consume(channel, queue, body):
    channel.basic_consume(queue, auto_ack=True)
    channel.basic_publish("", queue, body)


def binds(*bindings, retype=None, consume=None):
    def bind(channel):
        if retype:
            channel.exchange_delete(retype[0])
            channel.exchange_declare(*retype, durable=True)
        for each in bindings:
            channel.queue_bind(*each)
        if consume:
            channel.basic_consume(consume, auto_ack=True)

    return bind


SALE, REFUND = ("accounts", "shop", "sale"), ("accounts", "support", "refund")
LOGS = [("file", "logs", key) for key in ("info", "error", "fatal")] + [
    ("pager", "logs", k) for k in ("error", "fatal")
]


def work_then_ack(channel, method, work):
    work()
    channel.basic_ack(method.delivery_tag)


def ack_whatever_happens(channel, method, work):
    try:
        work()
    finally:
        channel.basic_ack(method.delivery_tag, multiple=True)


def ack_first_when_redelivered(channel, method, work):
    if method.redelivered:
        channel.basic_ack(method.delivery_tag)
        work()
    else:
        work_then_ack(channel, method, work)


def publish_again(channel, method, work):
    try:
        work()
    except Exception:
        channel.basic_publish("", "tasks", "t1")


def auditor(name, bound=True, auto_ack=True, **flags):
    def start(channel, on_line):
        queue = channel.queue_declare(name, **flags).method.queue
        if bound:
            channel.queue_bind(queue, "logs")
        channel.basic_consume(queue, on_line, auto_ack=auto_ack)

    return start


def catches(kind, *keys, declared=True, alternate="alternate-exchange"):
    def declare(channel):
        channel.exchange_declare("orders", durable=True, arguments={alternate: "rest"} if alternate else {})
        channel.queue_bind("europe", "orders", "eu")
        if declared:
            channel.exchange_declare("rest", kind, durable=True)
        for key in keys:
            channel.queue_bind("unknown", "rest" if alternate else "orders", key)

    return declare


def server(to=None, call=None, ack=True, properties=None):
    def shout(channel, method, request, body):
        reply = properties(request) if properties else BasicProperties(correlation_id=call or request.correlation_id)
        channel.basic_publish("", to or request.reply_to, body.upper(), reply)
        if ack:
            channel.basic_ack(method.delivery_tag)

    return shout


def sender(per_connection=math.inf, per_channel=math.inf, most=None, confirms=False, name="app"):
    def send_all(broker, events):
        for number, event in enumerate(events[:most]):
            if number % per_connection == 0:
                connection = broker.connect(name)
            if number % min(per_connection, per_channel) == 0:
                channel = connection.channel()
                if confirms:
                    channel.confirm_delivery()
            channel.basic_publish("", "events", event)

    return send_all


def shop(durable=True, mode=2, to=("shop", "new"), **queue):
    def declare(channel):
        channel.exchange_declare("shop", durable=durable)
        channel.queue_declare("orders", **{"durable": True, **queue})
        channel.queue_bind("orders", "shop", "new")

    def publish(channel, order):
        channel.basic_publish(*to, order, BasicProperties(delivery_mode=mode))

    return declare, publish


def nack(channel, method):
    channel.basic_nack(method.delivery_tag)


def reject(channel, method):
    channel.basic_reject(method.delivery_tag)


def park_by_hand(channel, method):
    channel.basic_publish("", "parked", "fails")
    channel.basic_ack(method.delivery_tag)


def delays(name, unit=1000, arguments=TO_DUE, on_queue=False):
    def delay(channel, task, seconds):
        queue, ttl = name.format(seconds, task), seconds * unit
        channel.queue_declare(queue, durable=True, arguments=arguments | ({"x-message-ttl": ttl} if on_queue else {}))
        channel.basic_publish("", queue, task, BasicProperties(expiration=None if on_queue else str(ttl)))

    return delay


def sleep_and_publish(channel, task, seconds):
    channel.connection.sleep(seconds)
    channel.basic_publish("", "due", task)


def policies(emails, everyone=FAILED, pattern=".*", priority=1, operator=False, capped="^emails$"):
    def set_policies(set_policy):
        set_policy("keep-failures", pattern, everyone, priority=0)
        set_policy("cap-emails", capped, emails, priority=priority, operator=operator)

    return set_policies


# Each row is a hint's part, or RIGHT, and then the answer.
def consumer_that(*steps):
    def consumer(env, buffer, work, send_ack):
        while True:
            message = yield buffer.get()
            for step in steps:
                if step == "ack":
                    send_ack(message)
                else:
                    yield env.timeout(work if step == "work" else step)

    return consumer


def report_that(*steps):
    def report(message, worker):
        for resource, milliseconds in steps:
            with worker.resource(resource).request() if resource else nullcontext(worker.sleep(0)) as slot:
                yield slot
                yield worker.sleep(f"{milliseconds}ms")

    return report


ANSWERS = {
    "1a": [
        ("through the exchange 'mine'", send_through_own_exchange),
        ("'reminders' reached 'invoices'", lambda channel, queue, body: channel.basic_publish("", "invoices", body)),
        ("no exchange 'invoices'", lambda channel, queue, body: channel.basic_publish(queue, "", body)),
        ("Send the body", lambda channel, queue, body: channel.basic_publish("", queue, "body")),
        ("reached nothing", lambda channel, queue, body: channel.basic_publish("", "queue", body)),
        (RIGHT, lambda channel, queue, body: channel.basic_publish("", queue, body)),
        (RIGHT, send_and_consume),
    ],
    "1b": [
        ("from exchange 'support'", binds(SALE)),
        ("from exchange 'shop'", binds(("accounts", "shop"), ("accounts", "support"))),
        ("Leave the publishing", lambda channel: channel.basic_publish("", "accounts", "+20")),
        ("also gets the key 'view'", binds(SALE, REFUND, retype=("shop", "fanout"))),
        (RIGHT, binds(SALE, REFUND)),
        (RIGHT, binds(REFUND, SALE, consume="accounts")),
    ],
    "2a": [
        ("Nobody finished 't3'. With auto-ack", publish_again, True),
        ("With auto-ack there is nothing left to ack", work_then_ack, True),
        ("Nobody finished 't3'. When", lambda channel, method, work: (channel.basic_ack(method[0]), work()), False),
        ("t1 was done more than once", lambda channel, method, work: work(), False),
        ("not all were acked", lambda channel, method, work: (work(), channel.basic_reject(method[0], False)), False),
        ("must call work()", lambda channel, method, work: channel.basic_ack(method[0]), False),
        ("must call work()", lambda channel, method, work: None, True),
        ("Nobody finished 't3'. When", ack_first_when_redelivered, False),
        (RIGHT, work_then_ack, False),
        (RIGHT, ack_whatever_happens, False),
    ],
    "2b": [
        ("holds up to 100", 0),
        ("'fast' waits", 1),
        ("holds up to 50", 50),
        (RIGHT, 3),
        (RIGHT, 10),
    ],
    "3a": [
        ("no queue was bound", auditor("audit", exclusive=True)),
        ("no queue was bound", auditor("audit", durable=True, auto_delete=True)),
        ("was kept in 'amq.gen-1'", auditor("", durable=True)),
        ("541", auditor("", exclusive=False)),
        ("even while it is there", auditor("audit", bound=False, durable=True)),
        ("dropped a line", auditor("audit", durable=True, arguments={"x-expires": 60_000})),
        ("dropped a line", auditor("audit", durable=True, arguments={"x-max-length": 1})),
        ("With its max-length", auditor("audit", durable=True, arguments={"x-max-length": 5000})),
        ("got old lines again", auditor("audit", auto_ack=False, durable=True)),
        (RIGHT, auditor("audit", durable=True)),
        (RIGHT, auditor("mine", durable=True, arguments=QUORUM)),
    ],
    "3b": [
        ("'mailer' got 24", lambda service, instance: f"{service}-{instance}"),
        ("'mailer' got 24", lambda service, instance: ""),
        ("shares a queue", lambda service, instance: "orders"),
        ("'stock' got 6", lambda service, instance: "mails" if service == "mailer" else "stock"),
        ("shares a queue", lambda service, instance: service[0]),
        (RIGHT, lambda service, instance: service),
        (RIGHT, lambda service, instance: f"orders.{service}"),
    ],
    "4a": [
        ("'info' does not reach 'file'", binds(("file", "logs", "*"), *LOGS[3:])),
        ("'debug' reaches 'file'", binds(("file", "logs", "*"), *LOGS[3:], retype=("logs", "topic"))),
        ("'panic' reaches 'pager'", binds(*LOGS, ("pager", "logs", "panic"))),
        ("'error' does not reach 'pager'", binds(*LOGS[:3], ("pager", "logs", "error,fatal"))),
        ("Make one call for each", binds(("file", "logs", ["info", "error"]))),
        (RIGHT, binds(*LOGS)),
        (RIGHT, binds(*LOGS[::-1], *LOGS, consume="file")),
    ],
    "4b": [
        ("'south.america' reaches nothing. 'rest' has no binding", catches("topic", "*")),
        ("'rest' has no binding", catches("direct", "")),
        ("'rest' is not declared", catches("fanout", declared=False)),
        ("with the argument 'alternate-exchange'", catches("fanout", "atlantis", "#", alternate=None)),
        ("'south.america-2' reaches nothing", catches("fanout", "atlantis", "south.america", "EU", "", alternate=None)),
        ("Did you mean 'alternate-exchange'", catches("fanout", "", alternate="x-alternate-exchange")),
        (RIGHT, catches("fanout", "")),
        (RIGHT, catches("topic", "#")),
    ],
    "5a": [
        ("misses 'order.paid'. * is exactly one word", "order.*.paid"),
        ("stands alone between dots", "order#paid"),
        ("such as 'Order'", "Order.#.paid"),
        ("also takes 'invoice.eu.paid'", "#.paid"),
        ("also takes 'order.paid.late'", "order.#.paid.#"),
        (RIGHT, "order.#.paid"),
        (RIGHT, "order.#.#.paid"),
    ],
    "5b": [
        ("all must be equal", {"tier": "gold", "size": "large"}),
        ("Name both", {"x-match": "any", "tier": "gold"}),
        ("'match' is taken for one more header", {"match": "any", "tier": "gold", "size": "large"}),
        ("also takes", {}),
        ("'colour': 'red'", {"x-match": "any", "tier": "gold", "size": "large", "colour": "red"}),
        (RIGHT, {"x-match": "any", "tier": "gold", "size": "large"}),
        (RIGHT, {"x-match": "any-with-x", "size": "large", "tier": "gold"}),
    ],
    "6a": [
        ("in vain", server(to="replies")),
        ("'app-replies' in vain", server(to="amq.gen-1")),
        ("reply has 'c-7'", server(call="c-7")),
        ("reply has None", server(properties=lambda request: None)),
        ("not every request was acked", server(ack=False)),
        (RIGHT, server()),
        (RIGHT, server(properties=lambda request: {"correlation_id": request.correlation_id})),
    ],
    "6b": [
        ("'call-7' came next, and was taken for 'cake'", lambda asked, reply: asked[min(asked)]),
        ("'call-7' came next, and was taken for 'soup'", lambda asked, reply: asked[max(asked)]),
        ("'call-8' came next, and was taken for 'cake'", lambda asked, reply: next(iter(asked.values()))),
        ("Return its question", lambda asked, reply: reply.correlation_id),
        ("but not for others", lambda asked, reply: QUESTIONS[reply.correlation_id]),
        (
            "but not for others",
            lambda asked, reply: next(asked[key] for key in asked if key in reply.correlation_id),
        ),
        (RIGHT, lambda asked, reply: asked[reply.correlation_id]),
        (RIGHT, lambda asked, reply: asked.pop(reply.correlation_id)),
    ],
    "7a": [
        ("busy 12%", lambda round_trip, work: 1),  # 4 ms in 34
        ("is 8. The worker is busy 94%", lambda round_trip, work: round_trip / work),  # 32 ms in 34
        ("35 ms and 10 ms of work, your prefetch is 9. The worker is always busy", lambda round_trip, work: 9),
        ("no limit", lambda round_trip, work: 0),
        ("must return a number", lambda round_trip, work: None),
        ("but not for others", lambda round_trip, work: PREFETCHES[round_trip]),
        ("but not for others", lambda round_trip, work: PREFETCHES.get(round_trip, 5)),
        ("but not for others", lambda round_trip, work: min(20, 1 + round_trip / work)),
        (RIGHT, lambda round_trip, work: 1 + round_trip / work),
        (RIGHT, lambda round_trip, work: 2 + round_trip // work),
    ],
    "7b": [
        ("and loses", 1, True),
        ("the broker sends all it has", 0, True),
        ("of 5 MiB, the worker runs out of memory, though", 50, False),
        ("of 15 MiB, the worker runs out of memory, though", 12, False),
        ("of 5 MiB, the worker runs out of memory, though", 0, False),
        (RIGHT, 1, False),
        (RIGHT, 4, False),
    ],
    "8a": [
        ("50 connections", sender(per_connection=1)),
        ("2 connections for 50", sender(per_connection=25)),
        ("4 connections for 333", sender(per_connection=100)),
        ("50 connections", sender(per_connection=1, name="check")),
        ("50 channels", sender(per_channel=1)),
        ("Of 50 events, 1 arrived", sender(most=1)),
        (RIGHT, sender()),
        (RIGHT, sender(confirms=True)),
    ],
    "8b": [
        ("round trips to the broker", None),
        ("round trips to the proxy", 10),
        ("round trips to the proxy", 5),
        ("stands between the two", -1),
        ("a bare number of milliseconds", "0.1ms"),
        (RIGHT, 0),
        (RIGHT, 0.5),
    ],
    "9a": [
        ("Which messages does a classic queue keep", *shop(mode=None)),
        ("Which messages does a classic queue keep", *shop(mode=1)),
        ("With its message-ttl", *shop(arguments={"x-message-ttl": 60_000})),
        ("'orders' itself is gone", *shop(exclusive=True)),
        ("RabbitMQ 4.0, the order is there, but the exchange", *shop(durable=False)),
        ("Did you mean 'x-queue-type'", *shop(mode=None, arguments={"queue-type": "quorum"})),
        ("no exchange 'shop'", lambda channel: channel.queue_declare("orders", durable=True), shop()[1]),
        ("Keep the binding", lambda channel: channel.exchange_declare("shop", durable=True), shop()[1]),
        ("before a restart, 'orders' holds nothing", shop()[0], lambda channel, order: None),
        ("through the default exchange, and not through 'shop'", *shop(to=("", "orders"))),
        (RIGHT, *shop(arguments={"x-queue-type": "stream"})),
        (RIGHT, *shop()),
        (RIGHT, *shop(mode=None, arguments=QUORUM)),
    ],
    "9b": [
        ("not written to disk", False, 10, True),
        ("not written to disk", False, "each", True),
        ("send the others again", True, "none", False),
        ("send the others again", True, "each", False),
        ("send the others again", True, 10, False),
        (RIGHT, True, 10, True),
        (RIGHT, True, "each", True),
    ],
    "10a": [
        ("always fails is still being delivered", QUORUM | TO_PARKED | {"x-delivery-limit": 2}, nack),
        ("parked after delivery 4", QUORUM | TO_PARKED | {"x-delivery-limit": 3}, reject),
        ("gone after delivery 3, and is not in 'parked'", QUORUM | {"x-delivery-limit": 2}, reject),
        ("parked after delivery 1", QUORUM | TO_PARKED, lambda channel, method: channel.basic_nack(1, requeue=False)),
        ("Only a quorum queue", TO_PARKED, reject),
        ("tries. The delivery limit counts a reject", QUORUM, nack),
        ("Look at x-delivery-limit", QUORUM | TO_PARKED | {"x-delivery-limit": -1}, reject),
        ("delivery 21. x-delivery-limit says", QUORUM | TO_PARKED, reject),
        ("Without a requeue", QUORUM | TO_PARKED, lambda channel, method: channel.basic_reject(1, requeue=False)),
        ("closes the channel", QUORUM | TO_PARKED | {"x-delivery-limit": 2}, lambda channel, method: channel.close()),
        ("It was acked", QUORUM | TO_PARKED, lambda channel, method: channel.basic_ack(1)),
        ("No exchange 'parked'", QUORUM | {"x-dead-letter-exchange": "parked"}, reject),
        ("name in x-dead-letter-routing-key", QUORUM | {"x-dead-letter-exchange": ""}, reject),
        ("Did you mean 'x-delivery-limit'", QUORUM | TO_PARKED | {"delivery-limit": 2}, reject),
        ("406", QUORUM | TO_PARKED | {"x-delivery-limit": "2"}, reject),
        ("header is 'expired'", QUORUM | TO_PARKED | {"x-delivery-limit": 2, "x-message-ttl": 1000}, reject),
        ("on_failure published it there", QUORUM | TO_PARKED | {"x-delivery-limit": 2}, park_by_hand),
        ("leaves the task unacked", QUORUM | TO_PARKED | {"x-delivery-limit": 2}, lambda channel, method: None),
        (RIGHT, QUORUM | TO_PARKED | {"x-delivery-limit": 2}, reject),
        (
            RIGHT,
            QUORUM | TO_PARKED | {"x-delivery-limit": 2, "x-delayed-retry-type": "all", "x-delayed-retry-min": 1000},
            reject,
        ),
    ],
    "10b": [
        ("behind 'task 1 (60 s)'", delays("wait")),
        ("too early", delays("wait-{}", unit=1)),
        ("has not expired", delays("wait-{}", unit=6000)),
        ("is in no queue", delays("wait-{}", arguments={})),
        ("in 'due' at once", lambda channel, task, seconds: channel.basic_publish("", "due", task)),
        ("Did you mean 'x-dead-letter-exchange'", delays("wait-{}", arguments={"dead-letter-exchange": ""})),
        ("delay itself took 60 s", sleep_and_publish),
        ("behind 'task 1 (7200 s)'", delays("wait-{0!s:.1}")),
        ("is in no queue", delays("wait-{}", arguments=TO_DUE | {"x-expires": 120_000})),
        ("left 4 wait queues behind", delays("wait-{1}")),
        (RIGHT, delays("wait-{}")),
        (RIGHT, delays("{}s", on_queue=True)),
    ],
    "11a": [
        ("about 1 s late", 1),
        ("about 2 s late", 4),
        ("tried 100 times", 100),
        (RIGHT, 6),
        (RIGHT, 7),
    ],
    "11b": [
        ("waiting in the table", "500ms"),
        ("every poll tries", "10ms"),
        ("every poll tries", "50ms"),
        (RIGHT, "100ms"),
        (RIGHT, "0.15s"),
    ],
    "12a": [
        ("reaches 'shipping.us'", "order.us.paid"),
        ("does not reach 'billing'", "order.paid"),
        ("does not reach 'billing'", "order.uk.created"),
        (RIGHT, "order.uk.paid"),
        (RIGHT, "order.EU.paid"),
    ],
    "12b": [
        ("'emails' gave up did not reach", policies({"max-length": 100})),
        ("'emails' was sent 150 messages and holds 150", policies({"max-length": 100}, priority=-1)),
        ("drop the 'x-'", policies({"max-length": 100, "x-dead-letter-exchange": "failed"})),
        ("'sms' was sent 150 messages and holds 100", policies(*[FAILED | {"max-length": 100}] * 2)),
        ("dead-letters to 'faild'", policies({"max-length": 100, "dead-letter-exchange": "faild"})),
        ("with the same priority", policies(FAILED | {"max-length": 100}, priority=0)),
        ("'old-emails' was sent 150 messages and holds 100", policies(FAILED | {"max-length": 100}, capped="emails")),
        ("'old-emails' gave up did not reach", policies(FAILED | {"max-length": 100}, pattern="^sms$")),
        ("quorum queue 'billing' gave up", policies(FAILED | {"max-length": 100}, pattern="sms|emails")),
        ("but not for others", policies(FAILED | {"max-length": 100}, pattern="sms|emails|billing")),
        ("but not for others", policies(FAILED | {"max-length": 100}, capped="^emails")),
        ("With its max-length, 'sms'", policies(FAILED | {"max-length": 100}, FAILED | {"max-length": 150})),
        (RIGHT, policies(FAILED | {"max-length": 100})),
        (RIGHT, policies({"max-length": 100}, operator=True)),
    ],
    "13a": [
        ("can overtake each other", lambda order, event: f"{order}.{event}"),
        ("can overtake each other", lambda order, event: event),
        ("got none", lambda order, event: "orders"),
        ("got none", lambda order, event: order[0]),
        ("it returned None", lambda order, event: None),
        ("it returned 1001", lambda order, event: int(order)),
        (RIGHT, lambda order, event: order),
        (RIGHT, lambda order, event: f"order.{order}"),
    ],
    "13b": [
        ("2 workers took them side by side", 2, 1, {}),
        ("After a worker crashed", 1, 1, {}),
        ("others passed one that had failed", 2, 10, SINGLE),
        ("others passed one that had failed", 2, 2, SINGLE | QUORUM),
        ("406", 2, 1, {"x-single-active-consumer": "true"}),
        ("Did you mean 'x-single-active-consumer'", 2, 1, {"single-active-consumer": True}),
        (RIGHT, 2, 1, SINGLE),
        (RIGHT, 3, 1, SINGLE | QUORUM),
    ],
    "14a": [
        ("4 minutes, the encoder was silent", True, 1),
        ("films of 4 minutes, the queue took some back", False, 0),
        ("films of 8 minutes, the queue took some back", False, 4),  # the fourth is done after 32 minutes
        (RIGHT, False, 1),
        (RIGHT, False, 3),
    ],
    "14b": [
        ("during a job of 20 s", "0s"),
        ("during a job of 90 s", "30s"),
        ("at 0.1 s killed", "89s"),
        ("held the deploy up", "2h"),
        ("a time in quotes", 120),
        (RIGHT, "91s"),
        (RIGHT, "5m"),
    ],
    "15a": [
        ("have to spare", lambda rate, work: rate * work),
        ("For 160 messages", lambda rate, work: 6),
        ("busy only", lambda rate, work: 3 * rate * work),
        ("seconds of work arrive", lambda rate, work: rate / work),
        ("but not for others", lambda rate, work: {40: 5, 160: 10}.get(rate, 8)),
        ("but not for others", lambda rate, work: rate * work + 0.01),
        (RIGHT, lambda rate, work: 1.25 * rate * work),
        (RIGHT, lambda rate, work: rate * work + 2),
    ],
    "15b": [
        ("4 workers used, an order takes too long", 1, 4, 50),
        ("8.0 workers are running", 8, 8, 50),
        ("an order takes too long", 1, 20, 1000),
        ("workers are running", 1, 100, 1),
        (RIGHT, 1, 10, 50),
        (RIGHT, 0, 10, 50),  # some orders wait for a worker to start when the run ends, but none for 45 s
        (RIGHT, 2, 8, 20),
    ],
    "16a": [
        ("came at [0, 10, 50]", consumer_that("ack", "work")),
        ("came at []", consumer_that("work")),
        ("came at [10, 10, 20", consumer_that("work", "ack", "ack")),
        ("take 7 ms each", consumer_that(10, "ack")),
        ("no `yield`", lambda env, buffer, work, send_ack: None),
        (RIGHT, consumer_that("work", "ack")),
        (RIGHT, consumer_that(0, "work", "ack")),
    ],
    "16b": [
        ("for 115 ms", report_that(("db", 115))),
        ("for 10 ms", report_that(("db", 10), ("", 105))),
        ("yours take 15 ms", report_that(("db", 10), ("db", 5))),
        ("twice", report_that(("db", 15), ("", 100))),
        ("The order is", report_that(("db", 5), ("", 100), ("db", 10))),
        ("raised NameError", lambda message, worker: wroker),  # noqa: F821
        (RIGHT, report_that(("db", 10), ("", 100), ("db", 5))),
        (RIGHT, report_that(("db", 10), ("", 50), ("", 50), ("db", 5))),
    ],
}
