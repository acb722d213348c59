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
from capture_ros.errors import InputError
from capture_ros.files.archive import another_task, interpreting, pack, require_task, unpack
from capture_ros.files.disk import atomic_write
from capture_ros.trajectories.black_box import BlackBox, DivergedError
from capture_ros.trajectories.replay import Replays

Parts = Mapping[str, Mapping[str, Array]]
_logger = logging.getLogger(__name__)


def save(
    path: Path, form: tuple[str, int], black_box: BlackBox, header: Mapping[str, Any], parts: Parts
) -> None:
    """Write named groups of arrays atomically, with the task that they are for."""
    whole = {"task": black_box.describe(), **header}
    arrays = {f"{part}/{name}": own[name] for part, own in parts.items() for name in own}
    with atomic_write(path) as file:
        file.write(pack(*form, whole, arrays))


@contextmanager
def opened(
    data: bytes, form: tuple[str, int], black_box: BlackBox, path: object
) -> Iterator[tuple[Any, Parts]]:
    """The header and groups of a file for this task. A fault in using them counts as damage."""
    header, arrays = unpack(data, *form, path)
    with interpreting(path):
        described = black_box.describe()
        if not (described["rollout"] and header["task"]["rollout"]):
            del described["rollout"]  # a robot need not carry its simulator
        require_task(header["task"], described, path)
        parts: dict[str, dict[str, Array]] = {}
        for key, values in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = values
        yield header, parts


def replay(black_box: BlackBox, path: object, replays: Replays) -> bool:
    """Refuse a file if its `replays` now go elsewhere. False if they could not be run."""
    return is_replayed(
        black_box, path, partial(replays.differ, black_box) if len(replays.starts) else None
    )


def is_replayed(black_box: BlackBox, path: object, differs: Callable[[], bool] | None) -> bool:
    """Refuse a file if its controller `differs`. False if there was no way to tell.

    `differs` runs rollouts. It is None for a fit that ran none itself.
    """
    obstacle = "it was fitted on logs" if differs is None else ""
    try:
        with _printing_to_stderr():
            changed = differs is not None and differs()
    except DivergedError:  # which no run of the fit did
        changed = True
    except InputError as error:
        changed, obstacle = False, str(error)
    if changed:
        raise another_task(path, "closed loop, when its starts are run again,")
    if obstacle:
        _logger.warning(
            "%s: no rollout was replayed, so a change in the controller would not be seen (%s)",
            path,
            obstacle,
        )
    return not obstacle


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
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
