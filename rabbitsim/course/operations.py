"""The checks of lessons 7 to 12. Each returns a hint, or None if the exercise is solved."""

from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.api.route import RouteResult
from rabbitsim.course.exercise import Exercise
from rabbitsim.model.life import Kind


def _opened(result: Result, what: str) -> int:
    return sum(fact.kind is Kind.OPENED and fact.detail == what for _, _, fact in result.run.trace.rows())


def just_enough_prefetch(result: Result) -> str | None:
    worker = result.summary["consumers"]["worker"]
    busy, held = worker["busy"] or 0, worker["max_unacked"]
    if busy < 0.98:
        return f"The worker is busy {busy:.0%} of the time. How many messages can it do during one round trip?"
    if held > 9:
        return f"The worker is always busy, but holds {held:,} messages. Fewer would do."
    return None


def bound_the_buffer(result: Result) -> str | None:
    summary = result.summary
    if lost := sum(summary["lost"].values()):
        return f"The worker runs out of memory and loses {lost} videos. Which setting makes the broker ignore prefetch?"
    if summary["completed"] < 100 or summary["consumers"]["worker"]["redelivered"]:
        return "Nothing is lost now, but the worker still runs out of memory. How many videos of 5 MiB fit in 64 MiB?"
    return None


def open_once(broker: Broker) -> str | None:
    if (sent := len(broker.waiting("events"))) != 50:
        return f"The queue should hold 50 messages, and it holds {sent}."
    for what in ("connection", "channel"):
        if (count := _opened(broker.result(), what)) > 2:
            return f"You opened {count} {what}s for 50 messages. Open one before the loop, and keep it."
    return None


def pool_for_it(result: Result) -> str | None:
    if (done := result.summary["completed"]) < 200 or (result.summary["latency_ms"]["p99"] or 0) > 50:
        return f"Only {done} messages arrive, as each pays for a handshake across the network. What could stand nearby?"
    return None


def survive_a_restart(broker: Broker) -> str | None:
    if "orders" not in broker.node.vhost.queues:
        return "The queue 'orders' itself is gone after the restart. Look at how it is declared."
    if not broker.waiting("orders"):
        return "The queue is back, but empty. What does a classic queue need to see on a message to keep it?"
    if "shop" not in broker.node.vhost.exchanges:
        return "The order survived, but the next cannot be published: the exchange 'shop' is gone."
    return None if broker.route("shop", "new").queues else "Keep the binding from 'shop' to 'orders'."


def lose_no_click(result: Result) -> str | None:
    lost = result.summary["lost"]
    if lost.get("restart"):
        return f"{lost['restart']} messages were in the queue, but not on disk, when the broker stopped."
    if lost:
        return (
            f"{sum(lost.values())} were on their way when the connection broke. "
            "The publisher must learn which arrived, and send the others again."
        )
    return None if result.summary["consumers"]["counter"]["completed"] else "Keep the careless publisher at work."


def park_the_poison(broker: Broker) -> str | None:
    deliveries = broker.result().summary["consumers"]["worker"]["delivered"]
    if not broker.waiting("parked"):
        return (
            f"After {deliveries} deliveries the message is not in 'parked'. "
            "Give 'tasks' a dead-letter exchange and a dead-letter routing key that lead there."
        )
    if deliveries != 3:
        return f"It is parked, after {deliveries} deliveries. x-delivery-limit counts those that follow the first."
    return None


def two_delays(broker: Broker) -> str | None:
    if (due := broker.waiting("due")) == ["soon"]:
        return None if broker.now <= 2 else "Keep the clock at 2 s."
    if due:
        return f"After 2 s, 'due' holds {due}. Only 'soon' should be there."
    return "'soon' has expired, but has not left. Only the head of a queue can: give each delay a queue of its own."


def wait_long_enough(result: Result) -> str | None:
    summary = result.summary
    database = summary["database"]
    if database["stored"] < 90:
        return (
            f"{database['stored']} products are stored, and 90 could be. Some are given up before their supplier "
            "comes, about 1 s late. Each attempt buys 0.5 s."
        )
    if database["attempts"] > 150:
        return f"All 90 are stored, in {database['attempts']} attempts. The hopeless ones are tried too often."
    return None


def quicker_inbox(result: Result) -> str | None:
    database = result.summary["database"]
    if (p50 := database["healthy_latency_ms"]["p50"]) is None or database["stored"] < 90:
        return "All 90 products that have a supplier must still be stored."
    if p50 >= 150:
        return f"A healthy product takes {p50:.0f} ms, nearly all of it waiting in the table. For what?"
    if database["writes"] >= 1000:
        return f"Quick enough, but at {database['writes']:,} writes: every poll tries every waiting product again."
    return None


def find_the_key(route: RouteResult) -> str | None:
    if route.queues == ["audit", "billing"]:
        return None
    if "billing" not in route.queues:
        return f"'{route.route.key}' does not reach 'billing'. Find the binding that leads there."
    return f"'{route.route.key}' reaches {', '.join(route.queues)}. Which word lets it into the one too many?"


def one_policy_with_both(broker: Broker) -> str | None:
    queues = broker.node.vhost.queues
    emails, sms = (queues[name].definition.settings for name in ("emails", "sms"))
    if emails.get("dead-letter-exchange") != "failed":
        return "'emails' has no dead-letter exchange 'failed'. Only the policy with the highest priority applies."
    if emails.get("max-length") != 100:
        return "'emails' has lost its limit of 100. One policy must hold both keys."
    if sms.get("dead-letter-exchange") != "failed" or "max-length" in sms:
        return "'sms' should keep its dead-letter exchange, and have no limit."
    return None


EXERCISES = {
    "7a": Exercise(Result, just_enough_prefetch, "One message in hand, and enough on the way to cover a round trip."),
    "7b": Exercise(Result, bound_the_buffer, "Manual acks and a prefetch limit leave the backlog with the broker."),
    "8a": Exercise(Broker, open_once, "One connection and one channel carry all 50."),
    "8b": Exercise(Result, pool_for_it, "The handshakes cross no network. Each message still costs a channel."),
    "9a": Exercise(Broker, survive_a_restart, "A durable queue, and a message that is on disk."),
    "9b": Exercise(Result, lose_no_click, "Nothing is lost. The price is a few duplicates."),
    "10a": Exercise(Broker, park_the_poison, "Three tries, and then it waits where somebody can look at it."),
    "10b": Exercise(Broker, two_delays, "Where all messages have the same TTL, the head always expires first."),
    "11a": Exercise(Result, wait_long_enough, "The retries outlast the latest supplier, and little more."),
    "11b": Exercise(Result, quicker_inbox, "The poll interval trades delay against database work."),
    "12a": Exercise(RouteResult, find_the_key, "Such an order is billed, and no warehouse ever hears of it."),
    "12b": Exercise(Broker, one_policy_with_both, "The policy that wins has to say everything."),
}
