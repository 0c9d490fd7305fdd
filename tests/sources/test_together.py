"""Several sources, and folders of them, are read as one topology."""

import itertools
import random
from pathlib import Path

import pytest

import rabbitsim
from rabbitsim import InputError, diagram
from rabbitsim.api.topology_input import messaging_in
from tests.diagrams.helpers import binding, exchange, queue, random_export
from tests.diagrams.test_kubernetes import resource
from tests.sources.helpers import asyncapi, bound, named, opened, outline, published, read, remarks, save

EXPORT = {
    "exchanges": [exchange("shop", "topic")],
    "queues": [queue("bills", message_ttl=5000)],
    "bindings": [binding("shop", "bills", "order.*")],
}
WEB = "publishers:\n  web: {exchange: shop, routing_key: order.placed}\n"
BILLING = "consumers:\n  billing: {queue: bills, prefetch: 7}\n"


def test_manifests_in_several_files_are_read_together(tmp_path, command):
    save(tmp_path, "k8s/jobs.yaml", resource("Queue", "name: jobs, arguments: {x-dead-letter-exchange: dlx}", name="a"))
    save(tmp_path, "k8s/dead/queue.yml", resource("Queue", "name: dead", name="b"))
    save(tmp_path, "k8s/dead/exchanges.yaml", resource("Exchange", "name: dlx, type: fanout", name="c"))
    save(tmp_path, "k8s/bindings.yaml", resource("Binding", "source: dlx, destination: dead, destinationType: queue"))
    assert command("diagram", str(tmp_path / "k8s"), "-o", "d.mmd", "--strict")[0] == 0
    assert {(a[1], b[1]) for a, b in diagram(tmp_path / "k8s").graph.edges()} == {("jobs", "dlx"), ("dlx", "dead")}
    assert len(opened(tmp_path / "k8s").inputs) == 4


def test_what_depends_on_other_resources_is_decided_across_files(tmp_path):
    save(tmp_path, "1.yaml", resource("Binding", "source: amq.topic, destination: inner"))
    save(tmp_path, "2.json", {"exchanges": [exchange("inner")], "queues": [queue("q")]})
    save(tmp_path, "3.yaml", resource("Vhost", "name: /, defaultQueueType: quorum"))
    topology = outline(tmp_path)
    assert topology.bindings[0].to_exchange and topology.queues[0].type == "quorum" and not remarks(tmp_path)
    save(tmp_path, "4.yaml", resource("Queue", "name: q", cluster="east"))
    assert "/ on east" in [each.outline.vhost for each in opened(tmp_path).vhosts]


def test_services_name_what_another_source_declares_in_any_order(tmp_path):
    files = [save(tmp_path, *each) for each in (("d.json", EXPORT), ("web.yaml", WEB), ("billing.yaml", BILLING))]
    first, *others = (outline(list(order)) for order in itertools.permutations(files))
    assert all(each == first for each in [*others, outline(tmp_path), outline([*files, tmp_path, files[0]])])
    assert published(first) == {("web", "shop", "order.placed")} and read(first) == {("bills", "billing")}


@pytest.mark.parametrize("seed", range(3))
def test_an_export_cut_into_overlapping_files_is_the_same_topology(seed):
    whole, chance = random_export(seed), random.Random(seed)
    parts = [{section: [] for section in whole} for _ in range(3)]
    for section, entries in whole.items():
        for entry in entries:
            for part in chance.sample(parts, chance.randint(1, 2)):
                part[section].append(entry)

    def contents(source):
        outlines = (each.outline for each in opened(source).vhosts)
        return [sorted(map(repr, x.queues + x.exchanges + x.bindings + x.policies + x.shovels)) for x in outlines]

    assert contents(parts) == contents(whole)


def test_what_one_source_leaves_out_another_may_state(tmp_path):
    save(tmp_path, "a.json", EXPORT)
    save(tmp_path, "b.yaml", resource("Exchange", "name: shop, autoDelete: true"))
    save(tmp_path, "c.yaml", "queues:\n  bills: {arguments: {x-message-ttl: '5000', x-max-length: 3}}")
    topology = outline(tmp_path)
    shop = named(topology.exchanges, "shop")
    assert (shop.type, shop.auto_delete, shop.durable) == ("topic", True, False)  # the operator's default
    assert topology.queues[0].arguments == {"x-message-ttl": 5000, "x-max-length": 3} and not remarks(tmp_path)


