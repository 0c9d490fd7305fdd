"""Plays a recorded case on the broker directly, on virtual time."""

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.events import Cancel, Close, Confirm, Return
from rabbitsim.broker.node import Node
from rabbitsim.model.environment import advance_to
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.model.versions import VERSIONS


def describe(message, properties, **fields):
    body = {"body": message.body.decode()} if message.size <= 200 else {"body_size": message.size}
    given = properties.given()
    headers = {k: v for k, v in given.pop("headers", {}).items() if not k.startswith(("x-first-death", "x-last-death"))}
    if "x-death" in headers:
        headers["x-death"] = [{k: v for k, v in death.items() if k != "time"} for death in headers["x-death"]]
    if headers:
        given["headers"] = headers
    result = {**body, "exchange": message.exchange, "routing_key": message.routing_key, **fields}
    return {**result, "properties": given} if given else result


def describe_delivery(entry, **fields):
    if entry.redelivered:
        fields["redelivered"] = True
    return describe(entry.message, entry.properties, delivery_tag=entry.delivery_tag, **fields)


def describe_error(error):
    return {"closed": error.closes, "reply_code": error.reply_code, "reply_text": error.reply_text}


class Player:
    def __init__(self, version):
        self.node = Node(version=VERSIONS[version])
        self.connections, self.channels, self.names, self.outbox = {}, {}, {}, []

    def channel(self, name):
        owner = name.partition("/")[0]
        if owner not in self.connections or not self.connections[owner].is_open:
            self.connections[owner] = Connection(self.node, owner, self.outbox.append)
        if name not in self.channels or not self.channels[name].is_open:
            self.channels[name] = Channel(self.connections[owner])
            self.names[self.channels[name]] = name
        return self.channels[name]

    def play(self, step):
        args = {key: value for key, value in step.items() if key not in ("do", "on", "expect")}
        if step["do"] == "wait":
            return advance_to(self.node.env, self.node.env.now + args["ms"] * MILLISECOND)
        if step["do"] == "observe":
            return self.observe()
        try:
            return self.act(self.channel(step.get("on", "a/1")), step["do"], args)
        except AmqpError as error:
            return describe_error(error)
        except ValueError:
            return {"unsendable": "short string over 255 bytes"}

    def act(self, channel, verb, args):
        if verb == "drain":
            entries = iter(lambda: channel.basic_get(args["queue"], auto_ack=True)[0], None)
            return [entry.message.body.decode() for entry in entries]
        if verb == "basic.get":
            entry, remaining = channel.basic_get(**args)
            return describe_delivery(entry, message_count=remaining) if entry else {"empty": True}
        if verb == "basic.publish":
            body = args.get("body", "").encode() or b"x" * args.get("body_size", 0)
            message = Message(
                args["exchange"], args["routing_key"], body, BasicProperties(**args.get("properties", {}))
            )
            channel.basic_publish(message, args.get("mandatory", False))
            return None
        if verb == "basic.consume":
            tag = channel.basic_consume(**args)
            return None if tag == args.get("consumer_tag") else {"consumer_tag": tag}
        if verb == "channel.close":
            return channel.close()
        if verb.startswith("connection."):
            return channel.connection.close()
        if verb in ("queue.bind", "queue.unbind"):
            args.setdefault("routing_key", "")  # as on the wire
        reply = getattr(channel, verb.replace(".", "_"))(**args)
        if verb == "queue.declare":
            return {key: value for key, value in reply._asdict().items() if value != args.get(key)}
        return reply and {"message_count": reply.message_count}

    def observe(self):
        seen = {}
        for event in self.outbox:
            match event:
                case Entry():
                    receiver, what = event.consumer.tag, describe_delivery(event)
                case Cancel():
                    receiver, what = event.consumer_tag, {"event": "basic.cancel"}
                case Confirm():
                    name = "basic.ack" if event.accepted else "basic.nack"
                    receiver, what = self.names[event.channel], {"event": name, "delivery_tag": event.delivery_tag}
                case Return():
                    fields = {"event": "basic.return", "reply_code": 312, "reply_text": "NO_ROUTE"}
                    receiver, what = (
                        self.names[event.channel],
                        describe(event.message, event.message.properties, **fields),
                    )
                case Close():
                    receiver, what = self.names[event.channel], describe_error(event.error)
            seen.setdefault(receiver, []).append(what)
        self.outbox.clear()
        return seen
