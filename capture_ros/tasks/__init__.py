"""Robots: their task files, plants, approximate models and drawings."""

from capture_ros.tasks.mission import Mission
from capture_ros.tasks.plant import Outcome, Plant
from capture_ros.tasks.task import Task, load_task
from capture_ros.tasks.view import View

__all__ = ["Mission", "Outcome", "Plant", "Task", "View", "load_task"]
