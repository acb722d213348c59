"""The independent random streams of one seed."""

from enum import IntEnum

import numpy as np

from capture_ros.runtime.observation import Observation


class Stream(IntEnum):
    """Who draws. Collecting a log takes stream 1."""

    PLANT = 2
    PLANNER = 3
    PREDICTOR = 4
    MONITOR = 5


def step_rng(seed: int, stream: Stream, now: Observation, period: float) -> np.random.Generator:
    """The generator of a `stream` of `seed` for the step at `now`, with `period` in seconds.

    It depends on no earlier step, so a node that starts late draws what any other would.
    """
    return np.random.default_rng([seed, stream, now.run, now.step(period)])
