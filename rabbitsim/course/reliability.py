"""The exercises of lessons 9 and 10."""

from typing import Annotated, Any, Literal

from pydantic import PositiveInt

from rabbitsim.api.blocking.channel import BlockingChannel
from rabbitsim.api.broker import Broker
from rabbitsim.api.run import run
from rabbitsim.broker.errors import AmqpError
from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.guards import require_no_expiration
from rabbitsim.course.helpers import (
    DAY,
    LENGTH_LIMITS,
    Code,
    broker_with,
    forbid_limits,
    listed,
    listen,
    lost,
    require_known_arguments,
    require_no_limits,
    require_spelling,
)
from rabbitsim.text import plural

Confirm = Annotated[Literal["none", "each", "async"] | PositiveInt, '"none", "each" or a whole number above 0']
MAX_DELIVERIES = 30  # of one task. After so many, the check takes the retries to be endless
TOLERANCE = 0.1  # the seconds that a delayed task may be early or late


@exercise("9a")
def survive_a_restart(declare: Code, publish: Code) -> str:
    for version in ("4.3", "4.0"):
        broker = Broker(version=version)
        channel = broker.connect("shop").channel()
        declare(channel)
        require_known_arguments(broker)
        if "orders" not in broker.route("shop", "new").queues:
            raise NotYet(
                "The key 'new' does not reach 'orders'. Keep the binding from 'shop' to 'orders' for that key."
            )
        orders = ["tea", "cake", "soup"]
        for count, order in enumerate(orders, 1):
            publish(channel, order)
            if others := {each.exchange for each in broker.node.topology().publications} - {"shop"}:
                way = f"the exchange '{max(others)}'" if max(others) else "the default exchange"
                raise NotYet(f"You publish through {way}. Publish every order through the exchange 'shop'.")
            if (held := broker.waiting("orders")) != orders[:count]:
                raise NotYet(
                    f"After you publish '{order}', and before a restart, 'orders' holds {listed(held)}. "
                    f"It must hold {listed(orders[:count])}."
                )
            if keys := {each.routing_key for each in broker.node.vhost.queues["orders"].waiting()} - {"new"}:
                raise NotYet(f"You publish with the key '{max(keys)}'. Publish every order with the key 'new'.")
            require_no_expiration(broker, "orders")
            broker.restart()
            after = f"After a restart of RabbitMQ {version},"
            if "orders" not in broker.node.vhost.queues:
                raise NotYet(f"{after} the queue 'orders' is gone. Declare a queue that survives a restart.")
            if broker.waiting("orders") != orders[:count]:
                raise NotYet(
                    f"{after} the queue holds {listed(broker.waiting('orders'))}, and not {listed(orders[:count])}. "
                    "A classic queue keeps only persistent messages. Set the message's property delivery_mode to 2."
                )
            if "shop" not in broker.node.vhost.exchanges:
                raise NotYet(f"{after} the order is there, but the exchange 'shop' is gone. Make it durable.")
            channel = broker.connect("shop").channel()
        require_no_limits(broker, "orders")
    return "The exchange, the queue and every order survived three restarts, on both versions of RabbitMQ."


@exercise("9b")
def lose_nothing(persistent: bool, confirm: Confirm, resend: bool) -> str:
    if resend and confirm == "none":
        raise NotYet("The shop needs confirms, to learn which messages it must send again. Change confirm.")
    shop = {"routing_key": "orders", "rate": "50/s", "count": 100}
    shop |= {"persistent": persistent, "confirm": confirm, "resend": resend}
    biller = {"queue": "orders", "work": "40ms", "prefetch": 1}
    clients = {"publishers": {"shop": shop}, "consumers": {"biller": biller}}
    duplicates = 0
    for moment in (1000, 1010, 1020, 1030, 1350):  # the first four moments are spread over one round trip
        events = [{"at": f"{moment}ms", "restart": "broker", "downtime": "0.5s"}]
        result = run({"rtt": "40ms", "queues": {"orders": {}}, "events": events, **clients})
        when = f"With a restart at {moment / 1000} s,"
        if count := result.figures["lost"].get("restart"):
            raise NotYet(
                f"{when} the queue lost {plural(count, 'message')} that it had not written to disk. "
                "Make the messages persistent."
            )
        if lost(result):
            advice = "The shop must send the unconfirmed messages again."
            if confirm == "none":
                advice = "The shop needs confirms, to learn which messages arrived."
            raise NotYet(
                f"{when} the connection broke, and the shop lost {plural(lost(result), 'message')} on the way. {advice}"
            )
        duplicates += result.figures["duplicates"]
    return f"Five restarts lost nothing. The cost was {plural(duplicates, 'duplicate')}."


