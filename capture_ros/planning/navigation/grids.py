"""Grids over the plane: the nearest of some points, and the cost of getting to a goal."""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel

Frame = tuple[float, float, float]
"""The x and y of a grid's first cell's middle, and a cell's side."""

FAR = 1e9


@kernel
def nearest_points(
    points: Array, frame: Frame, shape: tuple[int, int], reach: float
) -> tuple[Array, Array]:
    """For each cell of a grid of this `frame` and `shape`, the nearest of the `points` (k, 2).

    Returns:
        Its distance, or `reach` if that is less; and its index, or then -1.
    """
    left, bottom, cell = frame
    squares = np.full(shape, (reach / cell) ** 2, np.float32)
    nearest = np.full(shape, -1, np.int32)
    half = reach / cell
    for i in range(len(points)):
        x, y = (points[i, 0] - left) / cell, (points[i, 1] - bottom) / cell
        if not (-half < x < shape[1] + half and -half < y < shape[0] + half):
            continue
        first, last = max(int(x - half) + 1 - (x < half), 0), min(int(x + half) + 1, shape[1])
        offset = np.float32(first - x)
        for row in range(max(int(y - half), 0), min(int(y + half) + 1, shape[0])):
            rise = np.float32((row - y) ** 2)
            least, which = squares[row, first:last], nearest[row, first:last]
            for column in range(len(least)):
                square = (offset + np.float32(column)) ** 2 + rise
                is_nearer = square < least[column]
                which[column] = i if is_nearer else which[column]
                least[column] = square if is_nearer else least[column]
    return np.sqrt(squares) * np.float32(cell), nearest


@borrowing
def value_at(values: Array, frame: Frame, x: float, y: float) -> float:
    """The `values` of a grid in this `frame` at (`x`, `y`); outside it, those at its edge."""
    across = min(max((x - frame[0]) / frame[2], 0.0), values.shape[1] - 1.001)
    up = min(max((y - frame[1]) / frame[2], 0.0), values.shape[0] - 1.001)
    column, row = int(across), int(up)
    across -= column
    below = values[row, column] + across * (values[row, column + 1] - values[row, column])
    above = values[row + 1, column] * (1 - across) + across * values[row + 1, column + 1]
    return below + (up - row) * (above - below)


@borrowing
def _push(keys: Array, cells: Array, size: int, key: float, cell: int) -> None:
    """Add a `cell` to a binary heap that has this `size`."""
    while size and keys[(size - 1) // 2] > key:
        keys[size], cells[size] = keys[(size - 1) // 2], cells[(size - 1) // 2]
        size = (size - 1) // 2
    keys[size], cells[size] = key, cell


@borrowing
def _pop(keys: Array, cells: Array, size: int) -> None:
    """Drop the top of a heap, which leaves it this `size`."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1 + (keys[2 * at + 2] < keys[2 * at + 1])
        if keys[child] >= keys[size]:
            break
        keys[at], cells[at] = keys[child], cells[child]
        at = child
    keys[at], cells[at] = keys[size], cells[size]


@kernel
def march(costs: Array, seeds: Array, target: int, beyond: float) -> Array:
    """The least cost from each cell to a seed, by fast marching. The outermost cells are left out.

    Args:
        costs: Of crossing each cell.
        seeds: The cost that is left at each cell where the way may end, and FAR elsewhere.
        target: The flat index of a cell. Once the cost exceeds its own by `beyond`, all the rest
            are given that.
        beyond: See `target`.
    """
    width = costs.shape[1]
    done = np.full(costs.shape, FAR)
    best = seeds.copy()
    best[0] = best[-1] = best[:, 0] = best[:, -1] = -FAR
    values, tentative, steps = done.ravel(), best.ravel(), costs.ravel()
    keys = np.empty(4 * costs.size)
    cells = np.empty(len(keys), np.int32)
    size = 0
    for cell, key in enumerate(tentative):
        if abs(key) < FAR:
            _push(keys, cells, size, key, cell)
            size += 1
    key = 0.0
    while size and keys[0] < values[target] + beyond:
        key, cell = keys[0], cells[0]
        size -= 1
        _pop(keys, cells, size)
        if values[cell] < FAR:
            continue
        values[cell] = key
        for other in (cell - 1, cell + 1, cell - width, cell + width):
            if tentative[other] > key:
                level = min(values[other - 1], values[other + 1])
                upright = min(values[other - width], values[other + width])
                step, gap = steps[other], abs(level - upright)
                value = min(level, upright) + step
                if gap < step:
                    value = (level + upright + math.sqrt(2 * step * step - gap * gap)) / 2
                if value < tentative[other]:
                    tentative[other] = value
                    _push(keys, cells, size, value, other)
                    size += 1
    done = np.minimum(done, key)
    done[0], done[-1] = done[1], done[-2]
    done[:, 0], done[:, -1] = done[:, 1], done[:, -2]
    return done


@kernel
def descend(values: Array, frame: Frame, x: float, y: float) -> Array:
    """The way (k, 2) from (`x`, `y`) down the `values` of a grid in this `frame`, cell by cell."""
    left, bottom, cell = frame
    row = min(max(round((y - bottom) / cell), 1), values.shape[0] - 2)
    column = min(max(round((x - left) / cell), 1), values.shape[1] - 2)
    way = np.empty((values.size // 2, 2))
    for count in range(len(way)):
        way[count, 0], way[count, 1] = left + cell * column, bottom + cell * row
        steepest, best = 0.0, (row, column)
        for i in range(max(row - 1, 1), min(row + 2, values.shape[0] - 1)):
            for j in range(max(column - 1, 1), min(column + 2, values.shape[1] - 1)):
                slope = (values[row, column] - values[i, j]) / (
                    math.hypot(i - row, j - column) + 1e-9
                )
                if slope > steepest:
                    steepest, best = slope, (i, j)
        if not steepest:
            return way[: count + 1].copy()
        row, column = best
    return way
