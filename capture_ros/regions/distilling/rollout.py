"""The stand-in's kernel.

The networks run once for each sample and step, at the centre of its cloud, so they can be large
enough for contact. The particles are a fixed pattern around that centre, pushed out of any wall.
There are d states and m actions. A table is (rows, WIDTH), with a sample in each lane.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from capture_ros.arrays import Array, inlined, kernel, threaded_kernel
from capture_ros.lanes import (
    WIDTH,
    aligned,
    any_lane,
    fill,
    fma,
    lane_table,
    load,
    store,
    where,
    wrapped_lanes,
)
from capture_ros.networks import dense
from capture_ros.regions.contraction import contraction
from capture_ros.regions.distilling.cloud import Cloud, factorise, fill_offset, propagate, turn
from capture_ros.regions.distilling.network import Encoding, Network, encode, evaluate, workspace
from capture_ros.regions.distilling.walls import (
    Planes,
    Walls,
    empty_planes,
    gap_after,
    is_learned,
    lean,
    measure,
    nearness,
    push_out,
)

_CHART_PARTS = 4  # of a step, so that it does not pass through a thin wall


class Dynamics(NamedTuple):
    """What a stand-in has learned. Every change is in the robot's own frame, if it has a heading.

    Attributes:
        encoding: Of the state, the action and the previous action, into F inputs.
        linear: (d, F + 1). The change of state away from the walls, to first order.
        mean: Gives the rest of the change. It also sees each gap, before and after that much, and
            the normals of a chart.
        cloud: The particles around that mean. Its network has the same inputs.
        wraps: (d,). Whether the slow model keeps each state within ±π.
        walls: The space.
    """

    encoding: Encoding
    linear: Array
    mean: Network
    cloud: Cloud
    wraps: Array
    walls: Walls


class Frame(NamedTuple):
    """What the kernel needs of a task.

    Attributes:
        axes: (c,). The configuration's indices in the state.
        order: (d,). Those, and then the other states'.
        heading: The index of the pose's heading; any, if there are no `vectors`.
        vectors: (k, 2). The pairs of states that turn with it.
        sides: (2, d). The lowest and highest value of each state.
    """

    axes: Array
    order: Array
    heading: int
    vectors: Array
    sides: Array


@kernel
def _face(facing: Array, heading: Array) -> None:
    """Update the cosines and sines in `facing`, for the first row of the table `heading`."""
    cos = math.cos(load(heading, (0,)))
    sin = math.sin(load(heading, (0,)))
    store(facing, (2,), cos * load(facing, (0,)) + sin * load(facing, (1,)))
    store(facing, (3,), sin * load(facing, (0,)) - cos * load(facing, (1,)))
    store(facing, (0,), cos)
    store(facing, (1,), sin)


@kernel
def _measure_at(walls: Walls, planes: Planes, centre: Array, axes: Array) -> None:
    for axis in range(len(axes)):
        store(planes.point, (axis,), load(centre, (axes[axis],)))
    measure(walls, planes)


@kernel
def _move_centre(walls: Walls, frame: Frame, planes: Planes, centre: Array, change: Array) -> None:
    """Add as much of `change` as the space allows, leave the rest there, and measure the walls."""
    axes, sides = frame.axes, frame.sides
    move = aligned(centre.shape)
    wanted = aligned(centre.shape)
    for state in range(len(centre)):
        store(wanted, (state,), load(centre, (state,)) + load(change, (state,)))
    parts = _CHART_PARTS if len(walls.chart) else 1
    for part in range(parts):
        for state in range(len(centre)):
            free = fma(load(change, (state,)), 1 / parts, load(centre, (state,)))
            store(centre, (state,), min(max(free, sides[0, state]), sides[1, state]))
        _measure_at(walls, planes, centre, axes)
        move[:] = 0
        if is_learned(walls) and any_lane(
            push_out(planes.gaps, planes.normals, planes.pushes, move, axes) < 0
        ):
            for state in axes:
                store(centre, (state,), load(centre, (state,)) + load(move, (state,)))
            if part == parts - 1:
                _measure_at(walls, planes, centre, axes)  # a curved wall's plane has moved
    for state in axes:
        store(change, (state,), load(wanted, (state,)) - load(centre, (state,)))


@inlined
def _rebuilt(flat: tuple[Any, ...]) -> tuple[Dynamics, Frame]:
    """A threaded loop cannot be handed nested tuples, so it gets their leaves in order."""
    cloud = Cloud(Network(*flat[7:10]), *flat[10:14])
    walls = Walls(Encoding(*flat[15:18]), Network(*flat[18:21]), *flat[21:26])
    dynamics = Dynamics(Encoding(*flat[:3]), flat[3], Network(*flat[4:7]), cloud, flat[14], walls)
    return dynamics, Frame(*flat[26:])


@kernel
def _describe(dynamics: Dynamics, planes: Planes, axes: Array, change: Array, out: Array) -> None:
    """Find the linear `change` from the encoding at the top of `out`, and add the walls' inputs."""
    _, gaps, normals, _, _ = planes
    reach, strides = dynamics.walls.reach, dynamics.walls.strides
    row = dynamics.linear.shape[1] - 1
    dense(dynamics.linear, out, change, False)
    for wall in range(len(gaps)):
        ahead = nearness(gap_after(gaps, normals, wall, change, axes), reach[wall])
        store(out, (row,), nearness(load(gaps, (wall,)), reach[wall]))
        store(out, (row + 1,), ahead)
        for axis in range(len(strides)):
            normal = load(normals, (wall * len(axes) + axis,))
            store(out, (row + 2 + axis,), lean(normal, ahead, strides[axis] / reach[wall]))
        row += 2 + len(strides)


