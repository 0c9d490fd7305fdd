import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import rabbitsim
from rabbitsim import InputError, diagram
from tests.diagrams.helpers import FAULTS, texts


def resource(kind, spec, cluster="main"):
    head = f"apiVersion: rabbitmq.com/v1beta1\nkind: {kind}\nmetadata:\n  name: some-{kind.lower()}\n"
    return f"{head}spec: {{{spec}, rabbitmqClusterReference: {{name: {cluster}}}}}\n"


SECRET = """apiVersion: v1
kind: Secret
metadata: {name: uris}
stringData:
  srcUri: amqp://u:hunter2@hunter2.example/hunter2
  definitions.json: '{"queues": [{"name": "hunter2"}]}'
"""
DOCUMENTS = [
    "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web}\nspec:\n  hosts: [a]\n",
    SECRET,
    "apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue\nmetadata: {name: other}\nspec: {name: other}\n",
    resource("Vhost", "name: shop, defaultQueueType: quorum"),
    resource("Exchange", "name: docs, vhost: shop, type: headers, durable: true"),
    resource("Exchange", "name: dlx, vhost: shop"),
    resource("Queue", "name: print, vhost: shop, durable: true, arguments: {x-message-ttl: 5000}"),
    resource("Queue", "name: dead, vhost: shop, durable: true, type: classic"),
    resource("Binding", "vhost: shop, source: docs, destination: print, arguments: {v: 7, w: '7', on: true}"),
    resource("Binding", "vhost: shop, source: dlx, destination: dead, destinationType: queue, routingKey: k"),
    resource("Policy", "name: p, vhost: shop, pattern: ^pr, applyTo: queues, definition: {dead-letter-exchange: dlx}"),
    resource("OperatorPolicy", "name: p, vhost: shop, pattern: ^pr, definition: {max-length: 9}"),
    resource("Shovel", "name: away, vhost: shop, uriSecret: {name: uris}, srcQueue: dead, destQueue: archive"),
    resource("User", "tags: [management], importCredentialsSecret: {name: uris}"),
]


def as_list():
    return {"apiVersion": "v1", "items": [YAML(typ="safe").load(each) for each in DOCUMENTS], "kind": "List"}


def saved(tmp_path, text):
    (tmp_path / "all.yaml").write_text(text, "utf-8")
    return tmp_path / "all.yaml"


@pytest.mark.parametrize("name", ["operator.yaml", "configmap.yaml"])
def test_it_is_drawn(name):
    assert list(diagram(FAULTS / name).graph.edges()) == [(("exchange", "shop"), ("queue", "billing"))]


def test_resources_mean_what_the_operator_declares(tmp_path):
    picture = diagram(saved(tmp_path, "---\n# Source: chart\n".join(["", *DOCUMENTS, ""])))
    assert dict(picture.graph.nodes(data="details")) == {
        ("exchange", "dlx"): ("direct", "transient"),
        ("exchange", "docs"): ("headers",),
        ("queue", "archive defined elsewhere"): ("defined elsewhere",),
        ("queue", "dead"): (),
        ("queue", "print"): ("quorum", "TTL 5 s", "max 9 msgs"),
    }
    assert {'on = true and v = 7 and w = "7"', "k", "dead letters", "away"} <= set(texts(picture.layout))


def test_documents_a_list_and_json_are_alike_and_no_secret_shows(tmp_path, command):
    Path("documents").write_text("---\n".join(DOCUMENTS).replace("\n", "\r\n"), "utf-8-sig", newline="")
    Path("json").write_text(json.dumps(as_list(), indent=4), "utf-16")
    YAML().dump(as_list(), Path("list"))
    expected = diagram(as_list()).to_bytes("mmd")
    for name in ("documents", "json", "list"):
        told = [command("diagram", name, "-o", "d.mmd"), command("export", name), command("run", name)]
        assert Path("d.mmd").read_bytes() == expected
        assert "hunter2" not in f"{told}{expected}" and "under `definitions:`" in told[-1][2]


