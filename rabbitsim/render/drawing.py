"""A diagram as a matplotlib Figure, and from that as PNG or PDF."""

import io
import math
import warnings
from itertools import groupby

import matplotlib
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.text import Text as Lettering
from matplotlib.transforms import Affine2D

from rabbitsim.render.geometry import Layout
from rabbitsim.render.lettering import FAMILY
from rabbitsim.render.scene import Shape, Text, scene
from rabbitsim.render.themes import Theme

MOST_PIXELS, LONGEST_SIDE = 24e6, 16_000
# For the scripts that DejaVu Sans lacks, where the machine has one of these.
OTHER_FAMILIES = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Malgun Gothic")


def to_figure(layout: Layout, theme: Theme) -> Figure:
    figure = Figure((layout.width / 72, layout.height / 72), facecolor=theme.paper)
    figure.set_layout_engine("none")
    to_page = Affine2D().scale(1 / layout.width, -1 / layout.height).translate(0, 1) + figure.transFigure
    marks = list(scene(layout, theme))
    # Runs of shapes are drawn as one collection, which is many times faster than a patch each.
    for dashed, run in groupby((mark for mark in marks if isinstance(mark, Shape)), lambda s: (s.dashes, s.width)):
        shapes, (dashes, width) = list(run), dashed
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
    for x, y, text, (size, bold), colour, centred in (mark for mark in marks if isinstance(mark, Text)):
        font = FontProperties(family=families, style="normal", weight="bold" if bold else "normal", size=size)
        lettering = Lettering(x, y, text, color=colour, fontproperties=font, usetex=False, parse_math=False)
        lettering.set_horizontalalignment("center" if centred else "left")
        lettering.set_transform(to_page)
        figure.add_artist(lettering)
    return figure


def _path(shape: Shape) -> Path:
    points = list(shape.points)
    codes = [Path.MOVETO] + [Path.CURVE4 if shape.curved else Path.LINETO] * (len(points) - 1)
    return Path([*points, points[0]], [*codes, Path.CLOSEPOLY]) if shape.fill else Path(points, codes)


def to_picture(layout: Layout, theme: Theme, format: str, scale: float = 2) -> tuple[bytes, bool]:
    """PNG or PDF with no date or version in it, and whether every character could be drawn.

    A PNG has `scale` pixels to the point, or fewer if it would be huge.
    """
    area, side = layout.width * layout.height, max(layout.width, layout.height)
    scale = min(scale, math.sqrt(MOST_PIXELS / area), LONGEST_SIDE / side)
    unstamped = {"Software": None} if format == "png" else {"Creator": None, "Producer": None, "CreationDate": None}
    output = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        matplotlib.rcdefaults()  # the user's own settings would change the bytes
        matplotlib.rcParams.update({"pdf.fonttype": 42, "text.hinting": "no_hinting"})
        to_figure(layout, theme).savefig(output, format=format, dpi=72 * scale, metadata=unstamped)
    return output.getvalue(), not any("Glyph" in str(warning.message) for warning in caught)
