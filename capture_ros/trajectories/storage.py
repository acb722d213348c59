"""What the fitted files of a black box share."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from capture_ros.arrays import Array
from capture_ros.errors import InputError, require_part
from capture_ros.files.archive import another_task, interpreting, pack, require_task, unpack
from capture_ros.files.disk import atomic_write
from capture_ros.trajectories.black_box import BlackBox, DivergedError
from capture_ros.trajectories.replay import Replays

Parts = Mapping[str, Mapping[str, Array]]
_logger = logging.getLogger(__name__)


def save(
    path: Path, form: tuple[str, int], black_box: BlackBox, header: Mapping[str, Any], parts: Parts
) -> None:
    """Write a fitted file atomically.

    Args:
        path: The file to write.
        form: The format's name and version.
        black_box: The closed loop that it was fitted for, whose description is stored.
        header: JSON values.
        parts: Named groups of arrays.

    Raises:
        InputError: The file cannot be written, or exists and is of another kind.
    """
    arrays = {f"{part}/{name}": group[name] for part, group in parts.items() for name in group}
    with atomic_write(path) as file:
        file.write(pack(*form, {"task": black_box.describe(), **header}, arrays))


@contextmanager
def opened(
    data: bytes, form: tuple[str, int], black_box: BlackBox, path: object
) -> Iterator[tuple[Any, Parts]]:
    """The header and the groups of arrays that `save` wrote.

    Args:
        data: The file's bytes.
        form: The format's name, and the newest version that is understood.
        black_box: The closed loop that it must have been fitted for.
        path: The file's name, for messages.

    Raises:
        InputError: The file is damaged, or is for another task. Any error within the block counts
            as damage too.
    """
    require_part(black_box, BlackBox, "black_box")
    header, arrays = unpack(data, *form, path)
    with interpreting(path):
        no_constants: dict[str, Any] = {"constants": []}
        described = no_constants | black_box.describe()
        if not (described["rollout"] and header["task"]["rollout"]):
            del described["rollout"]  # a robot need not carry its simulator, nor a closure a name
        require_task(no_constants | header["task"], described, path)
        parts: dict[str, dict[str, Array]] = {}
        for key, values in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = values
        yield header, parts


def replay(black_box: BlackBox, path: object, replays: Replays) -> bool:
    """As `check_controller` for the file at `path`, by running its `replays` on `black_box`."""
    differs = partial(replays.differ, black_box.extended) if len(replays.starts) else None
    return check_controller(black_box, path, differs)


def check_controller(black_box: BlackBox, path: object, differs: Callable[[], bool] | None) -> bool:
    """Check that a file's controller is unchanged. Warns and returns False if it cannot tell.

    Args:
        black_box: The closed loop as it is now.
        path: The file's name, for messages.
        differs: Runs rollouts, and says whether it has changed. None for a fit that ran none.

    Raises:
        InputError: The controller has changed.
    """
    why_not = "it was fitted on logs" if differs is None else ""
    try:
        with printing_to_stderr():
            changed = differs is not None and differs()
    except DivergedError:  # which no run of the fit did
        changed = True
    except InputError as error:
        changed = False
        why_not = str(error)
    if changed:
        raise another_task(path, "closed loop, when its starts are run again,")
    if why_not:
        _logger.warning(
            "%s: no rollout was replayed, so a change in the controller would not be seen (%s)",
            path,
            why_not,
        )
    return not why_not


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """What a simulator prints, from Python or from C, is no part of a command's answer."""
    flush_c = partial(ctypes.CDLL(None).fflush, None)
    sys.stdout.flush()
    flush_c()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        flush_c()
        os.dup2(saved, 1)
        os.close(saved)
