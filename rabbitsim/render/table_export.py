"""Tables as Markdown and CSV. Users' text is escaped, so that it is never read as markup or as a formula."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rabbitsim.analysis.tables import TextTable
from rabbitsim.text import printable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet treats a cell that starts like this as a formula


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

    keys, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(cell, line) for line in lines)
    return text.getvalue()


def as_markdown(
    title: str, advice: str, tables: Sequence[TextTable], notes: Sequence[str], listings: Mapping[str, str]
) -> str:
    parts = [f"# {_escaped(title)}", *map(_escaped, advice.splitlines())]
    for table in tables:
        lines = [[*map(_escaped, cells)] for cells in (table.header, *table.rows)]
        lines.insert(1, ["---", *["---:"] * (len(table.header) - 1)])
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    parts += map(_escaped, notes)
    for heading, text in listings.items():
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        parts.append(f"## {_escaped(heading)}\n\n{fence}\n{text}\n{fence}")
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", printable(text))
