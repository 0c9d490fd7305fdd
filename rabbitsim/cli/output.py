"""What the commands print. Results go to stdout, and everything else to stderr."""

from collections.abc import Sequence
from pathlib import Path

from rabbitsim.analysis import tables
from rabbitsim.api.result import Result
from rabbitsim.text import print_note, printable

GAP = 2  # characters between two columns
MAX_WARNINGS = 30
MAX_FINDINGS = 5  # printed for a run. The report and the summary list all findings


def print_json(text: str) -> None:
    """Print line by line. A larger write would bypass the buffer, and its failure could not be told from others."""
    print(*text.splitlines(), sep="\n")


def warn(warnings: Sequence[str], limit: int = MAX_WARNINGS) -> None:
    for warning in warnings[:limit]:
        print_note(f"Warning: {warning}")
    if len(warnings) > limit:
        print_note(f"And {len(warnings) - limit:,} more.")


def report_written(paths: Sequence[Path]) -> None:
    print_note("")
    print_note(f"Wrote {', '.join(path.name for path in paths)} to {paths[0].parent}")


def print_tables(lines: Sequence[str], all_tables: Sequence[tables.TextTable]) -> None:
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # do not wrap lines in a pipe or a file
    for line in lines:
        console.print(printable(line))
    for header, rows in all_tables:
        titles, cells = [*map(printable, header)], [[*map(printable, row)] for row in rows]
        # A title may wrap between its words, but no word and no figure is broken.
        widths = [max(map(cell_len, [*title.split(), *column])) for title, *column in zip(titles, *cells, strict=True)]
        widths[0] = min(widths[0], console.width // 2)
        for part in _parts_that_fit(widths, console.width):
            columns = (
                Column(Text(titles[each]), justify="right" if each else "left", overflow="fold", min_width=widths[each])
                for each in part
            )
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
            if sum(max(cell_len(titles[each]), widths[each]) + GAP for each in part) - GAP > console.width:
                for column in table.columns:
                    column.width = column.min_width
            for row in cells:
                table.add_row(*(Text(row[each]) for each in part))
            console.print()
            console.print(table)


def _parts_that_fit(widths: list[int], room: int) -> list[list[int]]:
    """Divide the columns among as many tables as they need. Each table begins with the column of names."""
    parts = [[0]]
    for column in range(1, len(widths)):
        if parts[-1][1:] and sum(widths[each] + GAP for each in parts[-1]) + widths[column] > room:
            parts.append([0])
        parts[-1].append(column)
    return parts


def print_result(result: Result) -> None:
    print_tables([result.name, *result.headline()], result.tables())
    if warnings := result.summary["warnings"]:
        print_note("")
        warn(warnings, MAX_FINDINGS)
