"""Obstacles, scans and maps, and how far a robot is from them."""

from capture_ros.world.constraints import Constraints
from capture_ros.world.obstacles import Obstacle
from capture_ros.world.occupancy import OccupancyMap
from capture_ros.world.scan import Scan
from capture_ros.world.sources import Shapes
from capture_ros.world.world import World

__all__ = ["Constraints", "Obstacle", "OccupancyMap", "Scan", "Shapes", "World"]
