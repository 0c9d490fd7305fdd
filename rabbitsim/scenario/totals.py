"""Finds the totals and averages that a spreadsheet adds to a column of samples.

A total is known by its value, so its language does not matter. A sample can have that value by chance, as in
10, 10, 20. So a row is left out only if chance is very unlikely, or if the row also looks different from the samples.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, product
from statistics import median
from typing import NamedTuple

from rabbitsim.errors import InputError

EXACT, ROUGH = 0.001, 0.01  # how far rounding may move a total from the sum, as a share of the sum
MANY_VALUES = 5  # this many different values hardly ever add up to another sample by chance
LONGEST_FOOTER = 6


class Row(NamedTuple):
    line: int
    text: str
    time: int
    precision: float  # what one unit of the last written digit is worth, in nanoseconds
    label: str


def is_called_total(label: str) -> bool:
    """Stored scenarios rely on these words for totals that the rows cannot confirm, such as a weighted average."""
    return label.lower().rstrip(":").rpartition(" ")[2] in ("total", "sum", "average", "mean")


def without_totals(rows: list[Row]) -> list[Row]:
    """Return the samples. Raise InputError if a row may be either a total or a sample."""
    remove_marked = _without_called_totals if any(is_called_total(row.label) for row in rows) else _without_unusual_rows
    layouts = [(samples, total, footer) for samples, total, footer in _layouts(rows) if _adds_up(samples, total)]
    if not layouts:
        *others, last = kept = remove_marked(rows)
        if others and _form(last) not in map(_form, others) and last.time > 2 * max(row.time for row in others):
            raise _ambiguous(last, "is far larger than the other rows, and has another kind of label", "rename it")
        return kept
    samples, total, footer = min(layouts, key=lambda layout: abs(layout[1].time - _sum(layout[0])))
    times = [row.time for row in samples]
    statistics = [sum(times), sum(times) / len(times), median(times), min(times), max(times)]
    is_exact, is_varied = abs(total.time - sum(times)) <= EXACT * total.time, len(set(times)) >= MANY_VALUES
    has_id = _form(total)[1] and len({re.sub(r"\d+", "", row.label) for row in (total, *samples)}) == 1
    if (
        is_exact
        and is_varied
        and not has_id
        and all(_is_near(row, statistics) or row.text == str(len(times)) for row in footer)
    ):
        return _without_called_totals(samples)
    kept = remove_marked(rows)
    if (is_varied or (is_exact and footer == rows[-1:])) and any(row.line == total.line for row in kept):
        raise _ambiguous(total, "is close to the sum of other rows", "move it to another place in the file")
    return kept


def _layouts(rows: list[Row]) -> Iterator[tuple[list[Row], Row, list[Row]]]:
    """Yield the ways in which a table may have totals. Each has its samples, their total, and all its summary rows."""
    yield rows[1:], rows[0], rows[:1]
    for length in range(1, LONGEST_FOOTER + 1):
        yield rows[:-length], max(rows[-length:], key=lambda row: row.time), rows[-length:]
    for step, levels in product((1, -1), (1, 2, 3)):  # a pivot table has subtotals either above or below their groups
        yield _split_groups(rows[:-1][::step], levels)[0][::step], rows[-1], rows[-1:]
        samples, subtotals = _split_groups(rows[::step], levels)  # with no grand total
        if len(samples) >= 2 * len(subtotals) > 2:
            yield samples[::step], subtotals[0]._replace(time=_sum(subtotals)), []


def _adds_up(samples: list[Row], total: Row) -> bool:
    """Return whether the total is the sum of the samples, if the total and the samples may both be rounded."""
    error = abs(total.time - _sum(samples))
    if error > ROUGH * total.time or sum(row.time > 0 for row in samples) < 3:  # two samples often add up to a third
        return False
    zeros = len(str(total.time)) - len(str(total.time).rstrip("0"))  # 4,000 may be 3,991, rounded
    return error <= 10.0**zeros / 2 + math.hypot(*(row.precision for row in samples))


def _split_groups(rows: list[Row], levels: int) -> tuple[list[Row], list[Row]]:
    """Return the samples and the outermost subtotals, if all the rows form groups that each begin with their sum."""
    unread, samples, subtotals = rows[::-1], [], []

    def read_group(levels: int) -> bool:
        first = unread.pop()
        if not levels:
            samples.append(first)
            return True
        missing = first.time
        while unread and abs(missing - unread[-1].time) <= abs(missing):
            missing -= unread[-1].time
            if not read_group(levels - 1):
                return False
        return abs(missing) <= ROUGH * first.time

    while unread:
        subtotals.append(unread[-1])
        if not read_group(levels):
            return [], []
    return samples, subtotals


def _without_called_totals(rows: list[Row]) -> list[Row]:
    """Leave out the rows that are called totals, except those that look like samples and have no total's value."""
    called = {row for row in rows if is_called_total(row.label)}
    others = [row for row in rows if row not in called]
    if not called or not others:
        return rows
    forms, confirmed = set(map(_form, others)), _confirmed(rows, called, average_margin=ROUGH)
    totals = {row for row in called if row in confirmed or _form(row) not in forms}
    shortest, longest = min(row.time for row in others), max(row.time for row in others)
    for row in sorted(row for row in called - totals if row.line > others[-1].line):
        if not shortest <= row.time <= longest:  # within this range, the row can be a weighted average
            raise _ambiguous(row, f"is called '{row.label}', but is not the sum of the other rows", "rename it")
        totals.add(row)
    return [row for row in rows if row not in totals]


