"""A person who drives a robot about for its log."""

from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array

_THUMB_SECONDS = 0.15, 0.6  # the stick's lag, from a flick to a gentle push


def drive_about(
    lower: Array, upper: Array, period: float, rng: np.random.Generator
) -> Iterator[Array]:
    """Endless actions (m,) between `lower` and `upper`, one for each `period`, drawn from `rng`.

    The first of an action's values is the forward speed, and the last steers. Each manoeuvre is
    a few pushes of the stick. After two in three, the stick is let go until the robot is at rest.
    """
    stick = np.zeros(len(lower))
    while True:
        for seconds, target in _manoeuvre(len(lower), rng):
            share = 1 - np.exp(-period / rng.uniform(*_THUMB_SECONDS))
            for _ in range(round(seconds / period)):
                stick = stick + share * (target - stick)
                # A stick is pushed past its end, so the limits themselves are logged.
                pushed = np.clip(1.1 * stick, -1, 1)
                yield np.where(pushed > 0, pushed * upper, -pushed * lower)
        if rng.random() < 2 / 3:
            seconds = rng.uniform(0.6, 1.4) + 2.2 * abs(stick[0])
            stick = np.zeros(len(lower))
            yield from [stick] * round(seconds / period)


def _manoeuvre(size: int, rng: np.random.Generator) -> list[tuple[float, Array]]:
    """For each push, its seconds and the stick's place (size,), from -1 to 1."""
    kinds = [  # share, range of the forward push, spread of the others, pushes
        (0.25, (0.85, 1.0), 0.2, 3),  # a sprint
        (0.15, (0.7, 1.0), 0.7, 4),  # a fast slalom
        (0.25, (0.25, 0.75), 0.6, 4),  # cruising
        (0.15, (0.03, 0.25), 0.4, 3),  # creeping
        (0.1, (0.0, 0.0), 0.9, 2),  # turning on the spot
        (0.1, (-1.0, -0.3), 0.5, 2),  # reversing
    ]
    _, forward, spread, pushes = kinds[rng.choice(len(kinds), p=[kind[0] for kind in kinds])]
    others = rng.normal(0, spread, (pushes, size - 1)).clip(-1, 1)
    targets = np.column_stack([rng.uniform(*forward, pushes), others])
    return list(zip(rng.uniform(0.5, 1.5, pushes).tolist(), targets, strict=True))
