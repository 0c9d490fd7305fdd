# A requeued message goes back to the front. Try: --set queues.tasks.type=quorum, which has a delivery limit.
# With on_failure: requeue, which is a nack, RabbitMQ 4.3 does not count the attempts and the limit never comes.
name: poison
description: One message always fails and is always requeued. With prefetch 1, nothing behind it is ever delivered.
duration: 10s

queues:
  tasks: {}

publishers:
  producer: {routing_key: tasks, rate: 20/s}
  buggy: {routing_key: tasks, start: 3s, count: 1, poison: 100%}

consumers:
  worker: {queue: tasks, prefetch: 1, work: 20ms, on_failure: reject-and-requeue}
