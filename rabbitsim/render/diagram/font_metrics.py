"""Measures text in the font that ships with matplotlib, so that a layout is the same on every machine."""

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from rabbitsim.render.diagram.graph import Line, TextStyle
from rabbitsim.render.diagram.themes import FONTS

if TYPE_CHECKING:
    from matplotlib.ft2font import FT2Font

FAMILY = "DejaVu Sans"


def font_file(bold: bool) -> Path:
    import matplotlib

    return Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")


@cache
def _font(bold: bool) -> "FT2Font":
    from matplotlib.ft2font import FT2Font

    font = FT2Font(str(font_file(bold)))
    font.set_size(100, 72)
    return font


def _advance_in_font(character: str, bold: bool) -> float | None:
    if sys.platform == "emscripten":  # the exported playground has no matplotlib, so it ships `all_advances` as data
        import browser

        return browser.advance(character, bold)
    font, code = _font(bold), ord(character)
    return font.load_char(code).linearHoriAdvance / 65536 / 100 if font.get_char_index(code) else None


def all_advances(bold: bool) -> dict[str, float]:
    return {chr(code): advance(chr(code), bold) for code in _font(bold).get_charmap()}


@cache
def advance(character: str, bold: bool) -> float:
    """Return the width of a character, in ems."""
    if (known := _advance_in_font(character, bold)) is not None:
        return known
    return 0 if unicodedata.combining(character) else 1.15


def width(text: str, style: TextStyle) -> float:
    size, bold = FONTS[style]
    return size * sum(advance(character, bold) for character in text)


def extent(lines: Sequence[Line]) -> tuple[float, float]:
    widest = max((width(line.text, line.style) for line in lines), default=0)
    return widest, sum(FONTS[line.style].height for line in lines)
