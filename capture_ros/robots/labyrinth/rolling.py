"""The marble model's compiled rollout, with a sample in each lane.

`bouncing` describes a cloud. `motors` is a `lane_table` (2, 2): each axis's tilt and speed.
"""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, clamp, inlined, kernel, threaded_kernel
from capture_ros.lanes import (
    WIDTH,
    Lanes,
    aligned,
    broadcast,
    lane_table,
    load,
    reduce_max,
    store,
    where,
)
from capture_ros.regions.contraction import contract
from capture_ros.robots.labyrinth.board import GRAVITY, RATE_LIMIT, TILT_LIMIT, TILT_X
from capture_ros.robots.labyrinth.bouncing import (
    DX,
    FAR,
    TINY,
    bounce,
    centred_box,
    fill_slots,
    find_contacts,
    list_walls,
)

SUBSTEPS = 4
_MAX_NOISE = 3  # standard deviations in a noise pattern


@inlined
def motor_speed(tilt: Lanes, previous: Lanes, lag: float, period: float) -> Lanes:
    """How fast a motor still turns, in rad/s; not at all, if its `tilt` is at an end stop.

    It has a time constant of `lag` seconds, and was commanded `previous` for one `period`.
    """
    reached = -math.expm1(-period / max(lag, 1e-6))
    return where(abs(tilt) > 0.999 * TILT_LIMIT, 0, reached * clamp(previous, RATE_LIMIT))


@kernel
def settle(state: Array, previous: Array, lag: float, period: float) -> Array:
    """`state` (6,), with the tilts at which the motors would coast to a stop.

    They have a time constant of `lag` seconds, and were commanded `previous` (2,) for one `period`.
    """
    settled = state.copy()
    for axis in range(2):
        tilt = state[TILT_X + axis]
        speed = reduce_max(motor_speed(broadcast(tilt), broadcast(previous[axis]), lag, period))
        settled[TILT_X + axis] = clamp(tilt + lag * speed, TILT_LIMIT)
    return settled


@inlined
def _turn(motors: Array, axis: int, rate: Lanes, lag: float, decay: float, dt: float) -> Lanes:
    """Advance one motor towards the commanded rate, and return the substep's mean tilt."""
    before = load(motors, (axis, 0))
    error = load(motors, (axis, 1)) - rate
    tilt = before + rate * dt + error * ((1 - decay) * lag)
    store(motors, (axis, 1), where(abs(tilt) < TILT_LIMIT, rate + error * decay, 0))
    tilt = clamp(tilt, TILT_LIMIT)
    store(motors, (axis, 0), tilt)
    return (before + tilt) * 0.5


@inlined
def _accelerate(
    cloud: Array, axis: int, gravity: Lanes, noise: Array, step: int, drag: float, dt: float
) -> tuple[Lanes, Lanes]:
    """Apply the last displacement along an axis, and set the next. Return the range it sweeps."""
    lower = broadcast(FAR)
    upper = -lower
    for p in range(cloud.shape[1]):
        position = load(cloud, (2 * axis, p)) + load(cloud, (DX + axis, p))
        velocity = load(cloud, (2 * axis + 1, p))
        change = (gravity + noise[step, axis, p] - drag * velocity) * dt
        displacement = (velocity + 0.5 * change) * dt
        store(cloud, (2 * axis, p), position)
        store(cloud, (2 * axis + 1, p), velocity + change)
        store(cloud, (DX + axis, p), displacement)
        end = position + displacement
        lower = min(lower, min(position, end))
        upper = max(upper, max(position, end))
    return lower, upper


@kernel
def _roll_lanes(
    starts: Array,
    actions: Array,
    previous: Array,
    pattern: Array,
    walls: Array,
    values: Array,
    first: int,
    out: Array,
) -> None:
    """Roll out WIDTH samples, from the `first` on."""
    rolling, drag, restitution, friction, lag, noise_level, radius, period, window = values
    noise = noise_level * pattern
    count = noise.shape[2]
    dt = period / SUBSTEPS
    gravity = rolling * GRAVITY
    max_acceleration = gravity * 2**0.5 * TILT_LIMIT + noise_level * _MAX_NOISE
    reach = radius + 0.5 * max_acceleration * period**2
    decay = math.exp(-dt / (lag + TINY))
    cloud = lane_table(6, count)
    cloud_states = cloud[:DX]
    contacts = lane_table(6, count)
    motors = lane_table(2, 2)
    slots = lane_table(len(walls), 6)
    nearby = np.empty(len(walls), np.int64)
    for p in range(count):
        for row in range(6):
            store(cloud, (row, p), load(starts, (row, first)) if row < DX else broadcast(0))
    for axis in range(2):
        tilt = load(starts, (TILT_X + axis, first))
        store(motors, (axis, 0), tilt)
        store(motors, (axis, 1), motor_speed(tilt, load(previous, (axis, first)), lag, period))
    for step in range(len(actions)):
        contract(cloud_states, step, window)
        rate_x = clamp(load(actions, (step, 0, first)), RATE_LIMIT)
        rate_y = clamp(load(actions, (step, 1, first)), RATE_LIMIT)
        nearby_count = list_walls(cloud, walls, reach, period, nearby)
        for _ in range(SUBSTEPS):
            gravity_x = gravity * _turn(motors, 0, rate_x, lag, decay, dt)
            gravity_y = gravity * _turn(motors, 1, rate_y, lag, decay, dt)
            left, right = _accelerate(cloud, 0, gravity_x, noise, step, drag, dt)
            bottom, top = _accelerate(cloud, 1, gravity_y, noise, step, drag, dt)
            swept = centred_box(left, right, bottom, top)
            used = fill_slots(swept, walls, nearby, nearby_count, radius, slots)
            if used:
                find_contacts(cloud, slots, used, radius, contacts)
            for rank in range(min(used, 2)):
                bounce(cloud, contacts, rank, restitution, friction)
        for axis in range(2):
            for p in range(count):
                position = load(cloud, (2 * axis, p)) + load(cloud, (DX + axis, p))
                store(cloud, (2 * axis, p), position)
                store(cloud, (DX + axis, p), broadcast(0))
                store(out, (step, 2 * axis, p, first), position)
                store(out, (step, 2 * axis + 1, p, first), load(cloud, (2 * axis + 1, p)))
                store(out, (step, TILT_X + axis, p, first), load(motors, (axis, 0)))


@threaded_kernel
def roll(
    starts: Array, actions: Array, previous: Array, pattern: Array, walls: Array, values: Array
) -> Array:
    """The L particles (T, 6, L, n) after each of T steps of n samples. All arrays are float32.

    Args:
        starts: (6, n).
        actions: (T, 2, n). The commanded tilt rates.
        previous: (2, n). The actions before those.
        pattern: (T, 2, L). From `noise_pattern`.
        walls: (w, 6). From `wall_table`.
        values: The model's parameters, then the ball's radius, the period and the window.
    """
    samples = starts.shape[1]
    out = aligned((len(actions), 6, pattern.shape[2], samples))
    for block in prange((samples + WIDTH - 1) // WIDTH):
        first = int(np.int64(block)) * WIDTH
        _roll_lanes(starts, actions, previous, pattern, walls, values, first, out)
    return out
