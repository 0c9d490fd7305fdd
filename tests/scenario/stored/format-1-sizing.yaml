# Every key that release 0.2.0 added to format 1. Never edit this file, or the samples beside it.
duration: 20s
broker: {version: "4.3"}
bandwidth: 100Mbit/s
resources:
  db: {size: 3}
exchanges:
  shards: {type: x-consistent-hash}
  halves: {type: x-modulus-hash}
queues:
  orders: {type: quorum}
  refunds: {}
  mails: {backlog: 20}
  audit: {}
  wait: {arguments: {x-message-ttl: 100, x-dead-letter-exchange: "", x-dead-letter-routing-key: orders}}
bindings:
  - {exchange: shards, queue: orders, key: "1"}
  - {exchange: shards, queue: refunds, key: "1"}
  - {exchange: halves, queue: audit}
publishers:
  shop:
    exchange: shards
    routing_key_template: "order.{id}"
    ids: 10
    rate: {steps: {0s: 10/s, 5s: 30/s, 10s: 0/s}}
    bandwidth: 1MB/s
  mailer: {routing_key: mails, rate: {ramp: {0s: 0/s, 10s: 10/s}}, stop: 10s, grace: 1s}
  auditor: {exchange: halves, count: 5, bandwidth: unlimited}
consumers:
  pod:
    queue: [orders, refunds]
    replicas: 2
    prefetch: 5
    work: {percentiles: {min: 1ms, p50: 10ms, p95: 30ms, p99.9: 90ms, max: 1s}}
    uses: db
    fail: 10%
    on_failure: {republish: [wait, wait]}
    grace: 5s
  sender:
    queue: mails
    prefetch: 1
    work: {by_publisher: {mailer: {mix: {10ms: 99, 1s: 1}}, default: {samples: {file: format-1-sizing.csv, column: took, unit: ms}}}}
    heartbeat: 10s
    blocking: true
    on_failure: reject-and-requeue
    autoscale: {min: 1, max: 3, per_replica: 5, count: all, every: 1s, startup: 100ms, cooldown: 3s}
  careless: {queue: audit, fail: 100%, on_failure: ignore}
events:
  - {at: 2s, stop: pod-1}
  - {at: 3s, start: pod-1}
  - {at: 4s, redeploy: pod, startup: 1s}
  - {at: 7s, slow: db, factor: 5, duration: 2s}
