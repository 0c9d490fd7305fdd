"""The client side of `Broker`. It stands between a program and the broker, as pika's `BlockingConnection` does.

`connection` and `channel` have pika's methods. `arguments` checks each call against the AMQP types in `fields`, so the
broker never sees an invalid call. `frames` holds what a program gets back, and `errors` holds what it can catch.
"""
