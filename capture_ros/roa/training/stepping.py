"""Learning the closed loop's step."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import Manifold, log_map
from capture_ros.trajectories.training import batches, exported, minimise, perceptron, tensor, torch

_HIDDEN = (128, 128, 128)
_BATCH = 512
_RATE = 8e-3
_PATH_PAIRS = 5
_KEPT = np.linspace(0, 1, 64) ** 3  # the shares of a run at which its transitions are kept


class StepTrainer:
    """Learns a step on the `manifold`, and the size of its own error. `rng` makes every draw."""

    def __init__(self, manifold: Manifold, rng: np.random.Generator) -> None:
        self._manifold = manifold
        self._rng = rng
        sizes = [manifold.feature_count, *_HIDDEN, 2 * manifold.tangent_count]
        self._network = perceptron(sizes, rng, output_gain=0.1)
        self._transitions: list[Array] = []  # (k, 2, d) from each run
        self._scale: Array = np.zeros(manifold.tangent_count, np.float32)

    def add(self, paths: list[Array]) -> None:
        """Keep up to 64 transitions of each of the `paths` (T, d), more of them early on."""
        for path in paths:
            if len(path) > 1:
                rows = np.unique((_KEPT * (len(path) - 2)).astype(int))
                self._transitions.append(path[rows[:, None] + (0, 1)])

    def fit(self, steps: int) -> None:
        """Train for so many more `steps` of the optimiser, on all the transitions so far."""
        if not self._transitions:
            return
        manifold = self._manifold
        before, after = np.concatenate(self._transitions).swapaxes(0, 1)
        changes = log_map(manifold.points(before), manifold.points(after), manifold.shape).T
        if not self._scale.any():
            self._scale = 2 * np.abs(changes).mean(axis=0) + np.float32(1e-9)
        features = tensor(manifold.features(before))
        targets = tensor(changes / self._scale)

        def loss(rows: torch.Tensor) -> torch.Tensor:
            """The absolute error, and a little of its negative Laplace log-likelihood."""
            mean, log_error = self._network(features[rows]).chunk(2, dim=1)
            error = (mean - targets[rows]).abs() + 1e-4
            surprise = log_error + error.detach() * torch.exp(-log_error.clamp(min=-10))
            return error.mean() + 0.003 * surprise.mean()

        losses = map(loss, batches(len(features), _BATCH, steps, self._rng))
        minimise(self._network.parameters(), losses, steps, _RATE)

    def lookahead(self, steps: int) -> Lookahead:
        """The model so far, on antithetic paths of so many `steps` of the closed loop.

        A model's errors persist from step to step, so a part of each path's noise does too.
        """
        shape = (len(self._scale), _PATH_PAIRS)
        noise = 0.7 * self._rng.normal(size=shape) + self._rng.normal(size=(steps, *shape))
        paired = np.dstack([noise, -noise]).astype(np.float32)
        return Lookahead(exported(self._network), self._scale, paired)
