"""The three queue types: `classic`, `quorum` and `stream`.

`base` is what all three have. Classic and quorum queues forget a message once it is acked, and `fifo` is what those two
share. `ready` is the order in which messages leave, and `turns` the order in which consumers get them.
"""
