"""Three vehicles at two clearances."""

from itertools import product
from typing import NamedTuple

import yaml

from capture_ros.robots.quadrotor.course import CLEARANCES
from capture_ros.robots.quadrotor.plant import QuadrotorPlant
from capture_ros.robots.quadrotor.vehicle import DEMO_VEHICLE, Vehicle
from capture_ros.tasks import Task, load_task

VEHICLES = {
    "shipped": DEMO_VEHICLE,
    "heavy": Vehicle(0.9, 2.5 * DEMO_VEHICLE.inertia),
    "laggy": Vehicle(0.3, 0.5 * DEMO_VEHICLE.inertia, max_thrust=2.0, motor_lag=0.05),
}
COURSES = {"usual": CLEARANCES, "tight": (0.3, 0.6)}


class Case(NamedTuple):
    """A key of `VEHICLES`, and one of `COURSES`."""

    vehicle: str
    course: str

    def __str__(self) -> str:
        return f"{self.vehicle}-{self.course}"

    def task(self, from_logs: bool = True) -> Task:
        """The demo's task, but for the vehicle and the clearances.

        One that is fitted `from_logs` has no rollout or starts. The other suits the demo's fits.
        """
        demo = load_task("quadrotor")
        keys = yaml.safe_load(demo.path.read_text())
        for key in ("rollout", "starts", "start_shape") if from_logs else ():
            del keys[key]
        plant = QuadrotorPlant(demo, VEHICLES[self.vehicle], COURSES[self.course])
        return load_task(keys | {"plant": plant})


CASES = [Case(*pair) for pair in product(VEHICLES, COURSES)]
