import rabbitsim

FREE = {"costs": dict.fromkeys(("connection", "channel", "queue", "message", "turnaround", "quorum", "disk"), 0)}


def scenario(publisher=None, consumer=None, queue=None, **top):
    """One queue `q`, with a publisher `p` and a consumer `c` if they are given."""
    built = {**top, "queues": {"q": queue or {}, **top.get("queues", {})}}
    if publisher is not None:
        built["publishers"] = {"p": {"routing_key": "q", **publisher}, **top.get("publishers", {})}
    if consumer is not None:
        built["consumers"] = {"c": {"queue": "q", **consumer}, **top.get("consumers", {})}
    return built


def run(*args, **kwargs):
    return rabbitsim.run(scenario(*args, **kwargs))


def summary(*args, **kwargs):
    return run(*args, **kwargs).summary


def times(result, event):
    return [row["time_s"] for row in result.events() if row["event"] == event]
