"""Draws a scene as a matplotlib Figure, and saves the Figure as PNG or PDF."""

import io
import math
import warnings
from functools import cache
from itertools import accumulate, groupby

import matplotlib
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.text import Text as TextArtist
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from rabbitsim.render.diagram.font_metrics import FAMILY, advance
from rabbitsim.render.diagram.scene import Scene, Shape, Text, UpwardText
from rabbitsim.render.diagram.themes import Font

MANY_TEXTS = 600
MAX_PIXELS, LONGEST_SIDE = 24e6, 16_000
# Fonts for the writing systems that DejaVu Sans lacks. Each font is used only if it is installed.
OTHER_FAMILIES = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Malgun Gothic")


def to_figure(scene: Scene, *, outline_many: bool = False) -> Figure:
    """Draw the scene. With `outline_many`, a large picture's letters become shapes, which draw several times faster."""
    figure = Figure((scene.width / 72, scene.height / 72), facecolor=scene.paper or "none")
    figure.set_layout_engine("none")
    to_page = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    # Consecutive shapes with the same stroke form one collection, which draws many times faster than separate patches.
    all_shapes = (mark for mark in scene.marks if isinstance(mark, Shape))
    for (dashes, width), run in groupby(all_shapes, lambda shape: (shape.dashes, shape.width)):
        shapes = list(run)
        collection = PathCollection(
            [_path(shape) for shape in shapes],
            facecolors=[shape.fill or "none" for shape in shapes],
            edgecolors=[shape.stroke or "none" for shape in shapes],
            linewidths=width,
            linestyles=[(0, [dash / width for dash in dashes])] if dashes else "solid",
            joinstyle="round",
            transform=to_page,
        )
        figure.add_artist(collection)
    installed = {font.name for font in fontManager.ttflist}
    families = [FAMILY, *(family for family in OTHER_FAMILIES if family in installed)]
    texts = [mark for mark in scene.marks if isinstance(mark, Text)]
    if outline_many and len(texts) > MANY_TEXTS and not any(isinstance(text, UpwardText) for text in texts):
        colours = [text.colour for text in texts]
        figure.add_artist(
            PathCollection(_outlines(texts, families), facecolors=colours, linewidths=0, transform=to_page)
        )
        return figure
    for mark in texts:
        x, y, text, font, colour, centred = mark
        properties = _properties(families, font)
        artist = TextArtist(x, y, text, color=colour, fontproperties=properties, usetex=False, parse_math=False)
        artist.set_horizontalalignment("center" if centred else "left")
        if isinstance(mark, UpwardText):
            artist.set(rotation=90, rotation_mode="anchor")
        artist.set_transform(to_page)
        figure.add_artist(artist)
    return figure


def _properties(families: list[str], font: Font) -> FontProperties:
    return FontProperties(family=families, style="normal", weight="bold" if font.bold else "normal", size=font.size)


def _outlines(texts: list[Text], families: list[str]) -> list[Path]:
    @cache
    def letter(character: str, font: Font) -> Path:
        return TextPath((0, 0), character, prop=_properties(families, font), usetex=False)

    paths = []
    for x, y, text, font, _, centred in texts:
        starts = [0, *accumulate(font.size * advance(character, font.bold) for character in text)]
        left = x - starts[-1] / 2 if centred else x
        glyphs = [(letter(c, font), left + start) for c, start in zip(text, starts, strict=False) if not c.isspace()]
        moved = [Path(np.multiply(path.vertices, (1, -1)) + np.array((at, y)), path.codes) for path, at in glyphs]
        paths.append(Path.make_compound_path(*moved))
    return paths


def _path(shape: Shape) -> Path:
    points = list(shape.points)
    codes = [Path.MOVETO] + [Path.CURVE4 if shape.curved else Path.LINETO] * (len(points) - 1)
    return Path([*points, points[0]], [*codes, Path.CLOSEPOLY]) if shape.fill else Path(points, codes)


def to_picture(scene: Scene, format: str, scale: float) -> tuple[bytes, bool]:
    """Return the PNG or PDF, which holds no date or version, and whether every character could be drawn.

    A PNG has `scale` pixels per point, or fewer if the image would be huge.
    """
    area, side = scene.width * scene.height, max(scene.width, scene.height)
    scale = min(scale, math.sqrt(MAX_PIXELS / area), LONGEST_SIDE / side)
    metadata = dict.fromkeys(["Software"] if format == "png" else ["Creator", "Producer", "CreationDate"])
    output = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        matplotlib.rcdefaults()  # the user's own settings would change the bytes
        matplotlib.rcParams.update({"pdf.fonttype": 42, "text.hinting": "no_hinting"})
        figure = to_figure(scene, outline_many=format == "png")
        figure.savefig(output, format=format, dpi=72 * scale, metadata=metadata)
    return output.getvalue(), not any("Glyph" in str(warning.message) for warning in caught)
