"""Every conversion between the library's values and ROS 2 messages."""

from capture_ros.nodes.convert.calibrations import (
    calibrated,
    calibration_message,
    coverage_message,
    revised,
    widened,
)
from capture_ros.nodes.convert.numbers import floats, rows
from capture_ros.nodes.convert.regions import (
    fill_region,
    forecast,
    particles_message,
    region,
    tube,
    tube_message,
)
from capture_ros.nodes.convert.shapes import markers, shapes
from capture_ros.nodes.convert.steps import (
    command_message,
    joint_message,
    observation,
    obstacle_messages,
    planned_actions,
    state_message,
    world,
)
from capture_ros.nodes.convert.verdicts import band, band_message, fill_answer, label_message

__all__ = [
    "band",
    "band_message",
    "calibrated",
    "calibration_message",
    "command_message",
    "coverage_message",
    "fill_answer",
    "fill_region",
    "floats",
    "forecast",
    "joint_message",
    "label_message",
    "markers",
    "observation",
    "obstacle_messages",
    "particles_message",
    "planned_actions",
    "region",
    "revised",
    "rows",
    "shapes",
    "state_message",
    "tube",
    "tube_message",
    "widened",
    "world",
]
