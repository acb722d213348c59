import numpy as np


def step(states, actions, rng):
    pushes = actions + rng.normal(0, 0.5, actions.shape)
    return states @ np.array([[1, 0], [0.1, 1]]) + pushes * [0.005, 0.1]
