"""Converts text from a file or the command line to a number, a boolean or the value of a setting."""

import re
from decimal import Decimal
from typing import Any

from rabbitsim.model.settings import Setting

# Matches 5000, 5_000, 0.5, .5 or 5e3. The lengths are limited, because a huge number would be slow to compute with.
UNSIGNED = r"(?:[0-9][0-9_]{0,60}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"


def refuse_ambiguous(text: str) -> None:
    """Raise ValueError for 1,500 or 1.500, with or without a unit: some countries read 1500, and others read 1.5.

    Three decimals after a point are accepted, as in 33.333/s, unless they end in 00, which a fraction does not need.
    """
    if found := re.fullmatch(r"([-+]?[1-9][0-9]{0,2})(,[0-9]{3}|\.[0-9]00)([^0-9.,]*)", text.strip()):
        head, tail, unit = found[1], found[2][1:], found[3]
        fraction = f"{head}.{tail}".rstrip("0").rstrip(".")
        raise ValueError(f"{found[0]} is ambiguous. Write {head}{tail}{unit} or {fraction}{unit}.")


def whole_number(value: Any) -> int | None:
    """Return the value as an int, or None if it is not a whole number. "5000", 5_000, 5000.0 and 5e3 all give 5000."""
    text = str(value).strip()
    refuse_ambiguous(text)
    if re.fullmatch(f"[-+]?{UNSIGNED}", text) and (number := Decimal(text)) == int(number):
        return int(number)
    return None


def literal(text: str) -> Any:
    """Parse text that may have any type, as in a header. Only plain numbers and booleans convert: 007 stays text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,18})", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?[0-9]+\.[0-9]+", text) else str(text)


def coerce_setting(setting: Setting, value: Any) -> Any:
    """Convert a value to its setting's type, ignoring quotes and case. Return it unchanged if that is impossible."""
    if setting.type is int and isinstance(value, str | float):
        number = whole_number(value)
        return value if number is None else number
    if not isinstance(value, str):
        return value
    if setting.name == "stream-offset" and re.fullmatch(r"[0-9]+[YMD]", value):
        return value  # keep the case: 1M is a month, and 1m is a minute
    if setting.type is not str or setting.choices:
        return literal(value.strip().lower())
    return value
