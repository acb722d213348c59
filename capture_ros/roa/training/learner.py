"""Learning a model from one batch of trajectories after another."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimate, Estimator
from capture_ros.roa.flow import SAMPLES
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule, rule_loss
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.training.matching import FlowTrainer
from capture_ros.roa.training.pairs import TrainingPairs
from capture_ros.roa.training.stepping import StepTrainer
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.starts import StartSet

_TUNING_BATCHES, _TUNING_STARTS = 4, 800
_TYPICAL_STARTS = 1500
_LOOKAHEADS = (0, 16, 64)
_PLAIN_RULE = DecisionRule(0.5, 0.375, 2.0)
# Multiples of a round's training steps. The step trains again if too many starts are in doubt.
_FINAL_FLOW, _FINAL_STEP, _SURE_ENOUGH = 4, (16, 100), 0.035


class Learner:
    """Each batch is predicted before it is trained on, so validation costs no rollout.

    `steps` are the training steps of a round. Trajectories must end at their first failure.
    Between rounds, the `estimator` is the flow alone, which is quick enough to sift candidates.
    """

    def __init__(
        self,
        black_box: BlackBox,
        starts: StartSet,
        first: list[Array],
        steps: int,
        rng: np.random.Generator,
        look_ahead: bool = True,
    ) -> None:
        self._black_box, self._starts, self._steps, self._rng = black_box, starts, steps, rng
        self._manifold = Manifold.fit(starts, first)
        self._pairs = TrainingPairs.of(first, self._manifold, black_box)
        self._flow, self._step = FlowTrainer(self._manifold, rng), StepTrainer(self._manifold, rng)
        self._lookaheads = _LOOKAHEADS if look_ahead else (0,)
        self._held_out: list[tuple[list[Estimator], Array, Array]] = []
        self._train(first)

    def learn(self, paths: list[Array]) -> None:
        """Keep a batch to validate the model so far, and then train on it too."""
        fresh = TrainingPairs.of(paths, self._manifold, self._black_box)
        starts = np.array([path[0] for path in paths[:_TUNING_STARTS]])
        candidates = [self._looking_ahead(steps) for steps in self._lookaheads]
        self._held_out.append((candidates, starts, fresh.outcomes[: len(starts)]))
        self._pairs = self._pairs.joined(fresh)
        self._train(paths)

    def _train(self, paths: list[Array]) -> None:
        self._fit_flow(self._steps)
        if any(self._lookaheads):
            self._step.add(paths)
            self._step.fit(self._steps)

    def _fit_flow(self, steps: int) -> None:
        flow = self._flow.fit(self._pairs, steps, self._rng)
        endings = TerminalStates.choose(self._manifold, self._pairs.finals, self._rng)
        self.estimator = Estimator.of(flow, endings, self._black_box)

    def _looking_ahead(self, steps: int) -> Estimator:
        return replace(self.estimator, lookahead=self._step.lookahead(steps) if steps else None)

    def _validation(self, choice: int) -> tuple[Estimate, Array]:
        """What one of the lookaheads made of the latest batches, and their true outcomes."""
        batches = self._held_out[-_TUNING_BATCHES:]
        parts = [(np.empty((0, len(Label))), np.empty(0), np.empty(0))]
        parts += [(*candidates[choice](starts), truth) for candidates, starts, truth in batches]
        shares, logits, truth = map(np.concatenate, zip(*parts, strict=True))
        return Estimate(shares, logits), truth

    def finish(self) -> RoaModel:
        """Choose the lookahead on the held-out batches, train for longer, and tune the rule."""
        results = [*map(self._validation, range(len(self._lookaheads)))]
        losses = [rule_loss(_PLAIN_RULE.labels(estimate), truth) for estimate, truth in results]
        choice = int(np.argmin(losses))
        self._fit_flow(_FINAL_FLOW * self._steps)
        starts, ahead = self._starts.sample(_TYPICAL_STARTS, self._rng), self._lookaheads[choice]
        for multiple in _FINAL_STEP:
            if ahead:
                self._step.fit(multiple * self._steps)
            estimator = self._looking_ahead(ahead)
            typical = estimator(starts)
            if not ahead or (np.abs(typical.logits) < _PLAIN_RULE.doubt).mean() < _SURE_ENOUGH:
                break
        return RoaModel(
            estimator, DecisionRule.tuned(*results[choice], SAMPLES, typical), self._starts
        )
