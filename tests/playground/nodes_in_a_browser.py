"""A cluster in the playground, with real clicks. The local server and the exported site both run these tests."""

import re

import pytest
import yaml

from tests.player.conftest import browser  # noqa: F401
from tests.player.looking import legibility
from tests.playground.in_a_browser import url  # noqa: F401

SHOP = """duration: 20s
queues: {orders: {type: quorum}}
publishers: {shop: {routing_key: orders, rate: 10/s, confirm: async, resend: true}}
consumers: {worker: {queue: orders, replicas: 2, prefetch: 2, work: 50ms}}
"""


@pytest.fixture
def cluster(play):
    play.type_yaml(SHOP)
    play.click("With traffic")
    assert not play.page.get_by_role("button", name="Nodes", exact=True).is_visible()
    play.slide("nodes", "3")
    return play


def events(play):
    return yaml.safe_load(play.yaml).get("events", [])


def picture(play):
    return play["#canvas #sprites text"].all_text_contents()


def pause_at(play, share):
    box = play["#timeline"].bounding_box()
    play.page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)


def click_node(play, name):
    play.page.get_by_role("button", name=f"Crash or start {name}").click(position={"x": 20, "y": 12})
    play.settle()


def test_a_click_crashes_a_node_and_another_starts_it_and_undo_takes_both_back(cluster):
    assert yaml.safe_load(cluster.yaml)["broker"] == {"nodes": 3}
    assert picture(cluster).count("up") == 3
    seen = legibility(cluster["#canvas"])
    assert (seen["isWhole"], seen["smallest"] >= 14, seen["overflowing"]) == (True, True, [])

    pause_at(cluster, 0.25)
    click_node(cluster, "node-1")
    [crash] = events(cluster)
    assert crash["crash"] == "node-1"
    assert float(crash["at"].removesuffix("s")) == pytest.approx(5, abs=0.2)
    assert {"crashed", "unavailable", "candidate"} <= set(picture(cluster))
    assert cluster["#faults button"].all_text_contents() == [f"Crash node-1 at {crash['at'][:-1]} s"]
    assert "queue 'orders' unavailable" in cluster["#plots .keys"].first.inner_text()

    pause_at(cluster, 0.6)
    click_node(cluster, "node-1")
    assert events(cluster)[1]["start"] == "node-1"
    assert picture(cluster).count("up") == 3

    for _ in range(2):
        cluster.click("Undo")
    assert events(cluster) == []
    assert cluster["#faults button"].count() == 0


def test_the_playhead_stays_where_it_is_put_while_all_nodes_are_down(cluster):
    def clock():
        return float(re.search(r"([\d.]+) s$", cluster["#clock"].inner_text())[1])

    crashes = "".join(f"  - {{at: 2s, crash: node-{number}}}\n" for number in (1, 2, 3))
    cluster.type_yaml(f"{cluster.yaml}events:\n{crashes}")
    cluster.click("With traffic")
    pause_at(cluster, 0.53)
    assert clock() == pytest.approx(10.6, abs=0.1)
    cluster.click("+ Fault")
    assert "At 10.6 s" in cluster["#fault-menu"].inner_text()
    cluster.press("Escape")
    click_node(cluster, "node-1")
    assert float(events(cluster)[3]["at"].removesuffix("s")) == pytest.approx(10.6, abs=0.1)
    assert clock() == pytest.approx(10.6, abs=0.1)


def test_traffic_plays_on_from_the_click(cluster):
    pause_at(cluster, 0.1)
    cluster.click("Play")
    click_node(cluster, "node-1")
    assert float(events(cluster)[0]["at"].removesuffix("s")) >= 1.8
    cluster["#canvas #sprites text"].filter(has_text=re.compile("^back after")).wait_for()
    assert cluster["#play"].get_attribute("aria-label") == "Pause"


@pytest.mark.parametrize(
    ("kind", "state"), [("Stop", "stopped"), ("Freeze", "frozen"), ("Drain", "drained"), ("Isolate", "isolated")]
)
def test_the_menu_of_a_node_has_its_other_faults(cluster, kind, state):
    pause_at(cluster, 0.5)
    cluster.click("More faults of node-2")
    cluster.page.get_by_role("button", name=f"{kind} node-2").click()
    cluster.settle()
    assert events(cluster)[0][kind.lower()] == "node-2"
    assert state in picture(cluster)
    assert cluster["#faults button"].inner_text().startswith(f"{kind} node-2 at")


def test_the_slider_keeps_the_nodes_that_events_name_and_the_keyboard_crashes_a_node(cluster):
    cluster.page.get_by_role("button", name="Crash or start node-3").press("Enter")
    cluster.settle()
    cluster["#slider-nodes"].press("Home")
    cluster.settle()
    assert yaml.safe_load(cluster.yaml)["broker"] == {"nodes": 3}
    assert cluster["#mistake"].is_hidden()


def test_a_rolling_upgrade_comes_from_the_menu_and_a_new_box_brings_the_routing_back(cluster):
    cluster.click("+ Fault")
    cluster.click("Rolling upgrade")
    assert (events(cluster)[0]["redeploy"], events(cluster)[0]["startup"]) == ("broker", "2s")
    cluster.click("+ Queue")
    assert {"queue orders", "queue queue"} <= set(cluster.boxes())


def test_the_nodes_stay_put_while_rows_of_flags_are_added(cluster):
    def places():
        return [each.bounding_box() for each in cluster["#hosts .more"].all()]

    before = places()
    for number in (1, 2, 3):
        pause_at(cluster, 0.5 + number / 100)
        click_node(cluster, f"node-{number}")
        assert places() == before
    assert len({each.bounding_box()["y"] for each in cluster["#faults button"].all()}) == 3


def test_a_run_says_that_it_repeats_but_a_run_with_a_fault_waits_at_its_end(cluster):
    pause_at(cluster, 0.97)
    cluster.click("Play")
    cluster["#caption"].filter(has_text="plays again from its start").wait_for()
    pause_at(cluster, 0.95)
    click_node(cluster, "node-1")
    cluster.click("Play")
    cluster["#caption"].filter(has_text="The run has ended.").wait_for()
    click_node(cluster, "node-1")
    assert events(cluster)[1:] == [{"at": "20s", "start": "node-1"}]
    assert yaml.safe_load(cluster.yaml)["duration"] == "30s"
    assert picture(cluster).count("up") == 3


def test_the_menu_and_the_hint_offer_only_what_can_be_done(cluster):
    def offered():
        cluster.click("More faults of node-2")
        kinds = [each.split()[0] for each in cluster["#fault-menu button"].all_text_contents()]
        cluster.press("Escape")
        return kinds

    pause_at(cluster, 0.5)
    assert offered() == ["Crash", "Stop", "Freeze", "Drain", "Isolate"]
    click_node(cluster, "node-2")
    assert offered() == ["Start"]
    assert (cluster["#how"].is_visible(), cluster["#how-nodes"].is_visible()) == (False, True)
    cluster.click("Routing")
    assert (cluster["#how"].is_visible(), cluster["#how-nodes"].is_visible()) == (True, False)
