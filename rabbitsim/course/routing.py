"""The exercises of lessons 4 to 6."""

from itertools import permutations, product
from typing import Any

from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.guards import nothing_else_changes, publishing_before_acking, require_only
from rabbitsim.course.helpers import (
    Code,
    broker_with,
    in_case,
    keys_to_try,
    listed,
    lost,
    require_a_rule,
    require_known_arguments,
)
from rabbitsim.model.message import BasicProperties


@exercise("4a")
def choose_by_key(bind: Code) -> str:
    broker = broker_with("file", "pager", "screen", logs="direct")
    channel = broker.connect().channel()
    channel.queue_bind("screen", "logs", "debug")
    with nothing_else_changes(broker):
        bind(channel)
    for queue, keys in (("file", ["info", "error", "fatal"]), ("pager", ["error", "fatal"]), ("screen", ["debug"])):
        require_only(broker, queue, [("logs", key) for key in keys], ["logs"])
    return "Each queue gets its keys and no others. A queue can have many keys, and a key can lead to many queues."


@exercise("4b")
def catch_the_rest(declare: Code) -> str:
    broker = broker_with("europe", "unknown")
    with nothing_else_changes(broker):
        declare(broker.connect().channel())
    require_known_arguments(broker)
    if (reached := broker.route("orders", "eu").queues) != ["europe"]:
        advice = "Bind 'europe' to 'orders' with exactly that key."
        if "europe" in reached:
            advice = "It must reach only 'europe'. Let 'unknown' get its orders only from an alternate exchange."
        raise NotYet(f"An order with the key 'eu' reaches {listed(reached)}. {advice}")
    for key in keys_to_try(broker, "atlantis", "south.america", "eu.west", "west.eu", "EU", "", "a.b.c.d.e.f"):
        route = broker.route("orders", key)
        if key == "eu" or route.queues == ["unknown"]:
            continue
        problem = f"An order with the key '{key}' reaches {listed(route.queues)}."
        if route.queues:
            advice = "Bind 'europe' only to 'orders', and only with the key 'eu'."
            if broker.node.vhost.exchanges["orders"].type in ("fanout", "headers"):
                advice = "This type of exchange ignores the key, so make 'orders' a direct exchange."
            raise NotYet(f"{problem} It must reach 'unknown', and no other queue. {advice}")
        if (alternate := route.route.visits[0].alternate) is None:
            raise NotYet(f"{problem} Declare 'orders' with the argument 'alternate-exchange'.")
        if alternate not in [visit.exchange.name for visit in route.route.visits]:
            advice = "Declare it."
            if alternate in broker.node.vhost.queues:
                advice = f"'{alternate}' is a queue. Declare a second exchange, and bind the queue to that exchange."
            raise NotYet(f"{problem} The alternate exchange '{alternate}' does not exist. {advice}")
        advice = "Use a type of exchange that ignores the key, and bind 'unknown' to that exchange."
        if broker.node.vhost.exchanges[alternate].type == "fanout":
            advice = f"Bind 'unknown' to '{alternate}'."
        raise NotYet(f"{problem} The exchange '{alternate}' has no binding that matches this key. {advice}")
    broker.connect("shop").channel().basic_publish("orders", "eu", "tea")  # an internal exchange refuses this
    return "With any key, an order that matches no binding waits in 'unknown'."


@exercise("5a")
def one_pattern(pattern: str) -> str:
    broker = broker_with("mine", orders="topic")
    broker.connect().channel().queue_bind("mine", "orders", pattern)
    rule = "* is exactly one word, and # is any number of words."
    if unexpected := [word for word in pattern.split(".") if word not in ("order", "paid", "*", "#")]:
        rule = f"A word that is not a wildcard, such as '{unexpected[0]}', matches only exactly that word."
    if any(len(word) > 1 and {"*", "#"} & set(word) for word in pattern.split(".")):
        rule = "A wildcard must be a whole word, between dots. Inside a word, it is an ordinary character."
    for key in ("order.eu.paid", "order.paid", "order.us.gift.paid", "order.us.west.gift.card.paid"):
        if not broker.route("orders", key).queues:
            raise NotYet(f"'{pattern}' matches too little: it misses '{key}'. {rule}")
    for key in ("order.eu.created", "invoice.eu.paid", "order", "paid", "order.paid.late", "old.order.paid"):
        if broker.route("orders", key).queues:
            raise NotYet(f"'{pattern}' matches too much: it also matches '{key}'. Start and end with a fixed word.")
    return "# can be in the middle of a pattern, and it also matches zero words."


