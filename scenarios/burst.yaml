# Twelve handlers do 150 orders a second. Try: rabbitsim compare burst --vary consumers.pod.replicas=3,6,9,12
name: burst
description: Ten times the usual orders arrive for half a minute. The backlog takes longer to drain than to build.
duration: 180s

queues:
  orders: {type: quorum, arguments: {x-dead-letter-exchange: "", x-dead-letter-routing-key: parked}}
  parked: {}  # for a message that keeps failing, which a quorum queue would otherwise drop

publishers:
  shop:
    routing_key: orders
    rate: {steps: {0s: 30/s, 60s: 300/s, 90s: 30/s}}
    arrivals: poisson
    persistent: true

consumers:
  pod: {queue: orders, replicas: 3, concurrency: 4, prefetch: 10, work: {percentiles: {p50: 45ms, p99: 550ms}}}
