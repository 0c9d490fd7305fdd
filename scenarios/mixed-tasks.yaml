# Celery's default is a prefetch of 4 for each process. Try: --set consumers.worker.prefetch=2
name: mixed-tasks
description: Quick mails wait in the buffer of a worker that is busy with long videos, while other workers idle.
duration: 20m

queues:
  celery: {}

publishers:
  mail: {routing_key: celery, rate: 5/s, arrivals: poisson}
  video: {routing_key: celery, rate: 3/min, arrivals: poisson}

consumers:
  worker:
    queue: celery
    replicas: 4
    concurrency: 2
    prefetch: 8
    work: {by_publisher: {mail: 100ms, video: {exponential: 60s}}}
