"""Which clients belong together, and whether some of them keep opening channels."""

import re
from collections import Counter

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Scope

Groups = dict[str, list[str]]  # the clients of each group

FLAPS, FLAPS_AFTER_NACKS = 10, 5  # this many short-lived connections or channels count as flapping
FEW_MESSAGES = 2  # a connection or channel is short-lived if it publishes at most this many messages


def has_churn(rows: Rows) -> bool:
    """Return whether some publisher opens a channel for every message or two, whether or not it closes them."""
    if rows.run.clients:
        return Kind.ROUND_TRIP in rows.kinds
    opened = channels_opened(rows)
    closed = rows.tally(lambda f: f.client if f.kind is Kind.CLOSED and f.detail is not Scope.CHANNEL else None)
    connected = rows.tally(lambda f: f.client if f.kind is Kind.OPENED and f.detail is Scope.CONNECTION else None)
    for clients in client_groups(rows)[0].values():
        # Each connection that is still open needs one channel.
        spent = sum(opened[name] - (connected[name] - closed[name]) for name in clients)
        sent = sum(len(rows.published.get(name, ())) for name in clients)
        if spent >= FLAPS and FLAPS <= sent <= FEW_MESSAGES * (spent + 1):
            return True
    return False


def channels_opened(rows: Rows) -> Counter[str]:
    return rows.tally(lambda fact: fact.client if fact.kind is Kind.OPENED and fact.detail is Scope.CHANNEL else None)


def client_groups(rows: Rows) -> tuple[Groups, Groups]:
    """Return the groups of publishers, and the groups of consumers.

    A real client may get a new number with each connection, so real clients are grouped by the rest of their name.
    A real client counts as a consumer only if it has never published.
    """
    publishers: Groups = {}
    consumers: Groups = {}
    subscribers = (fact.detail.client for fact in rows.facts if isinstance(fact.detail, Subscription))
    receivers = {*rows.consumers, *subscribers} - set(rows.publishers)
    connected = (fact.client for fact in rows.facts if fact.kind is Kind.OPENED)
    for client in dict.fromkeys([*rows.publishers, *rows.consumers, *(() if rows.run.clients else connected)]):
        group = rows.group_of(client) if rows.run.clients else re.sub(r"-\d+$", "", client)
        (consumers if client in receivers else publishers).setdefault(group, []).append(client)
    return publishers, consumers
