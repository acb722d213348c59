"""What a fit learns for the state filter."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import require_shapes

_MAX_SETTLING = 100  # periods, which is more than any fit gives


class FilterSettings(NamedTuple):
    """What the filter needs beside the model, for d states.

    Attributes:
        prior: (2, d). The mean and the standard deviation of each state, when a run begins.
        drift: (d,). The standard deviation of the error in a period that the model leaves out.
        settling: How many periods a run takes for its estimates to be as good as later ones.
    """

    prior: Array
    drift: Array
    settling: int = 0

    def arrays(self) -> dict[str, Array]:
        """Its fields, for a fitted file."""
        return {name: np.asarray(value) for name, value in self._asdict().items()}

    @classmethod
    def read(cls, arrays: Mapping[str, Array], size: int) -> "FilterSettings":
        """From the `arrays` of a fitted file, for `size` states. Raises ValueError for bad ones."""
        require_shapes(arrays, prior=(2, size), drift=(size,))
        settings = cls(arrays["prior"], arrays["drift"], int(arrays["settling"]))
        is_finite = all(np.isfinite(one).all() for one in arrays.values())
        if not (is_finite and 0 <= settings.settling <= _MAX_SETTLING):
            raise ValueError("its filter is out of range")
        return settings
