"""The exercises of lessons 13 to 15."""

import math
from functools import cache
from itertools import product, starmap

from rabbitsim.api.broker import Broker
from rabbitsim.api.run import run
from rabbitsim.broker.errors import AmqpError
from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.guards import require_same_in_every_process
from rabbitsim.course.helpers import (
    Code,
    Held,
    Miss,
    Prefetch,
    broker_with,
    in_case,
    listed,
    number_from,
    require_a_rule,
    require_known_arguments,
    require_no_limits,
    rounded_up,
    text_from,
)
from rabbitsim.text import plural

MIN_BUSY = 0.55  # the share of their time that the workers of exercise 15a must be busy


@exercise("13a")
def hash_by_purchase(key_for: Code) -> str:
    purchases, events = [str(number) for number in range(1001, 1301)], ["created", "paid", "shipped", "refunded"]
    queues = [f"shard-{number}" for number in range(1, 13)]
    broker = broker_with(*queues, purchases="x-consistent-hash")
    channel = broker.connect("shop").channel()
    for queue in queues:
        channel.queue_bind(queue, "purchases", "10")
    keys = {purchase: set[str]() for purchase in purchases}
    for event, purchase in product(events, purchases):
        keys[purchase].add(text_from("key_for", key_for(purchase, event)))
    for purchase, used in keys.items():
        if len(used) > 1:
            raise NotYet(
                f"The events of purchase {purchase} have different keys, such as {listed(sorted(used)[:2])}. "
                "They can go to different queues, and overtake each other. Give all events of a purchase the same key."
            )
        channel.basic_publish("purchases", used.pop(), purchase)
    shares = [len(broker.waiting(queue)) for queue in queues]
    if not min(shares) or max(shares) > len(purchases) / 4:
        raise NotYet(
            f"Of {len(purchases)} purchases, one queue got {max(shares)}, and another got {min(shares)}. "
            "Too many purchases have the same key. Give different purchases different keys."
        )
    for purchase in purchases:
        require_same_in_every_process(key_for, purchase, events[0])
    return "The events of each purchase stay in one queue, and the purchases are spread over all queues."


@exercise("13b")
def keep_the_order(start: Code) -> str:
    broker, events = Broker(), [f"event {number}" for number in range(1, 9)]
    shop, workers = broker.connect("shop").channel(), [broker.connect(f"worker-{number}") for number in (1, 2)]
    held: list[Held] = []
    for worker, batch in zip(workers, (events[:4], events[4:]), strict=True):
        try:
            start(worker.channel(), Held.collect_in(held))
        except AmqpError as error:
            if worker is workers[0]:
                raise
            raise NotYet(f"The second worker must subscribe too, as a spare. The broker refused it: {error}") from None
        require_known_arguments(broker)
        if worker is workers[1] and len(held) + len(broker.waiting("events")) < len(batch):
            raise NotYet("Events that were waiting are gone after a worker starts. Do not purge or delete the queue.")
        if "events" not in broker.node.vhost.queues:
            raise NotYet("There is no queue 'events'. Declare it, and consume it with on_event.")
        for event in batch:
            shop.basic_publish("", "events", event)
    if not held:
        raise NotYet("No worker gets an event. Consume the queue 'events' with on_event.")
    require_no_limits(broker, "events")
    done, faults = list[str](), {"event 2": ["fail"] * 3, "event 5": ["crash"]}
    while held and len(done) <= len(events):
        if not all(each.is_unacked for each in held):
            raise NotYet("An event is acked before its work is done, so a crash would lose it. Do not use auto-ack.")
        if len({each.channel.connection for each in held}) > 1:
            raise NotYet(
                "Both workers hold events, so they work at the same time. Let the queue deliver to only one worker: "
                "give queue_declare the argument for a single active consumer."
            )
        current = held.pop(0)
        if not faults.get(current.body):
            done.append(current.body)
            current.channel.basic_ack(current.tag)
        elif faults[current.body].pop() == "fail":
            current.channel.basic_nack(current.tag)
        else:
            held.clear()
            current.channel.connection.close()
        if done != events[: len(done)]:
            advice = (
                "A later event overtakes a failed event if the worker already holds the later event. "
                "Lower the prefetch, and set it before basic_consume."
            )
            if broker.node.vhost.queues["events"].definition.settings.get("delayed-retry-min"):
                advice = "Later events overtake an event that waits for a delayed retry. So retry at once."
            raise NotYet(f"'{done[-1]}' was done before '{events[len(done) - 1]}'. {advice}")
    if done != events:
        raise NotYet(
            f"Only {len(done)} of {len(events)} events were done. Both workers must stay subscribed to 'events'."
        )
    return "Every event was done in order, despite failures and a crash. One worker is active, and one is a spare."


