"""The approximate marble: a point mass that bounces off the walls."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.model import Inputs, Parameter, ParticleModel, contraction
from capture_ros.regions.noise import noise_pattern
from capture_ros.robots.labyrinth.board import maze_space
from capture_ros.robots.labyrinth.rolling import roll, settle
from capture_ros.robots.labyrinth.walls import wall_table
from capture_ros.tasks.task import Task


class MarbleModel(ParticleModel):
    """The stock values are wrong on purpose: a sliding ball, no lag, and too little noise."""

    uses_previous = True
    parameters = {  # noqa: RUF012
        "rolling": Parameter(1.0, 0.3, 1.2),  # the share of g sin(tilt) that accelerates the ball
        "drag": Parameter(0.3, 0.0, 2.0),  # 1/s
        "restitution": Parameter(0.8, 0.0, 1.0),
        "friction": Parameter(0.0, 0.0, 0.6),  # against walls
        "lag": Parameter(0.0, 0.0, 0.1),  # s
        "noise": Parameter(0.03, 0.0, 0.5),  # m/s²
    }

    def __init__(self, task: Task) -> None:
        self.walls = wall_table(maze_space(task).maze).astype(np.float32)
        self.radius, self.period = maze_space(task).maze.ball_radius, task.spec.period

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """The particles' noise is a fixed pattern, so equal queries get equal regions."""
        values = [parameter.value for parameter in self.parameters.values()]
        starts, actions, previous = (np.ascontiguousarray(part, np.float32) for part in inputs)
        values += [self.radius, self.period, window, contraction(window)]
        pattern = noise_pattern(count, len(actions))
        return roll(starts, actions, previous, pattern, self.walls, np.array(values, np.float32))

    def settled(self, state: Array, previous: Array) -> Array:
        """The tilts at which the motors would coast to a stop."""
        return settle(state, previous, self.parameters["lag"].value, self.period)
