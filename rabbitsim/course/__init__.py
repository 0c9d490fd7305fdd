"""What the lessons need besides the simulator: `check` for exercises, and `sliders`."""

from rabbitsim.course.checking import check
from rabbitsim.course.widgets import sliders

__all__ = ["check", "sliders"]
