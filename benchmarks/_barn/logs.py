"""Ten minutes of driving by hand in an open space, by one script for every base."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from benchmarks._barn.bases import Base
from capture_ros.arrays import Array
from capture_ros.files.logs import Log


def record(base: Base, seed: int = 0, seconds: float = 600.0, stops: bool = True) -> Log:
    """A log of `base`, `seconds` long. Without `stops`, its driver never lets go of the stick."""
    driver, world = np.random.default_rng(seed).spawn(2)
    period = base.mapping["period"]
    script = _commands(base.limits, period, stops, driver)
    actions = np.array(list(islice(script, round(seconds / period))))
    body = base.body(np.zeros(3), world)
    states = [body.step(action)[1][-1] for action in (0 * actions[0], *actions)]
    return Log.from_episodes([(np.array(states), actions)])


def _commands(
    limits: Array, period: float, stops: bool, rng: np.random.Generator
) -> Iterator[Array]:
    """The stick is let go at once, but takes up to half a second to reach any other place."""
    held = np.zeros(limits.shape[1])
    while True:
        lets_go = stops and held.any() and rng.random() < 0.2
        target = 0 * held if lets_go else _stick(limits, rng)
        moving = period if lets_go else rng.uniform(period, 0.5)
        seconds = rng.uniform(1.0, 3.5) if lets_go else rng.uniform(0.5, 3.0)
        for time in np.arange(period, seconds, period):
            yield held + (target - held) * min(time / moving, 1.0)
        held = target


def _stick(limits: Array, rng: np.random.Generator) -> Array:
    """Mostly forwards, often flat out or straight, and at times backwards or only turning."""
    shares = rng.uniform(-1.15, 1.15, limits.shape[1]).clip(-1, 1)
    shares[1:] *= rng.random(len(shares) - 1) < 0.7
    forwards = min(rng.uniform(0.05, 1.25), 1.0)
    shares[0] = forwards * rng.choice([1, -1, 0], p=[0.75, 0.15, 0.1])
    if not shares.any():
        return _stick(limits, rng)
    return np.abs(shares) * np.where(shares < 0, *limits)
