import numpy as np


def step(states, actions, rng):
    """A cart beside a wall. The spread is a fixed pattern, so no generator's stream matters."""
    speeds = states[:, 1] + 0.1 * actions[:, 0] + 0.02 * np.sin(np.arange(len(states)))
    return np.column_stack([np.maximum(states[:, 0] + 0.1 * speeds, 0), speeds])
