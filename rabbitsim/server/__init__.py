"""An AMQP 0-9-1 port in front of the broker. It holds no rule of routing or queueing.

A frame passes through `session` (the socket), `wire` and `content` (bytes to values) and `calls` (to the broker).
"""
