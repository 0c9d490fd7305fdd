import pytest

import rabbitsim

# All that a viewer can see of a step.
SEEN = """player => ["parts", "sprites", "spoken", "clock"].map(id => player.shadowRoot.getElementById(id).innerHTML)"""


def step_of(player):
    return int(player.locator("#scrub").input_value())


def texts_in(page, name):
    """The gauge texts that lie inside the box with this title."""
    box = page.locator("#parts > g", has=page.locator(f'text[font-weight]:text-is("{name}")')).bounding_box()
    inside = """(texts, box) => texts.filter(text => {
        const {x, y} = text.getBoundingClientRect();
        return x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height;
    }).map(text => text.textContent)"""
    return page.locator("#sprites text").evaluate_all(inside, box)


def test_forward_then_back_restores_every_step(visit, crash):
    page = visit(crash.player().html())
    forward, back = page.locator(".rabbitsim-player").evaluate(
        f"""player => {{
            const seen = {SEEN}, part = id => player.shadowRoot.getElementById(id);
            const walk = button => [seen(player), ...Array.from({{length: part("scrub").max}}, () => {{
                part(button).click();
                return seen(player);
            }})].map(String);
            const forward = walk("next"), back = walk("back").reverse();
            return [new Set(forward).size, forward.filter((each, step) => each === back[step]).length];
        }}"""
    )
    assert forward == back == int(page.locator("#scrub").get_attribute("max")) + 1 > 200


def test_the_last_frame_has_the_counts_of_the_summary(visit, crash):
    page, summary = visit(crash.player().html()), crash.summary
    page.locator("#player").press("End")
    tasks = summary["queues"]["tasks"]
    assert min(tasks["ready"], tasks["unacked"], tasks["dead_lettered"]) > 0
    for name, queue in summary["queues"].items():
        assert {f"{queue['ready']} ready", f"{queue['unacked']} unacked"} <= set(texts_in(page, name))
    assert f"{tasks['dead_lettered']} dead-lettered" in texts_in(page, "tasks")
    assert f"{summary['published']} sent" in texts_in(page, "producer")
    for name, consumer in summary["consumers"].items():
        assert f"{consumer['completed']} done" in texts_in(page, name)


def test_names_and_bodies_stay_text(visit):
    name = "</script><b>"
    broker = rabbitsim.Broker()
    channel = broker.connect(f"{name}client").channel()
    channel.queue_declare(name, durable=True)
    channel.basic_publish("", name, "<b>$x$</b>")
    result = broker.result()
    result.name = f'">{name}'
    page = visit(result.player(message=1).html())
    page.locator("#player").press("End")
    assert f"queue '{name}'" in page.locator("#caption").inner_text()
    assert "<b>$x$</b>" in page.locator("#whose").inner_text()
    assert f"{name}client publishes it." in page.locator("#rows").inner_text()
    assert "1 ready" in texts_in(page, name)
    assert page.locator("b:not(#whose)").count() == 0


def test_two_players_keep_their_own_keys(visit, crash):
    page = visit(crash.player().html() + "<input id=other>" + crash.player(0.3, 0.4).html())
    one, two = page.locator(".rabbitsim-player").all()
    page.evaluate("heard = []; document.addEventListener('keydown', event => heard.push(event.key))")
    two.locator("#caption").click()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "x"):
        page.keyboard.press(key)
    page.locator("#other").press("End")
    assert (step_of(one), step_of(two), page.evaluate("heard")) == (0, 2, ["x", "End"])


def test_play_runs_to_the_end_and_the_slider_scrubs(visit, crash):
    page = visit(crash.player(0, 0.03).html())
    page.locator("#speed").select_option("16")
    page.locator("#player").press(" ")
    page.locator("#next[aria-disabled=true]").wait_for()
    page.get_by_role("button", name="Play").wait_for()
    page.locator("#scrub").fill("1")
    assert page.locator("#caption").inner_text() == "producer publishes message 1."


def test_a_clicked_message_tells_its_life(visit, crash):
    page = visit(crash.player().html(), reduced_motion="reduce")
    page.locator("#scrub").fill("2")
    page.locator('#sprites [data-message="1"]').click()
    life = [row["text"] for row in crash.events(1)]
    assert page.locator("#rows span").all_inner_texts() == life
    page.locator("#only").check()
    for _ in life:
        page.keyboard.press("ArrowRight")
        assert "message 1" in page.locator("#caption").inner_text().lower()
    assert page.locator("#rows [aria-current=true] span").last.inner_text() == life[-1]


@pytest.mark.parametrize("motion, moves", [("no-preference", True), ("reduce", False)])
def test_reduced_motion(visit, crash, motion, moves):
    player = visit(crash.player().html(), reduced_motion=motion).locator(".rabbitsim-player")
    step = "({shadowRoot}) => (shadowRoot.getElementById('next').click(), shadowRoot.getAnimations().length > 0)"
    assert player.evaluate(step) == moves


def test_it_follows_the_page_into_the_dark(visit, crash):
    page = visit(crash.player().html())
    paper = "getComputedStyle(document.querySelector('.rabbitsim-player').ui.player).backgroundColor"
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    page.evaluate("document.body.style.background = '#111'")
    page.wait_for_function(f"{paper}.match(/\\d+/g).every(channel => channel < 40)")


def test_the_poster_shows_only_without_scripts(visit, crash):
    html = crash.player().html()
    assert visit(html, java_script_enabled=False).locator("img").bounding_box()["height"] > 100
    assert not visit(html).locator("img").is_visible()


def test_the_report_plays(visit, crash, tmp_path):
    crash.save(tmp_path / "out")
    page = visit((tmp_path / "out" / "report.html").read_text("utf-8"))
    page.get_by_role("button", name="Step forward").click()
    assert page.locator("#caption").inner_text() == "producer publishes message 1."
