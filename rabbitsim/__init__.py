"""An educational simulator and visualizer of RabbitMQ."""

from rabbitsim.api import run
from rabbitsim.blocking import Broker, NackError, UnroutableError
from rabbitsim.broker.errors import AmqpError, BrokerError
from rabbitsim.broker.message import BasicProperties
from rabbitsim.comparison import Comparison, compare
from rabbitsim.errors import InputError
from rabbitsim.result import Result
from rabbitsim.topologies import diagram, export, route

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
