"""What the drawings of the parts would state, and so what a planner may know. Units are SI."""

import numpy as np

X, Z, THETA, VX, VZ, OMEGA, FORCE = range(7)  # indices in the state
PEG_RADIUS = 0.007986 / 2
PEG_LENGTH = 0.05
HOLE_RADIUS = 0.0081 / 2
HOLE_DEPTH = 0.025
SEATED_HEIGHT = HOLE_DEPTH - 0.024
PUSH_LIMIT = np.array([0.02, 0.02, 0.15])  # of the actions; this also limits the steady force
