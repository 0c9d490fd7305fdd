"""What the user asked for: scenario files and definitions exports, read into checked values."""

from rabbitsim.scenario.loading import ScenarioInput, bundled_names, load
from rabbitsim.scenario.schema import Scenario

__all__ = ["Scenario", "ScenarioInput", "bundled_names", "load"]
