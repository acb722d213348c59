"""MPPI that plans with calibrated regions."""

from capture_ros.planning.controls import Controls, RateTargets
from capture_ros.planning.discs import Discs
from capture_ros.planning.planner import Plan, Planner
from capture_ros.planning.problem import CostTerm, Encounter, Hazard, Problem, Rollouts
from capture_ros.planning.risk import GradedRisk, HitRisk, MarginRisk, RiskTerm
from capture_ros.planning.settings import PlannerSettings
from capture_ros.planning.terms import (
    EffortCost,
    GoalCost,
    LimitsCost,
    ObstacleCost,
    PathCost,
    SmoothnessCost,
)

__all__ = [
    "Controls",
    "CostTerm",
    "Discs",
    "EffortCost",
    "Encounter",
    "GoalCost",
    "GradedRisk",
    "Hazard",
    "HitRisk",
    "LimitsCost",
    "MarginRisk",
    "ObstacleCost",
    "PathCost",
    "Plan",
    "Planner",
    "PlannerSettings",
    "Problem",
    "RateTargets",
    "RiskTerm",
    "Rollouts",
    "SmoothnessCost",
]
