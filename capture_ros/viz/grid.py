"""A grid on the floor, with its axes named and numbered."""

import math
from collections.abc import Sequence

import numpy as np

from capture_ros.arrays import Array
from capture_ros.viz.colours import GRID, TRAIL
from capture_ros.viz.shapes import Drawing, Shape, Text, lift
from capture_ros.viz.stage import ABOVE, SCENE_WIDTH, Stage


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is `least` or more."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def multiples(step: float, lower: float, upper: float) -> Array:
    """Each multiple of `step` from `lower` to `upper`."""
    return step * np.arange(math.ceil(lower / step), math.floor(upper / step) + 1)


def grid_shapes(stage: Stage, names: Sequence[str]) -> Drawing:
    """A grid under all of a `stage`, numbered along the near and left edges with two `names`."""
    step = round_step(stage.height / 9)
    centre = np.array(stage.centre[:2])
    depth = -stage.height / 200
    reach = stage.height * (1 if stage.pitch >= ABOVE else 2)
    xs, ys = (multiples(step, middle - reach, middle + reach) for middle in centre)
    ends = [(x, y) for x in xs for y in ys[[0, -1]]] + [(x, y) for y in ys for x in xs[[0, -1]]]
    drawing: Drawing = [Shape("grid", "lines", lift(np.array(ends), depth), GRID, reach / 700)]

    if stage.pitch < ABOVE:  # the floor that is in view lies beyond the robot
        centre -= stage.axes[2, :2] * stage.centre[2] / stage.axes[2, 2]
    half = stage.height * np.array([SCENE_WIDTH / 2 - 0.01, 0.47])
    lower, upper = centre - half, centre + half
    letters = stage.height / 45
    for axis, name in enumerate(names[:2]):
        width = 0.6 * letters * len(f"{name}={multiples(step, lower[axis], upper[axis])[-1]:.9g}")
        stride = step if axis else step * math.ceil(width / step)
        for value in multiples(stride, lower[axis] + step / 2, upper[axis]):
            x, y = (lower[0] + 2 * width, value + letters / 2) if axis else (value, lower[1])
            place = np.array([x, y, -depth])
            drawing.append(
                Text("grid", f"{name}={value:.9g}", place, TRAIL, letters, 4 * width * axis)
            )
    return drawing
