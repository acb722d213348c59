"""The robot as it is, and as it might have been."""

from capture_ros.robots.labyrinth.plant import LabyrinthPlant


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


PLANTS = {"nominal": LabyrinthPlant, "half": Calm, "double": Rough, "mismatch": Worn}
