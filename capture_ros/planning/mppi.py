"""The MPPI update: weighted means of the samples, and the choice among those means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.planning.exposure import CLEAR, TOUCHING, UNBOUNDED, exposure
from capture_ros.planning.objective import Evaluation, Objective

_TEMPERATURES = (1.0, 0.25, 4.0)  # multiples of the settings' temperature


class Choice(NamedTuple):
    """The index of the `best` of some `candidates`, and if its calibrated regions are clear."""

    candidates: Evaluation
    best: int
    safe: bool


@dataclass(eq=False)
class Update:
    """One iteration of MPPI.

    Attributes:
        objective: Scores the means.
        samples: The sampled rollouts, already scored.
        temperature: A sample that costs this much more counts 1/e as much.
        calibrated_steps: How many of the first steps have calibrated regions.
        rng: For the noise in the means' rollouts.
    """

    objective: Objective
    samples: Evaluation
    temperature: float
    calibrated_steps: int
    rng: np.random.Generator

    def cheapest(self, may_touch: bool) -> Choice | None:
        """The plan by cost alone, or None if its own regions will not do. They mostly will.

        If they `may_touch` a hazard, the calibrated ones need only be bounded. Otherwise all must
        be clear, to the horizon. With no hazards, any will do.
        """
        rollouts, _, totals = self.samples
        weights, any_clear = _mppi_weights(totals, rollouts.clear, self.temperature)
        if not any_clear:
            return None
        rollouts, _, totals = means = self._evaluate_means(weights)
        best = int(np.lexsort((totals, ~rollouts.clear))[0])
        if not (rollouts.clear[best] and totals[best] < np.inf):
            return None
        steps = self.calibrated_steps if may_touch else len(rollouts.controls)
        marks = exposure(rollouts, steps)[:, best].tolist()
        if rollouts.hazards and max(marks) > (TOUCHING if may_touch else CLEAR):
            return None
        return Choice(means, best, not any(marks[: self.calibrated_steps]))

    def least_exposed(self) -> Choice | None:
        """The plan from the samples whose regions touch a hazard least; None if none will do."""
        ranks, _ = self._ranks(self.samples)
        if ranks.min() == np.inf:
            return None
        kept = ranks == ranks.min()
        totals = np.where(kept, self.samples.totals, np.inf)
        weights, _ = _mppi_weights(totals, kept, self.temperature)
        means = self._evaluate_means(weights)
        ranks, safe = self._ranks(means)
        best = int(np.lexsort((means.totals, ranks))[0])
        return Choice(means, best, bool(safe[best])) if ranks[best] < np.inf else None

    def _ranks(self, evaluation: Evaluation) -> tuple[Array, Array]:
        """Each rollout's rank (n,), lower for fewer regions that are not clear; and if it is safe.

        One calibrated region outweighs all the later ones. The rank is infinite for a rollout that
        is neither safe, nor bounded and on its way out of danger.
        """
        rollouts, _, totals = evaluation
        marks = exposure(rollouts, len(rollouts.controls))
        calibrated, later = np.split(marks, [self.calibrated_steps])
        touches = (calibrated != CLEAR).sum(axis=0)
        safe = touches == 0
        escapes = (marks[-1] == CLEAR) & (calibrated != UNBOUNDED).all(axis=0)
        usable = rollouts.clear & (totals < np.inf) & (safe | escapes)
        ranks = len(marks) * touches + (later != CLEAR).sum(axis=0)
        return np.where(usable, ranks, np.inf), safe

    def _evaluate_means(self, weights: Array) -> Evaluation:
        """Roll out the weighted means, and last the best sample, at a handicap of one temperature.

        The mean of two good plans may cross a hazard, so the means are scored like any sample.
        """
        controls = np.einsum("tmn,kn->tmk", self.samples.rollouts.controls, weights, order="C")
        means = self.objective.evaluate(controls, self.rng)
        means.totals[-1] += self.temperature
        return means


@kernel
def _mppi_weights(totals: Array, clear: Array, temperature: float) -> tuple[Array, bool]:
    """Each sample's weight (4, n), and whether any sample is `clear` and of finite cost.

    There is a row of softmin weights for each temperature. The last picks the best clear sample.
    """
    weights = np.zeros((len(_TEMPERATURES) + 1, len(totals)), np.float32)
    best = -1
    lowest = np.inf
    for i in range(len(totals)):
        if np.isfinite(totals[i]):
            lowest = min(lowest, totals[i])
            if clear[i] and (best < 0 or totals[i] < totals[best]):
                best = i
    for row, multiple in enumerate(_TEMPERATURES):
        for i in range(len(totals)):
            excess = (totals[i] - lowest) / (multiple * temperature)
            if 0 <= excess < 20:
                weights[row, i] = np.exp(np.float32(-excess))
        weights[row] /= weights[row].sum()
    weights[-1, best] = 1
    return weights, best >= 0
