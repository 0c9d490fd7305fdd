# Only a persistent message in a durable queue survives. Only a confirm tells the publisher that it got there.
name: restart
description: The broker restarts under a careful and a careless publisher. One has duplicates, and the other losses.
duration: 20s
rtt: 40ms

queues:
  payments: {durable: true}
  clicks: {durable: true}

publishers:
  careful: {routing_key: payments, rate: 50/s, stop: 12s, persistent: true, confirm: 10, resend: true}
  careless: {routing_key: clicks, rate: 50/s, stop: 12s}

consumers:
  payer: {queue: payments, prefetch: 10, work: 25ms}
  counter: {queue: clicks, prefetch: 10, work: 25ms}

events:
  - {at: 6.01s, restart: broker, downtime: 2s}
