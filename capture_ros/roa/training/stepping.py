"""Learning the closed loop's step."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.lookahead import PATHS, Lookahead
from capture_ros.roa.manifold import Manifold, towards
from capture_ros.trajectories.training import batches, exported, minimise, perceptron, tensor, torch

_HIDDEN, _BATCH, _RATE = [128] * 3, 512, 8e-3
_EACH = 64  # steps kept of a run


class StepTrainer:
    """Fits each step, and the size of its own error. Each call to `fit` goes on from the last."""

    def __init__(self, manifold: Manifold, rng: np.random.Generator) -> None:
        self._manifold, self._rng = manifold, rng
        self._network = perceptron(
            [manifold.feature_count, *_HIDDEN, 2 * manifold.tangent_count], rng
        )
        self._network[-1].weight.data *= 0.1
        self._steps = np.empty((0, 2, len(manifold.scale)))
        self._scale = np.zeros(manifold.tangent_count, np.float32)

    def add(self, paths: list[Array]) -> None:
        """Keep steps of each path, more of them early on."""
        kept, places = [self._steps], np.linspace(0, 1, _EACH) ** 3
        for path in (path for path in paths if len(path) > 1):
            rows = np.unique((places * (len(path) - 2)).astype(int))
            kept.append(path[np.column_stack([rows, rows + 1])])
        self._steps = np.concatenate(kept)

    def fit(self, steps: int) -> None:
        """Train on all the steps so far."""
        if not len(self._steps):
            return
        manifold, (before, after) = self._manifold, self._steps.swapaxes(0, 1)
        changes = towards(manifold.points(before), manifold.points(after), manifold.shape).T
        if not self._scale.any():
            self._scale = 2 * np.abs(changes).mean(axis=0) + np.float32(1e-9)
        features, targets = tensor(manifold.features(before)), tensor(changes / self._scale)

        def loss(rows: torch.Tensor) -> torch.Tensor:
            mean, log_error = self._network(features[rows]).chunk(2, dim=1)
            error = (mean - targets[rows]).abs() + 1e-4
            likelihood = log_error + error.detach() * torch.exp(-log_error.clamp(min=-10))
            return error.mean() + 0.003 * likelihood.mean()

        losses = map(loss, batches(len(features), _BATCH, steps, self._rng))
        minimise(self._network.parameters(), losses, steps, _RATE)

    def lookahead(self, steps: int) -> Lookahead:
        """So many steps, on paths in opposite pairs. Errors persist, so the noise does too."""
        shape = (len(self._scale), PATHS // 2)
        noise = 0.7 * self._rng.normal(size=shape) + self._rng.normal(size=(steps, *shape))
        return Lookahead(
            exported(self._network), self._scale, np.dstack([noise, -noise]).astype(np.float32)
        )
