"""Steps by hand, against what RabbitMQ's rules say must follow."""

import json
import random
import re
from contextlib import suppress

import pytest

import rabbitsim
from rabbitsim.playground.by_hand.session import replayed
from rabbitsim.playground.draft import draft_of
from tests.playground.asking import Refused, ask, edited
from tests.playground.test_editing import BUNDLED


class Hand:
    def __init__(self, text):
        self.text, self.steps = BUNDLED.get(text, text), []

    def do(self, do, client="", **more):
        self.steps.append({"do": do, "client": client, "text": self.text, **more})
        return self

    def edit(self, *edit, **more):
        self.text = edited(self.text, *edit, **more)

    @property
    def shown(self):
        return ask("by_hand", text=self.text, steps=self.steps, view={})

    @property
    def held(self):
        return {
            each["name"]: [one["message"] for one in each["held"]] for each in self.shown["consumers"] if each["held"]
        }

    @property
    def summary(self):
        node = replayed(self.steps, draft_of(self.text)).node
        return rabbitsim.Result(node.run_so_far(), "").summary

    @property
    def captions(self):
        """The first sentence of each step."""
        moves = self.shown["moves"]
        firsts = [fact for fact, begins in zip(moves["rows"]["fact"], moves["rows"]["begins"], strict=True) if begins]
        return ["it".join(moves["facts"][fact]["says"]) for fact in firsts]

    def verdict(self, client, key):
        return ask("match", text=self.text, steps=self.steps, step={"do": "publish", "client": client, "key": key})


def test_prefetch_a_crash_and_a_restart():
    hand = Hand("worker")
    for persistent in (True, True, True, False):
        hand.do("publish", "producer", key="task_queue", persistent=persistent)
    assert hand.held == {"worker-1": [1], "worker-2": [2], "helper": [3]}
    assert hand.do("crash", "worker-1").do("ack", "helper", tag=1).held == {"worker-2": [2], "helper": [1]}
    assert hand.do("restart").held == {"worker-2": [1], "helper": [2]}  # the crashed one stays down
    assert hand.summary["lost"] == {"restart": 1}
    hand.steps.pop()
    assert hand.do("start", "worker-1").held["worker-1"] == [4]


def test_new_keys_rebind_a_subscriber_which_keeps_its_queue():
    hand = Hand("topics")
    hand.edit("set", "consumers:pager", key="auto_ack", to="")
    hand.do("publish", "emitter", key="disk.critical")
    assert hand.verdict("emitter", "auth.info")["verdict"] == "It reaches 1 queue: the queue of archive."
    hand.edit("set", "consumers:pager", key="subscribe.keys", to="auth.#")
    assert hand.verdict("emitter", "auth.info")["verdict"].endswith("the queue of archive and the queue of pager.")
    assert hand.do("publish", "emitter", key="auth.info").do("publish", "emitter", key="x.critical").held == {
        "pager": [1, 2]
    }


def test_a_changed_queue_is_declared_anew_and_says_what_that_cost_but_a_policy_costs_nothing():
    hand = Hand("queues: {q: {}}\n").do("publish", exchange="", key="q").do("publish", exchange="", key="q")
    before = hand.text
    hand.edit("set", "queues:q", key="arguments.x-max-length", to="5")
    assert "lost 2 messages" in hand.shown["notes"][0] and hand.summary["queues"]["q"]["ready"] == 0
    hand.text = before + "policies: {cap: {pattern: q, definition: {max-length: 5}}}\n"
    assert hand.shown["notes"] == [] and hand.summary["queues"]["q"]["ready"] == 2


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_what_consumers_held_goes_with_a_queue_that_is_declared_anew(kind):
    hand = Hand(f"queues: {{q: {{type: {kind}}}}}\nconsumers: {{c: {{queue: q, prefetch: 1}}}}\n")
    hand.do("publish", exchange="", key="q").do("publish", exchange="", key="q")
    hand.edit("set", "queues:q", key="arguments.x-max-length", to="5")
    assert "lost 2 messages. RabbitMQ cannot change a queue's x-max-length" in hand.shown["notes"][0]
    assert hand.held == {}
    assert hand.do("publish", exchange="", key="q").held == {"c": [3]}


def test_a_consumer_that_sets_no_prefetch_is_drawn_with_no_limit():
    stage = json.dumps(Hand("queues: {q: {}}\nconsumers: {c: {queue: q}}\n").shown["stage"])
    assert "no prefetch" in stage and "prefetch 1" not in stage


