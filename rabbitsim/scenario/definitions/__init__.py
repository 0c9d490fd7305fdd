"""Definitions files, as RabbitMQ exports and imports them."""
