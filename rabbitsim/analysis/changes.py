"""Puts changes to a scenario into words, such as "prefetch 4 for parse and 6 replicas for store"."""

import json
from collections.abc import Sequence
from typing import Any

from rabbitsim.analysis.formatting import listing
from rabbitsim.grouping import grouped
from rabbitsim.model.finding import Changes
from rabbitsim.text import plural

NAMED = ("consumers", "publishers", "queues", "resources")
NESTED = ("arguments", "autoscale", "batch", "give_up")


def value_text(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, default=str).replace('"', "") or "''"


def in_words(changes: Changes) -> str:
    split = ((*_split(path), value) for path, value in changes.items())
    by_owner = grouped((owner, _setting(key, new)) for owner, key, new in split if new is not None or key == "inbox")
    # Owners with the same changes are named together.
    owners = grouped((listing(settings), owner) for owner, settings in by_owner.items())
    parts = [settings + (f" for {listing(names, 3)}" if all(names) else "") for settings, names in owners.items()]
    if len(by_owner) == 1:
        return next(iter(owners))
    return "; ".join(parts) if any(" and " in each for each in parts) else listing(parts, len(parts))


def _split(path: str) -> tuple[str, str]:
    """Return the name in a path, and the key behind the name. A name may have dots."""
    section, *steps = path.split(".")
    if section not in NAMED or len(steps) < 2:
        return "", path
    length = 2 if len(steps) > 2 and steps[-2] in NESTED else 1
    return ".".join(steps[:-length]), ".".join(steps[-length:]).removeprefix("arguments.")


def _setting(key: str, value: Any) -> str:
    if key == "prefetch":
        return f"prefetch {value:,}" if value else "unlimited prefetch"
    if key == "inbox" and value is None:
        return "no inbox"
    if key == "proxy":
        return "a proxy"
    return plural(value, "replica") if key == "replicas" else f"`{key}: {value_text(value)}`"


def short_names(paths: Sequence[str]) -> list[str]:
    """Return for each path its last key. If two paths end alike, each gets as many steps as tell them apart."""

    def ending(path: str, length: int) -> str:
        return ".".join(path.split(".")[-length:])

    def shortest(path: str) -> str:
        lengths = range(1, path.count(".") + 2)
        unique = (n for n in lengths if all(other == path or ending(other, n) != ending(path, n) for other in paths))
        return ending(path, next(unique, lengths[-1]))

    return [shortest(path) for path in paths]
