"""What the fitted files of a black box share."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capture_ros.arrays import Array
from capture_ros.files.archive import interpreting, pack, require_task, unpack
from capture_ros.files.disk import atomic_write
from capture_ros.trajectories.black_box import BlackBox

Parts = Mapping[str, Mapping[str, Array]]
_logger = logging.getLogger(__name__)


def save(
    path: Path, form: tuple[str, int], box: BlackBox, header: Mapping[str, Any], parts: Parts
) -> None:
    """Write named groups of arrays atomically, with the task that they are for."""
    whole = {"task": box.describe(), "code": box.code_digest(), **header}
    arrays = {f"{part}/{name}": own[name] for part, own in parts.items() for name in own}
    with atomic_write(path) as file:
        file.write(pack(*form, whole, arrays))


@contextmanager
def opened(
    data: bytes, form: tuple[str, int], box: BlackBox, path: object
) -> Iterator[tuple[Any, Parts]]:
    """The header and groups of a file for this task. A fault in using them counts as damage."""
    header, arrays = unpack(data, *form, path)
    with interpreting(path):
        described = box.describe()
        if not (described["rollout"] and header["task"]["rollout"]):
            del described["rollout"]  # a robot need not carry its simulator
        require_task(header["task"], described, path)
        if len({header["code"], box.code_digest()} - {""}) > 1:
            _logger.warning(
                "%s: %s was edited after this fit; if the controller has changed, fit again",
                path,
                box.spec.rollout,
            )
        parts: dict[str, dict[str, Array]] = {}
        for key, values in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = values
        yield header, parts
