"""Importing MuJoCo, reading a file with it, and sizing up the robot in that file."""

from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError


def import_mujoco() -> Any:
    """The `mujoco` package, with its `rollout` module. Raises InputError if it is missing."""
    try:
        import mujoco
        import mujoco.rollout
    except ImportError as error:
        raise InputError(
            "an MJCF file needs MuJoCo: pip install 'capture_ros[mujoco]'; or, in a checkout, "
            "./run exec pip install -r requirements/mujoco.txt"
        ) from error
    return mujoco


def read_mjcf(path: Path | str) -> Any:
    """A new `MjModel` of the file at `path`.

    Raises:
        InputError: MuJoCo is missing or refuses the file, or a joint is no hinge or slide.
    """
    mujoco = import_mujoco()
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file; give an MJCF file's path")
    try:
        physics = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise InputError(f"{path}: MuJoCo refuses it: {' '.join(str(error).split())}") from error
    if not physics.nq or physics.nq != physics.nv:
        raise InputError(
            f"{path}: give it joints, all hinges or slides; "
            "write a free or ball joint as several of those, as a state holds no quaternion"
        )
    return physics


def levers(physics: Any) -> Array:
    """The most that any geom of `physics` moves, in metres, for a unit of each joint: (joints,)."""
    is_slide = physics.jnt_type == import_mujoco().mjtJoint.mjJNT_SLIDE
    anchors = np.linalg.norm(physics.jnt_pos, axis=1)
    from_rest = np.abs(physics.jnt_range - physics.qpos0[:, None]).max(axis=1)
    # How far a joint can carry its body's origin. A soft limit may be passed by a little.
    carried = np.where(
        is_slide, np.where(physics.jnt_limited, 1.1 * from_rest, np.inf), 2 * anchors
    )
    play = np.bincount(physics.jnt_bodyid, carried, physics.nbody)
    extents = np.zeros(physics.nbody)  # of each body and all that it carries, from its origin
    radii = np.linalg.norm(physics.geom_pos, axis=1) + physics.geom_rbound
    np.maximum.at(extents, physics.geom_bodyid, radii)
    for body in range(physics.nbody - 1, 0, -1):
        parent = physics.body_parentid[body]
        extents[body] += play[body]
        extents[parent] = max(
            extents[parent], np.linalg.norm(physics.body_pos[body]) + extents[body]
        )
    return np.where(is_slide, 1.0, anchors + extents[physics.jnt_bodyid])
