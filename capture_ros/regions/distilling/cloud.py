"""The cloud around a stand-in's centre: a covariance, carried as in an extended Kalman filter.

There are d states. A table is (rows, WIDTH), with a sample in each lane; a matrix is d of those.
"""

import math
from typing import NamedTuple

from capture_ros.arrays import Array, clamp, kernel
from capture_ros.lanes import broadcast, fma, load, store
from capture_ros.regions.distilling.network import Network

LOG_SPREAD_LIMIT = 5.0


class Cloud(NamedTuple):
    """How errors arise and carry over, in the robot's own frame if it has a heading.

    Attributes:
        network: Gives the logarithm of each state's new error in a step; and then the matrix
            (d × d) by which an earlier error changes.
        spreads: (d,). The unit of each new error.
        correlations: (d, d). Of the new errors.
        growth: (H, d). Stretches each step's cloud, as real errors are not independent of earlier
            ones. Later steps take the last.
        limits: (d,). The furthest that a particle is from the centre.
    """

    network: Network
    spreads: Array
    correlations: Array
    growth: Array
    limits: Array


@kernel
def turn(table: Array, vectors: Array, facing: Array, sense: float) -> None:
    """Turn the pairs of rows `vectors` (k, 2) of a `table`, anticlockwise if the `sense` is 1.

    The first rows of the table `facing` are the angle's cosine and sine.
    """
    for pair in range(len(vectors)):
        cos = load(facing, (0,))
        sin = load(facing, (1,)) * sense
        x = load(table, (vectors[pair, 0],))
        y = load(table, (vectors[pair, 1],))
        store(table, (vectors[pair, 0],), cos * x - sin * y)
        store(table, (vectors[pair, 1],), sin * x + cos * y)


@kernel
def _carry(matrix: Array, shape: Array, vectors: Array, turning: Array, out: Array) -> None:
    """Take each row of `matrix` as an error, and carry it over into that column of `out`."""
    size = len(matrix)
    for row in range(size):
        if len(vectors):
            turn(matrix[row], vectors, turning, -1.0)
        for state in range(size):
            total = load(matrix, (row, state))
            for other in range(size):
                slope = load(shape, (size * (state + 1) + other,))
                total = fma(slope, load(matrix, (row, other)), total)
            store(out, (state, row), total)


@kernel
def propagate(
    cloud: Cloud,
    shape: Array,
    kept: float,
    vectors: Array,
    turning: Array,
    covariance: Array,
    scratch: Array,
) -> None:
    """Advance the matrix `covariance` by a step, in place. It is in the frame of the step's start.

    Args:
        cloud: The stand-in's.
        shape: The table of its network's outputs, which is written over.
        kept: The share of an earlier error that is left after any contraction.
        vectors: As for `turn`.
        turning: How far the robot turned in the last step, as `turn` takes it.
        covariance: Zeros, before the first step.
        scratch: Another matrix.
    """
    _, spreads, correlations, _, limits = cloud
    _carry(covariance, shape, vectors, turning, scratch)
    _carry(scratch, shape, vectors, turning, covariance)
    for row in range(len(spreads)):
        spread = spreads[row] * math.exp(clamp(load(shape, (row,)), LOG_SPREAD_LIMIT))
        store(shape, (row,), spread)
        for column in range(row + 1):
            new = spread * load(shape, (column,)) * correlations[row, column]
            total = fma(load(covariance, (row, column)), kept * kept, new)
            total = clamp(total, limits[row] * limits[column])
            store(covariance, (row, column), total)
            store(covariance, (column, row), total)


@kernel
def factorise(covariance: Array, order: Array, root: Array) -> None:
    """Fill the lower half of `root` with the Cholesky factor of `covariance`, in this `order`."""
    for column in range(len(order)):
        inverse = broadcast(0)
        for row in range(column, len(order)):
            whole = load(covariance, (order[row], order[column]))
            left = whole
            for earlier in range(column):
                left -= load(root, (row, earlier)) * load(root, (column, earlier))
            if row == column:
                left = max(left, fma(abs(whole), 1e-4, 1e-30))
                inverse = 1 / math.sqrt(left)
            store(root, (row, column), left * inverse)


@kernel
def fill_offset(
    cloud: Cloud, step: int, root: Array, order: Array, draws: Array, out: Array
) -> None:
    """Fill the table `out` with a particle's offset from the centre of the `cloud` at a `step`.

    `root` is from `factorise`, and the particle's `draws` (d,) are in the same `order`.
    """
    step = min(step, len(cloud.growth) - 1)
    for row, state in enumerate(order):
        offset = broadcast(0)
        for column in range(row + 1):
            offset = fma(load(root, (row, column)), draws[column], offset)
        store(out, (state,), clamp(offset * cloud.growth[step, state], cloud.limits[state]))
