"""Helpers that the bundled exercises use to set up a situation, and to describe what happened."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any

from pydantic import Field

from rabbitsim.api.blocking.channel import BlockingChannel
from rabbitsim.api.broker import Broker
from rabbitsim.api.result import Result
from rabbitsim.course.exercises import NotYet
from rabbitsim.model.settings import EXCHANGE_ARGUMENTS, LARGEST_PREFETCH, QUEUE_ARGUMENTS, misspelling
from rabbitsim.model.topology import Table

Code = Callable[..., Any]  # a function that the learner wrote
Time = Annotated[str, 'a time in quotes, such as "20s"']
Prefetch = Annotated[int, Field(ge=0, le=LARGEST_PREFETCH), f"a whole number from 0 to {LARGEST_PREFETCH}"]
DAY = 86_400  # seconds
LENGTH_LIMITS = ("max-length", "max-length-bytes")
LIMITS = (*LENGTH_LIMITS, "message-ttl", "expires", "max-age", "delivery-limit")  # of all types of queue


class Miss(NotYet):
    """A hint in two parts: what happened in one case, and in which direction to change the answer."""

    def __init__(self, facts: str, advice: str) -> None:
        super().__init__(f"{facts} {advice}")
        self.advice = advice


@dataclass(frozen=True)
class Held:
    """A message that was delivered to the learner's consumer, and on which the check will work later."""

    channel: BlockingChannel
    tag: int
    body: str

    @classmethod
    def collect_in(cls, held: list["Held"]) -> Code:
        """Return a callback for `basic_consume` that appends each delivery to `held`."""
        return lambda channel, method, properties, body: held.append(cls(channel, method.delivery_tag, body.decode()))

    @property
    def is_unacked(self) -> bool:
        return self.channel.is_open and self.tag in self.channel.inner.unacked.by_tag


@contextmanager
def in_case(description: str) -> Iterator[None]:
    """If the learner's code in the block raises an error, add the case that was being tried to the hint."""
    try:
        yield
    except Exception as error:
        error.add_note(description)
        raise


def broker_with(*queues: str, **exchanges: str) -> Broker:
    """Return a broker with these queues and exchanges. An exchange is given as `name="type"`."""
    topology = {"queues": {name: {} for name in queues}, "exchanges": {n: {"type": t} for n, t in exchanges.items()}}
    return Broker(topology)


def listen(broker: Broker, queue: str) -> BlockingChannel:
    """Return a channel that receives all of the queue's messages. Its consumer has priority over the learner's."""
    channel = broker.connect("check").channel()
    channel.basic_consume(queue, auto_ack=True, arguments={"x-priority": 100})
    return channel


def keys_to_try(broker: Broker, *usual: str) -> list[str]:
    """Return the `usual` keys, every key that the learner has bound, and one key that is certainly not bound."""
    keys = [*usual, *(each["routing_key"] for each in broker.export()["bindings"])]
    return list(dict.fromkeys([*keys, f"{max(keys, key=len)}-2"]))


def require_spelling(keys: Iterable[str]) -> None:
    """Raise NotYet for a misspelt argument. A broker silently accepts it, and the later hints would then mislead."""
    known = QUEUE_ARGUMENTS | EXCHANGE_ARGUMENTS
    for key in keys:
        if hint := misspelling(key, known):
            raise NotYet(hint)
        if key.startswith("x-") and key not in known:  # a word may be missing, as in x-type
            for meant in (name for name in known if name.endswith(key.removeprefix("x"))):
                raise NotYet(f"RabbitMQ does not know the argument '{key}', and ignores it. Did you mean '{meant}'?")


def require_known_arguments(broker: Broker) -> None:
    """Raise NotYet if a queue or an exchange was declared with a misspelt argument."""
    topology = broker.node.topology()
    require_spelling(key for each in topology.queues + topology.exchanges for key in each.arguments)


def text_from(function: str, returned: object) -> str:
    """Return the result of the learner's function, or raise NotYet if the result is not a str."""
    if not isinstance(returned, str):
        raise NotYet(f"{function} must return a str, and it returned {returned!r:.60}.")
    return returned


def number_from(function: str, returned: object) -> float:
    """Return the result of the learner's function, or raise NotYet if the result is not a finite number."""
    if isinstance(returned, bool) or not isinstance(returned, Real | Decimal) or not math.isfinite(returned):
        raise NotYet(f"{function} must return a number, and it returned {returned!r:.60}.")
    return round(float(returned), 9)  # so that 5.000000000000001 counts as 5


def rounded_up(function: str, returned: object) -> int:
    return math.ceil(number_from(function, returned))


def require_a_rule(function: str, attempt: Callable[..., object], *situations: tuple[object, ...]) -> None:
    """Try cases that no hint reveals, so that a learner cannot pass with a table of the cases in the hints."""
    try:
        for situation in situations:
            attempt(*situation)
    except Exception as error:  # hide every error, because even a KeyError would reveal the case
        advice = f" In that case: {error.advice}" if isinstance(error, Miss) else ""
        raise NotYet(
            f"{function} passes the first cases, but fails a hidden case. "
            f"Find a rule that works for every case.{advice}"
        ) from None


def require_no_limits(broker: Broker, queue: str, but: str = "") -> None:
    """Raise NotYet if the queue has a limit other than `but`, or if the queue or an exchange is auto-delete."""
    definition = broker.node.vhost.queues[queue].definition
    if definition.auto_delete:
        raise NotYet(
            f"The broker deletes '{queue}' and its messages when its last consumer leaves. Remove auto_delete."
        )
    for exchange in broker.node.vhost.exchanges.values():
        if exchange.auto_delete:
            raise NotYet(
                f"The broker deletes the exchange '{exchange.name}' when its last binding is removed. "
                "Remove auto_delete."
            )
    forbid_limits(broker, queue, [key for key in LIMITS if key != but])


def forbid_limits(broker: Broker, queue: str, limits: Collection[str]) -> None:
    for key in limits_in(broker.node.vhost.queues[queue].definition.settings):
        if key in limits:
            raise NotYet(f"The queue '{queue}' has the limit '{key}', so it can lose messages. Remove that limit.")


def limits_in(settings: Table) -> list[str]:
    """Return the limits among the settings of a queue or a policy. A negative delivery limit means no limit."""
    return [key for key in LIMITS if key in settings and not (isinstance(settings[key], int) and settings[key] < 0)]


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "nothing"


def lost(result: Result) -> int:
    return sum(result.figures["lost"].values())
