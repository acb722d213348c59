"""The marble model's compiled rollout, with a sample in each lane."""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, inlined, kernel, threaded_kernel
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
from capture_ros.robots.labyrinth.board import GRAVITY, RATE_LIMIT, TILT_LIMIT, TILT_X
from capture_ros.robots.labyrinth.bouncing import (
    DX,
    FAR,
    TINY,
    bounce,
    box_around,
    fill_slots,
    find_contacts,
    list_walls,
)

SUBSTEPS = 4
_LOUDEST = 3  # standard deviations in a noise pattern


@inlined
def motor_speed(tilt: Lanes, previous: Lanes, lag: float, period: float) -> Lanes:
    """How fast a motor still turns after the previous action."""
    reached = -math.expm1(-period / max(lag, 1e-6))
    return where(
        abs(tilt) > 0.999 * TILT_LIMIT, 0, reached * min(max(previous, -RATE_LIMIT), RATE_LIMIT)
    )


@kernel
def settle(state: Array, previous: Array, lag: float, period: float) -> Array:
    """The state with the tilts at which the motors would coast to a stop."""
    settled = state.copy()
    for axis in range(2):
        tilt = state[TILT_X + axis]
        tilt += lag * reduce_max(
            motor_speed(broadcast(tilt), broadcast(previous[axis]), lag, period)
        )
        settled[TILT_X + axis] = min(max(tilt, -TILT_LIMIT), TILT_LIMIT)
    return settled


@inlined
def _turn(motors: Array, axis: int, wanted: Lanes, lag: float, fade: float, dt: float) -> Lanes:
    """Advance an axis of `motors` (2, 2), its tilt and speed; return the substep's mean tilt."""
    before, gap = load(motors, (axis, 0)), load(motors, (axis, 1)) - wanted
    tilt = before + wanted * dt + gap * ((1 - fade) * lag)
    store(motors, (axis, 1), where(abs(tilt) < TILT_LIMIT, wanted + gap * fade, 0))
    tilt = min(max(tilt, -TILT_LIMIT), TILT_LIMIT)
    store(motors, (axis, 0), tilt)
    return (before + tilt) * 0.5


@inlined
def _accelerate(
    cloud: Array, axis: int, pull: Lanes, pushes: Array, step: int, drag: float, dt: float
) -> tuple[Lanes, Lanes]:
    """Finish the last substep's motion along an axis, and set the next; return its range."""
    lower, upper = broadcast(FAR), broadcast(-FAR)
    for p in range(cloud.shape[1]):
        place = load(cloud, (2 * axis, p)) + load(cloud, (DX + axis, p))
        speed = load(cloud, (2 * axis + 1, p))
        gain = (pull + pushes[step, axis, p] - drag * speed) * dt
        motion = (speed + 0.5 * gain) * dt
        store(cloud, (2 * axis, p), place)
        store(cloud, (2 * axis + 1, p), speed + gain)
        store(cloud, (DX + axis, p), motion)
        lower = min(lower, min(place, place + motion))
        upper = max(upper, max(place, place + motion))
    return lower, upper


@inlined
def _contract(cloud: Array, share: float) -> None:
    """Move every particle this share of the way to the mean."""
    for row in range(4):
        total = broadcast(0)
        for p in range(cloud.shape[1]):
            total += load(cloud, (row, p))
        mean = total / cloud.shape[1]
        for p in range(cloud.shape[1]):
            own = load(cloud, (row, p))
            store(cloud, (row, p), own + share * (mean - own))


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
    rolling, drag, restitution, friction, lag, noise, radius, period, window, pull_in = values
    pushes = noise * pattern
    count, dt, pull = pushes.shape[2], period / SUBSTEPS, rolling * GRAVITY
    reach = radius + 0.5 * (pull * 2**0.5 * TILT_LIMIT + noise * _LOUDEST) * period**2
    fade = math.exp(-dt / (lag + TINY))
    cloud, contacts, motors, slots = (
        lane_table(6, count),
        lane_table(6, count),
        lane_table(2, 2),
        lane_table(len(walls), 6),
    )
    listed = np.empty(len(walls), np.int64)
    for p in range(count):
        for row in range(6):
            store(cloud, (row, p), load(starts, (row, first)) if row < 4 else broadcast(0))
    for axis in range(2):
        tilt = load(starts, (TILT_X + axis, first))
        store(motors, (axis, 0), tilt)
        store(motors, (axis, 1), motor_speed(tilt, load(previous, (axis, first)), lag, period))
    for step in range(len(actions)):
        if step >= window:
            _contract(cloud, pull_in)
        rate_x = min(max(load(actions, (step, 0, first)), -RATE_LIMIT), RATE_LIMIT)
        rate_y = min(max(load(actions, (step, 1, first)), -RATE_LIMIT), RATE_LIMIT)
        near = list_walls(cloud, walls, reach, period, listed)
        for _ in range(SUBSTEPS):
            pull_x = pull * _turn(motors, 0, rate_x, lag, fade, dt)
            pull_y = pull * _turn(motors, 1, rate_y, lag, fade, dt)
            left, right = _accelerate(cloud, 0, pull_x, pushes, step, drag, dt)
            bottom, top = _accelerate(cloud, 1, pull_y, pushes, step, drag, dt)
            used = fill_slots(
                box_around(left, right, bottom, top), walls, listed, near, radius, slots
            )
            if used:
                find_contacts(cloud, slots, used, radius, contacts)
            for rank in range(min(used, 2)):
                bounce(cloud, contacts, rank, restitution, friction)
        for axis in range(2):
            for p in range(count):
                place = load(cloud, (2 * axis, p)) + load(cloud, (DX + axis, p))
                store(cloud, (2 * axis, p), place)
                store(cloud, (DX + axis, p), broadcast(0))
                store(out, (step, 2 * axis, p, first), place)
                store(out, (step, 2 * axis + 1, p, first), load(cloud, (2 * axis + 1, p)))
                store(out, (step, 4 + axis, p, first), load(motors, (axis, 0)))


@threaded_kernel
def roll(
    starts: Array, actions: Array, previous: Array, pattern: Array, walls: Array, values: Array
) -> Array:
    """Particles (T, 6, L, n) from a model's inputs.

    `values` are the model's parameters, then its radius, period, window and contraction.
    """
    samples = starts.shape[1]
    out = aligned((len(actions), 6, pattern.shape[2], samples))
    for block in prange((samples + WIDTH - 1) // WIDTH):
        _roll_lanes(
            starts, actions, previous, pattern, walls, values, int(np.int64(block)) * WIDTH, out
        )
    return out