def test_a_publishers_arrow_bears_the_key_that_it_sent_last():
    hand = Hand("exchanges: {x: {}}\npublishers: {p: {exchange: x, routing_key: usual}}\n")
    stage = json.dumps(hand.do("publish", "p", key="typed").shown["stage"])
    assert "typed" in stage and "usual" not in stage


def test_typed_properties_count_and_the_picture_is_told_which_message_is_next():
    hand = Hand("queues: {q: {arguments: {x-max-priority: 5}}}\npublishers: {p: {routing_key: q, priority: 3}}\n")
    hand.do("publish", "p", key="q", priority=None).do("publish", "p", key="q").do("publish", "p", key="q", priority=4)
    trace = replayed(hand.steps, draft_of(hand.text)).node.trace
    assert [trace.numbers[copy] for copy in hand.shown["moves"]["heads"]] == [3, 2, 1]
    hand.do("publish", "p", key="q", priority=None, expiration=500).do("wait", seconds=1)
    assert hand.shown["overdue"].startswith("Message 4 has expired")
    assert hand.do("publish", "p", key="nowhere", mandatory=True).summary["publishers"]["p"]["returned"] == 1


@pytest.mark.parametrize(
    ("overflow", "said"), [("reject-publish", "would refuse it."), ("drop-head", "would drop message 1")]
)
def test_the_preview_knows_that_a_queue_is_full(overflow, said):
    queue = f"{{arguments: {{x-max-length: 1, x-overflow: {overflow}}}}}"
    hand = Hand(f"queues: {{q: {queue}}}\npublishers: {{p: {{routing_key: q}}}}\n")
    assert hand.verdict("p", "q")["verdict"] == "It reaches 1 queue: q."
    assert said in hand.do("publish", "p", key="q").verdict("p", "q")["verdict"]


def test_the_panel_says_who_stands_by_and_what_counts_towards_a_delivery_limit():
    queue = "{type: quorum, arguments: {x-single-active-consumer: true, x-delivery-limit: 2}}"
    hand = Hand(f"queues: {{q: {queue}}}\nconsumers: {{a: {{queue: q}}, b: {{queue: q}}}}\n")
    hand.do("publish", exchange="", key="q").do("nack", "a", tag=1).do("reject-and-requeue", "a", tag=2)
    active, standby = hand.shown["consumers"]
    assert "delivery count 1 of 2 (a nack does not count)" in active["held"][0]["about"]
    assert standby["state"].startswith("stands by")


@pytest.mark.parametrize("name", ["worker", "pubsub", "rpc"])
def test_no_step_of_a_crash_or_a_restart_is_only_about_channels(name):
    hand = Hand(name)
    hand.do("publish", **hand.shown["senders"][0]["step"]).do("crash", hand.shown["consumers"][0]["name"]).do("restart")
    assert "The broker is back." in hand.captions
    assert not [each for each in hand.captions if re.search("opens a|closes|subscribes|bound", each)]


@pytest.mark.parametrize("style", ["queue-per-client", "queue-per-call", "direct-reply-to"])
def test_an_ack_of_a_request_sends_its_reply(style):
    hand = Hand(BUNDLED["rpc"].replace("queue-per-client", style)).do("publish", "late-client", key="rpc_queue")
    hand.do("ack", "server", tag=1)
    assert {name: each["delivered"] for name, each in hand.summary["consumers"].items() if each["delivered"]} == {
        "server": 1,
        "late-client": 1,
    }
    assert hand.shown["stage"]["layouts"]


def test_an_hour_without_an_ack_ends_the_consumer():
    hand = Hand("queues: {q: {type: quorum}}\nconsumers: {c: {queue: q}}\nbroker: {version: '4.0'}\n")
    hand.do("publish", exchange="", key="q").do("wait", seconds=3600)
    assert hand.shown["consumers"][0]["state"] == "was closed by the broker"
    assert hand.do("start", "c").held == {"c": [1]}


def test_a_loop_is_refused_and_so_are_steps_that_make_no_sense():
    with pytest.raises(Refused, match="loop"):
        assert (
            Hand("queues: {q: {}}\nconsumers: {c: {queue: q, auto_ack: true, forward: {routing_key: q}}}")
            .do("publish", exchange="", key="q")
            .shown
        )
    for step in ({"do": "explode"}, {"do": "ack", "client": "nobody"}, {"do": "wait", "seconds": -1}, 5):
        with pytest.raises(Refused):
            ask("by_hand", text=BUNDLED["simple"], steps=[step], view={"places": {"a": [1e99, None]}})


