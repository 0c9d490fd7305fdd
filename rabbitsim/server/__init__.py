"""An AMQP 0-9-1 port in front of the broker. The rules of routing and queueing are in the broker, not here.

A frame passes through `session` (the socket), `wire` and `content` (bytes to values) and `calls` (to the broker).
"""
