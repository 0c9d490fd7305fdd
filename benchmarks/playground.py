"""How quickly the playground starts, and answers a slider on `worker`: locally, and as an exported site.

    python -m benchmarks.playground [EXPORTED_FOLDER]

It needs chromium on the PATH, and without a folder also npm. It exits with 1 if a limit is missed.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from tests.player.conftest import QUIET
from tests.playground.driving import Playground, local, static

LIMITS = {"local": 0.3, "exported": 2}  # seconds, from a slider to the new plot
READY_WITHIN, LARGEST_SITE = 10, 25e6

# One stop up or down, timed until the frame after the plots have changed.
SLIDE = """([name, stops]) => new Promise(done => {
    const slider = document.getElementById(`slider-${name}`), began = performance.now();
    new MutationObserver((_, observer) => {
        observer.disconnect();
        requestAnimationFrame(() => done((performance.now() - began) / 1000));
    }).observe(document.getElementById("plots"), {childList: true});
    slider.stepUp(stops);
    slider.dispatchEvent(new Event("input"));
})"""


def measure(browser, url):
    page = browser.new_context(viewport={"width": 1280, "height": 720}).new_page()
    began = time.perf_counter()
    play = Playground(page).go(url)
    ready, slides = time.perf_counter() - began, []
    for name in ("rate", "work", "prefetch", "replicas", "rtt"):
        for stops in (1, -1):
            slides.append(page.evaluate(SLIDE, [name, stops]))
            play.settle()
    page.close()
    return ready, slides


def main(site):
    size = sum(file.stat().st_size for file in site.rglob("*") if file.is_file())
    print(f"The exported site is {size / 1e6:.1f} MB.")
    is_met = size < LARGEST_SITE
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for kind, server in (("local", local()), ("exported", static(site))):
            with server as url:
                ready, slides = measure(browser, url)
            print(f"{kind}: ready in {ready:.1f} s; slider {median(slides):.2f} s, at most {max(slides):.2f} s")
            is_met &= ready < READY_WITHIN and max(slides) < LIMITS[kind]
    return 0 if is_met else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if not sys.argv[1:]:
            subprocess.run([sys.executable, "-m", "rabbitsim", "playground", "--export", folder], check=True)
        sys.exit(main(Path([*sys.argv, folder][1])))
