"""Conditional flow matching."""

from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.flow import Flow, VectorField
from capture_ros.roa.manifold import Manifold, embed, exp_map, log_map
from capture_ros.roa.training.pairs import TrainingPairs
from capture_ros.trajectories.training import (
    DEVICE,
    array,
    exported,
    minimise,
    perceptron,
    seeded,
    tensor,
    torch,
)

SAMPLES = 20  # terminal states for each start
HIDDEN = (128, 128, 128)  # the encoder's layers
BATCH = 256
RATE = 5e-3
DECAY = 0.02
_FLOW_STEPS = 8
_WIDTH = 64  # of the field's layers
_BATCHES_AT_ONCE = 50


class FlowTrainer(torch.nn.Module):
    """The flow on a `manifold`, in torch. `rng` draws its first weights, and then its batches."""

    def __init__(self, manifold: Manifold, rng: np.random.Generator) -> None:
        super().__init__()
        self._manifold = manifold
        self._rng = rng
        self.encoder = perceptron([manifold.feature_count, *HIDDEN, 2 * _WIDTH + 1], rng)
        with seeded(rng):
            self.first = torch.nn.Linear(manifold.feature_count + _FLOW_STEPS, _WIDTH, bias=False)
            self.second = torch.nn.Linear(_WIDTH, _WIDTH, bias=False)
            self.last = torch.nn.Linear(_WIDTH, manifold.tangent_count)
        self.to(DEVICE)
        self._noise = manifold.noise(SAMPLES, rng)
        on_lines = self._noise[: manifold.shape[0]]
        on_lines[:, SAMPLES // 2 :] = -on_lines[:, : SAMPLES // 2]  # antithetic pairs

    def fit(self, pairs: TrainingPairs, steps: int) -> Flow:
        """Train on the `pairs` for so many more `steps`, and export the flow as it then is."""
        minimise(self.parameters(), self._losses(pairs), steps, RATE, DECAY)
        first, times = np.split(array(self.first.weight), [-_FLOW_STEPS], axis=1)
        later_layers = map(array, (self.second.weight, self.last.weight, self.last.bias))
        field = VectorField(first.copy(), times.T.copy(), *later_layers)
        return Flow(self._manifold, exported(self.encoder), field, self._noise)

    def _losses(self, pairs: TrainingPairs) -> Iterator[torch.Tensor]:
        """The flow-matching loss, plus the logit's, which draws the encoder to the boundary."""
        functional = torch.nn.functional
        while True:
            states, ends, outcomes = pairs.draw(BATCH * _BATCHES_AT_ONCE, self._rng)
            columns = (states, *self._interpolants(ends), outcomes)
            batches = zip(*(tensor(column).split(BATCH) for column in columns), strict=True)
            for features, inputs, targets, succeeded in batches:
                codes = self.encoder(features)
                logit_loss = functional.binary_cross_entropy_with_logits(codes[:, -1], succeeded)
                first_bias, second_bias, _ = codes.split(_WIDTH, dim=1)
                hidden = (self.first(inputs) + first_bias).relu()
                deeper = (self.second(hidden) + second_bias).relu()
                yield functional.mse_loss(self.last(deeper), targets) + logit_loss

    def _interpolants(self, ends: Array) -> tuple[Array, Array]:
        """The field's inputs and targets, at random steps along geodesics from noise to `ends`.

        An input is a point's features and its one-hot step. A target is the tangent that remains.
        """
        manifold = self._manifold
        shape = manifold.shape
        noise = manifold.noise(len(ends), self._rng)
        steps = self._rng.integers(_FLOW_STEPS, size=len(ends))
        geodesics = log_map(noise, manifold.points(ends), shape)
        travelled = geodesics * (steps / _FLOW_STEPS).astype(np.float32)
        points = exp_map(noise, travelled, shape)
        targets = geodesics - travelled
        targets[: shape[0]] += points[: shape[0]]  # on a line, the terminal coordinate itself
        one_hot = np.eye(_FLOW_STEPS, dtype=np.float32)[steps]
        return np.hstack([embed(points, shape).T, one_hot]), targets.T
