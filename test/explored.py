"""Exploration logs of the marble and the peg, kept because simulating them takes minutes.

test_explored.py holds each to its plant. After changing a plant, write them again:

    ./run exec python test/explored.py
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.files.logs import Log
from capture_ros.tasks import load_task
from capture_ros.tasks.collect import collect

DATA = Path(__file__).parent / "data"
SMALL_MAZE = DATA / "small_maze.yaml"


@dataclass(frozen=True)
class Exploration:
    """`steps` of a robot from `seed`, kept as multiples of a `resolution` far below its noise."""

    name: str
    robot: str
    steps: int
    seed: int
    resolution: float

    @property
    def path(self):
        return DATA / "explored" / f"{self.name}.parquet"

    def task(self):
        return load_task(self.robot, SMALL_MAZE if self.robot == "labyrinth" else None)

    def simulate(self, steps):
        """The first `steps` of the log, from today's plant."""
        return collect(self.task(), steps, self.seed)

    def read(self):
        table = pd.read_parquet(self.path)
        spec = self.task().spec
        states = table[[*spec.state]].to_numpy() * self.resolution
        actions = table[[*spec.action]].to_numpy() * self.resolution
        starts = np.flatnonzero(table.episode.diff())[1:]
        episodes = zip(np.split(states, starts), np.split(actions, starts), strict=True)
        return Log.from_episodes((rows, applied[:-1]) for rows, applied in episodes)

    def write(self, log):
        spec = self.task().spec
        multiples = np.rint(np.hstack([log.states, log.actions]) / self.resolution)
        table = pd.DataFrame(multiples.astype(np.int64), columns=[*spec.state, *spec.action])
        table["episode"] = log.episodes
        table.to_parquet(self.path, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED")


MARBLE_FIT = Exploration("marble_fit", "labyrinth", 60_000, seed=20_000, resolution=1e-6)
MARBLE_HELD_OUT = Exploration("marble_held_out", "labyrinth", 24_000, seed=5, resolution=1e-6)
PEG_FIT = Exploration("peg_fit", "peg", 8000, seed=4, resolution=1e-7)
PEG_HELD_OUT = Exploration("peg_held_out", "peg", 4000, seed=5, resolution=1e-7)
EXPLORATIONS = (MARBLE_FIT, MARBLE_HELD_OUT, PEG_FIT, PEG_HELD_OUT)

if __name__ == "__main__":
    for exploration in EXPLORATIONS:
        exploration.write(exploration.simulate(exploration.steps))
