"""The player's size and speed, in Chromium: python -m benchmarks.player"""

import json
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import rabbitsim
from rabbitsim import files

# From the start of navigation until the first picture is painted, in milliseconds.
OPEN = """async () => {
    await document.querySelector(".rabbitsim-player").ready;
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now();
}"""
# The number of steps, and the slowest of 200 jumps across them, with the browser's layout.
SEEK = """() => {
    const {tape, transport, ui} = document.querySelector(".rabbitsim-player").player;
    const took = Array.from({length: 200}, (_, n) => {
        const began = performance.now();
        transport.seek(Math.round((n * 0.618034 % 1) * tape.last));
        ui.sprites.getBBox();
        return performance.now() - began;
    });
    return [tape.last, Math.max(...took)];
}"""


def report(name: str, value: float, unit: str, limit: float | None = None) -> bool:
    print(f"{name:58} {value:8,.0f} {unit}{f'   (limit {limit:,})' if limit else ''}")
    return limit is None or value < limit


def opening(page: Page, path: Path) -> float:
    page.goto(path.as_uri())
    return float(page.evaluate(OPEN))


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folder, page = Path(temporary), playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        worker = rabbitsim.run("worker").save(folder)[0]
        passed = [report("worker's report", worker.stat().st_size / 1000, "kB", 1000)]
        passed.append(report("  opens in", opening(page, worker), "ms", 1000))

        # Without its helper the queue grows all the while, which is the hard case for a seek.
        long = rabbitsim.run("worker", {"duration": "400s", "consumers.helper.start": "399s"})
        path = long.player().save(folder / "long.html")
        report("A run of 400 s, as a page", path.stat().st_size / 1000, "kB")
        report("  opens in", opening(page, path), "ms")
        steps, slowest = page.evaluate(SEEK)
        passed.append(report(f"  the slowest seek in its {steps:,} steps", slowest, "ms", 100) and steps >= 200_000)
        passed.append(report("  in a notebook", len(json.dumps(long.player()._repr_mimebundle_())) / 1000, "kB", 1000))

    largest = max(files.bundled("notebooks").glob("*.ipynb"), key=lambda path: path.stat().st_size)
    passed.append(report(f"The largest lesson, {largest.stem}", largest.stat().st_size / 1000, "kB", 1000))
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