@kernel
def _roll_out_lanes(
    flat: tuple[Any, ...],
    inputs: tuple[Array, Array, Array],
    draws: Array,
    window: int,
    first: int,
    particles: Array,
    least_gaps: Array,
) -> None:
    dynamics, frame = _rebuilt(flat)
    starts, actions, previous = inputs
    axes, order, heading, vectors, sides = frame
    walls, cloud, wraps = dynamics.walls, dynamics.cloud, dynamics.wraps
    size = len(starts)
    mean_layers, features, residual = workspace(dynamics.mean)
    cloud_layers, cloud_features, shape = workspace(cloud.network)
    planes = empty_planes(walls)
    _, gaps, normals, pushes, _ = planes
    values = aligned((size + 2 * len(previous), WIDTH))
    centre, change, move = aligned((size, WIDTH)), aligned((size, WIDTH)), aligned((size, WIDTH))
    facing = aligned((4, WIDTH))  # the cosine and sine of the heading, and of its last change
    covariance, root = lane_table(size, size), lane_table(size, size)
    covariance[:] = 0
    facing[:] = 0
    fill(centre, starts, first)
    _measure_at(walls, planes, centre, axes)
    for step in range(len(actions)):
        fill(values, centre, 0)
        fill(values[size:], actions[step], first)
        fill(values[size + len(previous) :], actions[step - 1] if step else previous, first)
        if len(vectors):
            _face(facing, centre[heading:])
        turn(values, vectors, facing, -1.0)
        encode(dynamics.encoding, values, features)
        _describe(dynamics, planes, axes, change, features)
        evaluate(dynamics.mean, mean_layers, residual)
        for state in range(size):
            store(change, (state,), load(change, (state,)) + load(residual, (state,)))
        turn(change, vectors, facing, 1.0)
        _move_centre(walls, frame, planes, centre, change)

        fill(cloud_features, features, 0)
        evaluate(cloud.network, cloud_layers, shape)
        kept = 1 - contraction(window) if step >= window else 1.0
        propagate(cloud, shape, kept, vectors, facing[2:], covariance, root)
        factorise(covariance, order, root)
        for p in range(len(draws)):
            fill_offset(cloud, step, root, order, draws[p], move)
            turn(move, vectors, facing, 1.0)
            for state in axes:  # with what a wall took from the centre, a pressed cloud is flat
                store(move, (state,), load(move, (state,)) + load(change, (state,)))
            if is_learned(walls):
                least = push_out(gaps, normals, pushes, move, axes)
                if len(least_gaps):
                    # A network may push a centre too far, to where its planes see no wall.
                    for state in axes[: 0 if len(walls.chart) else len(axes)]:
                        least = where(load(change, (state,)) == 0, least, min(least, 0))
                    store(least_gaps, (step, p, first), least)
            for state in range(size):
                value = load(centre, (state,)) + load(move, (state,))
                value = min(max(value, sides[0, state]), sides[1, state])
                value = wrapped_lanes(value) if wraps[state] else value
                store(particles, (step, state, p, first), value)


@threaded_kernel
def roll_out(
    flat: tuple[Any, ...],
    inputs: tuple[Array, Array, Array],
    draws: Array,
    window: int,
    particles: Array,
    least_gaps: Array,
) -> None:
    """Roll out n samples of T steps, with L particles each. All numbers are `single`.

    Args:
        flat: The leaves of a `Dynamics`, and then the fields of a `Frame`.
        inputs: The fields of `Inputs`.
        draws: (L, d). Stand for standard normal draws, one for each state in the frame's order.
        window: As for `ParticleModel.rollout`.
        particles: (T, d, L, n). Is filled.
        least_gaps: (T, L, n). Unless it is empty, or the space a box, it is filled with each
            particle's least gap before it was pushed out.
    """
    for block in prange((particles.shape[3] + WIDTH - 1) // WIDTH):
        first = int(np.int64(block)) * WIDTH
        _roll_out_lanes(flat, inputs, draws, window, first, particles, least_gaps)
