"""The errors that the client side raises, and a way to let `except` clauses written for pika catch our errors."""

import functools
import sys
from collections.abc import Sequence
from typing import TypeVar

from rabbitsim.api.blocking.frames import ReturnedMessage
from rabbitsim.broker.errors import BrokerError

E = TypeVar("E", bound=Exception)


class InvalidCall(Exception):
    """A call that pika would refuse to send. It never reaches the broker, so the channel stays open."""

    def __init__(self, problem: str, pika_name: str = "") -> None:
        """`pika_name` is the name of the exception that pika raises for this mistake, if pika has a special one."""
        super().__init__(problem)
        self.pika_name = pika_name

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows instead of a traceback through rabbitsim's source."""
        return [f"{'TypeError' if isinstance(self, TypeError) else 'ValueError'}: {self}"]


class WrongType(InvalidCall, TypeError):
    pass


class WrongValue(InvalidCall, ValueError):
    pass


class PublishError(BrokerError):
    def __init__(self, problem: str, messages: Sequence[ReturnedMessage] = ()) -> None:
        super().__init__(problem)
        self.messages = list(messages)  # the messages that the broker returned


class UnroutableError(PublishError):
    """In confirm mode, the broker returned a mandatory message because it reached no queue."""


class NackError(PublishError):
    """In confirm mode, a queue refused the message."""


class EndlessLoop(BrokerError):
    """The program would run for ever without making progress."""


def as_pika_error(error: E, name: str) -> E:
    """Make the error an instance of `pika.exceptions.<name>` too, if the program has imported pika, and return it."""
    pika_class = getattr(sys.modules.get("pika.exceptions"), name, None)
    if pika_class and not isinstance(error, pika_class):
        our_class: type = type(error)
        error.__class__ = _subclass_of_both(our_class, pika_class)
    return error


@functools.cache
def _subclass_of_both(our_class: type, pika_class: type) -> type:
    # pika computes these attributes from an exception's `args`, but our errors keep other values in `args`.
    overrides = {"reply_code": None, "reply_text": None, "__repr__": our_class.__repr__, "__str__": our_class.__str__}
    return type(our_class.__name__, (our_class, pika_class), {**overrides, "__module__": our_class.__module__})
