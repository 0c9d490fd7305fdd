queues:
  celery: {}
publishers:
  mail: {routing_key: celery, rate: 5/s, stop: 120s}
  video: {routing_key: celery, rate: 3/min, stop: 120s}
consumers:
  worker:
    queue: celery
    replicas: 3
    prefetch: 4
    work: {by_publisher: {mail: 100ms, video: 30s}}
