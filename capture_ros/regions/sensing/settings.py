"""What a fit learns for the state filter."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import require_shapes

_MAX_SETTLING = 100  # periods, which is more than any fit gives


class FilterSettings(NamedTuple):
    """What the filter needs for d states.

    Attributes:
        values: Those of the model's parameters that describe the robot best. The regions have their
            own, whose noise stands for the error of the estimates too.
        prior: (2, d). The mean and the standard deviation of each state, when a run begins.
        drift: (d,). The standard deviation of the error in a period that the model leaves out.
        settling: How many periods a run takes for its estimates to be as good as later ones.
    """

    values: Mapping[str, float]
    prior: Array
    drift: Array
    settling: int = 0

    def arrays(self) -> dict[str, Array]:
        """Its fields, for a fitted file."""
        values = np.array([self.values[name] for name in sorted(self.values)], float)
        return {
            name: np.asarray(one) for name, one in (self._asdict() | {"values": values}).items()
        }

    @classmethod
    def read(cls, arrays: Mapping[str, Array], names: Iterable[str], size: int) -> "FilterSettings":
        """From the `arrays` of a fitted file, for parameters of these `names` and `size` states.

        Raises:
            ValueError: They do not suit those.
        """
        require_shapes(arrays, prior=(2, size), drift=(size,))
        values = dict(zip(sorted(names), arrays["values"].tolist(), strict=True))
        settings = cls(values, arrays["prior"], arrays["drift"], int(arrays["settling"]))
        is_finite = all(np.isfinite(one).all() for one in arrays.values())
        if not (is_finite and 0 <= settings.settling <= _MAX_SETTLING):
            raise ValueError("its filter is out of range")
        return settings
