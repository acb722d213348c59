"""MPPI that plans with calibrated regions."""

from capture_ros.planning.controls import Controls, RateTargets
from capture_ros.planning.discs import Discs
from capture_ros.planning.planner import Plan, Planner
from capture_ros.planning.problem import CostTerm, Encounter, Hazard, Problem, Rollouts
from capture_ros.planning.risk import GradedRisk, HitRisk, MarginRisk, RiskTerm
from capture_ros.planning.settings import PlannerSettings

__all__ = [
    "Controls",
    "CostTerm",
    "Discs",
    "Encounter",
    "GradedRisk",
    "Hazard",
    "HitRisk",
    "MarginRisk",
    "Plan",
    "Planner",
    "PlannerSettings",
    "Problem",
    "RateTargets",
    "RiskTerm",
    "Rollouts",
]
