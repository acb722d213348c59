"""What runs on a robot: observations, the port to the robot, its watchdog and the control loop."""

from capture_ros.runtime.driver import Driver, DriverSettings
from capture_ros.runtime.episode import run_episode
from capture_ros.runtime.estimator import Estimator
from capture_ros.runtime.history import History
from capture_ros.runtime.mpc import MpcController
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.robot import Robot
from capture_ros.runtime.shield import Shield, ShieldSettings
from capture_ros.runtime.shielding.decision import Decision, Verdict
from capture_ros.runtime.watchdog import Watchdog

__all__ = [
    "Decision",
    "Driver",
    "DriverSettings",
    "Estimator",
    "History",
    "MpcController",
    "Observation",
    "Robot",
    "Shield",
    "ShieldSettings",
    "Verdict",
    "Watchdog",
    "run_episode",
]
