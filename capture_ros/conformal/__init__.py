"""Split conformal prediction on bare scores and group labels."""

from capture_ros.conformal.alarm import Reference
from capture_ros.conformal.binomial import Proportion
from capture_ros.conformal.certifying import RateTest
from capture_ros.conformal.dependence import INDEPENDENT, Dependence
from capture_ros.conformal.groups import GroupedScores
from capture_ros.conformal.monitor import CoverageStatus, Monitor
from capture_ros.conformal.ranks import conformal_rank, scores_needed

__all__ = [
    "INDEPENDENT",
    "CoverageStatus",
    "Dependence",
    "GroupedScores",
    "Monitor",
    "Proportion",
    "RateTest",
    "Reference",
    "conformal_rank",
    "scores_needed",
]
