"""Simulators, behind the same port as a real robot."""

from capture_ros.sim.robot import SimulatedRobot

__all__ = ["SimulatedRobot"]
