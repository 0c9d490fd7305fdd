duration: 5s
rtt: 10ms
queues:
  jobs: {}
publishers:
  php: {routing_key: jobs, replicas: 4, rate: 30/s, lifecycle: connection-per-message, proxy: {rtt: 0.1ms}}
consumers:
  worker: {queue: jobs, prefetch: 20, work: 2ms}
