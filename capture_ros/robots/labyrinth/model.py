"""The approximate marble: a point mass that bounces off the walls."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.model import Inputs, Parameter, ParticleModel
from capture_ros.regions.noise import noise_pattern
from capture_ros.robots.labyrinth.board import maze_space
from capture_ros.robots.labyrinth.rolling import roll, settle
from capture_ros.tasks.task import Task


class MarbleModel(ParticleModel):
    """A marble in the maze of `task`.

    The defaults are wrong on purpose: a sliding ball, no lag, and too little noise.
    """

    uses_previous = True
    parameters = {  # noqa: RUF012
        "rolling": Parameter(1.0, 0.3, 1.2),  # the share of g sin(tilt) that accelerates the ball
        "drag": Parameter(0.3, 0.0, 5.0),  # 1/s
        "restitution": Parameter(0.8, 0.0, 1.0),
        "friction": Parameter(0.0, 0.0, 0.6),  # against walls
        "lag": Parameter(0.0, 0.0, 0.1),  # s
        "noise": Parameter(0.03, 0.0, 0.5),  # m/s²
    }

    def __init__(self, task: Task) -> None:
        space = maze_space(task)
        self.walls = space.walls.astype(np.float32)
        self.radius = space.maze.ball_radius
        self.period = task.spec.period

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """`count` float32 particles after each step of `inputs`, contracted past `window`.

        `rng` is not used: the noise is a fixed pattern, so equal queries get equal regions.
        """
        values = [parameter.value for parameter in self.parameters.values()]
        values += [self.radius, self.period, window]
        starts, actions, previous = (np.ascontiguousarray(field, np.float32) for field in inputs)
        pattern = noise_pattern(count, len(actions))
        return roll(starts, actions, previous, pattern, self.walls, np.array(values, np.float32))

    def settled(self, state: Array, previous: Array) -> Array:
        """`state` (6,), with the tilts at which the motors would stop after `previous` (2,)."""
        return settle(state, previous, self.parameters["lag"].value, self.period)
