"""The base class of routing graphs and sequence diagrams: saving in each file format, and display in a notebook.

matplotlib loads only when a format needs it.
"""

import base64
import io
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rabbitsim import files
from rabbitsim.checksums import with_checksum
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.finding import Finding
from rabbitsim.render import report
from rabbitsim.render.diagram.scene import Scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("svg", "png", "pdf", "mmd", "dot", "drawio")
BINARY = ("png", "pdf")
NOTEBOOK_WIDTH = 1100  # points. A wider picture gets fewer pixels per point, to keep notebooks small


class Picture(ABC):
    """A picture that displays itself in a notebook. `save` writes it to a file."""

    formats: Sequence[str] = FORMATS

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        self.warnings = [each.text for each in self.findings]  # drawing may add warnings about the picture

    @abstractmethod
    def _scene(self) -> Scene: ...

    @abstractmethod
    def _source(self, format: str) -> str:
        """Return the picture in the language of another tool: Mermaid, DOT or draw.io."""

    def figure(self) -> "Figure":
        from rabbitsim.render.diagram.figure import to_figure

        return to_figure(self._scene())

    def to_svg(self) -> str:
        """Return the picture as SVG without a checksum, to be made part of something else."""
        scene = self._scene()
        from rabbitsim.render.diagram.svg import to_svg

        return to_svg(scene)

    def to_bytes(self, format: str) -> bytes:
        """Return the picture as svg, png, pdf, mmd (Mermaid), dot or drawio. The same input gives the same bytes."""
        if format not in self.formats:
            raise InputError(f"There is no format '{format}'. {suggest(format, self.formats)}")
        if format in BINARY:
            content = self._drawn(self._scene(), format, 2)
        elif format == "svg":
            content = self.to_svg().encode()
        else:
            content = self._source(format).encode()
        return with_checksum(content, f".{format}")

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the picture to a file and return the path. The file's extension picks the format."""
        path = Path(path)
        files.write(path, self._content_for(path), force=force)
        return path

    def check(self, path: str | os.PathLike[str]) -> bool:
        """Return whether the file exists and holds what `save` would write. Nothing is written."""
        path = Path(path)
        return files.holds(path, self._content_for(path))

    def _content_for(self, path: Path) -> bytes:
        format = path.suffix.lower().removeprefix(".")
        if format not in self.formats:
            raise InputError(f"the name must end in one of .{', .'.join(self.formats)}, which picks the format.", path)
        return self.to_bytes(format)

    def _drawn(self, scene: Scene, format: str, scale: float) -> bytes:
        from rabbitsim.render.diagram.figure import to_picture

        picture, complete = to_picture(scene, format, scale)
        if not complete:
            self._warn("No installed font has all the characters of these names. Save as SVG, which needs none.")
        return picture

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def _repr_html_(self) -> str | None:
        """Return the picture and its warnings as HTML. Without warnings return None, so a notebook shows the PNG."""
        if sys.platform == "emscripten":  # a lesson in a browser has no matplotlib to draw a PNG
            kind, content = "svg+xml", self.to_bytes("svg")
        else:
            kind, content = "png", self._notebook_png[0]  # drawing the picture may add a warning
            if not self.warnings:
                return None
        source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        image = f'<img alt="A diagram" src="{source}" width="{self._scene().width:.0f}" style="max-width:100%">'
        return image + report.tables_html([], [], self.warnings)

    def _repr_png_(self) -> tuple[bytes, dict[str, float]]:
        return self._notebook_png

    @cached_property
    def _notebook_png(self) -> tuple[bytes, dict[str, float]]:
        """Return a PNG: untrusted notebooks and GitHub show no SVG or HTML. 256 colours cut its size to a third."""
        from PIL import Image

        scene = self._scene()
        picture = Image.open(io.BytesIO(self._drawn(scene, "png", max(1, min(2, 2 * NOTEBOOK_WIDTH / scene.width)))))
        output = io.BytesIO()
        picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(output, "png")
        return output.getvalue(), {"width": scene.width}