@pytest.mark.parametrize("line", ["p: *hunter2", "p: !hunter2 x", "hunter2: 1\n    hunter2: 2", 'p: "\\hunter2"'])
def test_a_mistake_in_a_secret_is_passed_over_or_told_without_its_text(tmp_path, line):
    broken = f"apiVersion: v1\nkind: Secret\nstringData:\n    {line}\n"
    assert len(diagram(saved(tmp_path, f"{broken}---\n{DOCUMENTS[4]}")).graph) == 1
    items = "".join("- " + each.replace("\n", "\n  ") + "\n" for each in (DOCUMENTS[4], broken))
    with pytest.raises(InputError, match=r"line 1\d: this cannot be read as plain YAML") as caught:
        diagram(saved(tmp_path, f"apiVersion: v1\nkind: List\nitems:\n{items}"))
    assert "hunter2" not in caught.value.problem


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "setup"}, "data": data}


def test_a_config_map_is_searched_for_definitions():
    export = '{"rabbit_version": "3.13.0", "queues": [{"name": "q", "durable": false}]}'
    picture = diagram(config_map(conf="default_pass = x", app='{"queues": ["a"], "users": []}', any_name=export))
    assert list(picture.graph) == [("queue", "q")]
    with pytest.raises(InputError, match=r"in 'd' of ConfigMap 'setup', line 2: .*trailing comma"):
        diagram(config_map(d='{"queues": [\n{"name": "q"},]}'))


def test_clusters_stay_apart(tmp_path):
    text = "---\n".join(resource("Queue", "name: q, durable: yes", cluster) for cluster in ("west", "east"))
    layout = diagram(saved(tmp_path, text)).layout
    assert [frame.text for frame in layout.frames] == ["vhost / on east", "vhost / on west"]
    assert texts(layout) == ["q", "q"]


def test_a_super_stream_is_its_partitions_and_a_scenario_can_name_resources(tmp_path):
    path = saved(tmp_path, resource("SuperStream", "name: orders, partitions: 2"))
    assert rabbitsim.route({"definitions": str(path)}, "orders", "1").queues == ["orders-1"]
    assert [each["arguments"] for each in rabbitsim.export(path)["queues"]] == [{"x-queue-type": "stream"}] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SECRET, "hold no topology.*Secrets are never read"),
        (f"{SECRET}---\n{resource('Queue', 'durable: true')}", "line 9: Queue 'some-queue' has no \"name\""),
        (f"{SECRET}---\n{resource('Binding', 'routingKey: *.error')}", "line 12: .*quote the value"),
        (resource("Queue", "name: q").replace("some-queue", "{{ .Release.Name }}-q"), "line 4: this is a Helm templ"),
        (resource("queue", "name: q"), "line 2: .*Did you mean 'Queue'"),
        (resource("SuperStream", "name: s, partitions: 99999999"), "needs 1 to 1,000 partitions"),
        ((FAULTS / "asyncapi.yaml").read_text(), "an AsyncAPI document. rabbitsim reads a definitions export"),
        ('{"asyncapi": "2.6.0", "channels": {}}', "AsyncAPI"),
        ("# ours\nopenapi: 3.1.0\npaths: {}", "OpenAPI"),
        ("services:\n  mq:\n    image: rabbitmq:4", "Docker Compose"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "kubectl kustomize"),
        ("apiVersion: v2\nname: shop\nappVersion: '1'", "Chart.yaml"),
        ('resource "rabbitmq_queue" "q" {\n  name = "q"\n}', "Terraform"),
        ("# broker\nlisteners.tcp.default = 5672", "rabbitmq.conf"),
        ("[\n  {rabbit, [{loopback_users, []}]}\n].", "Erlang"),
        ('[{"arguments":{},"durable":true,"name":"q","vhost":"/"}]', "a list from the management API"),
        ('{"management_version":"4.0.5","rabbitmq_version":"4.0.5"}', "overview"),
        ('{"error":"not_authorized","reason":"Not_Authorized"}', "an error from the management API"),
        ("<!doctype html>\n<html>", "a web page"),
        ("flowchart LR\n  a --> b", "a picture"),
    ],
)
def test_what_cannot_be_drawn_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        diagram(saved(tmp_path, text))


def test_a_scenario_may_use_those_words_as_names(tmp_path):
    text = "description: 'apiVersion: v1'\nqueues:\n  asyncapi: {}\n  services: {}\n"
    assert len(diagram(saved(tmp_path, text)).graph) == 2


def test_a_hash_binding_without_a_weight_is_left_out_with_a_warning():
    picture = diagram(FAULTS / "hash-without-weight.json")
    assert (
        not picture.graph.edges and "binding from 'shards' to 'a', which RabbitMQ would refuse" in picture.warnings[0]
    )
