"""What a call can raise besides the broker's refusals, and how pika's `except` clauses come to catch it all."""

import functools
import sys
from collections.abc import Sequence
from typing import TypeVar

from rabbitsim.api.blocking.frames import ReturnedMessage
from rabbitsim.broker.errors import BrokerError

E = TypeVar("E", bound=Exception)


class Slip(Exception):
    """A call that pika would not send. The broker never hears of it, so the channel stays open."""

    def __init__(self, problem: str, in_pika: str = "") -> None:
        """`in_pika` names pika's exception for this slip, if it has one of its own."""
        super().__init__(problem)
        self.in_pika = in_pika

    def _render_traceback_(self) -> list[str]:
        """IPython shows this instead of a traceback through our source."""
        return [f"{'TypeError' if isinstance(self, TypeError) else 'ValueError'}: {self}"]


class WrongType(Slip, TypeError):
    pass


class WrongValue(Slip, ValueError):
    pass


class PublishError(BrokerError):
    def __init__(self, problem: str, messages: Sequence[ReturnedMessage] = ()) -> None:
        super().__init__(problem)
        self.messages = list(messages)  # those that came back


class UnroutableError(PublishError):
    """With confirms on, a mandatory message came back."""


class NackError(PublishError):
    """With confirms on, a queue refused the message."""


class EndlessLoop(BrokerError):
    """The program would go on for ever, and get nowhere."""


def also_pikas(error: E, name: str) -> E:
    """Make an error one of `pika.exceptions.<name>` too. A program that has not imported pika cannot ask for that."""
    theirs = getattr(sys.modules.get("pika.exceptions"), name, None)
    if theirs and not isinstance(error, theirs):
        ours: type = type(error)
        error.__class__ = _both(ours, theirs)
    return error


@functools.cache
def _both(ours: type, theirs: type) -> type:
    # pika makes these from an exception's `args`, where ours has other things.
    plain = {"reply_code": None, "reply_text": None, "__repr__": ours.__repr__, "__str__": ours.__str__}
    return type(ours.__name__, (ours, theirs), {**plain, "__module__": ours.__module__})
