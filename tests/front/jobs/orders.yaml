duration: 40s
resources:
  db: {size: 10}
queues:
  orders: {type: quorum}
publishers:
  shop:
    routing_key: orders
    rate: {steps: {0s: 10/s, 5s: 100/s, 15s: 10/s}}
    persistent: true
consumers:
  pod: {queue: orders, replicas: 2, concurrency: 4, prefetch: 4, work: 200ms, uses: db}
