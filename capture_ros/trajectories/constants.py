"""A task's uncertain constants: the cells of their range, and the values that calibrate each.

In shapes, c counts the constants, n the starts, and k the runs from each calibration start. An
extended state is a state followed by its constants.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.errors import InputError

Constants = Mapping[str, ArrayLike] | ArrayLike | None
Divisions = Annotated[int, Field(ge=1, le=16)]
WHOLE_RANGE = 0
OUTSIDE = -1

_DIVISIONS = {1: 4, 2: 2, 3: 2}  # by the number of constants; more than these are not divided
_MAX_RUNS_EACH = 200
_AT_AN_END = 0.01  # of the range, for a logged value
_SLICES = 4  # of a box, along each constant
_ROUNDING = 1e-9
_OVERSHOOT = 0.15  # of the range, so that some training draws are clipped to each end


@dataclass(frozen=True, eq=False)
class Cells:
    """The whole range, which is cell 0, and then the boxes that it is divided into.

    Each calibration start is run at every corner of every box, and at a random value in each. With
    no constants there is one cell, and one run from each start.

    Attributes:
        ranges: The lower and upper value of each constant, by name.
        divisions: How many equal parts each range has.
        logged: Whether logs calibrate instead, each episode at one corner of the whole range.
    """

    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    divisions: int = 1
    logged: bool = False

    @classmethod
    def of(
        cls, ranges: Mapping[str, tuple[float, float]], divisions: int | None, logged: bool
    ) -> "Cells":
        """Of these `ranges`, with the usual `divisions` for None. `logged` ones are not divided.

        Raises:
            InputError: Each calibration start would take too many runs.
        """
        if logged or not ranges:
            return cls(ranges, 1, logged)
        divisions = divisions or _DIVISIONS.get(len(ranges), 1)
        runs = (divisions + 1) ** len(ranges) + divisions ** len(ranges)
        if runs > _MAX_RUNS_EACH:
            raise InputError(f"divisions: {divisions} takes {runs:,} runs a start; give fewer")
        return cls(ranges, divisions)

    @classmethod
    def read(cls, ranges: Mapping[str, tuple[float, float]], header: Mapping[str, Any]) -> "Cells":
        """Of these `ranges`, from a fitted file's `header`."""
        stored = header.get("cells", {"divisions": 1, "logged": False})
        return cls.of(ranges, int(stored["divisions"]), bool(stored["logged"]))

    def header(self) -> dict[str, Any]:
        """What a fitted file's header keeps."""
        return {"cells": {"divisions": self.divisions, "logged": self.logged}}

    def __len__(self) -> int:
        return 1 + len(self._boxes) * (self.divisions > 1)

    @property
    def runs_each(self) -> int:
        """How many runs a calibration start takes, k."""
        return len(self._corners) + len(self._boxes)

    @cached_property
    def _bounds(self) -> Array:
        return np.array([*self.ranges.values()], float).reshape(-1, 2).T

    @cached_property
    def _corners(self) -> Array:
        """Each corner (·, c), counted in divisions from the lower ends."""
        return np.array([*product(range(self.divisions + 1), repeat=len(self.ranges))], float)

    @cached_property
    def _boxes(self) -> Array:
        """The lowest corner (·, c) of each box that a value is drawn in."""
        is_drawn_in = bool(self.ranges) and not self.logged
        return self._corners[(self._corners < self.divisions).all(axis=1) & is_drawn_in]

    def _values(self, places: Array) -> Array:
        lower, upper = self._bounds
        share = places / self.divisions
        return lower * (1 - share) + upper * share

    def _places(self, values: Array) -> Array:
        lower, upper = self._bounds
        return self.divisions * (values - lower) / (upper - lower)

    def columns(self, cell: int) -> tuple[Array, Array]:
        """Which of a start's k runs are at the corners in a `cell`, and which are drawn in it."""
        corners = len(self._corners)
        if cell == WHOLE_RANGE:
            return np.arange(corners), np.arange(corners, self.runs_each)
        offsets = self._corners - self._boxes[cell - 1]
        is_own = ((offsets >= 0) & (offsets <= 1)).all(axis=1)
        return np.flatnonzero(is_own), np.array([corners + cell - 1])

    def probes(self, cell: int) -> Array:
        """The values (·, c) at which a model is asked about a `cell`: corners, and middles."""
        if self.logged and self.ranges:
            return Cells(self.ranges).probes(cell)
        places = np.vstack([self._corners, self._boxes + 0.5])
        return self._values(places[np.concatenate(self.columns(cell))])

    def trials(self, starts: Array, rng: np.random.Generator) -> Array:
        """The k extended starts (n k, d + c) for each of `starts` (n, d), with draws from `rng`."""
        drawn = self._boxes + rng.random((len(starts), *self._boxes.shape))
        corners = np.broadcast_to(self._corners, (len(starts), *self._corners.shape))
        return extended(starts, self._values(np.hstack([corners, drawn])))

    def for_training(self, count: int, rng: np.random.Generator) -> Array:
        """Values (`count`, c) from `rng`, of which about a tenth lie at each end of a range."""
        shares = rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (count, len(self.ranges)))
        return self._values(self.divisions * shares.clip(0, 1))

    def at_corners(self, values: Array) -> Array:
        """Whether each of some logged `values` (n, c) is at each corner: (corners, n)."""
        gaps = np.abs(self._places(values) - self._corners[:, None])
        return (gaps <= _AT_AN_END * self.divisions).all(axis=2)

    def samples(self, cell: int, values: Array) -> list[Array]:
        """The samples that a `cell` must hold on, of calibration runs that had `values` (·, c).

        Each sample has a row for every start, with the indices of its runs, of which the worst
        counts. Rollouts make one sample. Logs make one for each corner.
        """
        if self.logged:
            return [np.flatnonzero(rows)[:, None] for rows in self.at_corners(values)]
        runs = np.arange(len(values)).reshape(-1, self.runs_each)
        return [runs[:, np.concatenate(self.columns(cell))]]

    def slices(self, cell: int, values: Array) -> list[Array]:
        """More `samples` of a `cell` and those `values`: the draws in each quarter of each box."""
        if not len(self._boxes):
            return []
        runs = np.arange(len(values)).reshape(-1, self.runs_each)
        numbers = self._places(values) % 1 * _SLICES // 1
        return [
            drawn[numbers[drawn, axis] == number, None]
            for drawn in runs[:, self.columns(cell)[1]].T
            for axis in range(len(self.ranges))
            for number in range(_SLICES)
        ]

    def locate(self, constants: Constants, count: int) -> Array:
        """The cell (`count`,) that answers each query, or OUTSIDE for a value out of range.

        Args:
            constants: By name, one value or a value for each query; or the same as an array (c,)
                or (`count`, c). A query that lacks a value, or has NaN, is about the whole range.
            count: How many queries there are.

        Raises:
            InputError: A name is not the task's, or the values have another shape.
        """
        places = self._places(self.given(constants, count))
        numbers = np.nan_to_num(places).clip(0, self.divisions - 0.5).astype(int)
        cells = 1 + numbers @ self.divisions ** np.arange(len(self.ranges))[::-1]
        cells[np.isnan(places).any(axis=1) | (len(self) == 1)] = WHOLE_RANGE
        cells[((places < -_ROUNDING) | (places > self.divisions + _ROUNDING)).any(axis=1)] = OUTSIDE
        return cells

    def answers(
        self, constants: Constants, states: Array, answer: Callable[[Array, int], Sequence[Array]]
    ) -> list[Array]:
        """The arrays (n, …) that `answer` gives for `states` (n, d) in the cells of `constants`."""
        cells = self.locate(constants, len(states))
        parts = [answer(states[cells == cell], cell) for cell in sorted({*cells.tolist()} or [0])]
        places = cells.argsort(kind="stable").argsort()
        return [np.concatenate(column)[places] for column in zip(*parts, strict=True)]

    def given(self, constants: Constants, count: int) -> Array:
        """The `constants` that `locate` takes for `count` queries, as an array (`count`, c)."""
        names = list(self.ranges)
        if isinstance(constants, Mapping):
            for name in constants.keys() - self.ranges.keys():
                raise InputError(f"constants: '{name}' is not one of the task's, {names}")
        try:
            if isinstance(constants, Mapping):
                given = [np.broadcast_to(constants.get(name, np.nan), count) for name in names]
                constants = np.transpose(given)
            values = np.asarray(() if constants is None else constants, float)
            if not values.size:
                return np.full((count, len(names)), np.nan)
            if values.ndim > 1 and values.shape[1:] != (len(names),):
                raise ValueError
            return np.broadcast_to(values.reshape(-1, len(names)), (count, len(names)))
        except (TypeError, ValueError) as error:
            mend = f"give numbers for {names}, once or for each of the {count} states"
            raise InputError(f"constants: {mend if names else 'the task lists none'}") from error

    def describe(self, cell: int) -> str:
        """A `cell` in words, as "mass 0.7 to 0.85"; empty for OUTSIDE, or with no constants."""
        if cell == OUTSIDE:
            return ""
        probes = self.probes(cell)
        ends = zip(self.ranges, probes.min(axis=0), probes.max(axis=0), strict=True)
        return ", ".join(f"{name} {lower:.6g} to {upper:.6g}" for name, lower, upper in ends)


def extended(states: Array, values: Array) -> Array:
    """Each of `states` (n, d), followed by each of `values` (k, c) or (n, k, c): (n k, d + c)."""
    runs, size = values.shape[-2:]
    constants = np.broadcast_to(values, (len(states), runs, size)).reshape(len(states) * runs, size)
    return np.hstack([states.repeat(runs, axis=0), constants])
