# Each task goes to one worker. Two workers can do 80 tasks a second, and 100 arrive.
name: worker
description: Workers share one queue. Two cannot keep up, until a third joins and the backlog drains.
duration: 30s

queues:
  task_queue: {durable: true}

publishers:
  producer: {routing_key: task_queue, rate: 100/s, persistent: true}

consumers:
  worker: {queue: task_queue, replicas: 2, prefetch: 1, work: {exponential: 24ms}}
  helper: {queue: task_queue, start: 10s, prefetch: 1, work: {exponential: 14ms}}
