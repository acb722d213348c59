"""Logs of a simulated differential-drive rover, for `examples/rover/task.yaml`."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from capture_ros.arrays import Array, wrap
from capture_ros.files.logs import Log

ROVER = Path(__file__).parent.parent / "examples/rover/task.yaml"
_TICK = 0.05  # seconds
_BOUT = 20.0  # seconds of driving between stops


def _lagging(inputs: Array, share: float) -> Array:
    return lfilter([share], [1, share - 1], inputs)


def drive(
    rows: int,
    rng: np.random.Generator,
    period: float = 0.1,
    parked: float = 0.0,
    dead_time: float = 0.0,
    turn_gain: float = 1.0,
    has_arcs: bool = True,
    noise: float = 1.0,
) -> Log:
    """One run under random commands, which change twice a second.

    Args:
        rows: How many it has.
        rng: Draws the commands and the noise.
        period: Seconds from row to row: a multiple of 0.05.
        parked: The share of the time for which it stands still, between bouts of 20 s.
        dead_time: Seconds until a command acts.
        turn_gain: The turn rate for a unit of `steer`.
        has_arcs: If not, it drives or turns for two seconds at a time, and never does both.
        noise: Multiplies the disturbance, which grows with the speed.
    """
    stride = round(period / _TICK)
    ticks = rows * stride
    hold = 10 if has_arcs else 40
    commands = rng.uniform([0, -1.5], [1, 1.5], (ticks // hold + 1, 2))
    if not has_arcs:
        commands[np.arange(len(commands)), rng.integers(2, size=len(commands))] = 0
    cycle = _BOUT / (1 - parked)
    is_driving = (_TICK * np.arange(ticks) + stride * _TICK * rng.integers(rows)) % cycle < _BOUT
    commands = commands.repeat(hold, axis=0)[:ticks] * is_driving[:, None]
    delay = round(dead_time / _TICK)
    wanted_speed, wanted_turn = np.pad(commands, ((delay, 0), (0, 0)))[:ticks].T
    shakes = noise * is_driving * rng.normal(size=(2, ticks))
    speed = _lagging(wanted_speed, 0.2)
    speed += _lagging(shakes[0] * (0.025 + 0.1 * speed), 0.2)
    turn = _lagging(turn_gain * wanted_turn + 0.1 * shakes[1], 0.3)
    heading = _TICK * turn.cumsum()
    x, y = _TICK * (speed * [np.cos(heading), np.sin(heading)]).cumsum(axis=1)
    after = np.column_stack([x, y, wrap(heading, np.array(True)), speed, turn])
    states = np.vstack([np.zeros(5), after])[::stride]
    return Log.from_episodes([(states[:rows], commands[::stride][: rows - 1])])