@exercise("14a")
def finish_long_tasks(blocking: bool, prefetch: Prefetch) -> str:
    for minutes in (1, 4, 8):
        encoder = {"queue": "films", "work": f"{minutes}m", "blocking": blocking, "prefetch": prefetch}
        films = {"type": "quorum", "backlog": 10}
        result = run({"duration": "3h", "queues": {"films": films}, "consumers": {"encoder": encoder}})
        causes = [row["detail"] for row in result.events() if row["event"] == "requeued"]
        if "missed heartbeats" in causes:
            raise NotYet(
                f"During a film of {minutes} minutes, the encoder sent no heartbeats. So the broker closed the "
                "connection, and requeued the film. The handler must not block the connection's thread."
            )
        if causes:
            advice = "Lower the prefetch." if prefetch else "A prefetch of 0 means no limit, so set a low limit."
            raise NotYet(
                f"With films of {minutes} minutes, some films stayed unacked for 30 minutes, and the queue took them "
                f"back. The time that a film waits inside the encoder counts too. {advice}"
            )
    return "Every film was encoded once. The encoder sent its heartbeats, and held no film for 30 minutes."


@exercise("14b")
def stop_gracefully(stop: Code) -> str:
    for in_work, waiting in ((3, 2), (2, 0), (1, 0), (0, 0)):
        _deploy(stop, in_work, waiting)
    return "The worker took no new task, finished and acked its tasks, and closed its connection. No task runs twice."


def _deploy(stop: Code, in_work: int, waiting: int) -> None:
    """Stop a worker with prefetch 3 that holds so many tasks, while so many others wait in the queue."""
    broker, held = broker_with("tasks"), list[Held]()
    producer, channel = broker.connect("producer").channel(), broker.connect("worker").channel()
    channel.basic_qos(prefetch_count=3)
    consumer_tag = channel.basic_consume("tasks", Held.collect_in(held))
    producer.basic_publish("", "tasks", "an earlier task")
    channel.basic_ack(held.pop().tag)
    for number in range(in_work + waiting):
        producer.basic_publish("", "tasks", f"task {number}")
    tasks, new_tasks = held[:], []

    def finish() -> list[int]:
        if not all(task.is_unacked for task in tasks):
            action = "ack or requeue a task" if channel.is_open else "close the channel or the connection"
            raise NotYet(f"You {action} before the tasks are finished. Call finish() first.")
        tags = [task.tag for task in tasks]
        tasks.clear()
        new_tasks.append("a new task")  # the work takes time, so another task arrives
        producer.basic_publish("", "tasks", new_tasks[-1])
        return tags

    case = f"The worker held {plural(in_work, 'task')} when the deploy began."
    with in_case(case):
        stop(channel, consumer_tag, finish)
    if tasks:
        raise NotYet(f"{case} It did not finish them, so another worker must start them again. Call finish().")
    if len(held) > in_work:
        raise NotYet(f"{case} It was sent another task while it was stopping. Cancel the consumer first.")
    if (acked := broker.result().figures["queues"]["tasks"]["acked"] - 1) < in_work:
        raise NotYet(f"{case} It finished them, but acked {acked}. Ack every finished task before you close.")
    if "tasks" not in broker.node.vhost.queues or len(broker.waiting("tasks")) != waiting + len(new_tasks):
        raise NotYet(f"{case} Your code changes what waits in the queue. Leave those tasks for the other workers.")
    if channel.connection.is_open:
        raise NotYet(f"{case} Its connection is still open. Close channel.connection at the end.")


