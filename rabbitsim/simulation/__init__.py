"""Publishers, consumers, their links to the broker, its CPU and the faults, on SimPy."""

from rabbitsim.simulation.run import Progress, simulate
from rabbitsim.simulation.setup import outline

__all__ = ["Progress", "outline", "simulate"]
