"""What the panel says in each RViz layout."""

from collections.abc import Callable
from typing import NamedTuple

from capture_ros.nodes.viewing import captions
from capture_ros.nodes.viewing.captions import COVERAGE, Caption, answer
from capture_ros.nodes.viewing.subjects import (
    Banded,
    Demo,
    Flight,
    Predicted,
    Sliced,
    Subject,
    Wheeled,
)
from capture_ros.tasks import Task
from capture_ros.viz.colours import ASKED, INK, PLAN, SCAN, WALL
from capture_ros.viz.panel import Key
from capture_ros.viz.shield_shapes import PLAN_KEYS, SHIELD_KEYS


class Layout(NamedTuple):
    """A layout's `title`, what it is `about`, its `subject`, `captions`, and further `keys`.

    `answers` names the topic under `markers/` on which a server draws its answers to calls.
    """

    title: str
    about: str
    subject: Callable[[Task], Subject]
    captions: tuple[Caption, ...]
    keys: tuple[Key, ...] = ()
    answers: str = ""


_SHIELDING = "A command passes only if the calibrated tube of a stop from it is clear."
_DRIVING = "The planner drives. The shield passes a command only if the robot could still stop."
_SEEN = Key("what the sensors see", SCAN, "dots")
_PLANNING = (Key("plan", PLAN, "lines"), Key("the model's particles", INK, "dots"))
_GOAL = answer("goal")
_CLICKED = Key("a goal from 2D Goal Pose", ASKED, "balls")

LAYOUTS = {
    "labyrinth": Layout(
        "Marble labyrinth",
        "The planner tilts the board, and keeps the marble's regions out of the holes.",
        Demo,
        (captions.PLAN, COVERAGE, _GOAL),
        (*_PLANNING, _CLICKED),
    ),
    "peg": Layout(
        "Peg insertion",
        "Regions hold the peg's next poses, for each kind of contact with the hole.",
        Demo,
        (captions.PLAN, COVERAGE),
        _PLANNING[:1],
    ),
    "quadrotor": Layout(
        "Guarded flight",
        "The setpoint moves on only as far as its band stays clear of every obstacle.",
        Flight,
        (captions.SETPOINT, COVERAGE, _GOAL),
        (_CLICKED,),
    ),
    "rover": Layout(
        "Rover behind its shield",
        _SHIELDING,
        Wheeled,
        (captions.SHIELD, captions.DRIVER._replace(waiting="")),
        (*SHIELD_KEYS, _SEEN, Key("walls", WALL), *PLAN_KEYS),
    ),
    "shield": Layout("Shield", _SHIELDING, Wheeled, (captions.SHIELD,), (*SHIELD_KEYS, _SEEN)),
    "drive": Layout(
        "Planner and shield",
        _DRIVING,
        Wheeled,
        (captions.DRIVER, captions.SHIELD),
        (*SHIELD_KEYS, _SEEN, *PLAN_KEYS),
    ),
    "regions": Layout(
        "Prediction regions",
        "Where the robot may be after each of its next steps, at the calibrated coverage.",
        Predicted,
        (COVERAGE, answer("region_query", "Call region_server/query to draw one")),
        answers="region_query",
    ),
    "checker": Layout(
        "Trajectory checker",
        "A trajectory is safe if its whole band is clear of the obstacles and limits.",
        Banded,
        (
            answer("band_verdict", lasts=False),
            COVERAGE,
            answer("check", "Call trajectory_checker/check to draw a band"),
        ),
        answers="check",
    ),
    "roa": Layout(
        "Region of attraction",
        "From which starts the controller succeeds, on a slice through two states.",
        Sliced,
        (
            answer("roa_state", lasts=False),
            answer("roa_query", "Call roa_verifier/query to mark states"),
        ),
    ),
}
