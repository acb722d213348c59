"""When a tube may first pass one of the task's `limits`."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.sweeps import earliest, rises
from capture_ros.world.constraints import Constraints

_TURN = 2 * np.pi


class Limits:
    """Each limit is a half-space of its own state: sign * (state - limit) >= 0.

    An angle's two limits are the ends of an arc, which may lie across ±π.
    """

    def __init__(self, spec: Constraints, state: tuple[str, ...]) -> None:
        self._names: list[str] = []
        self._axes: list[int] = []
        rows: list[tuple[float, ...]] = []
        for name, given in spec.limits.items():
            is_angle = name in spec.angles
            limits = spec.allowed(name)
            for side, sign in enumerate((-1, 1)):
                if np.isfinite(limits[side]):
                    # An angle that passes the seam meets the limit on its other side.
                    named = side if limits[side] == given[side] else 1 - side
                    self._names.append(f"{('lower', 'upper')[named]} limit of {name}")
                    self._axes.append(state.index(name))
                    rows.append((sign, limits[side], sum(limits) / 2 if is_angle else np.nan))
        self._signs, self._limits, self._middles = np.array(rows).reshape(-1, 3).T[..., None]
        self._has_arcs = bool(np.isfinite(self._middles).any())

    def first_met(self, mean: Array, tube: Array) -> tuple[float, str]:
        """When, in chords, a `tube` around a `mean` (T, d) may first meet a limit; and which."""
        if not self._axes:
            return np.inf, ""
        values, halves = mean.T[self._axes], tube.T[self._axes]
        if self._has_arcs:
            values -= _TURN * np.nan_to_num(np.round((values[:, :1] - self._middles) / _TURN))
        past = self._signs * (values - self._limits)
        first, last = past[:, :-1] + halves, past[:, 1:] + halves
        if max(first.max(), last.max()) < 0:
            return np.inf, ""
        with np.errstate(all="ignore"):
            chords, row = earliest(rises(first, last))
        return chords, self._names[row]
