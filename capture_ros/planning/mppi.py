"""The MPPI update: weighted means of the samples, and the choice among those means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning.exposure import CLEAR, TOUCHING, UNBOUNDED, exposure
from capture_ros.planning.objective import Evaluation, Objective
from capture_ros.planning.weights import cheapest_clear, weighted_means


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
        temperature: A sample that costs this much more counts 1/e as much; 0 to choose it.
        calibrated_steps: How many of the first steps have calibrated regions.
        rng: For the noise in the means' rollouts.
    """

    objective: Objective
    samples: Evaluation
    temperature: float
    calibrated_steps: int
    rng: np.random.Generator

    def choose(self, may_touch: bool) -> Choice | None:
        """The plan, or None if no rollout will do. Its regions `may_touch` a hazard, or not."""
        return self._cheapest(may_touch) or self._least_exposed()

    def _cheapest(self, may_touch: bool) -> Choice | None:
        """The plan by cost alone, or None if its own regions will not do. They mostly will.

        If they `may_touch` a hazard, the calibrated ones need only be bounded. Otherwise all must
        be clear, to the horizon. With no hazards, any will do.
        """
        means = self._evaluate_means(self.samples.totals, self.samples.rollouts.clear)
        best = cheapest_clear(means.totals, means.rollouts.clear) if means else -1
        if means is None or best < 0:
            return None
        rollouts = means.rollouts
        must_clear = rollouts.hazards and not may_touch
        steps = len(rollouts.controls) if must_clear else self.calibrated_steps
        marks = exposure(rollouts, steps)[:, best].tolist()
        if rollouts.hazards and max(marks) > (TOUCHING if may_touch else CLEAR):
            return None
        return Choice(means, best, not any(marks[: self.calibrated_steps]))

    def _least_exposed(self) -> Choice | None:
        """The plan from the samples whose regions touch a hazard least; None if none will do."""
        ranks, _ = self._ranks(self.samples)
        if ranks.min() == np.inf:
            return None
        kept = ranks == ranks.min()
        means = self._evaluate_means(np.where(kept, self.samples.totals, np.inf), kept)
        assert means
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

    def _evaluate_means(self, totals: Array, clear: Array) -> Evaluation | None:
        """Roll out the weighted means, and last the best sample, at a handicap of one temperature.

        The mean of two good plans may cross a hazard, so the means are scored like any sample.
        There are none unless a sample is `clear`, and has a finite one of the `totals`.
        """
        sampled = self.samples.rollouts.controls
        controls, temperature = weighted_means(sampled, totals, clear, self.temperature)
        if not controls.size:
            return None
        means = self.objective.evaluate(controls, self.rng)
        means.totals[-1] += temperature
        return means