def _without_unusual_rows(rows: list[Row]) -> list[Row]:
    """Leave out a last row that looks different and sums up the others, together with subtotals that look like it."""
    forms, last = Counter(map(_form, rows)), rows[-1]
    if len(forms) == 2 and 2 * forms[_form(last)] <= len(rows):
        unusual = {row for row in rows if _form(row) == _form(last)}
    elif all(last.precision < row.precision for row in rows[:-1]):  # an average has more decimals than its samples
        unusual = {last}
    else:
        return rows
    samples = [row for row in rows if row not in unusual]
    is_sum = len(samples) > 1 and _is_near(last, [_sum(samples)])
    # A sample is often near the average, so here every written digit must agree.
    is_average = len({row.time for row in samples}) > 2 and _is_near(last, [_sum(samples) / len(samples)], margin=0)
    return samples if (is_sum or is_average) and unusual == _confirmed(rows, unusual, average_margin=0) else rows


def _confirmed(rows: list[Row], marked: set[Row], average_margin: float) -> set[Row]:
    """Return the marked rows that have the sum or the average of the rows above, the rows below, or all other rows."""
    runs = [list(run) for _, run in groupby(rows, marked.__contains__)]
    sizes = [(0, 0), *((_sum(run), len(run)) for run in runs), (0, 0)]
    whole = _sum(rows)
    unmarked = whole - sum(row.time for row in marked), len(rows) - len(marked)
    return {
        row
        for above, run, below in zip(sizes, runs, sizes[2:], strict=False)
        for row in marked.intersection(run)
        for time, count in (above, below, unmarked, (whole - row.time, len(rows) - 1))
        if count and (_is_near(row, [time]) or _is_near(row, [time / count], average_margin))
    }


def _form(row: Row) -> tuple[bool, bool]:
    """Samples often have an id or a time as their label. A total has a word, or no label."""
    return bool(row.label), any(map(str.isdigit, row.label))


def _sum(rows: list[Row]) -> int:
    return sum(row.time for row in rows)


def _is_near(row: Row, values: list[float], margin: float = ROUGH) -> bool:
    return any(abs(row.time - value) <= max(row.precision / 2, margin * value) for value in values)


def _ambiguous(row: Row, reason: str, fix: str) -> InputError:
    readings = f"If it is a total, delete it and any other summary rows. If it is a sample, {fix}."
    return InputError(f"{row.text} may be a total or a sample: it {reason}. {readings}", None, row.line)
