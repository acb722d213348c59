"""Random boards as tight as real ones: `./run bench mazes LEVEL SEED` prints a maze file."""

import argparse
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
import yaml
from scipy.spatial.distance import cdist

from capture_ros.robots.labyrinth.maze_file import Maze
from capture_ros.robots.labyrinth.route import Route
from capture_ros.robots.labyrinth.space import MazeSpace

Cell = tuple[int, int]
SIZE, BALL, HOLE, WALL = (0.276, 0.231), 0.006, 0.0075, 0.005
_SLIT = 0.005  # the least clearance anywhere but at a level's tightest place


class Level(NamedTuple):
    """The grid, the holes, the route's least clearance from one, and the false shortcuts.

    `corners` of the holes lie in the outer corner of a turn, where a marble that overshoots ends.
    A `skew` under 1 makes few of the holes as tight as the least clearance, as on real boards.
    """

    columns: int
    rows: int
    holes: int
    clearance: float
    shortcuts: int
    corners: int
    skew: float = 1.0


LEVELS = {
    "easy": Level(9, 8, 8, 0.0105, 0, 3),
    "medium": Level(10, 8, 16, 0.00725, 1, 5),
    "hard": Level(10, 8, 40, 0.00325, 3, 8, 0.55),
}


def _joined(area: shapely.Geometry, maze: Maze) -> bool:
    parts = shapely.get_parts(area)
    ends = [shapely.intersects_xy(parts, *end) for end in (maze.start, maze.goal)]
    return bool((ends[0] & ends[1]).any())


def _without(area: shapely.Geometry, holes: object, clearance: float) -> shapely.Geometry:
    discs = shapely.buffer(shapely.points(holes), HOLE + clearance, quad_segs=16)
    return area.difference(shapely.union_all(discs))


def _widest(area: shapely.Geometry, holes: object, maze: Maze, precision: float) -> float:
    lower, upper = 0.0, 0.025
    while upper - lower > precision:
        middle = (lower + upper) / 2
        joined = _joined(_without(area, holes, middle), maze)
        lower, upper = (middle, upper) if joined else (lower, middle)
    return lower


def least_clearance(maze: Maze) -> float:
    """How close to a hole's edge the marble's centre must come, on the widest route."""
    return _widest(MazeSpace(maze).strata[0], maze.holes, maze, 1e-6)


