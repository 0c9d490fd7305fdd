"""How a file that rabbitsim wrote is told from somebody's own: by its content, as names and dates get copied.

A new kind of output needs an entry in `KINDS`, or writing it a second time is refused.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

MAKER = "rabbitsim"  # in the metadata of a PNG, a PDF or a GIF
DRAWN_BY = f"Drawn by {MAKER}"  # a comment in Mermaid and DOT
LARGEST_FILE = 256 * 2**20  # a larger one is not read, and counts as somebody's own
REPORT = rb'<!doctype html>\n<html lang="en">\n.{,300}href="data:,">\n.*\n<h2>%s</h2>\n'  # told by a section's title

# The sections of an export, and the keys of each one's entries, in the order in which they are written.
EXPORT_LAYOUT = {
    "vhosts": ["name"],
    "exchanges": ["name", "vhost", "durable", "auto_delete", "arguments", "type", "internal"],
    "queues": ["name", "vhost", "durable", "auto_delete", "arguments"],
    "bindings": ["source", "vhost", "destination", "destination_type", "routing_key", "arguments"],
    "policies": ["name", "vhost", "pattern", "apply-to", "priority", "definition"],
    "parameters": ["component", "name", "vhost", "value"],
}

Test = Callable[[bytes], bool]


def is_ours(path: Path, kind: str | None = None) -> bool:
    """Without `kind`, the file's name or else its ending says what it should hold."""
    test = KINDS.get(kind or path.name) or KINDS.get(path.suffix.lower())
    if test is None or path.stat().st_size > LARGEST_FILE:
        return False
    return test(path.read_bytes().replace(b"\r\n", b"\n"))  # git on Windows changes line endings


def _begins(*patterns: bytes) -> Test:
    return lambda content: any(re.match(pattern, content, re.DOTALL) for pattern in patterns)


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _has_keys(*keys: str) -> Test:
    return lambda content: _json_object(content).keys() >= set(keys)


def _is_export(content: bytes) -> bool:
    """Definitions are also written by brokers and by hand, so every key and every space must be as we write it."""
    sections = _json_object(content)
    if list(sections) != list(EXPORT_LAYOUT) or not all(isinstance(each, list) for each in sections.values()):
        return False
    for name, entries in sections.items():
        if not all(isinstance(entry, dict) and list(entry) == EXPORT_LAYOUT[name] for entry in entries):
            return False
    texts = (json.dumps(sections, indent=2, ensure_ascii=escaped) + "\n" for escaped in (False, True))
    return len(sections["vhosts"]) == 1 and content.decode(errors="replace") in texts


KINDS: dict[str, Test] = {
    "definitions": _is_export,
    "summary.json": _has_keys("duration_s", "window_s", "unfinished", "growth_per_s", "stopped", "warnings"),
    "compare.json": _has_keys("varied", "rows", "recommended", "recommendation", "warnings"),
    "compare.csv": _begins(rb"label,[^\n]*,throughput_per_s,throughput_per_s_ci95,"),
    "playground": _begins(rb'<!doctype html>\n.{,100}<meta name="generator" content="rabbitsim playground" ?/?>\n'),
    "compare.md": _begins(rb"<!-- Written by rabbitsim compare -->\n"),
    "run's report": _begins(REPORT % b"Step by step"),
    "comparison's report": _begins(REPORT % b"Advice"),
    ".html": _begins(
        REPORT % b"(Step by step|Advice)",
        rb'<!doctype html>\n.{,100}<meta name="generator" content="rabbitsim course">\n',
    ),
    ".svg": _begins(
        rb'<svg xmlns="http://www.w3.org/2000/svg" [^>]* role="img" aria-label="(Routing graph|Sequence diagram): '
    ),
    ".dot": _begins(
        rb"digraph routing \{\n  // Drawn by rabbitsim\n",
        # Release 0.1.0 named no maker.
        rb'digraph routing \{\n  graph \[rankdir=LR fontname="Helvetica" [^\n]* labeljust=l\]\n',
    ),
    ".mmd": _begins(
        rb"(---\ntitle: [^\n]*\n---\n)?[^\n]*\n  %% Drawn by rabbitsim\n",
        # Release 0.1.0 named no maker.
        rb"flowchart LR\n\Z",
        rb'flowchart LR\n(?=.*"<b>).*\n  classDef (exchange|queue|publisher|consumer) fill:#\w+,stroke:#\w+,color:#',
    ),
    ".gif": _begins(rb"GIF89a.{,900}!\xfe.rabbitsim\0"),
    ".png": _begins(
        rb"\x89PNG.{,100}tEXtSoftware\0rabbitsim",
        # Release 0.1.0 named no maker: RGBA, no metadata but 110 or 144 dots per inch, and Pillow's compression.
        rb"\x89PNG.{,8}IHDR.{8}\x08\x06.{11}pHYs(\0\0\x10\xeb|\0\0\x16\x25){2}\x01.{8}IDAT\x78\x9c",
    ),
    ".pdf": _begins(
        rb"%PDF.*\n<< /Creator \(rabbitsim\) >>\n",
        # Release 0.1.0 named no maker: matplotlib's header, our font as TrueType, and no metadata at all.
        rb"%PDF-1.4\n%\xac\xdc \xab\xba\n(?=.*/CIDFontType2)(?=.*DejaVuSans).*\n<< +>>\nendobj\nxref\n",
    ),
}
