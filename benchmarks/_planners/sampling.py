"""Our smooth, opposite pairs of control noise, for the peers."""

from typing import Any

import numpy as np

from benchmarks._planners.rollouts import Rollout

_TIME_SCALES = (12, 5, 2)
_AMPLITUDES = (0.15, 1.5)


class SmoothNoise:
    """Turns uniform draws of its `shape` into control noise for a `rollout`'s `samples`."""

    def __init__(self, rollout: Rollout, samples: int) -> None:
        steps = rollout.case.size.steps
        planner = rollout.case.planner
        controls = planner.problem.controls
        hats = [
            np.interp(range(steps), [knot - width, knot, knot + width], [0, 1, 0])
            for width in _TIME_SCALES
            for knot in range(0, steps + width - 1, width)
        ]
        basis = np.transpose(hats / np.linalg.norm(hats, axis=0)) * 12**0.5
        amplitudes = planner.settings.noise * np.linspace(*_AMPLITUDES, (samples + 1) // 2)
        self._xp = rollout.xp
        self._samples = samples
        self._basis = rollout.constant(basis)
        self._sizes = rollout.constant(np.outer((controls.upper - controls.lower) / 2, amplitudes))
        self.shape = (len(hats), len(controls.lower) * len(amplitudes))

    def __call__(self, draws: Any) -> Any:
        """Noise (T, m, n) from `draws` in [0, 1)."""
        half = (self._basis @ (draws - 0.5)).reshape(-1, *self._sizes.shape) * self._sizes
        return self._xp.concatenate([half, -half], axis=2)[:, :, : self._samples]
