"""Steps as SVG, PNG and GIF. The page's own JavaScript draws them, in QuickJS, so the two cannot disagree."""

import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import quickjs
import resvg_py
from PIL import Image, PngImagePlugin

from rabbitsim.render.diagram.lettering import font_file
from rabbitsim.render.player.element import DRAWING, bundle
from rabbitsim.render.player.moves import Json
from rabbitsim.signatures import MAKER

MOST_PIXELS = 1_500_000
MOST_FRAMES = 500  # Pillow holds all of a GIF in memory, so in a long one messages travel in fewer frames
TRAVEL, PAUSE = 480, 900  # milliseconds for which a step moves, and then stands still


class Stills:
    def __init__(self, show: Json, theme: str) -> None:
        self._engine = quickjs.Context()
        self._engine.set("show", json.dumps(show))
        self._engine.eval(f"{bundle(*DRAWING, 'stills')}\nconst stills = new Stills(JSON.parse(show), '{theme}');")

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of `js/stills.js`."""
        return json.loads(self._engine.eval(f"JSON.stringify(stills.{method}(...{json.dumps(arguments)}))"))

    def image(self, step: int, width: int, share: float = 1) -> Image.Image:
        """`share` is how far the step's messages have come."""
        wide, high = self.ask("size")
        width = min(width, round((MOST_PIXELS * wide / high) ** 0.5))
        fonts = [str(font_file(bold)) for bold in (False, True)]
        svg = self.ask("svg", step, share)
        png = resvg_py.svg_to_bytes(svg, width=width, font_files=fonts, skip_system_fonts=True)
        return Image.open(io.BytesIO(png)).convert("RGB")

    def png(self, step: int, width: int, few_colours: bool = False) -> bytes:
        image, output, signature = self.image(step, width), io.BytesIO(), PngImagePlugin.PngInfo()
        signature.add_text("Software", MAKER)
        if few_colours:
            image = image.quantize(palette=_palette([image]), dither=Image.Dither.NONE)
        image.save(output, "png", pnginfo=signature)
        return output.getvalue()

    def gif(self, steps: list[int], width: int, speed: float) -> bytes:
        stages = min(MOST_FRAMES // len(steps) - 1, round(TRAVEL / speed / 60))

        def frames() -> Iterator[tuple[Image.Image, float]]:
            for step in steps:
                for stage in range(stages if step != steps[0] and self.ask("moves", step) else 0):
                    yield self.image(step, width, (stage + 1) / (stages + 1)), TRAVEL / stages
                yield self.image(step, width), PAUSE * (3 if step == steps[-1] else 1)

        # With one palette for all, a frame stores only the pixels that changed.
        palette = _palette([self.image(step, width) for step in steps[:: len(steps) // 24 + 1]])
        images, durations = [], []
        for image, duration in frames():
            images.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
            durations.append(max(20, round(duration / speed, -1)))
        output = io.BytesIO()
        images[0].save(
            output, "gif", save_all=True, append_images=images[1:], duration=durations, loop=0, comment=MAKER
        )
        return output.getvalue()


def _palette(images: list[Image.Image]) -> Image.Image:
    """The commonest colours exactly, so that paper stays paper, and a spread of others for the edges of letters."""
    samples = Image.fromarray(np.vstack([np.asarray(image) for image in images]))
    counted: list[Any] = sorted(samples.getcolors(2**24) or [], reverse=True)
    common = [channel for _, colour in counted[:24] for channel in colour]
    others = samples.quantize(64, Image.Quantize.MAXCOVERAGE).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette(common + others[: 3 * 64])
    return palette
