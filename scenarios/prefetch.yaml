# A worker does at most min(1 / work, prefetch / (work + rtt)) messages a second.
# Put in your own figures:
#   rabbitsim compare prefetch --set consumers.worker.work=5ms --set rtt=30ms --set consumers.worker.replicas=4
name: prefetch
description: Workers drain a backlog across a network. With a small prefetch they wait for a round trip after each ack.
rtt: 20ms

queues:
  tasks: {backlog: 5000}

consumers:
  worker: {queue: tasks, replicas: 2, prefetch: 1, work: 5ms}
