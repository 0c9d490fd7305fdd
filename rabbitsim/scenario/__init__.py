"""Reads the user's input, scenario files and definitions exports, into validated values."""

from rabbitsim.scenario.loader import ScenarioInput, bundled_names, load
from rabbitsim.scenario.schema import Scenario

__all__ = ["Scenario", "ScenarioInput", "bundled_names", "load"]
