"""Tables as HTML for a notebook and as plain text, and the page `report.html`."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from rabbitsim.analysis.tables import TextTable
from rabbitsim.render import palette
from rabbitsim.text import printable

STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; color: {palette.INK}; background: white; max-width: 1100px;
       margin: 2em auto; padding: 0 1em }}
h1 {{ margin-bottom: 0 }}
h2 {{ margin-top: 1.6em; font-size: 1.2em }}
img {{ display: block; max-width: 100%; margin: 1em 0 }}
table {{ border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }}
th, td {{ padding: .2em .8em; border-bottom: 1px solid #dde1e6 }}
"""


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(f'<p style="margin:.3em 0">{escape(line)}</p>' for line in lines)


def tables_html(lines: Sequence[str], tables: Sequence[TextTable], warnings: Sequence[str]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        aligned = (
            f'<{tag} style="text-align:{"right" if i else "left"}">{escape(c)}</{tag}>' for i, c in enumerate(cells)
        )
        return f"<tr>{''.join(aligned)}</tr>"

    bodies = "".join(
        f'<table style="margin:.8em 0"><thead>{row("th", table.header)}</thead>'
        f"<tbody>{''.join(row('td', cells) for cells in table.rows)}</tbody></table>"
        for table in tables
    )
    note = f'<div style="border-left:4px solid {palette.FAULT};padding-left:.7em">{paragraphs(warnings)}</div>'
    # The class keeps Jupyter from reading $x$ in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs(lines)}{bodies}{note if warnings else ""}</div>'


def tables_text(lines: Sequence[str], tables: Sequence[TextTable], warnings: Sequence[str]) -> str:
    parts = ["\n".join(map(printable, lines))]
    for table in tables:
        rows = [[printable(cell) for cell in cells] for cells in (table.header, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        padded = ([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for name, *rest in rows)
        parts.append("\n".join("  ".join(cells).rstrip() for cells in padded))
    return "\n\n".join(filter(None, [*parts, "\n".join(map(printable, warnings))]))


def image(content: bytes, media_type: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:{media_type};base64,{base64.b64encode(content).decode()}">'


def page(title: str, description: str, sections: dict[str, str]) -> str:
    """A whole HTML page, which needs no other file and no network."""
    body = "\n".join(f"<h2>{escape(heading)}</h2>\n{html}" for heading, html in sections.items())
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n"
        f"<h1>{escape(title)}</h1>\n{paragraphs([description])}\n{body}\n</html>\n"
    )
