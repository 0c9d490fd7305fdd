# The default exchange routes by queue name. The queue holds messages while the consumer is away.
name: simple
description: One publisher, one queue, one consumer. The consumer starts late, and catches up.
duration: 20s

queues:
  hello: {}

publishers:
  sender: {routing_key: hello, rate: 20/s}

consumers:
  receiver: {queue: hello, start: 5s, work: 25ms, prefetch: 5}
