"""An educational simulator and visualizer of RabbitMQ."""

from rabbitsim.api.blocking import NackError, UnroutableError
from rabbitsim.api.broker import Broker
from rabbitsim.api.compare import Comparison, compare
from rabbitsim.api.diagram import diagram, export, route
from rabbitsim.api.result import Result
from rabbitsim.api.run import run
from rabbitsim.broker.errors import AmqpError, BrokerError
from rabbitsim.broker.message import BasicProperties
from rabbitsim.errors import InputError

__all__ = [
    "AmqpError",
    "BasicProperties",
    "Broker",
    "BrokerError",
    "Comparison",
    "InputError",
    "NackError",
    "Result",
    "UnroutableError",
    "compare",
    "diagram",
    "export",
    "route",
    "run",
]
