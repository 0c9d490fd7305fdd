"""An educational simulator and visualizer of RabbitMQ."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `as` tells a type checker that the name is public
    from rabbitsim.api.blocking.errors import NackError as NackError
    from rabbitsim.api.blocking.errors import UnroutableError as UnroutableError
    from rabbitsim.api.broker import Broker as Broker
    from rabbitsim.api.compare import Comparison as Comparison
    from rabbitsim.api.compare import compare as compare
    from rabbitsim.api.diagram import diagram as diagram
    from rabbitsim.api.diagram import export as export
    from rabbitsim.api.diagram import route as route
    from rabbitsim.api.docs import docs as docs
    from rabbitsim.api.import_broker import Imported as Imported
    from rabbitsim.api.import_broker import import_broker as import_broker
    from rabbitsim.api.result import Result as Result
    from rabbitsim.api.run import run as run
    from rabbitsim.api.tune import Tuning as Tuning
    from rabbitsim.api.tune import tune as tune
    from rabbitsim.api.verify import Verification as Verification
    from rabbitsim.api.verify import verify as verify
    from rabbitsim.broker.errors import AmqpError as AmqpError
    from rabbitsim.broker.errors import BrokerError as BrokerError
    from rabbitsim.errors import InputError as InputError
    from rabbitsim.model.finding import Finding as Finding
    from rabbitsim.model.message import BasicProperties as BasicProperties

# A name is imported when it is first used. Importing all takes long enough for a Ctrl-C to land in it, before the
# command line could catch that.
_MODULES = {
    "api.blocking.errors": ("NackError", "UnroutableError"),
    "api.broker": ("Broker",),
    "api.compare": ("Comparison", "compare"),
    "api.diagram": ("diagram", "export", "route"),
    "api.docs": ("docs",),
    "api.import_broker": ("Imported", "import_broker"),
    "api.result": ("Result",),
    "api.run": ("run",),
    "api.tune": ("Tuning", "tune"),
    "api.verify": ("Verification", "verify"),
    "broker.errors": ("AmqpError", "BrokerError"),
    "model.message": ("BasicProperties",),
    "errors": ("InputError",),
    "model.finding": ("Finding",),
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for granted
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"rabbitsim.{module}"), name)
        raise AttributeError(f"module 'rabbitsim' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
