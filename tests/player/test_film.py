import pytest
from PIL import Image

import rabbitsim
from rabbitsim import files
from rabbitsim.render.player.frames import animate
from rabbitsim.render.player.window import choose

SCENARIOS = sorted(path.stem for path in files.bundled("scenarios").glob("*.yaml"))


def film_of(result, start=None, end=None, message=None):
    return animate(result._rows, result.diagram().graphs[0], choose(result._rows, start, end, message))


def inside(film, frame, kind, name):
    """From the top, and from right to left, as a queue is read."""
    box = next(node.box for node in film.layout.nodes if node.kind == kind and name in node.members)
    own = (s for s in frame.sprites - frame.marks if box.x < s.box.x < box.right and box.y < s.box.y < box.bottom)
    return sorted(own, key=lambda sprite: (sprite.box.y, -sprite.box.x))


def chips(film, frame, kind, name, style):
    return [sprite.message for sprite in inside(film, frame, kind, name) if sprite.style == style]


def lasting(frame):
    return {sprite for sprite in frame.sprites - frame.marks if sprite.style != "depth"}  # its scale is the window's


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_ends_with_the_counts_of_its_summary(name):
    result = rabbitsim.run(name)
    times = result.run.trace.times
    film = film_of(result, times[-100] / 1e9, result.run.end / 1e9)
    for queue, counts in result.summary["queues"].items():
        texts = {sprite.text for sprite in inside(film, film.frames[-1], "queue", queue)}
        assert texts & {f"{counts['ready']:,} ready", f"{counts['ready']:,} stored"}
        assert f"{counts['unacked']:,} unacked" in texts or not counts["unacked"]


@pytest.mark.parametrize("start", [0.1003, 0.2002, 0.25, 0.5111])
def test_a_window_opens_as_the_whole_run_stands_then(crash, start):
    then = [frame for frame in film_of(crash).frames if frame.time < start * 1e9][-1]
    assert lasting(film_of(crash, start).frames[0]) == lasting(then)


def test_a_deep_backlog_opens_with_its_head():
    result = rabbitsim.run("prefetch", {"duration": "3s"})
    delivered = sum(row["event"] == "delivered" and row["time_s"] < 2 for row in result.events())
    film = film_of(result, 2, 2.001)
    assert chips(film, film.frames[0], "queue", "tasks", "ready") == [delivered + n for n in (1, 2, 3, 4)]


def test_a_long_run_opens_on_its_first_fault_and_says_so():
    film = film_of(rabbitsim.run("worker-crash"))
    crash = next(frame for frame in film.frames[:40] if frame.caption == "worker-1 crashes.")
    assert "crashed" in {sprite.text for sprite in crash.sprites}
    assert "of a run of 20 s, around the first fault" in film.note


def test_one_message_is_played_from_first_to_last(crash):
    frames, life = film_of(crash, message=20).frames, crash.events(20)
    assert (frames[1].caption, frames[-1].time / 1e9) == ("producer publishes message 20.", life[-1]["time_s"])


def test_a_broker_session_call_by_call():
    broker = rabbitsim.Broker()
    channel = broker.connect().channel()
    channel.exchange_declare("logs", "topic")
    for queue, key in (("kernel", "kern.*"), ("kernel", "*.critical"), ("all", "#"), ("cron", "cron.*")):
        channel.queue_declare(queue, durable=True)
        channel.queue_bind(queue, "logs", key)
    channel.basic_consume("kernel")
    channel.basic_publish("logs", "kern.info", "Hi")
    film = film_of(broker.result())
    assert "Queue 'cron' is declared." in [frame.caption for frame in film.frames]
    assert not inside(film, film.frames[0], "queue", "cron")

    routed, delivered = film.frames[-2:]
    assert [chips(film, routed, "queue", name, "ready") for name in ("kernel", "all", "cron")] == [[1], [1], []]
    lit = [film.drawn(look) for look in routed.looks if look.part[0] == "edge" and look.emphasis == "lit"]
    assert {line.text for edge in lit if edge.bindings for line in edge.lines if line.style == "key"} == {"kern.*", "#"}
    assert chips(film, delivered, "queue", "kernel", "unacked") == [1]
    assert chips(film, delivered, "consumer", "consumer", "unacked") == [1]


