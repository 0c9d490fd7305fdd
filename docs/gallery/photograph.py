"""Takes the README's picture of the playground, with chromium on the PATH: python -m docs.gallery.photograph"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.player.conftest import QUIET
from tests.playground.driving import Playground, local

if __name__ == "__main__":
    with local("topics") as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        screen = browser.new_context(
            viewport={"width": 1280, "height": 660}, device_scale_factor=1.5, reduced_motion="reduce"
        )
        play = Playground(screen.new_page()).go(url)
        play.click("By hand")
        play["#key"].fill("kern.info")
        play.click("Publish")
        play["#player"].press("Home")
        play.press("ArrowRight", " ")  # it plays on to the routing, and stays there for over a second
        play.page.screenshot(path=Path(__file__).parents[1] / "playground.png")
