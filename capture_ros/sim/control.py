"""Control, integration and rollouts for the built-in closed loops."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array

Function = Callable[[Array], Array]


def run_until(step: Function, ended: Function, starts: Array, steps: int) -> list[Array]:
    """A trajectory from each of `starts` (n, d), until it has `ended` or taken `steps`."""
    states, alive = [np.array(starts, float)], [np.arange(len(starts))]
    for _ in range(steps):
        running = ~ended(states[-1])
        if not running.any():
            break
        states.append(step(states[-1][running]))
        alive.append(alive[-1][running])
    runs = np.concatenate(alive)
    ordered = np.concatenate(states)[np.argsort(runs, kind="stable")]
    return np.split(ordered, np.cumsum(np.bincount(runs))[:-1])


def outside(states: Array, lower: Array, upper: Array) -> Array:
    """Whether each of `states` (n, d) is beyond any of its bounds."""
    return np.logical_or.reduce((states < lower) | (states > upper), axis=1)


def lqr_gain(rates: Array, inputs: Array, period: float, q: Array, r: Array) -> Array:
    """The discrete LQR gain (m, d) for x' = `rates` x + `inputs` u, with u held for a period."""
    from scipy.linalg import expm, solve_discrete_are

    size, controls = inputs.shape
    held = expm(period * np.pad(np.hstack([rates, inputs]), ((0, controls), (0, 0))))
    a, b = held[:size, :size], held[:size, size:]
    cost = solve_discrete_are(a, b, q, r)
    return np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)


def midpoint(rates: Function, states: Array, period: float) -> Array:
    """One step of the explicit midpoint method."""
    return states + period * rates(states + period / 2 * rates(states))