@exercise("15a")
def enough_workers(workers_for: Code) -> str:
    def attempt(rate: int, work: float) -> str:
        workers = rounded_up("workers_for", workers_for(rate, work))
        case = f"For {rate} messages a second and {work} s of work, you start {plural(workers, 'worker')}."
        too_few = "That is too few workers. They need spare time to work off a backlog, so add more."
        if workers < round(rate * work, 9):
            raise Miss(f"{case} But on average, this load keeps {rate * work:g} workers busy.", too_few)
        if (busy := rate * work / workers) < MIN_BUSY:
            facts = f"{case} They are busy only {math.floor(100 * busy)}% of the time, and {MIN_BUSY:.0%} is required."
            raise Miss(facts, "That is too many workers, so start fewer.")
        if (p99 := _p99(rate, work, workers)) > 4 * work:
            raise Miss(f"{case} The p99 latency is {p99:.2f} s, and the limit is {4 * work:g} s.", too_few)
        return str(workers)

    found = ", ".join(starmap(attempt, [(40, 0.1), (160, 0.05), (3, 2)]))
    require_a_rule("workers_for", attempt, (15, 0.8), (39, 0.1))
    return f"All five services meet their goals. The first three get {found} workers: rate times work, plus a margin."


@cache  # a learner tries many rules, and they often give the same number
def _p99(rate: int, work: float, workers: int) -> float:
    """Return the p99 latency, in seconds."""
    shop = {"routing_key": "orders", "rate": f"{rate}/s", "arrivals": "poisson", "count": 4000}
    worker = {"queue": "orders", "replicas": workers, "prefetch": 1, "work": f"{work}s"}
    result = run({"queues": {"orders": {}}, "publishers": {"shop": shop}, "consumers": {"worker": worker}})
    return float(result.figures["latency_ms"]["p99"]) / 1000


@exercise("15b")
def scale_with_the_queue(workers_wanted: Code) -> str:
    broker = Broker({"queues": {"orders": {"type": "quorum"}}})
    shop = broker.connect("shop").channel()
    shop.basic_qos(prefetch_count=1)
    for _ in range(3):  # three busy workers, whose orders are not ready
        shop.basic_consume("orders")
        shop.basic_publish("", "orders", "in work")
    for ready in (
        200,
        201,
        249,
        0,
        1,
        50,
        51,
        100,
        101,
        150,
        151,
        250,
        251,
        301,
        351,
        401,
        450,
        451,
        500,
        501,
        900,
        120,
    ):
        if ready < len(broker.waiting("orders")):
            shop.queue_purge("orders")
        for _ in range(ready - len(broker.waiting("orders"))):
            shop.basic_publish("", "orders", "order")
        with broker.connect("autoscaler") as connection:
            workers = number_from("workers_wanted", workers_wanted(connection.channel()))
        if len(broker.waiting("orders")) != ready:
            raise NotYet("Your code changes the queue. Only ask for its length, with passive=True.")
        if workers != (wanted := min(10, max(2, math.ceil(ready / 50)))):
            rule = "Return one worker for every 50 ready orders, rounded up to a whole number."
            if not 2 <= workers <= 10:
                rule = "Return at least 2 workers, and at most 10."
            direction = "few" if workers < wanted else "many"
            raise NotYet(
                f"With {plural(ready, 'ready order')}, you return {workers:g}. That is too {direction}. {rule}"
            )
    if any((each.exchange, each.key) != ("", "orders") for each in broker.node.topology().publications):
        raise NotYet("Your code publishes a message. Only ask for the queue's length, with passive=True.")
    if any(row["event"] == "requeued" for row in broker.result().events()):
        raise NotYet("Your code takes orders from the queue to count them. Only ask for its length, with passive=True.")
    return "The number of workers follows the backlog, from 2 to 10. A passive declare changes nothing in the queue."
