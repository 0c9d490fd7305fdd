"""A scenario's publishers and consumers, as SimPy processes.

How it works
------------
A `publisher` is one process. It waits until its next message is due, and then calls `basic_publish`.

A `consumer` puts each delivery into its `buffer`. Each of its handlers is a process that takes a delivery from the
buffer, works on it (`handler`, or the user's code in `user_handler`), and acks it. A crash is a `simpy.Interrupt`, and
a pool of database connections is a `simpy.Resource` (`resources`).

A client talks to the broker only through a `channel`, which has AMQP's method names. This package never imports the
broker. In a run the channel is a simulated network link. In the preflight and in the playground's by-hand mode, the
channel has no delay.
"""
