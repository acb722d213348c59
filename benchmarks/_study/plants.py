"""The robot as it is, and as it might have been."""

import math

from capture_ros.robots.labyrinth.plant import LabyrinthPlant
from capture_ros.sim.robot import chosen_drifts
from capture_ros.tasks import Task


class Calm(LabyrinthPlant):
    """Half the disturbance."""

    disturbance = LabyrinthPlant.disturbance / 2


class Rough(LabyrinthPlant):
    """Twice the disturbance."""

    disturbance = LabyrinthPlant.disturbance * 2


class Worn(LabyrinthPlant):
    """Twice the lag and gain noise, rough walls, and more drag than the model's range allows."""

    lag, gain_noise = 2 * LabyrinthPlant.lag, 2 * LabyrinthPlant.gain_noise
    drifted = ("friction",)


class Patchy(LabyrinthPlant):
    """A disturbance that triples across the board, and from rest to 10 cm/s."""

    @property
    def disturbance(self) -> float:
        """In m/s², where the marble is now."""
        by_place = 0.5 + self._rig.position()[0] / self._maze.size[0]
        by_speed = min(0.5 + math.hypot(*self._rig.velocity()) / 0.1, 2.5)
        return LabyrinthPlant.disturbance * by_place * by_speed


PLANTS = {
    "nominal": LabyrinthPlant,
    "half": Calm,
    "double": Rough,
    "mismatch": Worn,
    "patchy": Patchy,
}


def plant_in(condition: str, task: Task) -> LabyrinthPlant:
    """The plant of a `task`, in a `condition`: one of `PLANTS`, or the demo's drifts as A,B."""
    if condition in PLANTS:
        return PLANTS[condition](task)
    plant = LabyrinthPlant(task)
    plant.drifted = chosen_drifts(plant, condition)
    return plant
