"""Task files for the loops of data/loops."""

import runpy
import shutil

import numpy as np
import pandas as pd
import yaml
from conftest import TEST

from capture_ros.bands import Checker
from capture_ros.tasks import load_task

BANDS = {"budget": 600, "calibration": 600, "effort": 0.5}
ROA = {"effort": 0.25, "lookahead": False}
CART = {"starts": {"x": [-1, 1], "v": [-2, 2]}, "success": "parked", "budget": 150}


class Loops:
    """A copy of the loops in a `folder`. Its attributes are their functions."""

    def __init__(self, folder):
        self.folder, self.task = folder, folder / "task.yaml"
        self.set_limit(1)
        vars(self).update(runpy.run_path(shutil.copy(TEST / "data/loops/loops.py", folder)))

    def set_limit(self, limit):
        (self.folder / "limit.txt").write_text(str(limit))

    def black_box(self, **keys):
        for key in keys.keys() & {"rollout", "success", "failure"}:
            keys[key] = f"loops.py:{keys[key]}"
        self.task.write_text(
            yaml.safe_dump({"state": ["x", "v"], "period": 0.05, "horizon": 3.0, **keys})
        )
        return load_task(self.task).black_box

    def log(self, runs, **columns):
        """Each of `columns` has a value for every run, or for every row of every run."""
        count, rows, _ = runs.shape
        table = {"episode": np.arange(count), "x": runs[..., 0], "v": runs[..., 1], **columns}
        cells = {
            name: np.broadcast_to(np.transpose(values), (rows, count)).T.ravel()
            for name, values in table.items()
        }
        pd.DataFrame(cells).to_csv(self.folder / "log.csv", index=False)
        return [self.folder / "log.csv"]


def cart_starts(count, rng):
    return rng.uniform([-1, -2], [1, 2], (count, 2))


def is_safe(bands, starts, setpoints=None):
    checker, setpoints = Checker(bands), [()] * len(starts) if setpoints is None else setpoints
    pairs = zip(starts, setpoints, strict=True)
    return np.array([checker.check(*pair).verdict.value == "safe" for pair in pairs])
