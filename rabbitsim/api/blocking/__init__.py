"""The client side of `Broker`: what pika's `BlockingConnection` does between a program and the broker.

`connection` and `channel` have pika's methods. Each call first passes `checking`, which refuses what AMQP's `fields`
cannot hold, so that the broker never sees it. `frames` are what a program gets back, and `errors` what it can catch.
"""
