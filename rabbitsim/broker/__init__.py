"""What one RabbitMQ node does, and nothing else. Its methods take no time and do no I/O.

How it works
------------
A client opens a `connection` to the `node`, and on it a `channel`. Every AMQP method is a method of `Channel`. The
exchanges, queues and bindings that it declares belong to the node's `vhost`, and `policies` add to their settings.

`Channel.basic_publish` checks a message (`publishing`) and asks the `router` which queues it reaches. An exchange
stores nothing: it is a list of bindings, and its type in `exchanges/` says which of them match. Each queue that is
reached gets its own copy.

A queue (`queues/`) pushes. Whenever it has a ready message and a `consumer` has room under its prefetch limit, it
delivers the message to the one whose turn it is. The channel then holds the delivery as `unacked`, under a delivery
tag. `Channel.basic_ack` ends its life and makes room for the next. A nack, a closed channel or the ack `timeout` sends
it back to the queue. A message that is rejected, expires or is pushed out becomes a `dead_letter` and is routed again.

The broker never calls a client. It raises a refusal (`errors`) to the caller, puts what it sends unasked (`events`)
into the connection's outbox, and writes all that happens to the trace.
"""
