"""What the pages and routes say where features meet: vhosts, links, replies, guesses and dead letters."""

import codecs

import pytest

import rabbitsim
from rabbitsim.api.topology_input import messaging_in
from rabbitsim.render.diagram.captions import Limits, captioned
from rabbitsim.render.diagram.columns import EdgeSpec, Grid
from rabbitsim.render.diagram.geometry import Spacing
from rabbitsim.render.diagram.service_graph import service_graph
from tests.sources.helpers import asyncapi, opened

TO_RETRY = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"}
BACK = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "pay", "x-message-ttl": 1000}
DEFINITIONS = {
    "exchanges": [
        {"vhost": "shop", "name": "orders", "type": "topic", "arguments": {"alternate-exchange": "rest"}},
        {"vhost": "shop", "name": "rest", "type": "fanout"},
        {"vhost": "shop", "name": "dlx", "type": "topic"},
        {"vhost": "bi", "name": "orders", "type": "topic"},
    ],
    "queues": [
        {"vhost": vhost, "name": name, "durable": True, "arguments": arguments}
        for vhost, name, arguments in [
            ("shop", "pay", TO_RETRY | {"x-max-length": 5, "x-overflow": "reject-publish"}),
            ("shop", "wait", BACK),
            ("shop", "mail.in", {"x-dead-letter-exchange": "dlx"}),
            ("bi", "facts", {}),
            *(("shop", name, {"x-queue-type": "quorum"}) for name in ("dead", "unrouted", "x1", "x2")),
        ]
    ],
    "bindings": [
        {"vhost": vhost, "source": source, "destination": queue, "destination_type": "queue", "routing_key": key}
        for vhost, source, queue, key in [
            ("shop", "orders", "mail.in", "mail.*"),
            ("shop", "dlx", "dead", "*.eu"),
            ("shop", "rest", "unrouted", ""),
            ("bi", "orders", "facts", "order.#"),
        ]
    ],
    "policies": [
        {"vhost": "bi", "name": "f", "pattern": "^orders", "definition": {"federation-upstream": "up"}},
        {"vhost": "shop", "name": "limit", "pattern": "^pay", "definition": {"delivery-limit": 3}},
    ],
    "parameters": [{"vhost": "bi", "component": "federation-upstream", "name": "up", "value": {"uri": "amqp:///shop"}}],
}
SOURCES = [
    DEFINITIONS,
    {
        "vhost": "shop",
        "publishers": {
            "web": {"exchange": "orders", "routing_key": ["order.new", "mail.eu", "mail.us"]},
            "timer": {"exchange": "", "routing_key": "wait"},
        },
        "consumers": {"billing": {"queue": "pay"}},
    },
    {"vhost": "bi", "consumers": {"reports": {"queue": "facts"}}},
    asyncapi("Mail", {"c": ("mail.*", {"exchange": {"name": "orders", "vhost": "shop"}})}, get=("receive", "c")),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    rabbitsim.docs(SOURCES, folder := tmp_path_factory.mktemp("site"))
    return folder


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("services/mail", "| `mail.in` (a guess) |"),
        ("services/web", "(a guess), in `mail.in`"),
        ("services/web", "| `orders` | `order.new` | [reports](../services/reports.md), in `facts` in vhost `bi`"),
        ("services/reports", "are in the vhost `bi`, unless"),
        ("services/timer", "with the new routing key `pay`"),
        ("services/billing", "[timer](../services/timer.md): `pay` (after"),
        ("services/billing", "RabbitMQ never ends this loop"),
        ("services/billing", "it refuses new messages"),
        ("services/mail", "With the routing key `mail.us`, it reaches no queue"),
        ("index", "`dead-letters-lost`: Dead letters of 'mail.in' will be lost"),
        ("index", "Policy 'limit' has no effect on the classic queue 'pay'"),
        ("index", "The full list is `dead`, `unrouted`, `x1` and `x2`."),
        ("service-map", "holds dead letters"),
        ("service-map", ">federation<"),
    ],
)
def test_a_page_says(site, page, words):
    assert words in next(site.glob(f"{page}.{'svg' if page == 'service-map' else 'md'}")).read_text()


