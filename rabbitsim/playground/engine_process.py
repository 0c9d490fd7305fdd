"""Runs an engine in a separate process. It reads one request per line, and prints one reply per line."""

import signal
import sys

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl-C, and then stops this process
    from rabbitsim.render.diagram import font_metrics, graphviz

    graphviz.graphviz("digraph {}")
    font_metrics.advance("a", False)
    from rabbitsim.playground.engine import Playground

    playground = Playground(lambda reply: print(reply, flush=True))
    for line in sys.stdin.buffer:
        playground.receive(line.decode())
