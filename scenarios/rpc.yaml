# A client names its own queue in reply_to, and waits for each answer before it asks again.
name: rpc
description: Requests and replies. One client leaves the server idle half the time, and a second fills the gaps.
duration: 10s
rtt: 10ms

queues:
  rpc_queue: {}

publishers:
  client: {routing_key: rpc_queue, rpc: queue-per-client}
  late-client: {routing_key: rpc_queue, rpc: queue-per-client, start: 5s}

consumers:
  server: {queue: rpc_queue, prefetch: 2, work: 20ms}
