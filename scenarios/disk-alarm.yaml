# During an alarm the broker stops reading from publishers. It refuses nothing, and loses nothing.
name: disk-alarm
description: A disk alarm blocks two publishers. One waits for its confirm, and the other notices nothing.
duration: 15s

queues:
  orders: {}
  metrics: {}

publishers:
  confirming: {routing_key: orders, rate: 30/s, confirm: each}
  unaware: {routing_key: metrics, rate: 50/s}

consumers:
  biller: {queue: orders, prefetch: 10, work: 10ms}
  grapher: {queue: metrics, prefetch: 10, work: 8ms}

events:
  - {at: 4s, alarm: disk, duration: 4s}
