"""The playground as a user works it. The browser tests and the benchmark share this."""

import base64
import json
import re
import subprocess
import sys
import zlib
from contextlib import contextmanager


@contextmanager
def serving(*command):
    """Gives the URL that a Python command prints, for as long as the command runs."""
    server = subprocess.Popen([sys.executable, "-u", "-m", *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline().decode())[0]
    finally:
        server.terminate()
        server.communicate()


def local(*arguments):
    return serving("rabbitsim", "playground", *map(str, arguments), "--no-open", "--port", "0")


def static(folder):
    return serving("http.server", "--bind", "127.0.0.1", "--directory", str(folder), "0")


def unpacked(link):
    """What a link holds."""
    return json.loads(zlib.decompress(base64.urlsafe_b64decode(link.partition("#")[2] + "==")))


class Playground:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def go(self, url):
        self.page.goto(url)
        return self.settle()

    def settle(self):
        self["body[aria-busy=false]"].wait_for(state="attached")
        self["#loading"].wait_for(state="hidden")
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self

    def click(self, name):
        """A button or a tab."""
        either = self.page.get_by_role("button", name=name, exact=True).or_(self.page.get_by_role("tab", name=name))
        either.first.click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def field(self, label):
        return self["#fields"].get_by_label(label, exact=True).first

    def set(self, label, value):
        field = self.field(label)
        if not field.is_visible():
            self["#fields summary"].click()
        if field.evaluate("field => field.localName") == "select":
            field.select_option(value)
        else:
            field.fill(value)
            field.press("Enter")
        self.settle()

    def type(self, field, text):
        """Click a field and type over its text. No Enter follows, so the focus stays there."""
        field.click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text) if text else self.page.keyboard.press("Delete")

    def add(self, kind, name, **settings):
        self.click(f"+ {kind}")
        for label, value in {"name": name, **settings}.items():
            self.set(label.replace("_", " "), value)

    def handle(self, label):
        return self["#handles"].get_by_label(label, exact=True)

    def centre(self, label, part=".box"):
        box = self.handle(label).locator(part).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + min(box["height"] / 2, 16)

    def select(self, label):
        self.page.mouse.click(*self.centre(label, ".label" if label.startswith("arrow") else ".box"))
        self.settle()

    def click_nothing(self):
        """Click an empty corner of the picture."""
        box = self["#view"].bounding_box()
        self.page.mouse.click(box["x"] + 4, box["y"] + 4)
        self.settle()

    def drag(self, source, target, part=".box"):
        """To a box, or to a point."""
        mouse, end = self.page.mouse, self.centre(target) if isinstance(target, str) else target
        mouse.move(*self.centre(source, part))
        mouse.down()
        mouse.move(*end, steps=4)
        mouse.up()
        self.settle()

    def boxes(self):
        return self["#handles g:has(.box)"].evaluate_all("all => all.map(each => each.ariaLabel)")

    @property
    def yaml(self):
        return self["#yaml"].input_value()

    def copy_link(self):
        self.click("Copy link")
        return self.page.evaluate("navigator.clipboard.readText()")

    def session(self):
        """What the panel "By hand" says of the steps so far."""
        return {
            "consumers": self["#consumers header span"].all_text_contents(),
            "held": self["#consumers .chip"].all_text_contents(),
            "clock": self["#now"].text_content(),
        }

    def type_yaml(self, text):
        self.click("Settings and YAML")
        self["#yaml"].fill(text)
        self.settle()

    def drop(self, name, content):
        self.page.evaluate(
            """([name, bytes]) => {
                const dataTransfer = new DataTransfer();
                dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
                document.querySelector("main").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
            }""",
            [name, list(content)],
        )
        self.settle()

    def save(self, what):
        self.click("Save ▾")
        with self.page.expect_download() as saving:
            self[f"#formats [value={what}]"].click()
        return saving.value.path().read_text("utf-8")

    def slide(self, name, label):
        """With the arrow keys, from the lowest value up."""
        slider = self[f"#slider-{name}"]
        slider.press("Home")
        while slider.get_attribute("aria-valuetext") != label:
            assert slider.input_value() != slider.get_attribute("max"), f"no stop is {label}"
            slider.press("ArrowRight")
        self.settle()

    def figure(self, title):
        return self[f"figure:has-text('{title}') output b"].inner_text()
