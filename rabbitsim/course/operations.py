"""The exercises of lessons 11 and 12."""

import math
import warnings
from functools import partial
from itertools import product

from rabbitsim import files
from rabbitsim.api.broker import Broker
from rabbitsim.api.run import run
from rabbitsim.broker.errors import AmqpError
from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.guards import (
    names_to_try,
    nothing_else_changes,
    publishing_before_acking,
    require_no_expiration,
    require_only,
)
from rabbitsim.course.helpers import (
    Code,
    Held,
    Time,
    limits_in,
    lost,
    require_known_arguments,
    require_no_limits,
)
from rabbitsim.model.patterns import search
from rabbitsim.model.settings import APPLY_TO
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.scenario.values import duration
from rabbitsim.text import plural

ATTEMPTS, WAIT = 5, 0.5  # how often a product is tried, and the seconds between two attempts


@exercise("11a")
def wait_and_give_up(on_product: Code) -> str:
    broker = Broker("dependent-dead-letter")
    channel = broker.connect("writer").channel()
    stored_at = {"teapot": math.inf, "cup": 1, "spoon": 2, "plate": ATTEMPTS, "vase": ATTEMPTS + 1}  # by attempt
    attempts: dict[str, list[float]] = {name: [] for name in stored_at}

    def store(delivery: Held, body: object) -> bool:
        attempts[delivery.body].append(broker.now)
        if body not in (delivery.body, delivery.body.encode()):
            raise NotYet(f"store needs the body of the product, and you gave it {body!r:.60}.")
        if not delivery.is_unacked:
            raise NotYet("You ack or reject a product before you try to store it, so a crash could lose the product.")
        return len(attempts[delivery.body]) >= stored_at[delivery.body]

    for name in stored_at:
        channel.basic_publish("", "products", name)
    for _ in range(2 * ATTEMPTS):
        now, seen = broker.now, set()
        while (delivery := channel.basic_get("products"))[0]:
            method, properties, body = delivery
            assert method and body is not None
            held = Held(channel, method.delivery_tag, body.decode())
            if held.body in seen:
                raise NotYet(
                    f"'{held.body}' comes back at once. Do not requeue a product: send it to the queue 'wait'."
                )
            seen.add(held.body)
            with publishing_before_acking(broker, "products"):
                on_product(channel, method, properties, body, partial(store, held))
            if broker.now > now:
                raise NotYet("on_product waits, so the other products wait too. Let the product wait in a queue.")
            if held.is_unacked:
                raise NotYet(f"on_product leaves '{held.body}' unacked. Always end with an ack or a reject.")
        broker.advance(WAIT)
    if changed := [body for body in broker.waiting("parked") if body not in stored_at]:
        raise NotYet(f"'parked' holds {changed[0]!r:.60}, which is not a product. Publish the body unchanged.")
    require_no_expiration(broker, "parked")
    for name, times in attempts.items():
        _require_attempts(name, times, stored_at[name], broker.waiting("parked").count(name))
    if (dropped := lost(broker.result())) or len(broker.waiting("parked")) != 2:
        raise NotYet(f"Your code also {'drops' if dropped else 'parks'} other messages. Ack a product that is stored.")
    return "Late products were stored, healthy products did not wait, and two products were parked after five attempts."