@pytest.mark.parametrize("name", BUNDLED)
def test_random_steps_keep_the_books_and_the_preview_is_true(name):
    chance, hand = random.Random(name), Hand(name)
    senders = [each["step"] for each in hand.shown["senders"]]
    for _ in range(12):
        session = replayed(hand.steps, draft_of(hand.text))
        consumer = chance.choice(list(session.consumers.values()))
        if consumer.held and chance.random() < 0.7:
            hand.do(chance.choice(["ack", "nack", "reject"]), consumer.name, tag=consumer.held[0].delivery_tag)
        elif chance.random() < 0.6:
            hand.do("publish", **chance.choice(senders))
            route = ask("match", text=hand.text, steps=hand.steps[:-1], step=hand.steps[-1])["route"]
            after = replayed(hand.steps, draft_of(hand.text))
            enqueued = [fact.queue for _, _, fact in after.node.trace.rows(after.starts[-1]) if fact.kind == "enqueued"]
            assert sorted(f"queue:{each}" for each in enqueued) == sorted(route["ends"])
        else:
            hand.do(chance.choice(["crash" if consumer.is_up else "start", "restart", "wait"]), consumer.name)
    session = replayed(hand.steps, draft_of(hand.text))
    unacked = sum(each["unacked"] for each in hand.summary["queues"].values())
    assert unacked == sum(len(each.held) for each in session.consumers.values())
    boxes = {name for node in hand.shown["stage"]["layouts"][0]["nodes"] for name in node["names"]}
    assert boxes >= {f"queue:{name}" for name in session.node.vhost.queues}


EDITS = {
    "queues": [("type", "quorum"), ("type", ""), ("arguments.x-max-length", "1"), ("arguments.x-message-ttl", "1000")],
    "exchanges": [("type", "topic"), ("type", "fanout"), ("auto_delete", "true")],
    "consumers": [("prefetch", "1"), ("prefetch", "3"), ("auto_ack", "true"), ("auto_ack", ""), ("replicas", "2")],
    "publishers": [("routing_key", "other"), ("confirm", "each")],
}


@pytest.mark.parametrize("seed", range(4))
def test_edits_between_steps_leave_the_broker_as_the_scenario_says(seed):
    chance = random.Random(seed)
    hand = Hand(chance.choice(["worker", "routing", "rpc", "retry", "poison", "topics"]))
    for turn in range(8):
        before, shown = hand.text, hand.shown
        for each in (each for each in shown["consumers"] if each["held"] and chance.random() < 0.4):
            hand.do(chance.choice(["ack", "nack", "reject"]), each["name"], tag=each["held"][0]["tag"])
        for sender in chance.choices(shown["senders"], k=3) if shown["senders"] else ():
            hand.do("publish", **sender["step"])
        if chance.random() < 0.3:
            hand.do(chance.choice(["restart", "wait"]))
        parts = [each for each in ask("read", text=hand.text)["parts"] if each.partition(":")[0] in EDITS]
        part, other = chance.choices(parts, k=2)
        key, value = chance.choice(EDITS[part.partition(":")[0]])
        choices = [*[("set", {"key": key, "to": value})] * 3, ("rename", {"to": f"n{turn}"})]
        if not part.startswith("consumers"):  # one that forwards to its own queue never stops
            choices.append(("connect", {"to": other}))
        edit, more = chance.choice(choices)
        with suppress(Refused):
            hand.edit(edit, part, **more)
        if "mistake" in ask("read", text=hand.text):
            hand.text = before

        session = replayed(hand.steps, draft_of(hand.text))
        wanted, held = draft_of(hand.text).rehearsal.topology, session.node.topology()
        assert set(wanted.bindings) <= set(held.bindings)
        assert {each.name: each.arguments for each in wanted.queues} == {
            each.name: each.arguments for each in held.queues if each.durable and not each.exclusive
        }
        unacked = sum(each["unacked"] for each in hand.summary["queues"].values())
        assert unacked == sum(len(each.held) for each in session.consumers.values())
        for each in session.consumers.values():
            assert each.is_up and not any(entry.consumer.queue.deleted for entry in each.held)
            assert not each.spec.prefetch or len(each.held) <= each.spec.prefetch * len(each.spec.queue or [""])


def test_a_consumer_that_gives_up_can_park_a_message():
    hand = Hand("retry").do("publish", "producer", key="tasks")
    assert "park" in hand.shown["consumers"][0]["held"][0]["answers"]
    assert hand.do("park", "worker", tag=1).held == {} and hand.summary["queues"]["parked"]["ready"] == 1