@exercise("10a")
def park_the_poison(arguments: dict[str, Any], on_failure: Code) -> str:
    require_spelling(arguments)
    broker = broker_with("parked", "other")
    producer = broker.connect("producer").channel()
    producer.queue_declare("tasks", durable=True, arguments=arguments)
    require_no_limits(broker, "tasks", but="delivery-limit")
    cases: list[tuple[str, list[Code | None]]] = [
        ("always fails", [on_failure]),
        ("crashes its worker", [None]),
        ("sometimes fails and sometimes crashes its worker", [on_failure, None]),
        ("always fails", [on_failure]),
    ]
    for fails, attempts in cases:
        producer.basic_publish("", "tasks", "task")
        deliveries = _fail_until_gone(broker, attempts)
        case = f"A task that {fails}"
        if deliveries is None:
            raise NotYet(f"{case} is still in 'tasks' after {MAX_DELIVERIES} deliveries. {_why_endless(arguments)}")
        if len(broker.waiting("parked")) != 1:
            hint = _why_not_parked(broker, arguments)
            raise NotYet(f"{case} is gone after delivery {deliveries}, and is not in 'parked'. {hint}")
        _, properties, _ = producer.basic_get("parked", auto_ack=True)
        assert properties
        reason = (properties.headers or {}).get("x-first-death-reason")
        if reason is None:
            raise NotYet(
                "on_failure publishes the task to 'parked'. Let the broker move it, which also works after a crash."
            )
        if deliveries != 3:
            when, change = ("late", "Lower") if deliveries > 3 else ("early", "Raise")
            advice = f"{change} x-delivery-limit, which counts the deliveries after the first."
            if reason == "rejected":
                advice = "Without a requeue, the queue dead-letters the task at once. Requeue the task."
            elif len(attempts) > 1:
                advice = "Let the queue count the failures too: it counts a reject, and not a nack."
            raise NotYet(f"{case} is parked too {when}: after delivery {deliveries}. {advice}")
    return "A task that fails or crashes its worker is delivered three times. Then it waits in 'parked'."


def _why_endless(arguments: dict[str, Any]) -> str:
    if arguments.get("x-queue-type") != "quorum":
        return "Only a quorum queue has a delivery limit."
    if not 0 <= arguments.get("x-delivery-limit", 0) < MAX_DELIVERIES - 1:
        return "Set x-delivery-limit to a small number that is not negative."
    return "The delivery limit counts a reject or a crash. It does not count a nack."


def _why_not_parked(broker: Broker, arguments: dict[str, Any]) -> str:
    exchange = arguments.get("x-dead-letter-exchange")
    if broker.result().figures["queues"]["tasks"]["acked"]:
        return "on_failure acked the task, which tells the broker that the task is done. Give the task back instead."
    if exchange is None:
        return "Give 'tasks' a dead-letter exchange and a dead-letter routing key that lead there."
    if exchange:
        return f"No exchange '{exchange}' leads there. The default exchange, \"\", reaches any queue by its name."
    return "For the default exchange, put the queue's name in x-dead-letter-routing-key."


def _fail_until_gone(broker: Broker, attempts: list[Code | None]) -> int | None:
    """Return how often the task is delivered, or None if it never leaves the queue.

    The `attempts` are taken in turn. Each is the learner's `on_failure`, or None for a crash of the worker.
    """
    for deliveries in range(MAX_DELIVERIES):
        with broker.connect("worker") as connection:
            channel = connection.channel()
            channel.basic_publish("", "other", "an earlier task")  # so that the delivery tag is not always 1
            channel.basic_get("other", auto_ack=True)
            method, _, _ = channel.basic_get("tasks")
            if method is None:
                return deliveries
            if on_failure := attempts[deliveries % len(attempts)]:
                on_failure(channel, method)
                if not channel.is_open:
                    raise NotYet(
                        "on_failure closes the channel, as a crash would. "
                        "Give back only this task, and keep the channel open."
                    )
                if broker.result().figures["queues"]["tasks"]["unacked"]:
                    raise NotYet(
                        "on_failure leaves the task unacked, so the worker would hold the task forever. Give it back."
                    )
        broker.advance(DAY)  # in case the retry is delayed
    return None


@exercise("10b")
def any_delay(delay: Code) -> str:
    broker = broker_with("due")
    reader = listen(broker, "due")
    for delays in ([60, 1], [1, 60], [10, 3, 10, 2], [62, 61, 60], [7200, 7199, 6200, 3600, 701, 700, 70, 60, 7]):
        _try_delays(delay, reader, delays)
    _try_delays(delay, reader, [600, 500, 600, 600], pause=400)  # a wait queue must not expire under a later task
    for seconds in (1, 10, 7200):
        _try_delays(delay, reader, [seconds])
        before = set(broker.node.vhost.queues)  # compare names, because older queues can expire in the meantime
        _try_delays(delay, reader, same := [seconds] * 4)
        if (left := len(set(broker.node.vhost.queues) - before)) >= len(same):
            raise NotYet(
                f"After a day, {len(same)} tasks with the same delay have left {left} wait queues behind. "
                "Let tasks with the same delay share a queue, or let a queue expire soon after its task has left."
            )
    for seconds in (10, 20):  # two tasks can have the same body
        _call_delay(delay, reader, "reminder", seconds)
    broker.advance(DAY)
    if (arrived := reader.received.count("reminder")) != 2:
        raise NotYet(f"Two tasks had the same body, and 'due' got {arrived} of them. Each task should arrive once.")
    return "Each task arrived on time. If all messages in a queue have the same TTL, they expire in order."


