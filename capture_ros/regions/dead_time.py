"""A dead time: each command takes effect a whole number of periods after it is given."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.model import Inputs, each_sample

MAX_DEAD_TIME = 8  # periods
_LONGEST = 0.5  # s


def longest_dead_time(period: float) -> int:
    """The most periods of dead time that are looked for, at a `period` in seconds."""
    return min(math.ceil(_LONGEST / period), MAX_DEAD_TIME)


def delayed(starts: Array, actions: Array, earlier: Array, dead_time: int) -> Inputs:
    """The inputs that a model with no dead time needs, to act like one with a `dead_time`.

    Args:
        starts: (d, n).
        actions: (T, m, n). The commands from then on.
        earlier: (K, m, n). Those before, oldest first. K must be over the dead time. Like the
            starts, they may have one column for all the samples.
        dead_time: In periods.
    """
    first = len(earlier) - dead_time
    in_flight = each_sample(earlier[first:], actions.shape[2]).astype(actions.dtype)
    effective = np.concatenate([in_flight, actions])[: len(actions)]
    return Inputs(starts, effective, earlier[first - 1])


def delayed_by_history(inputs: Inputs, dead_time: int) -> Inputs:
    """`delayed` by a `dead_time`, for `inputs` whose history has the earlier commands."""
    starts, actions, history = inputs
    return delayed(starts, actions, history[:, len(starts) :], dead_time)
