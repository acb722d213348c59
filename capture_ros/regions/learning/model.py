"""The particle model of a task that names none."""

import copy
from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.learning.forest import ForestModel, is_forest, project
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.window_model import WindowModel
from capture_ros.regions.model import Inputs, ParticleModel
from capture_ros.regions.space import Space
from capture_ros.regions.spec import RegionSpec


class LearnedModel(ParticleModel):
    """A model of the signals in `spec`, whose particles are projected onto the strata of `space`.

    It cannot predict until it is given arrays, by a fit or from a fitted file.

    Attributes:
        chosen: The model that those arrays describe, or None before then.
    """

    def __init__(self, spec: RegionSpec, space: Space) -> None:
        self._spec = spec
        self._space = space
        self.chosen: ForestModel | WindowModel | None = None

    def with_arrays(self, arrays: Mapping[str, Array]) -> "LearnedModel":
        """A copy that predicts with `arrays`. Raises ValueError if they do not suit the task."""
        spec = self._spec
        model = copy.copy(self)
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
        if self.chosen is None:
            raise InputError("this task names no model, so use the one in a fitted file")
        if isinstance(self.chosen, ForestModel):
            return self.chosen.rollout(inputs, count, window, rng)
        particles = self.chosen.particles(inputs, count)
        if len(self._space.kinds) > 1:
            axes = self._spec.axes(self._spec.configuration)
            project(np.moveaxis(particles, 1, -1), axes, self._space)
        return particles
