"""Formats numbers, durations and lists for people to read."""

from collections.abc import Iterable
from itertools import islice

from rabbitsim.model.trace import MICROSECOND, MILLISECOND, SECOND


def number(value: float | None) -> str:
    """Format a number with three significant digits, but keep all digits before the decimal point."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == int(value) else f"{value:.3g}"


def span(nanoseconds: float) -> str:
    for unit, size, lowest in (("s", SECOND, SECOND), ("ms", MILLISECOND, MILLISECOND // 10)):
        if nanoseconds >= lowest * 0.9995:
            return f"{number(nanoseconds / size)} {unit}"
    return f"{number(nanoseconds / MICROSECOND)} µs" if nanoseconds else "0 ms"


def milliseconds(value: float | None) -> str:
    return "–" if value is None else span(value * MILLISECOND)


def bits_per_second(bytes_per_second: float) -> str:
    """Format a bandwidth as it is written in a scenario."""
    bits = 8 * bytes_per_second
    unit, size = ("G", 1e9) if bits >= 1e9 else ("M", 1e6) if bits >= 1e6 else ("k", 1e3)
    return f"{bits / size:.4g}{unit}bit/s"


def listing(words: Iterable[str], limit: int = 4, count: int | None = None) -> str:
    """With the `count` of the words, only those that are shown are read. There may be thousands."""
    items = list(words if count is None else islice(words, limit))
    if (count := count or len(items)) > limit:
        items = [*items[: limit - 1], f"{count - limit + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