def test_a_priority_queue_is_drawn_in_the_order_of_delivery():
    broker = rabbitsim.Broker()
    channel = broker.connect().channel()
    channel.queue_declare("jobs", durable=True, arguments={"x-max-priority": 5})
    for priority in (1, 5, 3):
        channel.basic_publish("", "jobs", "", {"priority": priority})
    channel.basic_consume("jobs", auto_ack=True)
    film = film_of(broker.result())
    assert chips(film, film.frames[-2], "queue", "jobs", "ready") == [2, 3, 1]


def test_folded_nodes_add_up_and_stay_under_a_megabyte():
    result = rabbitsim.run(
        {
            "duration": "0.4s",
            "queues": {"rpc": {}},
            "publishers": {"client": {"routing_key": "rpc", "rpc": "queue-per-call", "replicas": 40}},
            "consumers": {"server": {"queue": "rpc", "replicas": 30, "prefetch": 2, "work": "5ms"}},
        }
    )
    assert len(str(result.player(0, 0.4)._repr_mimebundle_())) < 1_000_000
    film = film_of(result, 0.399, 0.4)
    texts = [sprite.text for sprite in inside(film, film.frames[-1], "consumer", "server-7")]
    assert f"{result.summary['completed']:,} done" in texts
    assert f"{result.summary['queues']['rpc']['unacked']} of 60 slots used" in texts


def test_a_player_that_is_too_large_is_cut_and_says_so(crash, monkeypatch):
    whole = crash.player()
    monkeypatch.setattr("rabbitsim.render.player.MOST_BYTES", len(whole.html()) + len(whole._shown[1]) * 4 // 3 - 100)
    film = crash.player()._shown[0]
    assert len(film.frames) < len(whole._shown[0].frames)
    assert "too many steps" in film.note


def test_the_notebook_display_is_stable_and_has_a_picture(crash):
    one, two = (crash.player(0, 0.05)._repr_mimebundle_() for _ in range(2))
    assert one == two
    assert one["image/png"] in one["text/html"]


def test_a_gif_moves_and_loops(crash, tmp_path):
    with Image.open(crash.player(0, 0.01).save(tmp_path / "run.gif", width=600, theme="dark")) as gif:
        assert (gif.width, gif.info["loop"]) == (pytest.approx(600, abs=1), 0)
        assert gif.n_frames > 2 * len(film_of(crash, 0, 0.01).frames)
        assert max(gif.convert("RGB").getpixel((0, 0))) < 40


@pytest.mark.parametrize(
    "options, words",
    [
        ({"start": 9}, "the run ends at 0.6 s"),
        ({"start": 0.3, "end": 0.2}, "before its start"),
        ({"start": "1s"}, "a number of seconds"),
        ({"end": float("nan")}, "a number of seconds"),
        ({"message": 999}, "no message 999"),
    ],
)
def test_a_bad_window_is_refused(crash, options, words):
    with pytest.raises(rabbitsim.InputError, match=words):
        crash.player(**options)


@pytest.mark.parametrize("name, words", [("run.mp4", ".html or .gif"), ("run.gif", "at most 300 steps")])
def test_what_cannot_be_saved_is_refused(name, words, tmp_path):
    with pytest.raises(rabbitsim.InputError, match=words):
        rabbitsim.run("simple").player(0, 8).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_followed_message_is_marked_while_it_waits_out_of_sight(crash):
    last = crash.summary["published"] - 1
    film = film_of(crash, 0.599, message=last)
    assert chips(film, film.frames[-1], "queue", "tasks", "more")[0] == last


def test_nothing_stays_in_flight_after_a_restart():
    last = film_of(rabbitsim.run("restart"), 20).frames[-1]
    assert [sprite for sprite in last.sprites if sprite.message] == []
