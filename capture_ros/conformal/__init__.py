"""Split conformal prediction on bare scores and group labels."""

from capture_ros.conformal.binomial import Proportion
from capture_ros.conformal.groups import GroupedScores
from capture_ros.conformal.monitor import Monitor, Standing
from capture_ros.conformal.ranks import conformal_rank, scores_needed

__all__ = ["GroupedScores", "Monitor", "Proportion", "Standing", "conformal_rank", "scores_needed"]
