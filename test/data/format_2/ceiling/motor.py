"""A rough model of a motor, which has half of the true current."""

import numpy as np


def model(states, actions, rng):
    speed = 0.8 * states[:, 0] + 0.2 * actions[:, 0]
    return np.column_stack([speed + rng.normal(0, 0.01, len(speed)), 2 * abs(actions[:, 0])])
