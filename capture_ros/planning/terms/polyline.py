"""Where states lie beside a polyline of S segments in k dimensions, in scaled units.

The kernels take two tables. `dimensions` (k, 3) has each one's axis in the state, its inverse
scale, and whether it wraps. `segments` is from `segment_table`.
"""

import numpy as np

from capture_ros.arrays import Array, clamp, inlined, kernel, wrap, wrapped

_STRAIGHT = 1e-9  # neighbours whose directions differ by less are one segment
_SLIDE = np.float32(2)  # see `polyline_costs`
_ROUNDING = 1e-6  # so that a sample at rest on a corner still reaches its own segment
# The rows of `work`, which has a column for each sample. The last k are its move from the start.
_ARC, _DISTANCE, _STRIDE, _ADVANCE, _REACH, _ALONG, _SQUARE, _LEAST, _NEXT_ARC, _MOVED = range(10)


def segment_table(corners: Array, inverse_scales: Array, is_angle: Array, laps: int) -> Array:
    """The segments (S, 2 + 2k) between `corners` (P, k), repeated for so many `laps`.

    A row has the arc length at the middle, half the length, the middle itself (unscaled) and the
    direction. `inverse_scales` and `is_angle` are (k,).
    """
    moves = wrap(np.diff(corners, axis=0), is_angle)
    lengths = np.linalg.norm(moves * inverse_scales, axis=1)
    starts, moves, lengths = (column[lengths > 0] for column in (corners[:-1], moves, lengths))
    if not len(lengths):
        return np.empty((0, 0))
    directions = moves * inverse_scales / lengths[:, None]
    # A longer segment might span over half a turn, and then no offset from it could be wrapped.
    bends = (np.abs(np.diff(directions, axis=0)).max(axis=1) > _STRAIGHT) | is_angle.any()
    firsts = np.flatnonzero([True, *bends])
    middles = starts[firsts] + np.add.reduceat(moves, firsts) / 2
    halves = np.add.reduceat(lengths, firsts) / 2
    table = np.tile(np.column_stack([halves, middles, directions[firsts]]), (laps, 1))
    return np.column_stack([2 * table[:, 0].cumsum() - table[:, 0], table])


@inlined
def _project(state: Array, dimensions: Array, segments: Array, row: int, across: Array) -> float:
    """How far a `state` is along a segment's line from its middle. Fills its offset `across`."""
    size = len(dimensions)
    along = 0.0
    for j in range(size):
        offset = state[int(dimensions[j, 0])] - segments[row, 2 + j]
        across[j] = dimensions[j, 1] * (wrapped(offset) if dimensions[j, 2] else offset)
        along += across[j] * segments[row, 2 + size + j]
    for j in range(size):
        across[j] -= along * segments[row, 2 + size + j]
    return along


@kernel
def locate(
    state: Array, dimensions: Array, segments: Array, first: int, stop: int
) -> tuple[int, float, float]:
    """The row, arc length and distance of the point nearest a `state` (d,).

    It is sought among the `segments` from `first` to `stop`, over the `dimensions`.
    """
    across = np.empty(len(dimensions))
    nearest, arc, least = first, 0.0, np.inf
    for row in range(first, stop):
        along = _project(state, dimensions, segments, row, across)
        foot = min(max(along, -segments[row, 1]), segments[row, 1])
        square = (along - foot) ** 2
        for offset in across:
            square += offset**2
        if square < least:
            nearest, arc, least = row, segments[row, 0] + foot, square
    return nearest, arc, np.sqrt(least)


