"""What really happens from a start, worked out apart from the product's own geometry."""

from itertools import product

import numpy as np

from benchmarks._hunt.loops import PERIOD, SUBSTEPS, Loop, wrapped
from capture_ros.arrays import Array


def succeeds(loop: Loop, starts: Array) -> Array:
    """Whether the `loop`'s run from each of `starts` (n, d) never fails, and ends in success."""
    return np.array(
        [loop.success(path[-1]) and not loop.failure(path).any() for path in loop.rollout(starts)]
    )


def violates(loop: Loop, starts: Array, offsets: Array) -> Array:
    """Whether each run (n,) fails, passes a limit or touches an obstacle, within the horizon.

    `starts` (n, d) are relative to the setpoints `offsets` (n, d). The `loop` goes on where its
    simulator would stop.
    """
    keys = loop.keys
    paths = loop.simulate(starts)[:, : round(keys["horizon"] / PERIOD) * SUBSTEPS + 1]
    bad = loop.failure(paths[:, ::SUBSTEPS]).any(axis=1)
    paths = paths + offsets[:, None]
    for name, (lower, upper) in keys.get("limits", {}).items():
        values = loop.column(paths, name)
        if name == "a":
            values = wrapped(values) if np.isinf(lower) else lower + (values - lower) % (2 * np.pi)
        bad |= ((values < lower) | (values > upper)).any(axis=1)
    for obstacle in keys.get("obstacles", ()):
        bad |= _touches(loop, paths, obstacle)
    return bad


def _touches(loop: Loop, paths: Array, obstacle: dict[str, list[float]]) -> Array:
    names = loop.keys["position"]
    radius = loop.keys["radius"]
    places = np.stack([loop.column(paths, name) for name in names], axis=2)
    # Obstacles may be thinner than a step of the simulator.
    shares = np.arange(8)[:, None] / 8
    places = places[:, :-1, None] + shares * np.diff(places, axis=1)[:, :, None]
    places = places.reshape(len(paths), -1, len(names))
    is_angle = np.equal(names, "a")
    places = np.where(is_angle, wrapped(places), places)
    ((shape, values),) = obstacle.items()
    if shape == "half_space":
        return (places @ values[:-1] + radius >= values[-1]).any(axis=1)
    touched = np.zeros(len(paths), bool)
    for turns in product(*((-1, 0, 1) if turning else (0,) for turning in is_angle)):
        turned = places + 2 * np.pi * np.array(turns)
        if shape == "box":
            gaps = np.linalg.norm(turned - turned.clip(*np.reshape(values, (2, -1))), axis=2)
        else:
            gaps = np.linalg.norm(turned - values[:-1], axis=2) - values[-1]
        touched |= (gaps <= radius).any(axis=1)
    return touched
