"""What one RabbitMQ 4.0 node does. Methods take no time and do no I/O; SimPy is only the clock.

To follow a message, read `channel` (publish), `routing`, `classic`, `consumers`, then `channel` again (ack).
"""
