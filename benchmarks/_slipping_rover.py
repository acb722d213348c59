"""A rover whose errors last a minute, its task, and a model that knows nothing of them."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from benchmarks._lasting_errors import lasting
from capture_ros.arrays import Array
from capture_ros.files.logs import Log

_PERIOD = 0.1  # s
_SUBSTEPS = 2
_TICK = _PERIOD / _SUBSTEPS  # s
_LONG_LOG = 1_200_000  # steps, from which the true coverage is taken
TASK = {
    "state": ["x", "y", "heading", "speed", "turn"],
    "action": ["drive", "steer"],
    "angles": ["heading"],
    "period": _PERIOD,
    "configuration": ["x", "y"],
    "regions": {"steps": 3},
}


class Rover(NamedTuple):
    """A unicycle with noisy motors, on ground that carries it along.

    Attributes:
        slip: The standard deviation of the ground's speed along each axis, in m/s.
        lasts: The slip's time constant, in seconds.
    """

    slip: float = 0.02
    lasts: float = 60.0

    def drive(
        self,
        rng: np.random.Generator,
        steps: int,
        change: int = 0,
        factors: tuple[float, float] = (1, 1),
    ) -> Log:
        """One run. From step `change` on, the motors' noise and the slip grow by `factors`."""
        ticks = steps * _SUBSTEPS
        slips = self.slip * lasting(rng, ticks, self.lasts / _TICK)
        noises = rng.normal(size=(ticks, 2))
        noises[change * _SUBSTEPS :] *= factors[0]
        slips[change * _SUBSTEPS :] *= factors[1]
        wishes = np.column_stack([rng.uniform(size=steps), rng.normal(0, 0.7, steps)])
        return Log.from_episodes([_wander(wishes, noises, slips)])


def _tick(state: Any, drive: Any, steer: Any, noise: Any, slip: Any) -> Any:
    """The state after one substep. It takes numbers, or arrays of one shape."""
    x, y, heading, speed, turn = state
    speed = speed + 0.2 * (drive - speed) + (0.005 + 0.02 * np.abs(speed)) * noise[0]
    turn = turn + 0.3 * (steer - turn) + 0.03 * noise[1]
    heading = (heading + _TICK * turn + np.pi) % (2 * np.pi) - np.pi
    x = x + _TICK * (speed * np.cos(heading) + slip[0])
    y = y + _TICK * (speed * np.sin(heading) + slip[1])
    return x, y, heading, speed, turn


_compiled_tick = njit(_tick)


@njit
def _wander(wishes: Array, noises: Array, slips: Array) -> tuple[Array, Array]:
    """The states and actions of a driver who takes a wish twice a second, and stays near home."""
    states = np.zeros((len(wishes) + 1, 5))
    actions = np.empty_like(wishes)
    state = (0.0, 0.0, 0.0, 0.0, 0.0)
    for step in range(len(wishes)):
        if step % 5 == 0:
            x, y, heading = state[:3]
            drive = wishes[step, 0]
            steer = wishes[step, 1] + (x * np.sin(heading) - y * np.cos(heading)) / 4
            steer = min(max(steer, -1.5), 1.5)
        for tick in range(step * _SUBSTEPS, (step + 1) * _SUBSTEPS):
            state = _compiled_tick(state, drive, steer, noises[tick], slips[tick])
        actions[step] = drive, steer
        states[step + 1] = state
    return states, actions


def model(states: Array, actions: Array, rng: np.random.Generator) -> Array:
    """The rover as its maker knows it: with the motors' noise, and no slip."""
    state = np.moveaxis(states, -1, 0)
    for _ in range(_SUBSTEPS):
        noise = rng.normal(size=(2, *states.shape[:-1]))
        state = _tick(state, actions[..., 0], actions[..., 1], noise, (0, 0))
    return np.stack(state, axis=-1)


@lru_cache(maxsize=1)
def long_log(seed: int) -> Log:
    """33 hours from a `seed`. It is cached here, as a worker cannot unpickle a script's cache."""
    return Rover().drive(np.random.default_rng([seed, 1]), _LONG_LOG)
