"""Conditional flow matching."""

from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.flow import SAMPLES, STEPS, WIDTH, Field, Flow
from capture_ros.roa.manifold import Manifold, embed, moved, towards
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

BATCH, _BLOCK = 256, 50
RATE, DECAY = 5e-3, 0.02
HIDDEN = [128] * 3


class FlowTrainer(torch.nn.Module):
    """The flow in torch. Each call to `fit` goes on from the last."""

    def __init__(self, manifold: Manifold, rng: np.random.Generator) -> None:
        super().__init__()
        self.manifold, features = manifold, manifold.feature_count
        self.encoder = perceptron([features, *HIDDEN, 2 * WIDTH + 1], rng)
        with seeded(rng):
            self.first = torch.nn.Linear(features + STEPS, WIDTH, bias=False)
            self.second = torch.nn.Linear(WIDTH, WIDTH, bias=False)
            self.last = torch.nn.Linear(WIDTH, manifold.tangent_count)
        self.to(DEVICE)
        self._noise, lines = manifold.noise(SAMPLES, rng), manifold.shape[0]
        self._noise[:lines, SAMPLES // 2 :] = -self._noise[:lines, : SAMPLES // 2]

    def forward(self, codes: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        """The field, from the encoder's codes, and a point's features and one-hot step."""
        early, late, _ = codes.split(WIDTH, dim=1)
        hidden = torch.relu(self.first(inputs) + early)
        return self.last(torch.relu(self.second(hidden) + late))

    def _on_the_way(self, finals: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points along geodesics from noise to final states, and the tangents that remain."""
        shape, noise = self.manifold.shape, self.manifold.noise(len(finals), rng)
        steps = rng.integers(STEPS, size=len(finals))
        whole = towards(noise, self.manifold.points(finals), shape)
        passed = whole * (steps / STEPS).astype(np.float32)
        points, targets = moved(noise, passed, shape), whole - passed
        targets[: shape[0]] += points[: shape[0]]  # on a line, the final coordinate itself
        inputs = np.hstack([embed(points, shape).T, np.eye(STEPS, dtype=np.float32)[steps]])
        return inputs, targets.T

    def _losses(self, pairs: TrainingPairs, rng: np.random.Generator) -> Iterator[torch.Tensor]:
        functional = torch.nn.functional
        while True:
            states, finals, good = pairs.draw(BATCH * _BLOCK, rng)
            parts = (
                tensor(part).split(BATCH) for part in (states, *self._on_the_way(finals, rng), good)
            )
            for features, inputs, targets, succeeded in zip(*parts, strict=True):
                codes = self.encoder(features)
                guide = functional.binary_cross_entropy_with_logits(codes[:, -1], succeeded)
                yield functional.mse_loss(self(codes, inputs), targets) + guide

    def fit(self, pairs: TrainingPairs, steps: int, rng: np.random.Generator) -> Flow:
        """Match the flow to the pairs. The logit's loss draws the encoder to the boundary."""
        minimise(self.parameters(), self._losses(pairs, rng), steps, RATE, DECAY)
        first, times = np.split(array(self.first.weight), [-STEPS], axis=1)
        rest = map(array, (self.second.weight, self.last.weight, self.last.bias))
        field = Field(first.copy(), times.T.copy(), *rest)
        return Flow(self.manifold, exported(self.encoder), field, self._noise)
