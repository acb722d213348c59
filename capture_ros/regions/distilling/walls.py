"""A space in compiled form: G gaps, which are negative where a configuration is in a wall.

There are c configuration names. A table is (rows, WIDTH), with a sample in each lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.lanes import (
    WIDTH,
    Lanes,
    aligned,
    any_lane,
    broadcast,
    fill,
    fma,
    load,
    spill,
    store,
)
from capture_ros.regions.distilling.network import Encoding, Network, encode, evaluate, workspace


class Walls(NamedTuple):
    """A box's faces, or what was learned of another space.

    Attributes:
        encoding: Of a configuration.
        network: Gives the gaps. For a box it is linear, with no hidden units.
        chart: As a `Chart`'s lines, in place of the network; the encoding then gives the cell.
            Otherwise it is empty.
        nudges: (c,). The steps by which the gaps' slopes are taken.
        mobility: (c,). How readily each name gives way, when a point is pushed out of a wall.
        reach: (G,). The usual change of each gap in a period.
        strides: (c,). Likewise of each name, for a chart; otherwise it is empty.
    """

    encoding: Encoding
    network: Network
    chart: Array
    nudges: Array
    mobility: Array
    reach: Array
    strides: Array


class Planes(NamedTuple):
    """Tables of the walls' tangent planes near a point, and the room to find them in.

    Attributes:
        point: c rows.
        gaps: G rows, at the point.
        normals: G × c rows: the gradient of each gap.
        pushes: G × c rows: the move that opens each gap by 1.
        scratch: The network's `workspace`.
    """

    point: Array
    gaps: Array
    normals: Array
    pushes: Array
    scratch: tuple[Array, Array, Array]


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def nearness(gap: Any, reach: Any) -> Any:
    """A `gap` as a network's input. It changes fastest at zero, and little beyond the `reach`."""
    return 3 * gap / (abs(gap) + reach) - 1.5


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def lean(normal: Any, near: Any, usual: Any) -> Any:
    """Part of a wall's `normal` as an input, in its `usual` unit, if the wall is `near`."""
    return normal * usual * (0.5 - near / 3)


@register_jitable  # type: ignore[untyped-decorator]
def is_learned(walls: Walls) -> bool:
    """Whether the `walls` are not a box's, which particles can simply be clipped to."""
    return len(walls.network.first) + len(walls.chart) > 0


@kernel
def empty_planes(walls: Walls) -> Planes:
    """Uninitialised tables for these `walls`."""
    size = len(walls.nudges)
    count = len(walls.reach)
    return Planes(
        aligned((size, WIDTH)),
        aligned((count, WIDTH)),
        aligned((count * size, WIDTH)),
        aligned((count * size, WIDTH)),
        workspace(walls.network),
    )


@kernel
def _look_up(chart: Array, cells: Array, point: Array, gaps: Array, normals: Array) -> None:
    last = len(chart) - 1
    for lane in range(WIDTH):
        row = min(int(cells[0, lane]), last) if cells[0, lane] > 0 else 0
        column = min(int(cells[1, lane]), last) if cells[1, lane] > 0 else 0
        for wall in range(len(gaps)):
            gaps[wall, lane] = chart[row, column, wall, 2]
            for axis in range(2):
                normals[2 * wall + axis, lane] = chart[row, column, wall, axis]
                gaps[wall, lane] += chart[row, column, wall, axis] * point[axis, lane]


@kernel
def _differentiate(walls: Walls, planes: Planes) -> None:
    point, gaps, normals, _, (layers, inputs, nudged) = planes
    size = len(point)
    evaluate(walls.network, layers, gaps)
    for axis in range(size):
        value = load(point, (axis,))
        store(point, (axis,), value + walls.nudges[axis])
        encode(walls.encoding, point, inputs)
        evaluate(walls.network, layers, nudged)
        store(point, (axis,), value)
        for wall in range(len(gaps)):
            opening = load(nudged, (wall,)) - load(gaps, (wall,))
            store(normals, (wall * size + axis,), opening * (1 / walls.nudges[axis]))


@kernel
def measure(walls: Walls, planes: Planes) -> None:
    """Fill the `planes` with those of the `walls` at their point."""
    point, gaps, normals, pushes, (_, inputs, _) = planes
    size = len(point)
    if not len(gaps):
        return
    encode(walls.encoding, point, inputs)
    if len(walls.chart):
        _look_up(walls.chart, inputs, point, gaps, normals)
    else:
        _differentiate(walls, planes)
    for first in range(0, len(normals), size):
        total = broadcast(1e-30)
        for axis in range(size):
            normal = load(normals, (first + axis,))
            total = fma(normal, normal * walls.mobility[axis], total)
        for axis in range(size):
            push = load(normals, (first + axis,)) * walls.mobility[axis] / total
            store(pushes, (first + axis,), push)


@inlined
def gap_after(gaps: Array, normals: Array, wall: int, move: Array, axes: Array) -> Lanes:
    """One `wall`'s gap in the `gaps` and `normals` of some planes, after a `move` from their point.

    `move` is a table of states, and `axes` are the configuration's rows in it.
    """
    gap = load(gaps, (wall,))
    for axis in range(len(axes)):
        gap = fma(load(normals, (wall * len(axes) + axis,)), load(move, (axes[axis],)), gap)
    return gap


@inlined
def push_out(gaps: Array, normals: Array, pushes: Array, move: Array, axes: Array) -> Lanes:
    """Change a `move` so that it ends outside every plane, and return its least gap before.

    `gaps`, `normals` and `pushes` are the planes', and `axes` are as for `gap_after`.
    """
    least = broadcast(np.inf)
    for _ in range(3 if len(gaps) > 1 else 1):  # in a corner, one wall may push into another
        pushed = 0
        for wall in range(len(gaps)):
            gap = gap_after(gaps, normals, wall, move, axes)
            least = min(least, gap)
            if any_lane(gap < 0):
                pushed += 1
                for axis in range(len(axes)):
                    push = load(pushes, (wall * len(axes) + axis,))
                    store(move, (axes[axis],), fma(push, max(-gap, 0), load(move, (axes[axis],))))
        if not pushed:
            break
    return least


@kernel
def measured(walls: Walls, points: Array) -> tuple[Array, Array, Array]:
    """The `walls`' gaps (G, n), normals and pushes (G, c, n) at `points` (c, n), as `single`."""
    size, samples = points.shape
    count = len(walls.reach)
    gaps = np.empty((count, samples), np.float32)
    normals = np.empty((count * size, samples), np.float32)
    pushes = np.empty_like(normals)
    planes = empty_planes(walls)
    for first in range(0, samples, WIDTH):
        fill(planes.point, points, first)
        measure(walls, planes)
        spill(planes.gaps, gaps, first)
        spill(planes.normals, normals, first)
        spill(planes.pushes, pushes, first)
    return gaps, normals.reshape(count, size, samples), pushes.reshape(count, size, samples)
