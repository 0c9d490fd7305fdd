"""The glossary: one table of terms for the reports, the course and the manual.

`python -m tests.course.glossary` writes the course's page and the manual's page from this table.
"""

import re
from html import escape
from typing import NamedTuple

from rabbitsim.text import capitalized


class Term(NamedTuple):
    meaning: str  # a report shows this short text wherever it uses the term
    lesson: int  # the lesson that teaches the term, or 0 if no lesson does
    pattern: str = ""  # finds the term in a report's text. A term with no pattern is only in the glossary
    more: str = ""  # only the glossary adds this text

    @property
    def definition(self) -> str:
        return f"{capitalized(self.meaning)} {self.more}".strip()


TERMS = {
    "Flapping": Term(
        "opening and closing a connection or a channel again and again.",
        8,
        "flap(s|ping)",
        more="It costs the client round trips, and the broker CPU time.",
    ),
    "Prefetch": Term(
        "how many unacked messages one consumer may hold at a time.", 7, "prefetch", more="0 means no limit."
    ),
    "Broker": Term(
        "the RabbitMQ server, which passes messages on.", 1, "broker", more="Its clients are publishers and consumers."
    ),
    "Publisher": Term("a program that sends messages.", 1, "publishers?", more="It is also called a producer."),
    "Consumer": Term(
        "a program that works on messages.",
        1,
        "consumers?",
        more="Consumers that share a queue are called workers, and their messages are called tasks.",
    ),
    "Bystander": Term("a program that uses the same broker, and does not flap.", 8, "bystander"),
    "Connection": Term("a program's network link to the broker.", 1, "connections?", more="It is one TCP socket."),
    "Channel": Term(
        "a conversation with the broker, inside a connection.",
        1,
        "channels?",
        more="A client makes all its calls on a channel.",
    ),
    "Proxy": Term(
        "a local server that keeps a connection to the broker open.",
        8,
        "proxy",
        more="Clients connect to the proxy instead of the broker.",
    ),
    "TLS": Term("the encryption of a connection.", 8, "tls"),
    "Churn": Term("connections and channels that are opened after the start.", 8, "churn"),
    "Ack": Term(
        "a consumer's signal to the broker that a message is done.",
        2,
        "ack(s|ed)?",
        more="The word is short for acknowledgement.",
    ),
    "Nack": Term(
        "the opposite of an ack: the message was not accepted.",
        2,
        "nack(s|ed)?",
        more="A consumer can nack a delivery, and the broker can nack a publish.",
    ),
    "Ready": Term("waiting in a queue for a consumer.", 1, "ready"),
    "Unacked": Term(
        "delivered to a consumer, which has not yet acked the message.",
        2,
        "unacked",
        more="If the consumer's channel closes, the broker requeues the message.",
    ),
    "In flight": Term("on the network, on the way to a consumer.", 0, "in flight"),
    "Buffered": Term("inside a consumer, which has not yet started the work.", 2, "buffered"),
    "Delayed": Term("held back for some time before the next attempt.", 10, "delayed(?! exchange)"),
    "Dead letter": Term(
        "a message that a queue removes, and sends to an exchange.",
        10,
        "dead.letter(s|ed)?",
        more="The message was rejected, expired or exceeded a limit, and the queue has a dead-letter exchange.",
    ),
    "Parked": Term(
        "moved after a failure to a queue that has no consumer.",
        10,
        "parked",
        more="A person can look at the message later.",
    ),
    "Exchange": Term(
        "the part of the broker that decides which queues get a message.",
        1,
        "exchanges?",
        more="The main types are direct, fanout, topic and headers.",
    ),
    "Unroutable": Term(
        "published, but routed to no queue.",
        4,
        "unroutable",
        more="The broker does not store such a message. If the message is mandatory, the broker returns it.",
    ),
    "Redelivered": Term("delivered again, because the broker got no ack.", 2, "redelivered"),
    "Confirm": Term("the broker's signal to a publisher that a message has arrived.", 9, "(un)?confirm(s|ed)?"),
    "Handler": Term("the code in a consumer that works on one message.", 7, "handlers?"),
    "Backlog": Term("the messages that wait in a queue.", 1, "backlogs?"),
    "Replica": Term("one running copy of a program.", 2, "replicas?"),
    "Round-trip time": Term(
        "the time for a signal to reach the broker and come back.", 6, "round.trips?|rtt", more="Scenarios call it rtt."
    ),
    "Throughput": Term("how many messages are completed in a second.", 0, "throughput"),
    "Latency": Term("the time from when a message should be published until it is completed.", 0, "latency"),
    "p50, p99": Term(
        "half of the messages take less than p50, and 99% less than p99.",
        0,
        r"p\d\d",
        more="p50 is also called the median.",
    ),
    "Top share": Term("the busiest consumer's part of the work.", 0, "top (replica's )?share"),
    "Quorum queue": Term(
        "a queue that keeps copies of its messages on several nodes.",
        9,
        "quorum queues?",
        more="It works while a majority of its members are up.",
    ),
    "Leader": Term(
        "the member of a quorum queue that receives and delivers its messages.",
        17,
        "leaders?",
        more="The other members are followers.",
    ),
    "Failover": Term("the change to a new leader after a node fails.", 17, "failovers?"),
    "Idempotent": Term("safe to repeat: a duplicate of a message changes nothing.", 17, "idempotent"),
    "Alarm": Term(
        "the state of a broker that has too little memory or disk space.",
        9,
        more="The broker blocks publishers until the alarm ends.",
    ),
    "Alternate exchange": Term("an exchange that gets the messages which match no binding of another exchange.", 4),
    "Auto-ack": Term("a mode in which the broker counts a message as acked as soon as it sends the message.", 2),
    "Autoscaler": Term("a program that starts and stops workers when the load changes.", 15),
    "Binding": Term("a rule that tells an exchange which messages go to a queue.", 1),
    "Bottleneck": Term("the part of a system that limits the throughput.", 15),
    "Callback": Term("a function of yours that the client library calls, for example for each message.", 1),
    "Channel leak": Term("opening channels again and again, and never closing them.", 8),
    "Classic queue": Term("the default type of queue. It exists on only one node.", 9),
    "Cluster": Term("several RabbitMQ servers that work as one broker.", 17, more="Each server is a node."),
    "Concurrency": Term("how many handlers of one consumer run at the same time.", 7),
    "Consumer timeout": Term("the longest time that a message may stay unacked.", 14),
    "Correlation id": Term("a property that tells a client which request a reply answers.", 6),
    "Declare": Term(
        "to create a queue or an exchange, if it does not exist yet.",
        1,
        more="A passive declare only checks that it exists.",
    ),
    "Default exchange": Term(
        "the exchange with the empty name. It sends a message to the queue that the routing key names.", 1
    ),
    "Delivery limit": Term("how often a quorum queue delivers a failed message again.", 10),
    "Delivery tag": Term("the number of one delivery on a channel. An ack names this number.", 2),
    "Durable": Term("able to survive a restart of the broker. The word is used for queues and exchanges.", 9),
    "Exclusive queue": Term("a queue for one connection. The broker deletes the queue when that connection closes.", 3),
    "Grace period": Term("the time that a worker gets to stop, before it is killed.", 14),
    "Handshake": Term("the round trips that open a connection.", 8),
    "Heartbeat": Term("a regular signal which shows that a client or the broker is still alive.", 14),
    "Inbox": Term("a database table in which a consumer keeps messages until it can handle them.", 11),
    "Majority": Term("more than half of the members of a quorum queue.", 17),
    "Mandatory": Term("a flag that asks the broker to return an unroutable message to the publisher.", 4),
    "Node": Term("one RabbitMQ server in a cluster.", 17),
    "Offset": Term("the position of a message in a stream.", 18),
    "Persistent": Term(
        "written to disk, so that the message survives a restart in a durable queue.",
        9,
        more="The opposite is transient.",
    ),
    "Poison message": Term("a message that fails every time.", 10),
    "Policy": Term("settings for all queues or exchanges whose names match a pattern.", 12),
    "Queue": Term("the place in the broker where messages wait. The oldest message leaves first.", 1),
    "Reject": Term(
        "a consumer's signal that a message has failed.",
        10,
        more="Unlike a nack, a reject counts towards the delivery limit in RabbitMQ 4.3.",
    ),
    "Requeue": Term("to put a delivered message back into its queue.", 2),
    "Round robin": Term("giving messages to the consumers in turn.", 2),
    "Routing key": Term("a short text on a message, which an exchange compares with its bindings.", 1),
    "RPC": Term("remote procedure call: a request, and a reply to that request.", 6),
    "Scenario": Term("a description of queues and clients, which rabbitsim can simulate.", 0),
    "Single active consumer": Term("a setting that makes a queue deliver to only one of its consumers.", 13),
    "Stream": Term("a log that keeps its messages after they are read.", 18, more="Its consumers are called readers."),
    "Topology": Term("all exchanges, queues and bindings of a broker.", 12),
    "TTL": Term("time to live: how long a message may wait in a queue before it expires.", 10),
    "Auto-delete": Term("a queue that the broker deletes when its last consumer leaves.", 3),
    "Duplicate": Term("a message that is completed a second time, because it was sent or delivered again.", 9),
    "Election": Term("the vote in which the members of a quorum queue choose a new leader.", 17),
    "Follower": Term("a member of a quorum queue that is not the leader.", 17),
    "Freeze": Term("a failure in which a node stops answering, but its connections stay open.", 17),
    "Member": Term("one copy of a quorum queue, on one node.", 17),
    "Reader": Term("a consumer of a stream. Every reader has its own offset.", 18),
    "Replay": Term("reading the old messages of a stream again.", 18),
    "Rolling upgrade": Term("stopping and starting the nodes of a cluster one after the other.", 17),
    "Super stream": Term("several streams that divide the messages between them by a key.", 18),
    "Transaction": Term("several changes that are stored together, or not at all.", 18),
    "Unavailable": Term("unable to receive or deliver messages. The word is used for a queue.", 17),
    "Wildcard": Term(
        "a word in a topic pattern that stands for other words.",
        5,
        more="`*` matches one word, and `#` matches zero or more words.",
    ),
}
ALPHABETICAL = sorted(TERMS, key=str.casefold)


def glossary(*texts: str, above: str = "") -> str:
    """Return the meaning of each term in these texts, as HTML. The terms of the text `above` are already explained.

    Each term links to its entry in `glossary_section`.
    """
    text = "\n".join(texts)
    entries = "".join(
        f'<div><dt><a href="#{_anchor(name)}">{name}</a>:</dt> <dd>{escape(term.meaning)}</dd></div>'
        for name, term in TERMS.items()
        if term.pattern and _uses(text, term) and not _uses(above, term)
    )
    return f'<dl class="terms">{entries}</dl>' if entries else ""


def glossary_section(html: str) -> str:
    """Return the full definition of each term that this HTML links to. A report needs no other file for its links."""
    entries = "".join(
        f'<div id="{_anchor(name)}"><dt>{name}</dt><dd>{escape(TERMS[name].definition)}</dd></div>'
        for name in ALPHABETICAL
        if f'href="#{_anchor(name)}"' in html
    )
    return f'<dl class="glossary">{entries}</dl>' if entries else ""


def _uses(text: str, term: Term) -> bool:
    return re.search(rf"\b({term.pattern})\b", text, re.IGNORECASE) is not None


def _anchor(name: str) -> str:
    return "term-" + re.sub(r"\W+", "-", name.lower())
