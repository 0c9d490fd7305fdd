"""Credentials in any field of a shovel reach no output."""

import json
from pathlib import Path

import pytest

from rabbitsim import InputError, diagram
from rabbitsim.scenario.definitions.reader import read_definitions
from tests.diagrams.helpers import queue, texts, write
from tests.playground.asking import opened

ADDRESSES = {  # each address, and the part of it that may be shown
    "amqp://hunter2:hunter2@far/orders": "orders",
    "amqps://hunter2@far:5671/queues/orders": "queues/orders",
    "hunter2:hunter2@far/orders": "orders",
    "amqp://u:hunter2/hunter2@hunter2@localhost/orders": "orders",
    "amqp://u:hunter2;hunter2==@localhost/orders": "(hidden)",
    "amqp://u:a@b/hunter2?hunter2@localhost/orders": "(hidden)",
    "amqp://u:hunter2@a/orders,amqp://u:hunter2@b/orders": "orders",
    "amqp://localhost/orders?password=hunter2": "orders",
    "amqp://localhost?password=a@/hunter2": "(hidden)",
    "amqp://localhost/orders;password=hunter2": "orders",
    "/queues/orders?sig=hunter2": "/queues/orders",
    "/queues/amqp%3A%2F%2Fu%3Ahunter2%40far": "(hidden)",
    "Endpoint=sb://far/;SharedAccessKey=hunter2/hunter2=;EntityPath=orders": "(hidden)",
    "SharedAccessKey=a/hunter2;Endpoint=sb://far/": "(hidden)",
    "SharedAccessKey=a@b/hunter2;Endpoint=far": "(hidden)",
    "amqp://u:hunter2@far": "(hidden)",
}
FIELDS = [f"{end}-{key}" for end in ("src", "dest") for key in ("address", "queue", "exchange", "exchange-key", "uri")]


def shovel(value, name="mover"):
    ends = {"src-uri": "amqp://", "src-exchange": "amq.topic", "dest-uri": "amqp://", "dest-exchange": "amq.direct"}
    return {"component": "shovel", "name": name, "value": ends | value}


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_field_keeps_them(address):
    shovels = [shovel({field: address}, field) for field in FIELDS]
    shovels += [shovel({"src-uri": [address, address]}), shovel({}, address), shovel({"src-queue": "q"}, address)]
    definitions = read_definitions({"parameters": shovels})
    assert "hunter2" not in repr(definitions)
    assert definitions.select(None).shovels[0].source.name == ADDRESSES[address]


@pytest.mark.parametrize("name", ["/queues/orders", "topic://orders", "Shop.Events:Paid", "celery@host", "order.#"])
def test_an_ordinary_name_is_shown_whole(name):
    assert name in texts(diagram({"parameters": [shovel({"src-address": name})]}).layout)


def test_no_command_shows_them(tmp_path, command):
    old = write(tmp_path, queues=[queue("q")]).rename(tmp_path / "old.json")
    long_address = f"amqps://far/orders?sig={'hunter2' * 50}"
    shovels = [shovel({"src-address": each}, f"s{n}") for n, each in enumerate([*ADDRESSES, long_address])]
    new = write(tmp_path, queues=[queue("q")], parameters=shovels)
    told = [command("export", str(new)), command("route", str(new), "", "q", "--json")]
    for name in ("d.svg", "d.mmd", "d.dot"):
        for options in ([], ["--diff", str(old)]):
            told.append(command("diagram", str(new), "-o", name, *options))
            assert "orders" in (text := Path(name).read_text("utf-8")) and "hunter2" not in text
    assert all(code == 0 for code, _, _ in told)
    assert "hunter2" not in f"{told}{opened(new.name, new.read_bytes())}"


HEAD = "apiVersion: rabbitmq.com/v1beta1\nkind: Shovel\nspec:\n  name: s\n"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"parameters": [shovel({"src-address": ["amqp://u:hunter2@far"]}, "amqp://u:hunter2@far")]}),
        json.dumps({"parameters": [shovel({"src-address": "amqp://u:hunter2@far"})]})[:-9],
        f"{HEAD}  srcAddress: [amqp://u:,*hunter2@far]",
        f"{HEAD}  srcAddress: {{amqp://u:hunter2@far, amqp://u:hunter2@far}}",
    ],
)
def test_no_error_shows_them(tmp_path, text):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(InputError) as raised:
        diagram(tmp_path / "bad")
    assert "hunter2" not in str(raised.value)


def test_a_kubernetes_shovel_does_not_show_them(tmp_path):
    (tmp_path / "s.yaml").write_text(f"{HEAD}  srcAddress: amqp://u:hunter2@far/orders\n  amqp://u:hunter2@far: x")
    picture = diagram(tmp_path / "s.yaml")
    assert "orders" in texts(picture.layout) and "hunter2" not in f"{picture.to_bytes('svg')}{picture.warnings}"
