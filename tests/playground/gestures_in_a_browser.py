"""Random clicks, keys and drags. After each, the form, the YAML and the link must agree. `.ci/run` runs this file.

The test keeps its own undo history of texts, so it also knows what the YAML must be. For more seeds:

    RABBITSIM_SEEDS=100-150 pytest tests/playground/gestures_in_a_browser.py
"""

import os
import random
import re
from contextlib import suppress

import pytest

from tests.player.conftest import browser  # noqa: F401
from tests.playground.asking import Refused, ask, edited
from tests.playground.driving import unpacked
from tests.playground.state_in_a_browser import TWO_BINDINGS

SEEDS = range(*map(int, os.environ.get("RABBITSIM_SEEDS", "0-3").split("-")))
GESTURES = 30

# Each box and arrow that a click can reach, with a point on it.
REACHABLE = """({shadowRoot: root}) => [...root.querySelectorAll("#handles [data-id]")].flatMap(handle => {
    const shape = handle.querySelector(".box, .label"), box = shape?.getBoundingClientRect();
    const at = box && [box.x + box.width / 2, box.y + Math.min(box.height / 2, 12)];
    if (!at || root.elementFromPoint(...at) !== shape) return [];
    return {at, selects: JSON.parse(handle.dataset.selects), isBox: shape.matches(".box")};
})"""
# Points in the picture that are well away from every box.
FREE = """({shadowRoot: root}) => {
    const view = root.querySelector("#view").getBoundingClientRect(), points = [];
    const boxes = [...root.querySelectorAll("#handles .box")].map(each => each.getBoundingClientRect());
    for (let x = view.left + 60; x < view.right - 60; x += 70)
        for (let y = view.top + 40; y < view.bottom - 40; y += 70) points.push([x, y]);
    const isNear = ([x, y], box) => x > box.left - 30 && x < box.right + 30 && y > box.top - 30 && y < box.bottom + 30;
    return points.filter(point => !boxes.some(box => isNear(point, box)));
}"""
FIELDS = """all => all.map(each =>
    ({id: each.id, value: each.value, isVisible: each.checkVisibility(),
      problem: each.parentNode.lastChild.textContent}))"""
TYPED = {  # by field. Some values are mistakes, and some are refused
    "name": ["n{}", "n{}", "n{}", "a", ""],
    "key": ["k{}", "first", "#", "", "[k"],
    "routing_key": ["k{}", "first"],
    "prefetch": ["{}", "", "{}", "many"],
    "arguments.x-message-ttl": ["{}000", ""],
    "arguments.x-max-length": ["{}", ""],
    "rtt": ["{}ms"],
}


