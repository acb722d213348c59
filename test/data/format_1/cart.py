import numpy as np


def step(states, actions, rng):
    """A cart beside a wall."""
    speeds = states[:, 1] + 0.1 * actions[:, 0] + 0.06 * (rng.random(len(states)) - 0.5)
    return np.column_stack([np.maximum(states[:, 0] + 0.1 * speeds, 0), speeds])