def _require_attempts(name: str, times: list[float], stored_at: float, parked: int) -> None:
    """`times` are those of the attempts to store one product. Attempt number `stored_at` is the first that succeeds."""
    tried = f"'{name}' was tried {plural(len(times), 'time')}"
    if len(set(times)) < len(times):
        raise NotYet(f"{tried}, and some attempts came with no wait between them. Call store once for each delivery.")
    if len(times) > stored_at:
        raise NotYet(f"{tried}, although attempt {stored_at} stored it. Ack a product that is stored.")
    if len(times) > ATTEMPTS and parked == 1:
        raise NotYet(f"{tried}, which is too often. You park it too late. Park it when attempt {ATTEMPTS} has failed.")
    if len(times) > ATTEMPTS and parked:
        raise NotYet(
            f"{tried}, which is too often. You publish it to 'parked', but it also comes back from 'wait'. "
            f"Park it only after attempt {ATTEMPTS}, and then ack it. A reject or a nack sends it to 'wait' again."
        )
    if len(times) > ATTEMPTS:
        raise NotYet(
            f"{tried}, which is too often. After attempt {ATTEMPTS}, publish it to 'parked' and ack it. If you do that "
            "already, print the attempt's number. It must grow by 1 each time, like the count in x-death."
        )
    if len(times) < min(stored_at, ATTEMPTS):
        raise NotYet(
            f"{tried}, so you give up too early. Call store in each of the {ATTEMPTS} attempts, also in the last. "
            "If you do that already, print the attempt's number. It must begin at 1, and grow by 1 each time."
        )
    if stored_at > ATTEMPTS and parked != 1:
        raise NotYet(
            f"{tried}, and 'parked' holds {plural(parked, 'message')} for it. Publish its body to 'parked' once."
        )
    if stored_at <= ATTEMPTS and parked:
        raise NotYet(f"'{name}' was stored at attempt {stored_at}, and also parked. Park only after a failed attempt.")


@exercise("11b")
def quicker_inbox(poll: Time) -> str:
    too_often = "Every poll tries every waiting product again. Poll less often."
    try:
        interval = duration(poll)
    except ValueError:
        raise NotYet(f'poll must be a time with a unit, such as "500ms", and it is {poll!r:.60}.') from None
    if interval < 5 * MILLISECOND:  # such a run would take very long
        raise NotYet(f"The poller makes far more than 1,000 writes. {too_often}")
    database = run("dependent-inbox", {"consumers.products.inbox.poll": poll}).figures["database"]
    delay, writes = database["healthy_latency_ms"]["p50"], database["writes"]
    if database["stored"] < 90 or delay is None:
        raise NotYet(f"Only {database['stored']} of the 90 products are stored in time. Poll more often.")
    if writes >= 1000:
        raise NotYet(f"The consumers make {writes:,} database writes. {too_often}")
    if delay >= 150:
        raise NotYet(f"A healthy product takes {delay:.0f} ms, mostly to wait for the next poll. Poll more often.")
    return f"A healthy product takes {delay:.0f} ms, with {writes} writes. More polls mean less delay, but more writes."


def _shop() -> Broker:
    """Return the broker of lesson 12, with its queues and its two policies."""
    return Broker(files.bundled("notebooks") / "shop-definitions.json")


@exercise("12a")
def add_a_warehouse(add_warehouse: Code) -> str:
    broker = _shop()
    before, queues = broker.export()["bindings"], set(broker.node.vhost.queues)
    with nothing_else_changes(broker), broker.connect("warehouse") as connection:
        add_warehouse(connection.channel())
    if "shipping.uk" not in broker.node.vhost.queues:
        if added := set(broker.node.vhost.queues) - queues:
            raise NotYet(f"You declare the queue '{min(added)}'. Its name must be exactly 'shipping.uk'.")
        raise NotYet(
            "After your connection closes, there is no queue 'shipping.uk'. "
            "Declare it as a durable queue that is not exclusive."
        )
    require_known_arguments(broker)
    require_only(broker, "shipping.uk", [("orders", "order.uk.paid")], ["orders", "failed"])
    require_no_limits(broker, "shipping.uk")
    older = {each["destination"] for each in before} | {each["source"] for each in before}
    for binding in broker.export()["bindings"]:
        if binding not in before and binding["destination"] in older:
            raise NotYet(f"You add a binding to '{binding['destination']}', which changes what it gets. Remove it.")
    return "Paid orders from the UK now reach their warehouse, and every other queue gets what it got before."


