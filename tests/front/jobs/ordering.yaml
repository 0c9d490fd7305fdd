queues:
  events: {arguments: {x-single-active-consumer: true}}
publishers:
  accounts: {routing_key: events, rate: 60/s, count: 600, ids: 2, arrivals: poisson}
consumers:
  ledger: {queue: events, replicas: 2, prefetch: 10, work: 10ms, fail: 5%}
