"""Values that every part of the package shares: a topology, RabbitMQ's settings, the trace and a message's life."""
