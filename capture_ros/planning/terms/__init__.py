"""Ready-made cost terms, each of which is one compiled kernel. `docs/costs.md` describes them.

Shapes: T steps, n samples, d states, m actions, and k names that a term is over.
"""

from capture_ros.planning.terms.actions import EffortCost, SmoothnessCost
from capture_ros.planning.terms.obstacles import ObstacleCost
from capture_ros.planning.terms.path import PathCost
from capture_ros.planning.terms.states import GoalCost, LimitsCost

__all__ = ["EffortCost", "GoalCost", "LimitsCost", "ObstacleCost", "PathCost", "SmoothnessCost"]
