"""A run on SimPy: the clients' links to the broker, the broker's CPU, the autoscaler and the faults."""

from rabbitsim.simulation.run import Progress, simulate

__all__ = ["Progress", "simulate"]
