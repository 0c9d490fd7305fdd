"""Warns of slips in AsyncAPI documents that show only beside other sources: a copied title, or a misspelt name."""

import difflib
from collections import defaultdict
from collections.abc import Sequence

from rabbitsim.scenario.definitions.source import EXCHANGE, QUEUE, Kind, Place, Source, Warnings


def warn_of_shared_titles(sources: Sequence[Source], warnings: Warnings) -> None:
    """Two copies of one document, such as its YAML and its JSON, get no warning."""
    by_title: dict[str, dict[str, Source]] = defaultdict(dict)
    for source in (each for each in sources if each.asyncapi_title):
        by_title[source.asyncapi_title].setdefault(repr([(x.publishers, x.consumers) for x in source.services]), source)
    for title, documents in sorted(by_title.items()):
        if len(documents) > 1:
            shared = f"These AsyncAPI documents have the same title, '{title}', so they are drawn as one service"
            places = sorted(str(Place(each.file)) for each in documents.values())
            warnings[f"{shared}. If they are different services, change info.title"] += places


def warn_of_near_names(sources: Sequence[Source], warnings: Warnings) -> None:
    """Warn of a name that only AsyncAPI has, if it is close to a name that only the other sources have."""
    in_asyncapi: dict[tuple[Kind, str], dict[str, str]] = defaultdict(dict)  # for each name, a service that uses it
    in_others: dict[tuple[Kind, str], set[str]] = defaultdict(set)
    for source in sorted(sources, key=lambda each: each.asyncapi_title):
        for kind, entry, *_ in (each for each in source.declarations if each.kind in (EXCHANGE, QUEUE)):
            if source.asyncapi_title:
                in_asyncapi[kind, entry.vhost].setdefault(entry.name, source.asyncapi_title)
            else:
                in_others[kind, entry.vhost].add(entry.name)
    for (kind, vhost), users in in_asyncapi.items():
        defined = in_others[kind, vhost]
        # Many services share an exchange, so the right name of an exchange may be in another document.
        candidates = sorted(defined - users.keys() if kind is QUEUE else defined)
        for name in sorted(users.keys() - defined):
            for close in difflib.get_close_matches(name, candidates, n=1, cutoff=0.87):
                only = f"Only AsyncAPI names the {kind.noun} '{name}'. Did you mean '{close}'?"
                warnings[f"{only} Check the document of the service"].append(users[name])