def policy(**definition):
    return {"name": "p", "pattern": "", "definition": {k.replace("_", "-"): v for k, v in definition.items()}}


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        (
            EXPORT,
            "\nexchanges:\n  shop: {type: fanout}",
            'exchange \'shop\': type is "topic" in .*a.json, but "fanout"',
        ),
        (EXPORT, resource("Queue", "name: bills, arguments: {x-message-ttl: 9}"), "5000 in .*, but 9 in .*line 2"),
        ({"policies": [policy(max_length=1)]}, {"policies": [policy(expires=2)]}, "only .* has max-length"),
        (BILLING, BILLING.replace("7", "8"), "consumer 'billing': prefetch differs"),
        ({"queues": [queue("q", key="hunter2")]}, {"queues": [queue("q", key="b")]}, "x-key differs between"),
    ],
)
def test_a_disagreement_names_both_sources(tmp_path, one, other, words):
    files = [save(tmp_path, "a.json", one), save(tmp_path, "b.yaml", other)]
    messages = set()
    for order in (files, files[::-1]):
        with pytest.raises(InputError, match=words) as raised:
            opened(order)
        messages.add(str(raised.value))
    [message] = messages
    assert "a.json" in message and "b.yaml" in message and "hunter2" not in message


def test_a_scenario_still_changes_its_own_definitions(tmp_path):
    save(tmp_path, "d.json", EXPORT)
    save(tmp_path, "web.yaml", f"definitions: .\n{WEB}")
    save(tmp_path, "slow.yaml", "definitions: d.json\nqueues:\n  bills: {arguments: {x-message-ttl: 9}}")
    assert outline(tmp_path).queues[0].arguments == {"x-message-ttl": 9}


def test_clients_of_one_name_are_one_service_unless_they_name_their_own():
    less = {"consumers": {"billing": {"queue": "bills"}}, "publishers": {"web": {"exchange": "amq.fanout"}}}
    more = {"consumers": {"billing": {"queue": "bills", "prefetch": 7}}, "publishers": {"web": {"exchange": "shop"}}}
    other = {"consumers": {"web": {"queue": "bills", "service": "audit"}}}
    topology = outline([EXPORT, less, more, other])
    assert published(topology) == {("web", "amq.fanout", ""), ("web", "shop", "")}
    assert sorted((each.client, each.prefetch) for each in topology.subscriptions) == [("audit", 0), ("billing", 7)]


def test_a_service_joins_the_vhost_that_has_its_queue():
    export = {"queues": [{"name": "bills", "vhost": "shop"}, {"name": "other", "vhost": "/"}]}
    found = opened([export, {"consumers": {"billing": {"queue": "bills"}}}])
    assert {each.outline.vhost: read(each.outline) for each in found.vhosts} == {
        "/": set(),
        "shop": {("bills", "billing")},
    }


def test_a_mistake_is_shown_in_the_file_that_has_it(tmp_path):
    save(tmp_path, "d.json", EXPORT)
    save(tmp_path, "a.yaml", BILLING)
    save(tmp_path, "b.yaml", "\n" + BILLING.replace("bills", "bils"))
    with pytest.raises(InputError, match=r"b\.yaml, line 3: consumers\.billing\.queue: .*Did you mean 'bills'"):
        opened(tmp_path)
    save(tmp_path, "b.yaml", BILLING.replace("consumers", "consumer"))
    with pytest.raises(InputError, match=r"b\.yaml, line 1: .*Did you mean 'consumers'"):
        opened(tmp_path)


