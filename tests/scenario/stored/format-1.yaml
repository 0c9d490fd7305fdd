# Every key of format 1. Never edit this file: it stands for what users have stored.
name: Every key
description: A scenario that uses the whole format.
duration: 6s
warmup: 1s
seed: 7
rtt: 2ms
definitions: format-1.json
vhost: shop
max_events: 1000000
broker:
  cores: 4
  consumer_timeout: 10m
  costs: {connection: 1ms, channel: 260us, queue: 4ms, message: 30us, topic: 6us, headers: 1us, confirm: 9us,
          persistence: 5us, turnaround: 100us, quorum: 300us, disk: 1ms}

exchanges:
  orders: {type: topic, durable: true, auto_delete: false, internal: false, arguments: {alternate-exchange: failed}}
  failed: {type: fanout}
  archive: {type: headers}
queues:
  billing: {type: quorum, arguments: {x-dead-letter-exchange: failed}}
  audit: {durable: true, auto_delete: false, backlog: 50}
  rpc_queue: {}
  parked: {}
  suppliers: {backlog: 20}
  products: {backlog: 20}
bindings:
  - {exchange: orders, queue: billing, key: "order.*.paid"}
  - {exchange: orders, to_exchange: archive, key: "#"}
  - {exchange: archive, queue: audit, arguments: {x-match: all, version: 2}}
policies:
  cap: {pattern: ^audit$, definition: {max-length: 1000}, apply_to: queues, priority: 1, operator: false}

publishers:
  shop:
    exchange: orders
    routing_key: [order.eu.paid, order.us.created]
    rate: 20/s
    arrivals: poisson
    count: 30
    replicas: 2
    start: 0s
    stop: 5s
    rtt: 4ms
    reconnect: 500ms
    persistent: true
    headers: {version: 2}
    size: 1KiB
    priority: 5
    expiration: 1m
    mandatory: true
    confirm: each
    resend: true
    lifecycle: channel-per-message
    proxy: {rtt: 0.1ms}
    poison: 1%
    ids: 20
  client: {routing_key: {rpc_queue: 1}, rpc: queue-per-client, timeout: 5s, count: 10, reconnect: never}

consumers:
  biller:
    queue: billing
    replicas: 3
    prefetch: 10
    concurrency: 2
    work: {lognormal: {mean: 20ms, sd: 10ms}}
    auto_ack: false
    ack_every: 2
    fail: 2%
    on_failure: requeue
    give_up: {attempts: 5, max_age: 1m, exchange: "", routing_key: parked}
    forward: {exchange: "", routing_key: imported}
    memory_limit: 64MiB
    reconnect: 1s
    start: 0s
  server: {queue: rpc_queue, work: [1ms, 2ms], exclusive: true, arguments: {x-priority: 1}}
  logger: {subscribe: {exchange: orders, keys: ["order.#"], arguments: {}}, work: {uniform: [1ms, 2ms]}}
  suppliers: {queue: suppliers, provides: supplier, work: {exponential: 1ms}}
  products: {queue: products, needs: [supplier], inbox: {write: 2ms, poll: 1s}}

events:
  - {at: 1s, crash: biller-1}
  - {at: 1.5s, start: biller-1}
  - {at: 3s, restart: broker, downtime: 500ms}
  - {at: 5s, alarm: disk, duration: 200ms}
