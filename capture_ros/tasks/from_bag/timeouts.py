"""Seeing that a robot's driver stops it when its commands fall silent."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.tasks.from_bag.motion import TICK, Motion, explained
from capture_ros.tasks.from_bag.topics import Topic

# Each is in ticks.
_SHORTEST_SILENCE = 10
_AT_REST = 4
_ALIKE = 6
_SLOWEST_STOP = 20
_MOVING = 0.05  # m/s or rad/s


def command_timeout(command: Topic, motion: Motion) -> float | None:
    """The seconds of silence on `command` after which the `motion` stops, if the bag shows it."""
    wanted = np.linalg.norm(motion.held(command, [*command.fields]), axis=1)
    pace = np.linalg.norm(motion.own_rates, axis=1)
    heard = np.searchsorted(motion.times, motion.times_of(command))
    stop = _ticks_to_stop(wanted, pace, heard)
    if not stop:
        return None
    # The robot is slow to stop, as it is to start. A fit with a lag tells that from the timeout.
    ticks = np.arange(len(pace))
    silent_for = ticks - heard[(np.searchsorted(heard, ticks, side="right") - 1).clip(min=0)]

    def share(timeout: int) -> float:
        obeyed = wanted * (silent_for < timeout)
        return explained(obeyed[:, None], pace[:, None]).share

    return round(TICK * max(range(max(stop - _SLOWEST_STOP, 1), stop + 1), key=share), 2)


def _ticks_to_stop(wanted: Array, pace: Array, heard: Array) -> int:
    """How long the `pace` (n,) takes to halve after the last command was `heard`, or else 0.

    The robot must have stopped twice while motion was `wanted` (n,), and never gone on for longer.
    """
    stops = []
    longest_run = 0
    for first, last in zip(heard, [*heard[1:], len(pace)], strict=True):
        silence = pace[first:last]
        if len(silence) < _SHORTEST_SILENCE or not wanted[first] or silence.max() < _MOVING:
            continue
        run = np.flatnonzero(silence > silence.max() / 2)[-1]
        longest_run = max(longest_run, run)
        if silence[-_AT_REST:].mean() < silence.max() / 10:
            stops.append(run)
    if len(stops) < 2 or longest_run > np.median(stops) + _ALIKE:
        return 0
    return int(np.median(stops))
