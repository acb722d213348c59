"""The next starts to try on hardware."""

import zlib

import numpy as np
import pandas as pd

from capture_ros.files.logs import Role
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
    """Adaptive starts for training and uniform ones for calibration, in random order.

    Every call gets new starts, unless it has the `seed` and the model of another. An episode's
    name holds its role too, so that a log which keeps either one is used rightly.
    """
    starts = StartSet.of(black_box.spec, black_box.source)
    model = zlib.crc32(estimator.flow.encoder.values.tobytes()) if estimator else 0
    adaptive, uniform, rng = np.random.default_rng(None if seed is None else [seed, model]).spawn(3)
    chosen = (
        acquire(estimator.margins, starts, training, adaptive)
        if estimator
        else starts.sample(training, adaptive)
    )
    table = pd.DataFrame(
        np.vstack([chosen, starts.sample(calibration, uniform)]), columns=black_box.spec.state
    )
    roles = [Role.TRAINING.name.lower()] * training + [Role.CALIBRATION.name.lower()] * calibration
    batch = rng.bytes(3).hex()
    table.insert(0, "episode", [f"{role}-{batch}-{index}" for index, role in enumerate(roles)])
    if "role" not in map(str.lower, black_box.spec.state + black_box.spec.action):
        table.insert(1, "role", roles)
    return table.iloc[rng.permutation(len(table))]
