"""What regions need to know of a robot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.task_file import TaskFile
from capture_ros.regions.model import ParticleModel
from capture_ros.regions.space import Space

_LARGEST = 1e15  # squares of anything larger overflow the single-precision kernels


@dataclass(frozen=True, eq=False)
class System:
    """A robot's names and settings, its stratified space and its approximate model."""

    spec: TaskFile
    space: Space
    model: ParticleModel

    @cached_property
    def axes(self) -> Array:
        """Where each configuration name (c,) stands in the state."""
        return np.array([self.spec.state.index(name) for name in self.spec.configuration])

    @cached_property
    def is_angle(self) -> Array:
        """Whether each state (d,) wraps at ±π."""
        return np.isin(self.spec.state, self.spec.angles)

    def describe(self) -> dict[str, Any]:
        """JSON of all that a calibration depends on, apart from the model's behaviour."""
        keys = {"state", "action", "angles", "period", "configuration"}
        return {**self.spec.model_dump(mode="json", include=keys), "space": self.space.describe()}


def checked(values: ArrayLike, names: tuple[str, ...], label: str) -> Array:
    """`values` as finite floats, whose last axis has an entry for each of `names`."""
    array = np.atleast_1d(np.asarray(values, dtype=np.float64))
    if array.shape[-1] != len(names):
        raise InputError(f"{label} has {array.shape[-1]} values; give {len(names)}: {list(names)}")
    good = np.abs(array) < _LARGEST
    if not good.all():
        place = tuple(np.argwhere(~good)[0])
        raise InputError(
            f"{label}: {names[place[-1]]} is {array[place]}; give a finite number under 1e15"
        )
    return array