@exercise("12b")
def one_policy_with_both(set_policies: Code) -> str:
    broker = _shop()
    try:
        with warnings.catch_warnings():
            # A right answer matches the stream 'audit' too, and the task says that 'audit' needs no policy.
            warnings.filterwarnings("ignore", ".* on stream queues")
            set_policies(broker.set_policy)
    except AmqpError as error:
        advice = "Check the name and the value of each setting. A number has no quotes."
        if "regular expression" in error.reason:
            advice = "In a regular expression, `.*` matches any name."
        raise NotYet(f"RabbitMQ refuses a policy: {error.reason.strip().removesuffix('.')}. {advice}") from None
    for policy in broker.node.topology().policies:
        if wrong := [key for key in policy.definition if key.startswith("x-")]:
            raise NotYet(f"'{wrong[0]}' is the name of a queue's argument. In a policy, leave out the 'x-'.")
        if other := [key for key in limits_in(policy.definition) if key != "max-length"]:
            raise NotYet(f"The policy '{policy.name}' sets the limit '{other[0]}'. The task allows only max-length.")
        if (exchange := policy.definition.get("dead-letter-exchange", "failed")) != "failed":
            raise NotYet(f"The policy '{policy.name}' dead-letters to '{exchange}', and not to 'failed'.")
    channel = broker.connect().channel()

    def attempt(queue: str, kind: str) -> None:
        wanted = 100 if queue == "emails" else 150
        queue = channel.queue_declare(queue, durable=True, arguments={"x-queue-type": kind}).method.queue
        _require_no_tie(broker, queue, kind)
        channel.queue_purge("parked")
        for number in range(150):
            channel.basic_publish("", queue, str(number))
        if (held := len(broker.waiting(queue))) != wanted:
            advice = "The policy with the highest priority for 'emails' must have a max-length of 100."
            if queue != "emails":
                advice = "The policy with the limit must match only 'emails'. Make its pattern narrower."
            raise NotYet(f"'{queue}' was sent 150 messages and holds {held}. It should hold {wanted}. {advice}")
        require_no_limits(broker, queue, but="max-length" if queue == "emails" else "")
        if queue == "emails" and broker.waiting(queue)[0] != "50":
            raise NotYet("When 'emails' is full, it refuses new messages. Remove overflow, to remove the oldest ones.")
        channel.queue_purge("parked")
        method, _, _ = channel.basic_get(queue)
        assert method
        channel.basic_reject(method.delivery_tag, requeue=False)
        if not broker.waiting("parked"):
            advice = "Of the policies that match a queue, only the policy with the highest priority applies."
            if queue != "emails":
                advice = (
                    "A policy with the dead-letter exchange must match every queue, whatever its name is. "
                    "(A policy replaces an earlier policy with the same name.)"
                )
            raise NotYet(f"A rejected message from the {kind} queue '{queue}' did not reach 'failed'. {advice}")

    for queue in ("emails", "sms", "old-emails", "billing", "shipping.eu", "shipping.us"):
        attempt(queue, "quorum" if queue == "billing" else "classic")
    for queue in ("parked", "audit"):  # these two need no dead-letter exchange
        require_no_limits(broker, queue)
    for queue, kind in product(names_to_try(broker), ("classic", "quorum")):
        attempt(queue, kind)
        channel.queue_delete(queue)
    attempt("", "classic")  # the broker chooses this name
    return "Every queue that was tried dead-letters to 'failed', and only 'emails' is limited."


def _require_no_tie(broker: Broker, queue: str, kind: str) -> None:
    """Raise NotYet if different policies have the highest priority for a queue. RabbitMQ may then apply either."""
    policies = [each for each in broker.node.topology().policies if not each.operator]
    matching = [each for each in policies if kind in APPLY_TO[each.apply_to] and search(each.pattern, queue).matches]
    first = [each for each in matching if each.priority == max(other.priority for other in matching)]
    if rivals := [each for each in first if each.definition != first[0].definition]:
        raise NotYet(
            f"The policies '{first[0].name}' and '{rivals[0].name}' match '{queue}' with the same priority. "
            "You cannot know which policy RabbitMQ applies. Give one a higher priority, or replace the other by name."
        )
