"""Fresh boards, and the short sections around their tightest places."""

import hashlib
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from benchmarks import mazes
from capture_ros.files.disk import atomic_write
from capture_ros.parallel import in_parallel
from capture_ros.robots.labyrinth.route import Route
from capture_ros.tasks import load_task

_SECTIONS, _LEAD, _ROOM = 3, 0.08, 0.012  # for each board; metres each side; clearance at a start


class Course(NamedTuple):
    """A `maze`; or the section of it from `start` until the cost-to-go is down to `finish`."""

    maze: str
    start: tuple[float, float] | None = None
    finish: float = 0.0


def _write(path: Path, level: str, seed: int) -> None:
    with atomic_write(path) as file:
        file.write(mazes.as_text(mazes.generate(level, seed)).encode())


def fresh(level: str, first: int, count: int) -> list[Course]:
    """The generated boards of so many seeds from the `first`, which are kept in the cache."""
    version = hashlib.sha256(Path(mazes.__file__).read_bytes()).hexdigest()[:12]
    folder = user_cache_path("capture_ros") / f"boards-{version}"
    jobs = [(folder / f"{level}-{seed}.yaml", level, seed) for seed in range(first, first + count)]
    if missing := [job for job in jobs if not job[0].exists()]:
        in_parallel(_write, missing, "Drawing boards")
    return [Course(str(path)) for path, _, _ in jobs]


def _descent(route: Route, start: tuple[float, float]) -> np.ndarray:
    """Points (n, 2) down the cost-to-go."""
    cells, moves = (
        [np.rint(np.divide(start, route.cell)).astype(int)],
        [*product((0, -1, 1), repeat=2)],
    )
    while True:
        around = (cells[-1] + moves).clip(0, np.subtract(route.grid.shape, 1))
        if not (best := route.grid[tuple(around.T)].argmin()):
            return np.array(cells) * route.cell
        cells.append(around[best])


def sections(board: Course) -> list[Course]:
    """Stretches that do not overlap, each from a safe place at rest to past a narrow one."""
    task = load_task("labyrinth", board.maze)
    route, maze = task.mission().route, task.space.maze
    points = _descent(route, maze.start)
    along = np.cumsum([0, *np.linalg.norm(np.diff(points, axis=0), axis=1)])
    gaps = np.linalg.norm(points[:, None] - maze.holes, axis=2).min(axis=1) - maze.hole_radius
    standing = (task.space.locate(points).kinds >= 0) & (gaps >= _ROOM)
    standing[0], found = True, []
    left = np.where((along > _LEAD) & (along < along[-1] - _LEAD), gaps, np.inf)
    for _ in range(_SECTIONS):
        middle = along[left.argmin()]
        start = points[standing & (along <= middle - _LEAD)][-1]
        end = points[np.searchsorted(along, middle + _LEAD)]
        found.append(Course(board.maze, tuple(start.tolist()), route.length(end)))
        left[np.abs(along - middle) < 2 * _LEAD] = np.inf
    return found
