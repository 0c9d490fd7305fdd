"""What the broker checks and changes in a published message before it routes it."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from rabbitsim.broker.arguments import wire_type
from rabbitsim.broker.errors import AmqpError, Code, precondition_failed, resource
from rabbitsim.model.message import MAX_BODY_SIZE, Message, listed_keys
from rabbitsim.model.settings import LONGEST_TTL
from rabbitsim.model.topology import DIRECT_REPLY_TO

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel


def check_size(size: int) -> None:
    if size > MAX_BODY_SIZE:
        raise precondition_failed(f"message size {size} is larger than configured max size {MAX_BODY_SIZE}")


def accept(message: Message, channel: "Channel") -> Message:
    """Check a message, and return it as the broker will carry it."""
    check_size(message.size)
    if channel.vhost.exchange(message.exchange).internal:
        what = resource("exchange", message.exchange, channel.vhost.name)
        raise AmqpError(Code.ACCESS_REFUSED, f"cannot publish to internal {what}")
    properties, user = message.properties, channel.connection.user
    if properties.expiration is not None:
        _check_expiration(properties.expiration)
    if properties.user_id not in (None, user):
        raise precondition_failed(f"user_id property set to '{properties.user_id}' but authenticated user was '{user}'")
    if properties.reply_to == DIRECT_REPLY_TO:
        if not channel.reply_queue or channel.reply_queue.deleted:
            raise precondition_failed("fast reply consumer does not exist")
        message = replace(message, properties=replace(properties, reply_to=channel.reply_queue.name))
    if properties.reply_to:
        channel.node.reply_queues.add(str(message.properties.reply_to))
    return _hide_bcc(message) if properties.headers else message


def call_of(message: Message, channel: "Channel") -> int:
    """Return an id that an RPC request shares with its reply, or 0 for other messages. Only the trace uses it."""
    is_reply = not message.exchange and message.routing_key in channel.node.reply_queues
    queue = message.routing_key if is_reply else message.properties.reply_to
    return hash((queue, message.properties.correlation_id)) if queue else 0


def _check_expiration(expiration: str) -> None:
    """An expiration is a string that holds a number of milliseconds."""
    number = re.match(r"[+-]?[0-9]+", expiration)
    if not number:
        problem = "no_integer"
    elif rest := expiration[number.end() :]:
        problem = f'{{leftover_string,"{rest}"}}'
    elif not 0 <= (ttl := int(expiration)) <= LONGEST_TTL:
        problem = f"{{value_{'negative' if ttl < 0 else 'too_large'},{ttl}}}"
    else:
        return
    raise precondition_failed(f"invalid expiration '{expiration}': {problem}")


def _hide_bcc(message: Message) -> Message:
    """Move the BCC header into `Message.bcc`. CC and BCC list more routing keys, but consumers see only CC."""
    headers = message.properties.headers or {}
    for name in ("CC", "BCC"):
        if not isinstance(keys := headers.get(name, []), list):
            raise precondition_failed(f'invalid message: {{unacceptable_type_in_header,"{name}",{wire_type(keys)}}}')
    if "BCC" not in headers:
        return message
    shown = {name: value for name, value in headers.items() if name != "BCC"}
    return replace(message, properties=replace(message.properties, headers=shown), bcc=listed_keys(headers, "BCC"))