def _try_delays(delay: Code, reader: BlockingChannel, delays: list[int], pause: int = 0) -> None:
    """Delay one task for each of the `delays`, with `pause` seconds between the calls. Then let a day pass."""
    broker, earlier = reader.broker, len(reader.received)
    began, due = broker.now, dict[str, float]()
    for number, seconds in enumerate(delays, earlier + 1):
        task, called = f"task {number} ({seconds} s)", broker.now
        _call_delay(delay, reader, task, seconds)
        for queue in broker.node.vhost.queues:
            forbid_limits(broker, queue, LENGTH_LIMITS)
        if (took := broker.now - called) > TOLERANCE:
            raise NotYet(f"delay itself took {took:g} s, so the next task had to wait. Let the task wait in a queue.")
        if task in reader.received:
            raise NotYet(f"'{task}' is too early: it is in 'due' at once. Let it wait in another queue first.")
        due[task] = called + seconds
        if pause:
            _require_on_time(reader, due, began, until=called + pause)
    _require_on_time(reader, due, began, until=broker.now + DAY)
    if len(arrived := reader.received[earlier:]) != len(delays):
        raise NotYet(f"'due' got {listed(arrived)}. Each task should arrive once.")


def _call_delay(delay: Code, reader: BlockingChannel, task: str, seconds: int) -> None:
    """Call the learner's function for one task, and report the mistakes that can be seen at once."""
    broker, queues = reader.broker, reader.broker.node.vhost.queues
    earlier = {body for name in queues for body in broker.waiting(name)}
    try:
        with broker.connect("worker") as connection:
            delay(connection.channel(), task, seconds)
    except AmqpError as error:
        if "inequivalent arg" in error.reason:
            error.add_note("Use one queue for each delay, and put the delay into the queue's name.")
        raise
    require_known_arguments(broker)
    if gone := earlier.difference(reader.received, *map(broker.waiting, queues)):
        raise NotYet(
            f"'{min(gone)}' was waiting, and the next call of delay removed it. "
            "Do not delete or purge a wait queue, and set no length limit."
        )
    for name, queue in queues.items():
        has_no_ttl = "message-ttl" not in queue.definition.settings
        if has_no_ttl and any(each.properties.expiration is None for each in queue.waiting()):
            raise NotYet(
                f"'{task}' waits in '{name}', and has no TTL. Set its property expiration (not a header), or the "
                "queue's x-message-ttl. (x-expires is different: it deletes the whole queue, and dead-letters nothing.)"
            )


def _require_on_time(reader: BlockingChannel, due: dict[str, float], began: float, until: float) -> None:
    """Let time pass. Each task must arrive at its time in `due`. The hints count the time from `began`."""
    broker = reader.broker
    for task, time in sorted(due.items(), key=lambda pair: pair[1]):
        if time >= until:
            break
        if broker.now < time - TOLERANCE:
            broker.advance(time - TOLERANCE - 0.001 - broker.now)
            if early := [each for each in reader.received if due.get(each, 0) > broker.now]:
                raise NotYet(
                    f"'{early[0]}' is too early: it is in 'due' by {broker.now - began:.1f} s. "
                    "Raise its TTL, in milliseconds."
                )
        broker.advance(max(0, time + TOLERANCE + 0.001 - broker.now))
        if task not in reader.received:
            raise NotYet(f"At {broker.now - began:.1f} s, '{task}' is not in 'due'. {_where_it_waits(broker, task)}")
    broker.advance(max(0, until - broker.now))


def _where_it_waits(broker: Broker, task: str) -> str:
    for name in broker.node.vhost.queues:
        if task in (waiting := broker.waiting(name)):
            if waiting[0] != task:
                return (
                    f"It waits in '{name}' behind '{waiting[0]}', and only the first message of a queue can leave. "
                    "Keep tasks with different delays in different queues."
                )
            return f"It is the first message in '{name}', and has not expired. Give it a shorter TTL."
    return (
        "It is in no queue. Its wait queue needs a dead-letter exchange, and the dead-letter routing key 'due'. "
        "The wait queue must also stay until the task is due. "
        "An exclusive queue, or a queue with a short x-expires, is deleted together with its messages."
    )
