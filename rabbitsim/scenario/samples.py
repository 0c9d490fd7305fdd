"""Measured durations from one column of a CSV file, as spreadsheets and dashboards save it."""

import csv
import io
import re
from functools import lru_cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from rabbitsim.errors import InputError, suggest
from rabbitsim.scenario.input_file import read_input
from rabbitsim.scenario.values import LONGEST, NANOSECONDS

MAX_BYTES = 16 * 2**20
MAX_SAMPLES = 200_000
HEAD = 50  # rows, among which the header is looked for
DELIMITERS = "\t;|,"

QUANTITY = re.compile(r"\+?([.,]?[0-9][0-9.,'’ ]{0,40}?)([eE][-+]?[0-9]{1,2})? ?([a-zA-Zµμ]*)")
# How a number looks with each decimal mark. Thousands may be set apart by the other mark, a space or an apostrophe.
NUMBERS = {
    mark: re.compile(rf"([0-9]*|[1-9][0-9]{{0,2}}([{other} '’][0-9]{{3}})+)([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}
# A cell that was meant as a value, and so must not pass for a header.
MISTYPED = re.compile(r"[-+<>~≈#]|\d|(nan|n/?a|null|none|inf|infinity)$", re.IGNORECASE)
TOTALS = ("total", "sum", "average", "mean")


class Row(NamedTuple):
    line: int
    cells: list[str]


NO_HEADER = Row(0, [])


def read_samples(path: Path, column: str | None, unit: str | None) -> tuple[int, ...]:
    """In nanoseconds. A cell's own unit counts first, then `unit` or the one that the header names."""
    if unit is not None and unit.lower() not in NANOSECONDS:
        raise ValueError(f"'{unit}' is not a unit of time. Write us, ms, s or min.")
    try:
        file = read_input(path)
        if len(file.content) > MAX_BYTES:
            raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB for samples.")
        return _parse(file.text(), column, unit and unit.lower())
    except InputError as error:
        raise InputError(error.problem, path.name, error.line) from None


@lru_cache(4)  # a comparison loads its scenario once for each setting
def _parse(text: str, column: str | None, unit: str | None) -> tuple[int, ...]:
    rows = _rows(text, _delimiter(text), MAX_SAMPLES + HEAD + 1)
    if not rows:
        raise InputError("the file is empty.")
    header, index = _find_column(rows[:HEAD], column)
    title = header.cells[index] if header.cells else ""
    cells = []
    for line, row in rows:
        if line <= header.line or row == header.cells or row[0].lower().rstrip(":") in TOTALS:
            continue
        if header.cells and any(row[len(header.cells) :]):
            raise InputError("this row has more cells than the header. Quote a cell that holds a comma.", None, line)
        if index < len(row) and row[index]:
            cells.append((line, row[index]))
    if len(cells) > MAX_SAMPLES or len(rows) > MAX_SAMPLES + HEAD:
        raise InputError(f"the file is past the limit of {MAX_SAMPLES:,} rows. Keep a random part of them.")
    if cells and _unit_in(cells[0][1]) and not _name_in(cells[0][1]):  # a row of units below the header
        title = cells.pop(0)[1]
    if not cells:
        raise InputError("there are no durations in it.")
    named = _unit_in(title)
    if unit and named and NANOSECONDS[unit] != NANOSECONDS[named]:
        raise InputError(f"the header '{title}' disagrees with `unit: {unit}`. Change one.", None, header.line)
    return _durations(cells, unit or named)


def _rows(text: str, delimiter: str, most: int) -> list[Row]:
    """Those that are neither empty nor comments."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader)
    try:
        return list(islice((row for row in rows if any(row.cells) and not _is_remark(row.cells)), most))
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}. Check that quotes are closed.", None, reader.line_num) from None


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "sep=")) and not any(cells[1:])


def _delimiter(text: str) -> str:
    """The first that splits the rows, from some row on: a title may come before."""
    for delimiter in DELIMITERS:
        table = list(dropwhile(lambda row: len(row.cells) == 1, _rows(text, delimiter, HEAD)))
        splits_most = 2 * sum(len(row.cells) > 1 for row in table) > len(table)
        if splits_most and not (delimiter == "," and _has_decimal_commas(table)):
            return delimiter
    return DELIMITERS[0]


def _has_decimal_commas(table: list[Row]) -> bool:
    """Whether it is one column whose numbers a comma has cut in two. Two columns would have two names above them."""
    first, *others = (",".join(row.cells) for row in table)
    has_two_names = not QUANTITY.fullmatch(first) and all(len(row.cells) > 1 for row in table[:2])
    return not has_two_names and all(map(QUANTITY.fullmatch, others))


def _find_column(head: list[Row], column: str | None) -> tuple[Row, int]:
    """The header, and the column's place in it. Title rows may come before it, and a lone column needs none."""
    first_data = next((n for n, row in enumerate(head) if any(map(QUANTITY.fullmatch, row.cells))), len(head))
    header = head[first_data - 1] if first_data else NO_HEADER
    if column is None:
        filled = {index for row in head[first_data:] for index, cell in enumerate(row.cells) if cell}
        if len(filled) > 1:
            names = ", ".join(filter(None, header.cells)) or "the names in a header row, which this file lacks"
            raise InputError(f"there are several columns. Give `column` one of {names}.", None, header.line)
        index = min(filled, default=0)
        above = [row for row in head[:first_data] if index < len(row.cells) and not MISTYPED.match(row.cells[index])]
        with_unit = [row for row in above if _unit_in(row.cells[index])]
        return (with_unit or above or [NO_HEADER])[-1], index
    for is_it in (lambda cell: cell.lower() == column.lower(), lambda cell: _name_in(cell) == _name_in(column)):
        for row in reversed(head[: first_data + 1]):
            found = [index for index, cell in enumerate(row.cells) if is_it(cell)]
            if len(found) > 1:
                raise InputError(f"several columns are called '{column}'. Rename one.", None, row.line)
            if found:
                return row, found[0]
    raise InputError(f"there is no column '{column}'. {suggest(column, filter(None, header.cells))}", None, header.line)


def _words(title: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def _unit_in(title: str) -> str | None:
    """As in `took (ms)`, `took_ms` or `tookMs`. At the end of a name, `min` may be a minimum and `day` a date."""
    last = "".join(_words(title)[-1:])
    is_bracketed = title.endswith((")", "]"))
    return last if last in NANOSECONDS and (is_bracketed or last.endswith("s") or last == "sec") else None


def _name_in(title: str) -> list[str]:
    return _words(title)[:-1] if _unit_in(title) else _words(title)


def _durations(cells: list[tuple[int, str]], unit: str | None) -> tuple[int, ...]:
    quantities = []
    marks = list(NUMBERS)  # the decimal marks that fit every cell so far
    for line, cell in cells:
        found = QUANTITY.fullmatch(cell)
        if not found or (found[3] and found[3].lower() not in NANOSECONDS):
            raise InputError(f"'{cell[:40]}' is not a duration. Write it like 12.5 or 12.5 ms.", None, line)
        if not (found[3] or unit):
            raise InputError(f"{cell} has no unit. Give the samples one, like `unit: ms`.", None, line)
        marks = [mark for mark in marks if NUMBERS[mark].fullmatch(found[1])]
        if not marks:
            raise InputError(f"'{cell}' is not written like the numbers above it. Use one decimal mark.", None, line)
        quantities.append((line, found[1], found[2] or "", NANOSECONDS[found[3].lower() or unit or ""]))
    if len(marks) > 1:
        _refuse_ambiguous([(line, digits) for line, digits, _, _ in quantities])

    times = []
    for line, digits, exponent, factor in quantities:
        plain = re.sub(f"[^0-9{marks[0]}]", "", digits).replace(",", ".")
        times.append(round(float(plain + exponent) * factor))
        if times[-1] > LONGEST:
            raise InputError(f"{digits}{exponent} is past the limit of 365 days. Check the unit.", None, line)
    return tuple(times)


def _refuse_ambiguous(numbers: list[tuple[int, str]]) -> None:
    """No cell shows which mark is the decimal one. If every one has a point, they are times to three decimals."""
    marked = [(line, digits) for line, digits in numbers if "," in digits or "." in digits]
    if marked and not all("." in digits for _, digits in numbers):
        line, digits = marked[0]
        mend = "Save the numbers without thousands separators, or with other than three decimals"
        raise InputError(f"{digits} is ambiguous: its mark may set off thousands or decimals. {mend}.", None, line)
