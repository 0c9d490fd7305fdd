"""What several of the bundled exercises need to set a situation up, and to say what happened in it."""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from rabbitsim.api.blocking.channel import BlockingChannel
from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.course.checking import NotYet
from rabbitsim.model.settings import EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, misspelling

Code = Callable[..., Any]  # a function that the learner wrote
Time = Annotated[str, 'a time in quotes, such as "20s"']


def broker_with(*queues: str, **exchanges: str) -> Broker:
    """A broker that has these queues, and these exchanges by their types."""
    topology = {"queues": {name: {} for name in queues}, "exchanges": {n: {"type": t} for n, t in exchanges.items()}}
    return Broker(topology)


def listen(broker: Broker, queue: str) -> BlockingChannel:
    """It gets all that reaches the queue, by a priority above that of any consumer that the learner adds."""
    channel = broker.connect("check").channel()
    channel.basic_consume(queue, auto_ack=True, arguments={"x-priority": 100})
    return channel


def keys_to_try(broker: Broker, *usual: str) -> list[str]:
    """The usual keys, whichever others the learner has bound, and one that no list of bindings can have."""
    keys = [*usual, *(each["routing_key"] for each in broker.export()["bindings"])]
    return list(dict.fromkeys([*keys, f"{max(keys, key=len)}-2"]))


def require_spelling(keys: Iterable[str]) -> None:
    """A broker takes a misspelt argument without a word, and any other hint would then mislead."""
    for key in keys:
        if hint := misspelling(key, QUEUE_ARGUMENTS | EXCHANGE_ARGUMENTS):
            raise NotYet(hint)


def declared_arguments(broker: Broker) -> list[str]:
    """The names of the arguments of all queues and exchanges."""
    export = broker.export()
    return [key for each in export["queues"] + export["exchanges"] for key in each["arguments"]]


def text_from(function: str, returned: object) -> str:
    """What the learner's function returned, where a client takes only text."""
    if not isinstance(returned, str):
        raise NotYet(f"{function} must return a str, and it returned {returned!r:.60}.")
    return returned


def rounded_up(function: str, returned: object) -> int:
    if not isinstance(returned, int | float):
        raise NotYet(f"{function} must return a number, and it returned {returned!r:.60}.")
    return math.ceil(returned)


def require_a_rule(function: str, attempt: Callable[..., object], *situations: tuple[object, ...]) -> None:
    """Try situations that no hint names. One that is named can be added to a table of answers."""
    try:
        for situation in situations:
            attempt(*situation)
    except Exception:  # even a KeyError would name it
        raise NotYet(
            f"{function} is right for the cases that the hints name, but not for others, which they keep back. "
            "Find a rule that holds for any."
        ) from None


def require_no_limits(broker: Broker, queue: str) -> None:
    """However generous a limit is, some day it is reached."""
    settings = broker.node.vhost.queues[queue].definition.settings
    for key in ("max-length", "max-length-bytes", "message-ttl", "expires"):
        if key in settings:
            raise NotYet(f"With its {key}, '{queue}' loses messages once they are many or old enough. Leave that out.")


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "nothing"


def lost(result: Result) -> int:
    return sum(result.summary["lost"].values())


def because(result: Result, *codes: str) -> str:
    """The most harmful finding with one of these codes, to follow a hint."""
    return next((f" {each['text']}" for each in result.summary["findings"] if each["code"] in codes), "")
