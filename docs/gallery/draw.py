"""Redraws the pictures of docs/diagrams.md and the README: python docs/gallery/draw.py"""

from pathlib import Path

import rabbitsim
from rabbitsim.api.diagram import diagram, route

HERE = Path(__file__).parent
SHOP = HERE / "shop.json"


def live():
    broker = rabbitsim.Broker()
    channel = broker.connect().channel()
    channel.queue_declare("tasks", durable=True)
    for number in range(1, 5):
        channel.basic_publish("", "tasks", f"task {number}")
    channel.basic_get("tasks")
    return broker.diagram()


def pictures():
    return {
        "shop.svg": diagram(SHOP),
        "focus-dark.svg": diagram(SHOP, focus="billing", theme="dark"),
        "route.svg": route(SHOP, "orders", "order.eu.paid").diagram(),
        "run.svg": rabbitsim.run("rpc").diagram(),
        "live.svg": live(),
    }


if __name__ == "__main__":
    for name, picture in pictures().items():
        print(picture.save(HERE / name))
    print(rabbitsim.run("worker").player(10.1, 10.135).save(HERE.parent / "worker.gif", width=880))
