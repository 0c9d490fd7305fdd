"""Small random scenarios in which all features meet. The same seed gives the same scenario."""

import random

QUEUES = ("a", "b", "c", "d")


class Dice(random.Random):
    def one_of(self, *values):
        return self.choice(values)

    def ms(self, low, high):
        return f"{self.randint(low, high)}ms"

    def some(self, chance=0.3, **values):
        """Each of these keys, with the given chance."""
        return {key: value for key, value in values.items() if self.random() < chance}


def random_scenario(seed, *, by_chance=True, types=("classic", "classic", "quorum", "stream")):
    """With `by_chance` false, nothing in its run depends on a random draw."""
    dice = Dice(seed)
    queues = {name: _queue(dice, dice.choice(types)) for name in QUEUES[: dice.randint(1, 4)]}
    publishers = {f"p{n}": _publisher(dice, queues, by_chance) for n in range(dice.randint(1, 2))}
    consumers = {f"w{n}": _consumer(dice, queues, by_chance) for n in range(dice.randint(1, 3))}
    return {
        "seed": seed,
        "rtt": dice.one_of("1ms", "10ms", "50ms"),
        "duration": dice.one_of("150ms", "600ms", "3s"),
        "broker": {"version": dice.one_of("4.0", "4.3", "4.3")},
        "exchanges": {"fan": {"type": "fanout"}, "top": {"type": "topic", "arguments": {"alternate-exchange": "fan"}}},
        "queues": queues,
        "bindings": [
            {"exchange": exchange, "queue": name, "key": dice.one_of("#", "a", "b")}
            for exchange in ("fan", "top")
            for name in queues
            if dice.random() < 0.6
        ],
        "publishers": publishers,
        "consumers": consumers,
        "events": [event for _ in range(dice.randint(0, 3)) for event in _fault(dice, [*publishers, *consumers])],
    }


def _address(dice, queues):
    return {"exchange": dice.one_of("", "", "fan", "top"), "routing_key": dice.one_of(*queues, *queues, "nowhere")}


def _queue(dice, kind):
    queue = {"type": kind, **dice.some(backlog=dice.randint(1, 6))}
    if kind == "stream":
        return queue
    arguments = dice.some(
        0.25,
        **{
            "x-max-length": dice.randint(0, 6),
            "x-overflow": dice.one_of("reject-publish", "reject-publish-dlx"),
            "x-message-ttl": dice.randint(0, 150),
            "x-single-active-consumer": True,
        },
    )
    if dice.random() < 0.5:
        to = _address(dice, QUEUES)
        arguments |= {"x-dead-letter-exchange": to["exchange"], "x-dead-letter-routing-key": to["routing_key"]}
    if kind == "quorum":
        retry = {"x-delayed-retry-type": dice.one_of("all", "failed", "returned"), "x-delayed-retry-min": 40}
        arguments |= dice.one_of({}, retry) | dice.some(**{"x-consumer-timeout": dice.randint(20, 200)})
        return queue | {"arguments": arguments | dice.some(0.5, **{"x-delivery-limit": dice.randint(0, 3)})}
    arguments |= dice.some(0.15, **{"x-max-priority": 5})
    return queue | {"arguments": arguments, **dice.some(0.12, durable=False, auto_delete=True)}


def _client(dice):
    return dice.some(replicas=2, rtt=dice.ms(1, 40), start=dice.ms(0, 200)) | {"reconnect": dice.ms(10, 200)}


def _publisher(dice, queues, by_chance):
    publisher = _client(dice) | _address(dice, queues) | {"count": dice.one_of(1, 6, 15)}
    publisher |= dice.some(0.5, rate=dice.one_of("40/s", "300/s"), persistent=True)
    publisher |= dice.some(0.15, priority=dice.randint(0, 9), expiration=dice.ms(1, 100), mandatory=True, ids=3)
    publisher |= dice.some(0.2, lifecycle=dice.one_of("channel-per-message", "connection-per-message"))
    publisher |= dice.some(0.25, poison="20%" if by_chance else "100%")
    rpc = {"rpc": dice.one_of("queue-per-client", "queue-per-call", "direct-reply-to"), "timeout": "60ms"}
    return publisher | dice.one_of({}, {}, {"confirm": "each"}, {"confirm": 4, "resend": True}, {"proxy": {}}, rpc)


def _consumer(dice, queues, by_chance):
    name = dice.choice(list(queues))
    work = {"exponential": dice.ms(1, 30)} if by_chance and dice.random() < 0.4 else dice.ms(2, 40)
    consumer = _client(dice) | {"queue": name, "work": work, **dice.some(concurrency=3)}
    if queues[name]["type"] == "stream":
        consumer |= {"prefetch": dice.randint(1, 5), **dice.some(0.6, arguments={"x-stream-offset": "first"})}
    else:
        consumer |= dice.one_of(
            {}, {"prefetch": 1}, {"prefetch": 4}, {"prefetch": 4, "ack_every": 3}, {"auto_ack": True}
        )
        if dice.random() < 0.15:
            del consumer["queue"]
            consumer["subscribe"] = {"exchange": "fan"}
    consumer |= dice.some(fail="30%" if by_chance else "100%", on_failure=dice.one_of("reject", "reject-and-requeue"))
    consumer |= dice.some(0.1, memory_limit="600B") | dice.some(0.3, forward=_address(dice, queues))
    consumer |= dice.one_of({}, {"give_up": {"attempts": 2}}, {"give_up": {"attempts": 2, **_address(dice, queues)}})
    if dice.random() < 0.12:
        consumer |= {"inbox": {"poll": "50ms"}, "give_up": {"attempts": 2}}
    return consumer


def _fault(dice, clients):
    at, length = dice.randint(0, 500), dice.randint(1, 300)
    match dice.one_of("restart", "alarm", *clients):
        case "restart":
            return [{"at": f"{at}ms", "restart": "broker", "downtime": f"{length}ms"}]
        case "alarm":
            return [{"at": f"{at}ms", "alarm": "memory", "duration": f"{length}ms"}]
        case client:
            return [{"at": f"{at}ms", "crash": client}, {"at": f"{at + length}ms", "start": client}]
