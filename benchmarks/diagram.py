"""How long `rabbitsim diagram` takes on exports of 1,000 queues, start-up included. Fails past 10 s.

python benchmarks/diagram.py [FOLDER to keep the pictures in]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

QUEUES, LIMIT = 1000, 10.0
WORDS = "order invoice user mail stock price cart search audit report image video payment refund ticket".split()  # noqa: SIM905


def binding(source, destination, key):
    return {"source": source, "destination": destination, "destination_type": "queue", "routing_key": key}


def tenants():
    """Regular: a work queue and a dead-letter queue for each of 500 tenants."""
    queues, bindings = [], []
    for name in (f"tenant-{number}" for number in range(QUEUES // 2)):
        queues += [{"name": name, "arguments": {"x-dead-letter-exchange": "dlx"}}, {"name": f"{name}.dlq"}]
        bindings += [binding("work", name, name), binding("dlx", f"{name}.dlq", name)]
    return {"exchanges": [{"name": "work"}, {"name": "dlx"}], "queues": queues, "bindings": bindings}


def untidy(crossing):
    """40 teams with no naming scheme and mixed settings. This share of the queues also listens to another team."""
    chance = random.Random(1)
    teams = ["-".join(pair) for pair in chance.sample(list(product(WORDS, repeat=2)), 40)]
    exchanges = [{"name": team + ending, "type": "topic"} for team in teams for ending in ("", ".dlx")]
    queues = [{"name": f"{team}.dlq"} for team in teams]
    bindings = [binding(f"{team}.dlx", f"{team}.dlq", "#") for team in teams]
    for words in chance.sample(list(product(WORDS, repeat=3)), QUEUES - len(teams)):
        name, team = ".".join(words), chance.choice(teams)
        settings = {"x-queue-type": "quorum", "x-dead-letter-exchange": f"{team}.dlx"}
        settings["x-message-ttl"] = chance.randrange(1, 30) * 60_000
        queues.append({"name": name, "arguments": {k: v for k, v in settings.items() if chance.random() < 0.5}})
        bindings.append(binding(team, name, f"{words[0]}.*.{words[2]}"))
        if chance.random() < crossing:
            bindings.append(binding(chance.choice(teams), name, f"{words[1]}.#"))
    return {"exchanges": exchanges, "queues": queues, "bindings": bindings}


def knotted():
    """As untidy, but dead letters go back into any team's exchange, so that cycles are everywhere."""
    chance, definitions = random.Random(2), untidy(0)
    for queue in definitions["queues"]:
        if "x-dead-letter-exchange" in queue.get("arguments", {}):
            queue["arguments"]["x-dead-letter-exchange"] = chance.choice(definitions["exchanges"][::2])["name"]
    return definitions


def main(folder):
    slowest = 0.0
    exports = {"regular": tenants(), "untidy": untidy(0), "tangled": untidy(0.3), "knotted": knotted()}
    for name, definitions in exports.items():
        file = folder / f"{name}.json"
        file.write_text(json.dumps(definitions))
        for format in ("svg", "png"):
            command = [sys.executable, "-m", "rabbitsim", "diagram", file, "-o", file.with_suffix(f".{format}")]
            start, spent = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(command, check=True, capture_output=True)
            seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - spent
            slowest = max(slowest, min(seconds, cpu or seconds))  # waiting for a busy machine does not count
            print(f"{name:8} {format} {seconds:5.1f} s, {cpu:5.1f} s of CPU", flush=True)
    return slowest > LIMIT


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
