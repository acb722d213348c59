"""Importing MuJoCo, and reading a file with it."""

from pathlib import Path
from typing import Any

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