UNRELATED = {
    "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0",
    "values.yaml": "queues: [a, b]",
    "package.json": {"name": "shop", "scripts": {}},
    "tsconfig.json": '{\n  // a comment\n  "include": ["src"],\n}',
    "app.json": {"queues": ["a"], "users": []},
    "schema.json": {"definitions": {"order": {"type": "object"}}},
    "sidekiq.yml": "concurrency: 5\nqueues: [default]",
    "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
    "deploy.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{ .Release.Name }}",
    "config.yaml": "apiVersion: v1\nkind: ConfigMap\ndata:\n  {{- toYaml .Values.parameters }}",
    "crd.yaml": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nx: [rabbitmqClusterReference",
    "compose.yml": "services:\n  mq: {image: rabbitmq}",
    "kafka.yaml": "asyncapi: 3.0.0\nservers: {k: {protocol: kafka}}\nchannels: {a: {address: a}}",
    "channel.yaml": "bindings:\n  amqp: {is: queue}",
    "empty.yaml": "",
    ".git/old.json": {"queues": [queue("old")]},
    "node_modules/x/d.json": {"queues": [queue("old")]},
    "notes.txt": '{"queues": [{"name": "old"}]}',
}


def test_a_folder_may_hold_anything_else(tmp_path, command):
    for name, content in UNRELATED.items():
        save(tmp_path, f"repo/{name}", content)
    with pytest.raises(InputError, match="repo: no file in this folder holds a topology"):
        opened(tmp_path / "repo")
    save(tmp_path, "repo/out/d.json", EXPORT)
    command("export", "retry", "-o", str(tmp_path / "repo/out/earlier.json"))
    (tmp_path / "repo/loop").symlink_to(tmp_path / "repo")
    found = opened(tmp_path / "repo")
    assert found.inputs == [tmp_path / "repo/out/d.json"]
    [warning] = found.findings
    assert "is empty" in warning.text and "empty.yaml" in warning.text


def test_a_named_file_without_a_topology_and_a_template_get_a_warning(tmp_path):
    files = [save(tmp_path, name, UNRELATED[name]) for name in ("package.json", "deploy.yaml")]
    [warning] = remarks([*files, EXPORT])
    assert "package.json" in warning and "deploy" not in warning
    save(tmp_path, "templates/q.yaml", resource("Queue", "name: q").replace("some-queue", "{{ .Release.Name }}"))
    [warning] = remarks([tmp_path, EXPORT])
    assert "q.yaml" in warning and "helm template" in warning


@pytest.mark.parametrize(
    ("content", "words"),
    [(b'{"queues": [{"name": "q"},]}', "trailing comma"), (BILLING.encode() + b"# caf\xe9", "not UTF-8")],
)
def test_a_broken_source_in_a_folder_is_not_passed_over(tmp_path, content, words):
    save(tmp_path, "d.json", EXPORT)
    (tmp_path / "broken.yaml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        opened(tmp_path)


def test_every_command_takes_the_new_sources(tmp_path):
    channels = {"c": ("order.*", {"exchange": {"name": "shop", "type": "topic"}, "queue": {"name": "bills"}})}
    file = save(tmp_path, "api/billing.json", asyncapi("Billing", channels, get=("receive", "c")))
    for source in (file, file.parent):
        assert rabbitsim.route(source, "shop", "order.paid").queues == ["bills"]
        assert bound(outline(rabbitsim.export(source))) == {("shop", "order.*", "bills")}
        assert rabbitsim.Broker(source).route("shop", "order.paid").queues == ["bills"]
    web = "publishers:\n  web: {exchange: shop, routing_key: order.placed, count: 3}\n"
    result = rabbitsim.run(save(tmp_path, "run.yaml", f"definitions: .\n{web}{BILLING}"))
    assert result.summary["queues"]["bills"]["enqueued"] == 3
    with pytest.raises(InputError, match=r"an AsyncAPI document\. Name it under `definitions:`"):
        rabbitsim.run(file)


@pytest.mark.parametrize("line", ["password: *hunter2", "url: [amqp://u:,*hunter2@far]", "password: !hunter2! x"])
def test_a_mistake_near_a_secret_is_not_quoted(tmp_path, line):
    for head in ("", "asyncapi: 3.0.0\n", "replicaCount: 1\n"):
        with pytest.raises(InputError, match="line") as raised:
            opened(save(tmp_path, "f.yaml", f"{head}{line}\n"))
        assert "hunter2" not in str(raised.value)


def test_an_input_is_never_written_over(tmp_path, command):
    file = save(tmp_path, "in/d.json", EXPORT)
    code, _, error = command("export", str(Path(file).parent), "-o", str(file), "--force")
    assert code == 2 and "is an input" in error


def test_a_consumer_that_gives_up_without_parking_sends_nothing():
    scenario = {
        "queues": {"bills": {}},
        "publishers": {"billing": {}},
        "consumers": {"billing": {"queue": "bills", "give_up": {"attempts": 3}}},
    }
    [sending] = messaging_in(opened(scenario)).sendings
    assert (sending.key, sending.arrivals) == ("", ())