@exercise("5b")
def either_header(arguments: dict[str, Any]) -> str:
    broker = broker_with("mine", orders="headers")
    broker.connect().channel().queue_bind("mine", "orders", arguments=arguments)
    others = {name: value for name, value in arguments.items() if name not in ("x-match", "tier", "size")}
    pairs = product(["gold", "basic"], ["large", "small"])
    cases: list[dict[str, Any]] = [{"tier": tier, "size": size} for tier, size in pairs]
    for headers in [*cases, {"tier": "gold"}, {"size": "large"}, others]:
        wanted = headers.get("tier") == "gold" or headers.get("size") == "large"
        reached = broker.route("orders", "", headers).queues
        if reached and not wanted:
            raise NotYet(
                f"The binding matches too much: it also matches the headers {headers}. "
                "Name only the two headers, each with its value."
            )
        if wanted and not reached:
            hint = "Now all headers must be equal. Set x-match, so that one equal header is enough."
            for name, value in (("tier", "gold"), ("size", "large")):
                if arguments.get(name) != value:
                    hint = f"The binding needs the header '{name}' with the value '{value}'. Write both exactly so."
            if stray := [name for name in others if not name.startswith("x-")]:
                hint += f" '{stray[0]}' counts as one more header."
            raise NotYet(f"The binding matches too little: it misses the headers {headers}. {hint}")
    return "With x-match any, one equal header is enough."


@exercise("6a")
def reply_to_the_caller(shout: Code) -> str:
    broker = broker_with("shout")
    server = broker.connect("server").channel()
    server.basic_consume("shout", shout)
    for queue, word, call in (
        ("", "Hey", "c-7"),
        ("app-replies", "you there", "c-2"),
        ("amq.rabbitmq.reply-to", "ho", "x"),
    ):
        caller = broker.connect("caller").channel()
        reply_to = queue if queue.startswith("amq.") else caller.queue_declare(queue, exclusive=True).method.queue
        caller.basic_consume(reply_to, auto_ack=True)
        with publishing_before_acking(broker, "shout"):
            caller.basic_publish("", "shout", word, BasicProperties(reply_to=reply_to, correlation_id=call))
        if not server.is_open or not server.consumer_tags:
            raise NotYet("The server stops after one request. Keep its channel open, and do not cancel its consumer.")
        if not caller.deliveries:
            raise NotYet(
                f"A client waited on the queue '{reply_to}', and got no reply. "
                "Publish the reply to the queue that the request names."
            )
        if (found := caller.deliveries[0].properties.correlation_id) != call:
            raise NotYet(
                f"The request had the correlation_id '{call}', and the reply has {found!r}. "
                "Copy the id from the request to the reply."
            )
        if caller.received != [word.upper()]:
            raise NotYet(f"The client sent '{word}', and got {caller.received}. Send one reply: '{word.upper()}'.")
    if broker.result().figures["queues"]["shout"]["acked"] < 3:
        raise NotYet("The clients got their replies, but not every request was acked. Ack each request.")
    if lost(broker.result()) or broker.result().figures["published"] > 6:  # three requests and three replies
        raise NotYet("The clients got their replies, but you also publish another message. Reply once.")
    return "Three clients got their replies. reply_to names the queue, and correlation_id names the call."


@exercise("6b")
def match_replies(question_for: Code) -> str:
    def attempt(calls: dict[str, str]) -> None:
        for order in permutations(calls):
            asked = dict(calls)
            for call in order:
                given = dict(asked)
                with in_case(f"asked was {asked}, and the reply had only the property correlation_id='{call}'."):
                    question = question_for(given, BasicProperties(correlation_id=call))
                if not isinstance(question, str):
                    raise NotYet(
                        f"question_for returned {question!r:.60}. Use the reply's correlation_id to find the question, "
                        "and `return` that question."
                    )
                if question == call:
                    raise NotYet(f"'{call}' is the right call, but it is the id. Return the question that has this id.")
                if question != calls[call]:
                    raise NotYet(
                        f"The open calls were {asked}. The reply to '{call}' came next, and you returned "
                        f"{question!r}. Use the property of the reply that names its call."
                    )
                del asked[call]
                if not asked.items() <= given.items():
                    raise NotYet(
                        "Your code removes other calls from asked. Keep them: their replies are still to come."
                    )

    attempt({"call-7": "tea", "call-10": "cake", "call-8": "soup"})
    require_a_rule(
        "question_for", attempt, ({"a1": "rice", "a11": "pie", "call-7": "milk"},), ({"x": "tea", "X": "jam"},)
    )
    return "Three replies came in all six orders, and each reply was matched to its question."
