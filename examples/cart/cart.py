"""A cart on a short track, whose weak motor tries to park it in the middle."""

import numpy as np

PERIOD, STEPS = 0.05, 120


def rollout(starts: np.ndarray, mass: np.ndarray | float = 1.0) -> np.ndarray:
    """The black box: one trajectory (T, 2) for each start, and for each `mass` if it is given."""
    states = [starts]
    for _ in range(STEPS):
        x, v = states[-1].T
        push = np.clip(-4 * x - 4 * v, -1, 1) / mass
        states.append(np.column_stack([x + PERIOD * (v + PERIOD * push / 2), v + PERIOD * push]))
    return np.stack(states, axis=1)


def parked(states: np.ndarray) -> np.ndarray:
    """At rest in the middle."""
    return np.linalg.norm(states, axis=1) < 0.1


def off_track(states: np.ndarray) -> np.ndarray:
    """Past either end."""
    return np.abs(states[:, 0]) > 1
