"""`rabbitsim.Broker`: the broker called directly, the way pika's BlockingConnection calls a real one.

Time stands still until `advance`. Callbacks run as soon as the call that caused them has finished.
"""

from rabbitsim.blocking.broker import Broker
from rabbitsim.blocking.client import NackError, UnroutableError

__all__ = ["Broker", "NackError", "UnroutableError"]
