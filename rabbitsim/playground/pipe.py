"""An engine in a process of its own, which takes a question and gives an answer on each line."""

import signal
import sys

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    from rabbitsim.render.diagram import font_metrics, graphviz

    graphviz.warm_up()
    font_metrics.advance("a", False)
    from rabbitsim.playground.engine import Playground

    playground = Playground(lambda reply: print(reply, flush=True))
    for line in sys.stdin.buffer:
        playground.receive(line.decode())
