"""When a tube may first pass one of the task's `limits`."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.world.constraints import Constraints
from capture_ros.world.sweeps import earliest, zero_crossing

_TURN = 2 * np.pi


class Limits:
    """The limits among `constraints`, for a robot with these `state` names.

    Each forbids a half-line of its own state: sign * (state - limit) >= 0. An angle's two limits
    are the ends of an arc, which may lie across ±π.
    """

    def __init__(self, constraints: Constraints, state: tuple[str, ...]) -> None:
        self._names: list[str] = []
        self._axes: list[int] = []
        rows: list[tuple[float, ...]] = []
        for name, as_written in constraints.limits.items():
            limits = constraints.allowed(name)
            arc_middle = sum(limits) / 2 if name in constraints.angles else np.nan
            for side, sign in enumerate((-1, 1)):
                if np.isfinite(limits[side]):
                    # An angle that passes the seam meets the limit on its other side.
                    named_side = side if limits[side] == as_written[side] else 1 - side
                    self._names.append(f"{('lower', 'upper')[named_side]} limit of {name}")
                    self._axes.append(state.index(name))
                    rows.append((sign, limits[side], arc_middle))
        self._signs, self._limits, self._middles = np.array(rows).reshape(-1, 3).T[..., None]
        self._has_arcs = np.isfinite(self._middles).any()

    def first_violation(self, mean: Array, tube: Array) -> tuple[float, str]:
        """When a tube may first meet a limit, in periods, and the limit's name; or (inf, "").

        `mean` (T, d) is its centre line, and `tube` (T - 1, d) its half-widths in each period.
        """
        if not self._axes:
            return np.inf, ""
        values = mean.T[self._axes]
        half_widths = tube.T[self._axes]
        if self._has_arcs:
            values -= _TURN * np.nan_to_num(np.round((values[:, :1] - self._middles) / _TURN))
        excess = self._signs * (values - self._limits)
        at_start = excess[:, :-1] + half_widths
        at_end = excess[:, 1:] + half_widths
        if max(at_start.max(), at_end.max()) < 0:
            return np.inf, ""
        with np.errstate(all="ignore"):
            time, row = earliest(zero_crossing(at_start, at_end))
        return time, self._names[row]
