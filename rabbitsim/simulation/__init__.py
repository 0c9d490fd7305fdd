"""Publishers, consumers, their links to the broker, its CPU and the faults, on SimPy."""

from rabbitsim.simulation.run import Progress, simulate

__all__ = ["Progress", "simulate"]
