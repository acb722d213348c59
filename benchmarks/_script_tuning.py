"""Tuning a script for the fewest steps under a limit on force.

The plant is too slow for a search over twenty settings. So a script gets what the planner has: it
is optimised on the fitted model, and pays for each step's calibrated chance of passing the limit.
It gets the plant's true disturbance too, as the model's larger one leads to worse scripts.
"""

from typing import Any

import numpy as np

from capture_ros.regions import Inputs, RegionPredictor
from capture_ros.regions.upper_bound import bound_of
from capture_ros.robots.peg.parts import SEATED_HEIGHT, Z

_GENERATIONS, _SCRIPTS, _ELITE, _EPISODES = 30, 40, 8, 24
_STEP_LIMIT = 75
_DISTURBANCE = np.array([1.0, 1.35, 0]) / 500  # as an offset of the target


def settings_of(script: Any) -> np.ndarray:
    """The numbers in a `script`, and in any script that it holds."""
    return np.hstack([settings_of(one) if isinstance(one, tuple) else one for one in script])


def with_settings(script: Any, values: list[Any]) -> Any:
    """A `script` with other `values`, which are taken off the front of the list."""
    return type(script)(
        *(with_settings(one, values) if isinstance(one, tuple) else values.pop(0) for one in script)
    )


def _costs(
    script: Any,
    regions: RegionPredictor,
    starts: np.ndarray,
    price: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The mean cost of each of a batch of scripts. All meet the same starts and disturbances."""
    model = regions.system.model
    ceiling = regions.system.spec.ceilings["force"]
    values = {name: parameter.value for name, parameter in model.parameters.items()}
    quiet = model.with_values(values | {"noise": 0.0})
    states = starts[:, None].repeat(_SCRIPTS, axis=1)
    steps, risks = np.zeros((2, _SCRIPTS, _EPISODES))
    running = np.ones(steps.shape, bool)
    for _ in range(_STEP_LIMIT):
        actions = script(states)
        batch = regions.predict(states[:, running].T, actions[:, running].T)
        risks[running] += bound_of(batch, "force").risks(batch, ceiling)[0]
        actions += rng.normal(0, _DISTURBANCE, (_EPISODES, 3)).T[:, None]
        inputs = Inputs.of(states[:, running], actions[None, :, running])
        states[:, running] = quiet.rollout(inputs, 1, 1, rng)[0, :, 0]
        steps += running
        running &= states[Z] > SEATED_HEIGHT
        if not running.any():
            break
    return (steps + price * np.minimum(risks + running, 1)).mean(axis=1)


def optimised(
    script: Any,
    regions: RegionPredictor,
    starts: np.ndarray,
    price: float,
    rng: np.random.Generator,
) -> Any:
    """The best script near this one, by the cross-entropy method, from some of `starts` (7, n).

    An episode that passes the limit, or times out, costs `price` steps more.
    """
    mean = np.log(settings_of(script))
    spread = np.full(len(mean), 0.5)
    for _ in range(_GENERATIONS):
        tried = rng.normal(mean, spread, (_SCRIPTS, len(mean)))
        batch = with_settings(script, [*np.exp(tried).T[:, :, None]])
        costs = _costs(batch, regions, rng.choice(starts, _EPISODES, axis=1), price, rng)
        elite = tried[np.argsort(costs)[:_ELITE]]
        spread = 0.7 * spread + 0.3 * np.sqrt(((elite - mean) ** 2).mean(axis=0))
        mean = elite.mean(axis=0)
    return with_settings(script, [float(f"{value:.3g}") for value in np.exp(mean)])
