"""A robot's model and its space, from an MJCF file. They need the `mujoco` extra."""

from capture_ros.regions.mjcf.model import MujocoModel
from capture_ros.regions.mjcf.space import MujocoSpace

__all__ = ["MujocoModel", "MujocoSpace"]
