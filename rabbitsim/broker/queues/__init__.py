"""The three queue types: `classic`, `quorum` and `stream`.

`base` holds what all three types have. Classic and quorum queues forget a message once it is acked, and `fifo` holds
what those two share. `ready` decides which message leaves next, and `turns` decides which consumer gets it.
"""