def _carve(level: Level, rng: np.random.Generator) -> tuple[set[frozenset[Cell]], list[Cell]]:
    """The doors of a random tree over the grid, and its longest route from the top row."""
    trail = [(int(rng.integers(level.columns)), level.rows - 1)]
    seen, doors, route = set(trail), set(), list(trail)
    while trail:
        x, y = trail[-1]
        around = [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
        fresh = [
            (i, j)
            for i, j in around
            if 0 <= i < level.columns and 0 <= j < level.rows and (i, j) not in seen
        ]
        if not fresh:
            trail.pop()
            continue
        trail.append(fresh[rng.integers(len(fresh))])
        seen.add(trail[-1])
        doors.add(frozenset(trail[-2:]))
        route = list(trail) if len(trail) > len(route) else route
    return doors, route


def _walls(lines: list[np.ndarray], doors: set[frozenset[Cell]]) -> list[tuple[float, ...]]:
    """Straight runs of the cell sides that have no door."""
    walls = []
    for axis in (0, 1):
        across, along = lines[axis], lines[1 - axis]
        for i in range(1, len(across) - 1):
            sides = [[(i - 1, j), (i, j)] for j in range(len(along) - 1)]
            closed = [frozenset(c[:: 1 - 2 * axis] for c in side) not in doors for side in sides]
            for first, last in np.flatnonzero(np.diff([0, *closed, 0])).reshape(-1, 2):
                ends = max(along[first] - WALL / 2, 0), min(along[last] + WALL / 2, SIZE[1 - axis])
                points = [(across[i], end)[:: 1 - 2 * axis] for end in ends]
                walls.append(tuple(round(float(v), 4) for point in points for v in point))
    return walls


def _outer_corners(lines: list[np.ndarray], route: list[Cell]) -> list[np.ndarray]:
    """At each turn of the route, the place for a hole that touches both outer walls."""
    spots = []
    for before, cell, after in np.array([route[2:-4], route[3:-3], route[4:-2]]).swapaxes(0, 1):
        if (inward := before + after - 2 * cell).all():
            corner = [lines[axis][cell[axis] + (inward[axis] < 0)] for axis in (0, 1)]
            spots.append((corner + inward * (WALL / 2 + HOLE + 2e-4)).round(4))
    return spots


def _attempt(level: Level, rng: np.random.Generator) -> Maze | None:
    doors, route = _carve(level, rng)
    lines = []
    for count, side in zip((level.columns, level.rows), SIZE, strict=True):
        widths = np.cumsum([0, *rng.uniform(0.85, 1.2, count)])
        lines.append(widths / widths[-1] * (side + WALL) - WALL / 2)

    def centre(cell: Cell) -> np.ndarray:
        return np.array([lines[axis][cell[axis] : cell[axis] + 2].mean() for axis in (0, 1)])

    # A shortcut is a door between distant parts of the route, with a hole that all but fills it.
    pairs = [
        (a, b)
        for index, a in enumerate(route[2:-2], 2)
        for b in route[index + 5 : -2]
        if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1
    ]
    holes = []
    for a, b in (pairs[index] for index in rng.permutation(len(pairs))[: level.shortcuts]):
        axis = int(a[0] == b[0])
        hole = centre(a)
        hole[axis] = lines[axis][max(a[axis], b[axis])]
        doors.add(frozenset((a, b)))
        holes.append(hole.round(4).tolist())
    maze = Maze(
        size=SIZE,
        ball_radius=BALL,
        hole_radius=HOLE,
        wall_thickness=WALL,
        walls=_walls(lines, doors),
        start=centre(route[0]).round(4).tolist(),
        goal=centre(route[-1]).round(4).tolist(),
    )
    length = sum(np.linalg.norm(centre(a) - centre(b)) for a, b in pairwise(route))
    if len(maze.walls) < 32 or length < 1.85:
        return None
    space = MazeSpace(maze)
    free, solid = space.strata[0], shapely.union_all(space.wall_polygons)
    passable = _without(free, holes, level.clearance) if holes else free
    if not _joined(passable, maze):
        return None
    wanted = len(holes) + level.corners
    for spot in rng.permutation(_outer_corners(lines, route)):
        if len(holes) == wanted:
            break
        narrowed = _without(passable, [spot], max(level.clearance, _SLIT))
        apart = not holes or cdist([spot], holes).min() >= 2.3 * HOLE
        if apart and solid.distance(shapely.Point(spot)) >= HOLE and _joined(narrowed, maze):
            passable = narrowed
            holes.append(spot.tolist())
    if len(holes) < wanted:
        return None
    spots = rng.uniform(0, SIZE, (2500, 2)).round(4)
    spots = spots[shapely.distance(solid, shapely.points(spots)) >= HOLE]
    spots = spots[cdist(spots, [maze.start, maze.goal]).min(axis=1) > 0.028]
    gaps = np.array([_widest(passable, [spot], maze, 5e-5) for spot in spots])
    # The holes leave the route open by the level's limit, and by up to 11 mm more.
    # Those in corners stand in for the widest.
    shares = np.linspace(0, 1, level.holes - len(holes) + level.corners)[: -level.corners]
    for wanted in level.clearance + 0.011 * shares**level.skew:
        for spot in spots[np.lexsort((gaps, gaps < wanted))]:
            if holes and cdist([spot], holes).min() < 2.3 * HOLE:
                continue
            # Two holes must not make a second slit as tight as the level's limit.
            room = max(level.clearance, min(wanted, _SLIT))
            if _joined(narrowed := _without(passable, [spot], room), maze):
                passable = narrowed
                holes.append(spot.tolist())
                break
        else:
            return None
    maze = maze.model_copy(update={"holes": tuple(map(tuple, holes))})
    start, goal = np.array(maze.start), np.array(maze.goal)
    long_enough = Route(MazeSpace(maze), start, goal).length(start) >= 1.3
    return maze if long_enough and least_clearance(maze) < level.clearance + 1e-4 else None


def generate(level: str, seed: int) -> Maze:
    """A board of this level."""
    rng = np.random.default_rng([LEVELS[level].holes, seed])
    while (maze := _attempt(LEVELS[level], rng)) is None:
        pass
    return maze


def as_text(maze: Maze) -> str:
    """A maze file."""
    return yaml.safe_dump(maze.model_dump(mode="json"), default_flow_style=None, sort_keys=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=LEVELS)
    parser.add_argument("seed", type=int)
    options = parser.parse_args()
    print(as_text(generate(options.level, options.seed)), end="")