@kernel
def polyline_costs(
    path: Array,
    dimensions: Array,
    segments: Array,
    first: int,
    stop: int,
    weight: float,
    progress: float,
) -> Array:
    """`weight` times each `path`'s mean distance, less `progress` times its mean advance: (n,).

    The paths (T + 1, d, n) share their start, which `locate` places by `dimensions`, `segments`,
    `first` and `stop`. Then a path's place slides along the polyline: in one step, only to a
    segment within twice its move and its distance. So it cannot leap to a later part that passes
    close by, and few segments are tried. A step advances by no more than its own length, so a
    short cut earns nothing. All is measured from the start, to suit float32.
    """
    steps, samples = len(path) - 1, path.shape[2]
    start = path[0, :, 0].astype(np.float64)
    lowest, start_arc, start_distance = locate(start, dimensions, segments, first, stop)
    across = np.empty(len(dimensions))
    work = np.zeros((_MOVED + len(dimensions), samples), np.float32)
    work[_DISTANCE] = start_distance
    totals = np.zeros(samples, np.float32)
    for step in range(1, steps + 1):
        behind, ahead = _move(path, step, dimensions, work)
        while lowest and segments[lowest, 0] - segments[lowest, 1] - start_arc >= behind:
            lowest -= 1
        for row in range(lowest, len(segments)):
            middle, half = segments[row, 0] - start_arc, segments[row, 1]
            if middle - half > ahead:
                break
            if middle + half >= behind:
                along = _project(start, dimensions, segments, row, across)
                _try_segment(segments, row, middle, along, across, work)
        for i in range(samples):
            work[_ADVANCE, i] += clamp(work[_NEXT_ARC, i] - work[_ARC, i], work[_STRIDE, i])
            work[_ARC, i] = work[_NEXT_ARC, i]
            work[_DISTANCE, i] = np.sqrt(work[_LEAST, i])
            totals[i] += work[_DISTANCE, i] - np.float32(progress) * work[_ADVANCE, i]
    totals *= np.float32(weight / steps)
    return totals


@inlined
def _move(path: Array, step: int, dimensions: Array, work: Array) -> tuple[float, float]:
    """Take a `step`, and return the least and greatest arc length that any sample may reach."""
    samples = path.shape[2]
    work[_SQUARE] = 0
    for j in range(len(dimensions)):
        axis = np.uint64(dimensions[j, 0])
        inverse_scale = np.float32(dimensions[j, 1])
        is_angle = dimensions[j, 2] != 0
        for i in range(samples):
            move = np.float32(path[step, axis, i] - path[step - 1, axis, i])
            move = inverse_scale * (wrapped(move) if is_angle else move)
            work[_MOVED + j, i] += move
            work[_SQUARE, i] += move * move
    for i in range(samples):
        work[_STRIDE, i] = np.sqrt(work[_SQUARE, i])
        work[_REACH, i] = _SLIDE * (work[_STRIDE, i] + work[_DISTANCE, i])
        work[_LEAST, i] = np.inf
    behind, ahead = np.float32(np.inf), np.float32(-np.inf)
    for i in range(samples):
        low, high = work[_ARC, i] - work[_REACH, i], work[_ARC, i] + work[_REACH, i]
        behind = low if low < behind else behind
        ahead = high if high > ahead else ahead
    return float(behind) - _ROUNDING, float(ahead) + _ROUNDING


@inlined
def _try_segment(
    segments: Array, row: int, middle: float, along: float, across: Array, work: Array
) -> None:
    """Place on this segment each sample that may reach it, and is nearer to it than to any yet.

    Its `middle` is at that arc length, and the start is `along` and `across` from there.
    """
    size, samples, half = len(across), work.shape[1], segments[row, 1]
    work[_ALONG] = 0
    work[_SQUARE] = 0
    for j in range(size):
        direction = np.float32(segments[row, 2 + size + j])
        for i in range(samples):
            work[_ALONG, i] += direction * work[_MOVED + j, i]
    back, forth = np.float32(-half - along), np.float32(half - along)
    for j in range(size):
        direction = np.float32(segments[row, 2 + size + j])
        aside = np.float32(across[j])
        for i in range(samples):
            foot = min(max(work[_ALONG, i], back), forth)
            offset = aside + work[_MOVED + j, i] - foot * direction
            work[_SQUARE, i] += offset * offset
    begins, ends = np.float32(middle - half - _ROUNDING), np.float32(middle + half + _ROUNDING)
    start_arc = np.float32(middle + along)
    for i in range(samples):
        gap = max(begins - work[_ARC, i], work[_ARC, i] - ends)
        is_best = (gap <= work[_REACH, i]) & (work[_SQUARE, i] < work[_LEAST, i])
        arc = start_arc + min(max(work[_ALONG, i], back), forth)
        work[_NEXT_ARC, i] = arc if is_best else work[_NEXT_ARC, i]
        work[_LEAST, i] = work[_SQUARE, i] if is_best else work[_LEAST, i]
