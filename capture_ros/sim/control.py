"""Control, integration and rollouts for the built-in closed loops."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array

StateFunction = Callable[[Array], Array]


def simulate(
    step: StateFunction, starts: Array, steps: int, succeeded: StateFunction, failed: StateFunction
) -> list[Array]:
    """Roll out a closed loop of d states, from n starts at once.

    Args:
        step: The states (n, d) one period later.
        starts: (n, d).
        steps: The time limit, in periods.
        succeeded: Whether each of some states (n, d) ends its run as a success.
        failed: Whether each ends it as a failure.

    Returns:
        A trajectory (T + 1, d) for each start, up to its first state that ends it.
    """
    states = [np.array(starts, float)]
    run_ids = [np.arange(len(starts))]
    for _ in range(steps):
        latest = states[-1]
        running = ~(succeeded(latest) | failed(latest))
        if not running.any():
            break
        states.append(step(latest[running]))
        run_ids.append(run_ids[-1][running])
    runs = np.concatenate(run_ids)
    by_run = np.concatenate(states)[np.argsort(runs, kind="stable")]
    return np.split(by_run, np.cumsum(np.bincount(runs))[:-1])


def outside(states: Array, lower: Array, upper: Array) -> Array:
    """Whether each of `states` (n, d) is beyond any of the bounds `lower` and `upper` (d,)."""
    return np.logical_or.reduce((states < lower) | (states > upper), axis=1)


def lqr_gain(a: Array, b: Array, period: float, q: Array, r: Array) -> Array:
    """The discrete-time LQR gain K (m, d), for the control u = -K x.

    Args:
        a: (d, d). The continuous-time dynamics are x' = a x + b u.
        b: (d, m).
        period: The seconds for which each control is held.
        q: (d, d). Each period costs xᵀ q x + uᵀ r u.
        r: (m, m).
    """
    from scipy.linalg import expm, solve_discrete_are

    size, controls = b.shape
    discrete = expm(period * np.pad(np.hstack([a, b]), ((0, controls), (0, 0))))
    a = discrete[:size, :size]
    b = discrete[:size, size:]
    cost = solve_discrete_are(a, b, q, r)
    return np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)


def midpoint(derivative: StateFunction, states: Array, period: float) -> Array:
    """`states` after one explicit midpoint step of `period` seconds along their `derivative`."""
    return states + period * derivative(states + period / 2 * derivative(states))
