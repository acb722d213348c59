"""The ways to treat uncertainty. Each is a calibration and a cost term for the same planner."""

from collections.abc import Callable
from dataclasses import dataclass

from capture_ros.errors import InputError
from capture_ros.planning.problem import CostTerm
from capture_ros.planning.risk import GradedRisk, HitRisk, MarginRisk
from capture_ros.planning.settings import PlannerSettings
from capture_ros.regions.calibration import Calibration, Grouping


@dataclass(frozen=True)
class Method:
    """How to calibrate (`steps` of None: as the task says), and how to charge for hazards.

    A baseline's thresholds stay as they were fitted, whatever happens.
    """

    grouping: Grouping
    steps: int | None
    risk: Callable[[Calibration, PlannerSettings], CostTerm]
    adapts: bool = False


METHODS = {
    "capture": Method("local", None, GradedRisk, adapts=True),
    "one-step": Method("local", 1, HitRisk),
    "global": Method("global", None, GradedRisk),
    "uncalibrated": Method("uncalibrated", None, GradedRisk),
    "margin": Method("local", None, MarginRisk),
}


def method_named(name: str) -> Method:
    """Look a method up."""
    if name not in METHODS:
        raise InputError(f"method: '{name}' is not one of {', '.join(METHODS)}")
    return METHODS[name]
