"""An arm that wipes a table: MuJoCo as its model and its space, and a stand-in for the real arm."""

from pathlib import Path

import numpy as np

from capture_ros.regions.mjcf import MujocoModel, MujocoSpace
from capture_ros.tasks import Plant

MJCF, PERIOD = Path(__file__).with_name("arm.xml"), 0.05

model = MujocoModel(MJCF, PERIOD, noise=0.05)
space = MujocoSpace(MJCF, by_pair=True, sink=0.01)


class Arm(Plant):
    """The real arm is heavier, sags, drags on the table, and shakes more the faster it goes."""

    def __init__(self, task: object) -> None:
        self.simulator = MujocoModel(MJCF, PERIOD)
        physics = self.simulator.physics
        physics.body_mass[:] *= 1.2
        physics.body_gravcomp[:] *= 0.95
        physics.dof_damping[:] = 0.3
        physics.geom_friction[:, 0] = 0.4

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        """Start at rest, anywhere clear of the table and the wall."""
        poses = rng.uniform([-0.9, -1.0, 0.7], [0.9, -0.1, 2.1], (100, 3))
        self.rng, self.state = rng, np.append(poses[space.locate(poses).kinds == 0][0], [0, 0, 0])
        return self.state

    def step(self, action: np.ndarray) -> np.ndarray:
        """Follow the commanded speeds for one period."""
        shake = self.rng.normal(0, 0.08 + 0.15 * np.abs(self.state[3:]))
        self.state = self.simulator(self.state[None], (action + shake)[None], self.rng)[0]
        return self.state

    def safe_action(self) -> np.ndarray:
        """Hold still."""
        return np.zeros(3)

    def explore(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Command speeds that change every quarter of a second, and lean towards the table."""
        actions = np.repeat(rng.uniform([-1, -0.8, -1], 1, (8, 3)), 5, axis=0)
        actions = (actions + rng.normal(0, 0.15, actions.shape)).clip(-1, 1)
        return np.array([self.reset(rng), *map(self.step, actions)]), actions
