"""Learning a model from one batch of trajectories after another."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimate, Estimator
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule, rule_loss
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.training.matching import SAMPLES, FlowTrainer
from capture_ros.roa.training.pairs import TrainingPairs
from capture_ros.roa.training.stepping import StepTrainer
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import StartSet

_VALIDATION_BATCHES = 4  # the latest ones
_VALIDATION_STARTS = 800  # of each
_TYPICAL_STARTS = 1500
_LOOKAHEAD_STEPS = (0, 16, 64)
_REFERENCE_RULE = DecisionRule(0.5, 0.375, 2.0)  # by which those are compared
# The final training, in multiples of a round's. The step's second comes if many starts are unsure.
_FINAL_FLOW_ROUNDS = 4
_FINAL_STEP_ROUNDS = (16, 100)
_MAX_UNSURE = 0.035


class Learner:
    """Trains round by round. A batch is predicted first, so validation costs no rollout.

    Every trajectory (T, d) that it is given must end at its first failure.

    Args:
        black_box: Gives the criteria. No rollout is run.
        starts: The starts that the model is for.
        first: The first batch of trajectories, which is trained on at once.
        steps: The optimiser's steps in a round.
        rng: Makes every draw.
        look_ahead: Whether to learn the closed loop's step too.

    Attributes:
        estimator: The flow so far, with no lookahead, which is quick enough to rank candidates.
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
        self._black_box = black_box
        self._starts = starts
        self._steps = steps
        self._rng = rng
        self._manifold = manifold = Manifold.fit(starts, first)
        self._pairs = TrainingPairs.of(first, manifold, black_box)
        self._flow_trainer = FlowTrainer(manifold, rng)
        self._step_trainer = StepTrainer(manifold, rng)
        self._lookahead_steps = _LOOKAHEAD_STEPS if look_ahead else (0,)
        # For each batch: the estimators before it, by their lookahead; its starts; their outcomes.
        self._held_out: list[tuple[dict[int, Estimator], Array, Array]] = []
        self._train(first)

    def learn(self, paths: list[Array]) -> None:
        """Keep a batch of `paths` to validate the model so far, and then train on it too."""
        pairs = TrainingPairs.of(paths, self._manifold, self._black_box)
        starts = np.array([path[0] for path in paths[:_VALIDATION_STARTS]])
        candidates = {steps: self._with_lookahead(steps) for steps in self._lookahead_steps}
        self._held_out.append((candidates, starts, pairs.outcomes[:_VALIDATION_STARTS]))
        self._pairs = self._pairs.joined(pairs)
        self._train(paths)

    def finish(self) -> RoaModel:
        """Choose the lookahead on the held-out batches, train for longer, and tune the rule."""
        validations = {steps: self._validate(steps) for steps in self._lookahead_steps}
        losses = [
            rule_loss(_REFERENCE_RULE.labels(estimate), truth)
            for estimate, truth in validations.values()
        ]
        ahead = self._lookahead_steps[np.argmin(losses)]
        self._fit_flow(_FINAL_FLOW_ROUNDS * self._steps)
        starts = self._starts.sample(_TYPICAL_STARTS, self._rng)
        for rounds in _FINAL_STEP_ROUNDS:
            if ahead:
                self._step_trainer.fit(rounds * self._steps)
            estimator = self._with_lookahead(ahead)
            typical = estimator(starts)
            unsure = np.abs(typical.logits) < _REFERENCE_RULE.min_logit
            if not ahead or unsure.mean() < _MAX_UNSURE:
                break
        rule = DecisionRule.tuned(*validations[ahead], SAMPLES, typical)
        return RoaModel(estimator, rule, self._starts)

    def _train(self, paths: list[Array]) -> None:
        self._fit_flow(self._steps)
        if any(self._lookahead_steps):
            self._step_trainer.add(paths)
            self._step_trainer.fit(self._steps)

    def _fit_flow(self, steps: int) -> None:
        flow = self._flow_trainer.fit(self._pairs, steps)
        terminal_states = TerminalStates.choose(self._manifold, self._pairs.ends, self._rng)
        self.estimator = Estimator(self._black_box, flow, terminal_states)

    def _with_lookahead(self, steps: int) -> Estimator:
        lookahead = self._step_trainer.lookahead(steps) if steps else None
        return replace(self.estimator, lookahead=lookahead)

    def _validate(self, lookahead_steps: int) -> tuple[Estimate, Array]:
        """What that lookahead made of the latest batches, and their true outcomes."""
        results = [(*self.estimator(self._pairs.ends[:0]), np.empty(0))]  # there may be no batch
        for candidates, starts, outcomes in self._held_out[-_VALIDATION_BATCHES:]:
            results.append((*candidates[lookahead_steps](starts), outcomes))
        *estimate, truth = map(np.concatenate, zip(*results, strict=True))
        return Estimate(*estimate), truth