class User:
    def __init__(self, play, visit, seed):
        self.play, self.visit, self.chance = play, visit, random.Random(seed)
        self.mouse, self.keyboard = play.page.mouse, play.page.keyboard
        self.text, self.done, self.undone = TWO_BINDINGS, [], []
        self.is_typing = False  # whether a field holds a text that has not been entered
        self.refused = None  # the id of the field whose text was refused
        self.number = 0  # of the gesture, which makes each typed value a new one

    def changes_to(self, text):
        self.done, self.undone, self.text = [*self.done, self.text], [], text

    def edits(self, do, part, **more):
        """Expect an edit, and return whether it is accepted."""
        with suppress(Refused):
            if (text := edited(self.text, do, part, **more)) != self.text:
                self.changes_to(text)
            return True
        return False

    def reachable(self):
        return self.play["#canvas"].evaluate(REACHABLE)

    def boxes(self):
        return [each for each in self.reachable() if each["isBox"]]

    def fields(self):
        """The form's text fields, each with the part that the page says it is about."""
        selection, reading = self.play["#parts"].input_value().split(" → "), ask("read", text=self.text)
        owners = [each["owner"] for each in reading["arrows"] if each["ends"] == selection] or selection
        for field in self.play["#fields input[type=text]"].evaluate_all(FIELDS):
            _, group, key = field["id"].split("-", 2)
            owner = owners[int(group)]
            value = owner.partition(":")[2] if key == "name" else reading["parts"][owner]["values"].get(key, "")
            yield field | {"owner": owner, "key": key, "in_yaml": value}

    def stored(self):
        return self.play.page.evaluate("JSON.parse(Object.values(sessionStorage)[0]).now")

    # The gestures. One that ends by typing in a field does not press Enter, so the next gesture must apply the text.

    def select(self):
        if found := self.reachable():
            self.mouse.click(*self.chance.choice(found)["at"])
        else:
            self.click_nothing()

    def click_nothing(self):
        self.play.click_nothing()

    def type_in_a_field(self):
        self.select()
        self.check()
        self.play.click("Settings and YAML")
        if not (fields := [each for each in self.fields() if each["key"] in TYPED and each["isVisible"]]):
            return
        field = self.chance.choice(fields)
        typed = self.chance.choice(TYPED[field["key"]]).format(self.number)
        self.play.type(self.play[f"[id='{field['id']}']"], typed)
        is_accepted = self.edits(
            "rename" if field["key"] == "name" else "set", field["owner"], key=field["key"], to=typed
        )
        self.refused = None if is_accepted else field["id"]
        self.is_typing = True
        if not is_accepted or self.chance.random() < 0.2:
            self.enter()

    def enter(self):
        if self.is_typing:
            self.play.press(self.chance.choice(["Enter", "Tab"]))
            self.is_typing = False

    def add(self):
        section = self.chance.choice(["publishers", "exchanges", "queues", "consumers"])
        self.play[f"#add [value={section}]"].click()
        self.edits("add", f"{section}:")

    def delete(self):
        self.select()
        self.check()
        if self.play["#remove"].is_visible():
            part, *to = self.play["#parts"].input_value().split(" → ")
            self.keyboard.press("Delete")
            self.edits("disconnect", part, to=to[0]) if to else self.edits("delete", part)

    def connect_or_move(self):
        if not (boxes := self.boxes()):
            return self.click_nothing()
        start = self.chance.choice(boxes)
        names = list(ask("read", text=self.play.yaml)["parts"])
        self.mouse.move(*start["at"])
        self.mouse.down()
        self.check()  # a typed name is applied now, and the picture may change under the pointer
        [source] = start["selects"]
        source = dict(zip(names, ask("read", text=self.text)["parts"], strict=True)).get(source, source)
        others = [each for each in self.boxes() if each["selects"] != [source]]
        target = self.chance.choice(others) if others and self.chance.random() < 0.6 else None
        self.mouse.move(*(target["at"] if target else self.chance.choice(self.play["#canvas"].evaluate(FREE))), steps=3)
        self.mouse.up()
        self.edits("connect", source, to=target["selects"][0]) if target else self.changes_to(self.text)

    def comment(self):
        """Type a comment in the YAML, or delete the comment that is there."""
        self.play.click("Settings and YAML")
        self.play["#yaml"].click(position={"x": 40, "y": 8})
        self.keyboard.press("Control+Home")
        first, _, rest = self.text.partition("\n")
        if first.startswith("#"):
            for key in ("Shift+ArrowDown", "Delete"):
                self.keyboard.press(key)
            self.changes_to(rest)
        else:
            self.keyboard.insert_text(line := f"# secret{self.number}.\n")
            self.changes_to(line + self.text)

    def slide(self):
        self.play.click("With traffic")
        self.check()
        if self.play["#sliders"].get_attribute("inert") is None:
            self.play["#slider-rtt"].press(self.chance.choice(["ArrowLeft", "ArrowRight"]))
            if self.play.settle().yaml != self.text:
                self.changes_to(self.play.yaml)

    def step(self):
        self.play.click("By hand")
        before = self.stored()["steps"]
        if buttons := self.play["#publish:visible, #consumers :is(.ack, .nack)"].all():
            self.chance.choice(buttons).click()
            self.play.press("Backspace")
            if self.stored()["steps"] != before:
                self.changes_to(self.text)

    def undo(self):
        if not self.done:
            return self.click_nothing()
        takes_back_refused = self.refused and any(
            each["id"] == self.refused and each["isVisible"] and each["value"] != each["in_yaml"]
            for each in self.fields()
        )
        self.keyboard.press("Control+z") if self.chance.random() < 0.7 else self.play["#undo"].click()
        if not takes_back_refused:
            self.undone.append(self.text)
            self.text = self.done.pop()
        self.refused = None

    def redo(self):
        self.keyboard.press("Control+y")
        if self.undone:
            self.done.append(self.text)
            self.text = self.undone.pop()

    def reload(self):
        self.enter()
        before = self.play.settle().page.url, self.stored()
        self.play.page.reload()
        assert (self.play.settle().page.url, self.stored()) == before

    def share(self):
        link = self.play.copy_link()
        self.play.click("By hand")
        if "mistake" in ask("read", text=self.text):
            return
        assert unpacked(link)["text"] == self.text
        other = self.visit(link)
        other.click("By hand")
        assert (other.yaml, other.session()) == (self.text, self.play.session())
        other.page.context.close()

    def check(self):
        play, reading = self.play.settle(), ask("read", text=self.text)
        self.is_typing = False
        assert play.yaml == self.text
        assert "failed" not in (notice := play["#notice"].text_content()) and "Cannot" not in notice
        for field in self.fields():
            assert field["value"] == field["in_yaml"] or (field["id"] == self.refused and field["problem"]), field
        if "mistake" in reading:
            assert "#" not in play.page.url and play["#mistake"].is_visible()
            return
        link = unpacked(play.page.url)
        assert link["text"] == self.text and len(link["steps"]) == len(self.stored()["steps"])
        assert all(word in self.text for word in re.findall(r"secret\d+\.", str(link)))
        drawn = {each["selects"][0] for each in self.boxes()}
        assert drawn <= {*reading["parts"], "exchanges:"} or link["steps"]

    def act(self):
        self.number += 1
        weights = {self.type_in_a_field: 9, self.select: 2, self.click_nothing: 1, self.add: 2, self.delete: 1}
        weights |= {self.connect_or_move: 4, self.comment: 2, self.slide: 1, self.step: 4}
        weights |= {self.undo: 12 if self.play["#mistake"].is_visible() else 4, self.redo: 2}
        weights |= {self.reload: 0.5, self.share: 0.5}
        [gesture] = self.chance.choices(list(weights), list(weights.values()))
        print(gesture.__name__)
        gesture()
        if not (self.is_typing and gesture == self.type_in_a_field):
            self.check()


@pytest.fixture(scope="module")
def shared(visit):
    return visit(reduced_motion="reduce")  # a picture that plays would take the processor from the test


@pytest.mark.parametrize("seed", SEEDS)
def test_the_form_the_yaml_and_the_link_agree(play, visit, seed):
    play.drop("built.yaml", TWO_BINDINGS.encode())
    play.page.evaluate("lag => window.lag = lag", seed % 2 * 15)
    user = User(play, visit, seed)
    for _ in range(GESTURES):
        user.act()
    user.reload()
    user.share()
    user.check()
