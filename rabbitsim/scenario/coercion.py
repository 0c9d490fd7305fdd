"""How typed text becomes a number, a boolean or a setting's value, in files and on the command line."""

import re
from decimal import Decimal
from typing import Any

from rabbitsim.model.settings import Setting

# 5000, 5_000, 0.5, .5 or 5e3. The lengths are bounded so that no number is slow to work with.
UNSIGNED = r"(?:[0-9][0-9_]{0,60}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"


def refuse_ambiguous(text: str) -> None:
    """1,500 and 1.500 are fifteen hundred in some countries, and one and a half in others. A unit may follow.

    A point with three decimals is a fraction, as in 33.333/s, unless they end in 00, which a fraction does not need.
    """
    if found := re.fullmatch(r"([-+]?[1-9][0-9]{0,2})(,[0-9]{3}|\.[0-9]00)([^0-9.,]*)", text.strip()):
        head, tail, unit = found[1], found[2][1:], found[3]
        fraction = f"{head}.{tail}".rstrip("0").rstrip(".")
        raise ValueError(f"{found[0]} is ambiguous. Write {head}{tail}{unit} or {fraction}{unit}.")


def whole_number(value: Any) -> int | None:
    """5000, "5000", 5_000, 5000.0 and 5e3 are all the same one."""
    text = str(value).strip()
    refuse_ambiguous(text)
    if re.fullmatch(f"[-+]?{UNSIGNED}", text) and (number := Decimal(text)) == int(number):
        return int(number)
    return None


def literal(text: str) -> Any:
    """Where any type will do, as in a header, only plain numbers and booleans are not text. So 007 stays 007."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,18})", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?[0-9]+\.[0-9]+", text) else str(text)


def as_meant(setting: Setting, value: Any) -> Any:
    """A setting has a known type, so quotes and case leave no doubt. A value that makes no sense is left as it is."""
    if setting.type is int and isinstance(value, str | float):
        number = whole_number(value)
        return value if number is None else number
    if not isinstance(value, str):
        return value
    if setting.name == "stream-offset" and re.fullmatch(r"[0-9]+[YMD]", value):
        return value  # 1M is a month, and 1m a minute
    if setting.type is not str or setting.choices:
        return literal(value.strip().lower())
    return value
