"""All that a log teaches of a base's stops, and how fast that lets it go."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.files.archive import require_shapes
from capture_ros.regions.spec import RegionSpec
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.widths import TERMS

ALPHA = 0.01  # the share of stops that may leave their tube, by default
MAX_STEPS = 1000
NEAR = 0.85  # of a speed or an action, from which a logged one speaks for it
WATCHED_SECONDS = 0.5  # of the windows that are scored as the robot drives


def watched_steps(period: float) -> int:
    """How many steps of a `period` the windows have that are scored as the robot drives."""
    return math.ceil(round(WATCHED_SECONDS / period, 6))


class Reach(NamedTuple):
    """What a calibration supports at one miscoverage rate.

    Attributes:
        speed: The top speed in m/s; 0 if the log is too short for any.
        thresholds: (L,). For each level of speed that is supported, from the slowest.
        reason: Why the speed is under the log's own top speed; empty if it is not.
    """

    speed: float
    thresholds: Array
    reason: str


@dataclass(frozen=True, eq=False)
class StopCalibration:
    """A base's model, and the scores of its tubes at L levels of speed.

    A level's tubes last as long as a stop from its speed does. Its scores are those of the log's
    windows of that length that reach half of that speed.

    Attributes:
        model: The parameters that `base.py` names.
        steering: How the base steers, as `base.py` numbers the ways.
        gauges: (3, s). The velocity, from the s states outside the pose.
        needs_poses: Whether those say little of the speed, so that it takes two poses to know it.
        weights: (3, TERMS). A half-width is this sum of `width_terms`, times a threshold.
        speeds: (L,). Each level's top speed.
        steps: (L,). The length of its tubes.
        scores: Each level's; and last those of the windows of `watched_steps`.
        inflation: (L + 1,). How many of each group's windows are worth one independent one.
            Windows that do not overlap count as independent.
        logged_speeds: The speed at the start of each calibration window, in rising order.
        stop: (m,). The action that stops the base.
        bounds: (2, m). The least and the most of each action that the log speaks for, less that.
    """

    model: Array
    steering: int
    gauges: Array
    needs_poses: bool
    weights: Array
    speeds: Array
    steps: Array
    scores: GroupedScores
    inflation: Array
    logged_speeds: Array
    stop: Array
    bounds: Array

    @property
    def gains(self) -> Array:
        """The forward, sideways and turn velocity (3, m) that a unit of each action asks for."""
        return self.model[base.GAINS :].reshape(3, -1).astype(float)

    def reach(self, alpha: float) -> Reach:
        """How fast the base may go, if at most a share `alpha` of its stops are to leave the tube.

        A level needs 1 / `alpha` independent windows. A speed needs as many that start near it.
        """
        needed = scores_needed(alpha)
        worth = (np.diff(self.scores.offsets) / self.inflation)[:-1]
        thresholds = np.full(len(worth), np.inf)
        for level in np.flatnonzero(worth >= needed).tolist():
            scores = self.scores.of(level)
            share = (1 - alpha) * (1 + 1 / worth[level])  # the conformal rank, among so many
            thresholds[level] = scores[min(math.ceil(share * len(scores)), len(scores)) - 1]
        levels = int(np.cumprod(np.isfinite(thresholds)).sum())
        if not levels:
            longer = "longer"
            if worth[0]:
                longer = f"at least {math.ceil(10 * needed / worth[0]) / 10:g} times as long"
            return Reach(
                0.0,
                thresholds[:0],
                f"the log is worth {worth[0]:.0f} independent stops, and alpha = {alpha:g} needs "
                f"{needed}; log {longer}, or raise alpha",
            )
        shown = self.logged_speeds[-min(needed, len(self.logged_speeds))] / NEAR
        speed = float(min(self.speeds[levels - 1], shown))
        top = self.logged_speeds[int(0.995 * len(self.logged_speeds))]
        reason = (
            f"the log has too little driving at over {speed:.2g} m/s for alpha = {alpha:g}, "
            f"though it reaches {top:.2g} m/s; log more at speed, or raise alpha"
        )
        return Reach(speed, np.maximum.accumulate(thresholds[:levels]), reason * bool(speed < top))

    def arrays(self) -> dict[str, Array]:
        """All of it, for `read`."""
        return {name: np.asarray(value) for name, value in (vars(self) | vars(self.scores)).items()}

    @classmethod
    def read(cls, arrays: Mapping[str, Array], spec: RegionSpec) -> "StopCalibration":
        """From a fitted file's `arrays`, for a task with this `spec`.

        Raises:
            ValueError: They do not agree.
        """
        levels = len(arrays["speeds"])
        actions = len(spec.action)
        others = len(spec.state) - len(spec.pose)
        require_shapes(arrays, np.float32, model=(base.GAINS + 3 * actions,), weights=(3, TERMS))
        require_shapes(arrays, np.int64, steps=(levels,), steering=())
        require_shapes(arrays, gauges=(3, others), speeds=(levels,), inflation=(levels + 1,))
        require_shapes(arrays, logged_speeds=(None,), stop=(actions,), bounds=(2, actions))
        model, steps, weights = arrays["model"], arrays["steps"], arrays["weights"]
        positive = [model[base.TOP : base.PIVOT], steps, weights[:, 0], arrays["inflation"]]
        in_range = steps.max() <= MAX_STEPS and len(arrays["logged_speeds"]) and weights.min() >= 0
        if not (in_range and (np.concatenate(positive) > 0).all()):
            raise ValueError("its stops are out of range")
        values = {name: arrays[name] for name in cls.__annotations__} | {
            "steering": int(arrays["steering"]),
            "needs_poses": bool(arrays["needs_poses"]),
            "scores": GroupedScores.read(arrays, levels + 1),
        }
        return cls(**values)  # type: ignore[arg-type]
