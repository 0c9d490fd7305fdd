"""rabbitsim's speed beside four peers, at a million messages, and from the command line.

    python benchmarks/speed.py        # needs ciw, in an environment that does not run the tests

Every case runs in a fresh process. Times include tracing and the summary.
"""

import importlib
import json
import resource
import subprocess
import sys
import tempfile
import time

import rabbitsim

MILLION = 1_000_000
REPEATS = 5
PEERS = {
    "Ciw, with network and acks": ("same_work", "run_ciw"),
    "SimPy, with network and acks": ("same_work", "run_simpy"),
    "Bare Ciw": ("peers", "run_ciw"),
    "Bare SimPy": ("peers", "run_simpy"),
}
ONE_PLOT = "import simpy, networkx, matplotlib.pyplot as plt; plt.plot([1, 2]); plt.savefig('plot.png')"
WORKERS = {"queue": "q", "replicas": 4, "prefetch": 10, "work": {"exponential": "4ms"}}


def workload(count):
    publisher = {"routing_key": "q", "rate": "800/s", "arrivals": "poisson", "count": count}
    return {"rtt": "1ms", "queues": {"q": {}}, "publishers": {"p": publisher}, "consumers": {"w": WORKERS}}


def backlog(count, **worker):
    return {"queues": {"q": {"backlog": count}}, "consumers": {"w": WORKERS | {"work": "1ms"} | worker}}


def wide(count, topic):
    names = [f"q{n}" for n in range(1000)]
    scenario = workload(count) | {
        "queues": {name: {} for name in names},
        "consumers": {f"w{name}": WORKERS | {"queue": name, "replicas": 1} for name in names},
    }
    scenario["publishers"]["p"]["routing_key"] = names
    if topic:
        scenario["bindings"] = [{"exchange": "amq.topic", "queue": name, "key": f"#.{name}.*"} for name in names]
        scenario["publishers"]["p"] |= {"exchange": "amq.topic", "routing_key": [f"a.{name}.b" for name in names]}
    return scenario


CASES = {
    "the workload": workload,
    "all waiting in one queue": backlog,
    "all waiting, never consumed": lambda count: backlog(count) | {"consumers": {}},
    "all delivered at once, prefetch 0": lambda count: backlog(count, prefetch=0),
    "1,000 queues": lambda count: wide(count, topic=False),
    "1,000 topic bindings": lambda count: wide(count, topic=True),
}


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def one_case(name, count):
    scenario = CASES[name](count)
    rabbitsim.run(CASES[name](1000)).summary  # noqa: B018 - so that imports and caches are not counted
    before, started = peak_bytes(), time.process_time()
    summary = rabbitsim.run(scenario).summary
    seconds = time.process_time() - started
    assert summary["completed"] + summary["unfinished"] == count
    return {"us": seconds / count * 1e6, "bytes": (peak_bytes() - before) / count}


def one_peer(module, function):
    peers = importlib.import_module(module)
    return peers.measure(getattr(peers, function))


def one_plot():
    result = rabbitsim.run(workload(MILLION))
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        sizes = {path.name: path.stat().st_size for path in result.save(folder)}
        return {"seconds": time.perf_counter() - started, **sizes}


def one_broker(count):
    """Seconds for what is done once a message on a `Broker`. Five times the messages should take five times as long."""
    channel = rabbitsim.Broker().connect().channel()
    for queue in ("q", "onward"):
        channel.queue_declare(queue, durable=True)
    for _ in range(count):
        channel.basic_publish("", "q", "m")
    channel.basic_cancel(channel.basic_consume("q"))
    started = time.process_time()
    for tag in range(1, count + 1):
        channel.basic_nack(tag, multiple=True)
    nacked = time.process_time()
    channel.basic_consume("q", lambda *_: channel.basic_publish("", "onward", "m"), auto_ack=True)
    return {"nack with multiple": nacked - started, "publish from a callback": time.process_time() - nacked}


def apart(function, *arguments):
    return json.loads(subprocess.check_output([sys.executable, __file__, function.__name__, json.dumps(arguments)]))


def command_seconds(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def main():
    # Taking turns spreads any noise from the machine over all of them.
    rounds = [
        (1e6 / apart(one_case, "the workload", 100_000)["us"], *(apart(one_peer, *each) for each in PEERS.values()))
        for _ in range(REPEATS)
    ]
    ours, *others = map(max, zip(*rounds, strict=True))
    print(f"Messages per CPU-second, best of {REPEATS}: rabbitsim {ours:,.0f}")
    for name, rate in zip(PEERS, others, strict=True):
        print(f"{name:36}{rate:10,}   rabbitsim's ratio {ours / rate:.2f}")
    print()

    print(f"{'case':36}{'us at 100,000':>16}{'us at 1,000,000':>18}{'bytes a message':>18}")
    for name in CASES:
        small, large = apart(one_case, name, 100_000), apart(one_case, name, MILLION)
        print(f"{name:36}{small['us']:16.1f}{large['us']:18.1f}{large['bytes']:18.0f}", flush=True)

    print()
    small, large = apart(one_broker, 2_000), apart(one_broker, 10_000)
    for name in small:
        print(f"Broker, {name}: {small[name]:.2f} s for 2,000, {large[name]:.2f} s for 10,000")
    run = ["-m", "rabbitsim", "run", "worker"]
    for arguments in ([*run, "--json"], run, ["-c", ONE_PLOT]):
        seconds = sorted(command_seconds(*arguments) for _ in range(REPEATS))[REPEATS // 2]
        print(f"python {' '.join(arguments)}: {seconds:.2f} s, median of {REPEATS}")
    plot = apart(one_plot)
    sizes = ", ".join(f"{name} {plot[name] / 1000:.0f} kB" for name in ("throughput.png", "report.html"))
    print(f"Summary and pictures of a million messages: {plot['seconds']:.1f} s; {sizes}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
    else:
        main()