@pytest.mark.parametrize("vhost", ["shop", "bi"])
def test_one_vhost_has_the_same_results_as_all(vhost):
    whole, part = messaging_in(opened(SOURCES)), messaging_in(opened(SOURCES, vhost))
    assert part.sendings == [each for each in whole.sendings if each.vhost == vhost]
    assert part.unread == [each for each in whole.unread if each.vhost == vhost]
    for queue in (each for each in whole.arriving if each.vhost == vhost):
        assert {(s.service, a) for s, a in part.arriving[queue]} == {(s.service, a) for s, a in whole.arriving[queue]}


def test_a_route_follows_a_link_and_not_the_alternate_exchange():
    taken, other = (rabbitsim.route(DEFINITIONS, "orders", key, vhost="shop") for key in ("order.new", "other"))
    assert taken.queues == [] and "takes it to queue 'facts' in vhost 'bi'" in str(taken)
    assert "alternate" not in str(taken) and other.queues == ["unrouted"]


def test_a_byte_order_mark_is_no_edit(site):
    page = site / "index.md"
    page.write_bytes(codecs.BOM_UTF8 + page.read_bytes())
    assert not rabbitsim.docs(SOURCES, site, check=True).stale and not rabbitsim.files.needs_force(page)


def test_check_advises_force_where_a_page_was_edited(tmp_path, capsys):
    from rabbitsim.cli.docs import Exit, docs

    docs(["retry"], tmp_path)
    (tmp_path / "index.md").write_text("mine")
    with pytest.raises(Exit):
        docs(["retry"], tmp_path, check=True)
    assert "give --force in place of --check" in " ".join(capsys.readouterr().err.split())


def rpc(title, action, style):
    channels = {"c": ("calls", {"is": "queue"}), "r": ("{queue}", {"is": "queue"})}
    if style == "parameter":
        return asyncapi(title, channels, call=(action, "c"), answer=("send" if action == "receive" else "receive", "r"))
    document = asyncapi(title, channels, call=(action, "c"))
    document["operations"]["call"]["reply"] = {"address": {"location": "$message.header#/replyTo"}}
    return document


@pytest.mark.parametrize("style", ["location", "parameter"])
def test_a_reply_goes_to_the_caller(style):
    def replies(*sources):
        messaging = messaging_in(opened(sources))
        assert not messaging.unread
        return {edge.hop for edge in service_graph(messaging).edge_records() if edge.kind == "reply"}

    server, caller = rpc("Server", "receive", style), rpc("Client", "send", style)
    listener = asyncapi("Audit", {"c": ("calls", {"is": "queue"})}, get=("receive", "c"))
    assert replies(server, caller, listener) == {(("service", "Server"), ("service", "Client"))}
    assert replies(server) == {(("service", "Server"), ("service", "the caller"))}


def test_broken_keys_get_bullets():
    graph = captioned(service_graph(messaging_in(opened(SOURCES))), live=False, fold=True, limits=Limits(label=4))
    [edge] = [each for each in graph.edge_records() if each.target == ("service", "Mail")]
    assert [line.text for line in edge.lines] == ["• mail.", "eu", "• mail.", "us"]


def test_arrows_that_turn_back_share_no_line():
    # Two edges turn back from the second column to the first, and each leads to the other's row.
    edges = [EdgeSpec(source, target, "binding") for source in (0, 1) for target in (2, 3)]
    edges += [EdgeSpec(2 + n, 1 - n, "publish", backward=True, label_first=True, turn=1) for n in (0, 1)]
    *_, one, other = Grid([(80, 40)] * 4, [0, 0, 2, 2], edges, [(0, 1), (2, 3)], Spacing()).curves
    turns = [max(x for x, _ in curve) for curve in (one, other)]
    spans = [sorted(y for x, y in curve if x == turn) for curve, turn in zip((one, other), turns, strict=True)]
    assert max(each[0] for each in spans) < min(each[-1] for each in spans)  # they overlap in height
    assert abs(turns[0] - turns[1]) > 5
