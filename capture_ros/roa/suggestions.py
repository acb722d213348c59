"""The next starts to try on hardware."""

import zlib
from itertools import product

import numpy as np
import pandas as pd

from capture_ros.roa.acquisition import acquire
from capture_ros.roa.estimator import Estimator
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import StartSet


def suggestions(
    black_box: BlackBox,
    estimator: Estimator | None,
    training: int,
    calibration: int,
    seed: int | None,
) -> pd.DataFrame:
    """Starts to run, in random order.

    Args:
        black_box: Gives the task's `starts`. No rollout is run.
        estimator: The model so far, which draws the training starts to its boundary. Without one,
            they are uniform.
        training: How many starts to train on.
        calibration: How many uniform starts to calibrate on.
        seed: Repeats the starts for the same model. Without it, every call gets new ones.

    Returns:
        A row for each start, with the columns `episode`, `role`, the states and any constants.
        An episode's name holds its role too, so that a log which keeps either column is used
        rightly. Calibration starts take the corners of the constants' range in turn.

    Raises:
        InputError: The task does not give a range for every state.
    """
    spec = black_box.spec
    starts = StartSet.of(spec, black_box.source)
    model_id = zlib.crc32(estimator.flow.encoder.values.tobytes()) if estimator else 0
    rng = np.random.default_rng(None if seed is None else [seed, model_id])
    training_rng, calibration_rng, table_rng = rng.spawn(3)
    if estimator:
        training_starts = acquire(estimator.margins, starts.extended(), training, training_rng)
    else:
        training_starts = starts.extended().sample(training, training_rng)
    corners = np.array([*product(*spec.constants.values())])
    turns = (np.arange(calibration) + calibration_rng.integers(len(corners))) % len(corners)
    calibration_starts = np.hstack([starts.sample(calibration, calibration_rng), corners[turns]])
    table = pd.DataFrame(
        np.vstack([training_starts, calibration_starts]), columns=spec.extended().state
    )
    roles = ["training"] * training + ["calibration"] * calibration
    batch = table_rng.bytes(3).hex()
    table.insert(0, "episode", [f"{role}-{batch}-{index}" for index, role in enumerate(roles)])
    if "role" not in map(str.lower, spec.state + spec.action):
        table.insert(1, "role", roles)
    return table.iloc[table_rng.permutation(len(table))]
