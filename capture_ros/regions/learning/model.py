"""The particle model of a task that names none."""

import copy
from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array, fits_single
from capture_ros.errors import InputError
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.learning.forest import ForestModel, is_forest, project
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.window_model import WindowModel
from capture_ros.regions.model import Inputs, RepeatableModel, Rolled
from capture_ros.regions.moments import mean_path
from capture_ros.regions.space import Space
from capture_ros.regions.spec import RegionSpec


class LearnedModel(RepeatableModel):
    """A model of the signals in `spec`, whose particles are projected onto the strata of `space`.

    It cannot predict until it is given arrays, by a fit or from a fitted file.

    Attributes:
        chosen: The model that those arrays describe, or None before then.
    """

    def __init__(self, spec: RegionSpec, space: Space) -> None:
        self._spec = spec
        self._space = space
        self._axes = spec.axes(spec.configuration)
        self._sides = np.tile(np.array([[-np.inf], [np.inf], [0]], np.float32), len(spec.state))
        if isinstance(space, BoxSpace):
            self._sides[:, self._axes] = np.broadcast_arrays(
                space.lower, space.upper, space.tolerance
            )
        self.chosen: ForestModel | WindowModel | None = None

    def with_arrays(self, arrays: Mapping[str, Array]) -> "LearnedModel":
        """A copy that predicts with `arrays`. Raises ValueError if they do not suit the task."""
        spec = self._spec
        model = copy.copy(self)
        model.repeats = not is_forest(arrays)
        if is_forest(arrays):
            model.chosen = ForestModel(spec, self._space, arrays)
            model.history = 0
        else:
            model.chosen = WindowModel.from_arrays(Layout.of(spec), len(spec.action), arrays)
            model.history = model.chosen.mean.history
        return model

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """Roll the chosen model out from `inputs`, with `count`, `window` and `rng`.

        Raises:
            InputError: The model has not been given its arrays.
        """
        if isinstance(self.chosen, ForestModel):
            return self.chosen.rollout(inputs, count, window, rng)
        return super().rollout(inputs, count, window, rng)

    def roll(self, inputs: Inputs, count: int, window: int, keep: bool) -> Rolled:
        """Roll a window model out from `inputs`, with `count` and `keep`. `window` is unused."""
        if not isinstance(self.chosen, WindowModel):
            raise InputError("this task names no model, so use the one in a fitted file")
        space = self._space
        if len(space.kinds) == 1 or (isinstance(space, BoxSpace) and fits_single(inputs.starts)):
            return self.chosen.roll(inputs, count, keep, self._sides)
        path, particles = self.chosen.roll(inputs, count, True, self._sides)
        assert particles is not None
        project(np.moveaxis(particles, 1, -1), self._axes, space)
        return Rolled(mean_path(path[0], particles, self._spec.is_angle), particles)
