"""The marble model's compiled rollout.

Samples go in blocks, and every inner loop runs along a block without a branch, so it vectorises.
Once a step, each sample gathers the few walls that its particles can reach into slots.
A cloud is (6, L, block): with the quantity first, LLVM can tell that its rows do not overlap.
"""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.regions.walls import away_from_wall
from capture_ros.tasks.labyrinth.board import GRAVITY, RATE_LIMIT, TILT_LIMIT

SUBSTEPS = 4
_BLOCK = 64
_STEEPEST = 2**0.5 * TILT_LIMIT
_LOUDEST = 3  # standard deviations in a noise pattern
_X, _VX, _Y, _VY, _DX, _DY = range(6)  # a particle's rows; the last two are a substep's motion
_ZERO, _HALF, _ONE, _TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-12)
_FAR = np.float32(1e3)


@kernel
def _gather_walls(cloud: Array, walls: Array, reach: float, period: float, slots: Array) -> int:
    """Fill `slots` (w, 6, block) with each sample's near walls; return the most for any."""
    work = np.zeros((3, _BLOCK), np.float32)
    x, y, limit = work[0], work[1], work[2]
    for i in range(_BLOCK):
        x[i], y[i] = cloud[_X, 0, i], cloud[_Y, 0, i]
    for particle in range(cloud.shape[1]):
        for i in range(_BLOCK):
            offset = (cloud[_X, particle, i] - x[i]) ** 2 + (cloud[_Y, particle, i] - y[i]) ** 2
            speed = cloud[_VX, particle, i] ** 2 + cloud[_VY, particle, i] ** 2
            limit[i] = max(limit[i], np.sqrt(offset) + period * np.sqrt(speed) + reach)
    most = limit.max()
    left, right, bottom, top = x.min() - most, x.max() + most, y.min() - most, y.max() + most
    counts, taken, used = np.zeros(_BLOCK, np.int32), np.empty(_BLOCK, np.int32), 0
    for wall in range(len(walls)):
        cx, cy, cos, sin = walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3]
        length, thickness = walls[wall, 4], walls[wall, 5]
        wide, high = abs(cos) * length + thickness, abs(sin) * length + thickness
        if cx + wide < left or cx - wide > right or cy + high < bottom or cy - high > top:
            continue
        for i in range(_BLOCK):
            dx, dy = away_from_wall(x[i] - cx, y[i] - cy, cos, sin, length, thickness)
            taken[i] = counts[i] if dx * dx + dy * dy < limit[i] * limit[i] else -1
            counts[i] += taken[i] >= 0
        deepest = -1
        for i in range(_BLOCK):
            deepest = max(deepest, taken[i])
        if deepest == used:
            slots[used] = 0
            slots[used, 0], slots[used, 2] = _FAR, 1
            used += 1
        for slot in range(deepest + 1):
            for column in range(6):
                row, value = slots[slot, column], walls[wall, column]
                for i in range(_BLOCK):
                    row[i] = value if taken[i] == slot else row[i]
    return used


@kernel
def _bounce(
    cloud: Array, slots: Array, used: int, radius: float, restitution: float, friction: float
) -> None:
    """Turn back the part of each particle's next motion that would enter a wall.

    The gap is measured before moving, so no speed can carry a particle through.
    """
    for slot in range(used):
        for p in range(cloud.shape[1]):
            for i in range(_BLOCK):
                nx, ny = away_from_wall(
                    cloud[_X, p, i] - slots[slot, 0, i],
                    cloud[_Y, p, i] - slots[slot, 1, i],
                    slots[slot, 2, i],
                    slots[slot, 3, i],
                    slots[slot, 4, i],
                    slots[slot, 5, i],
                )
                distance = np.sqrt(nx * nx + ny * ny)
                inverse = _ONE / (distance + _TINY)
                nx, ny = nx * inverse, ny * inverse
                vx, vy = cloud[_VX, p, i], cloud[_VY, p, i]
                dx, dy = cloud[_DX, p, i], cloud[_DY, p, i]
                inward = -(dx * nx + dy * ny)
                depth = max(inward + radius - distance, _ZERO)
                push = depth + restitution * min(depth, max(inward, _ZERO))
                kick = (_ONE + restitution) * max(-(vx * nx + vy * ny), _ZERO)
                kick = kick if depth > _ZERO else _ZERO
                grip = min(max(vy * nx - vx * ny, -friction * kick), friction * kick)
                cloud[_DX, p, i], cloud[_DY, p, i] = dx + push * nx, dy + push * ny
                cloud[_VX, p, i] = vx + kick * nx + grip * ny
                cloud[_VY, p, i] = vy + kick * ny - grip * nx


@kernel
def _turn_motors(motors: Array, lag: float, dt: float) -> None:
    """Advance `motors` (4, 2, block): command, speed, tilt, and the substep's mean tilt."""
    fade, limit = np.float32(np.exp(-dt / (lag + _TINY))), np.float32(TILT_LIMIT)
    for axis in range(2):
        for i in range(_BLOCK):
            wanted, before = motors[0, axis, i], motors[2, axis, i]
            gap = motors[1, axis, i] - wanted
            tilt = before + wanted * dt + gap * (_ONE - fade) * lag
            motors[1, axis, i] = wanted + gap * fade if abs(tilt) < limit else _ZERO
            tilt = min(max(tilt, -limit), limit)
            motors[2, axis, i], motors[3, axis, i] = tilt, _HALF * (before + tilt)


@kernel
def _contract(cloud: Array, share: float) -> None:
    """Move every particle this share of the way to the mean."""
    mean = np.empty(_BLOCK, np.float32)
    for row in range(4):
        mean[:] = 0
        for p in range(cloud.shape[1]):
            for i in range(_BLOCK):
                mean[i] += cloud[row, p, i] / np.float32(cloud.shape[1])
        for p in range(cloud.shape[1]):
            for i in range(_BLOCK):
                cloud[row, p, i] += share * (mean[i] - cloud[row, p, i])


@kernel
def _roll_block(
    starts: Array,
    actions: Array,
    pattern: Array,
    walls: Array,
    values: Array,
    first: int,
    out: Array,
) -> None:
    rolling, drag, restitution, friction, lag, noise, radius, period, window, pull_in = values
    count = pattern.shape[2]
    width = min(_BLOCK, starts.shape[1] - first)
    pull, dt = rolling * np.float32(GRAVITY), period / np.float32(SUBSTEPS)
    strongest = pull * np.float32(_STEEPEST) + noise * np.float32(_LOUDEST)
    reach, fastest = radius + _HALF * strongest * period * period, np.float32(RATE_LIMIT)
    cloud = np.empty((6, count, _BLOCK), np.float32)
    motors = np.zeros((4, 2, _BLOCK), np.float32)
    slots = np.empty((len(walls), 6, _BLOCK), np.float32)
    for i in range(_BLOCK):
        source = first + min(i, width - 1)  # spare lanes repeat the last sample
        for row in range(4):
            cloud[row, :, i] = starts[row, source]
        for axis in range(2):
            motors[2, axis, i], motors[1, axis, i] = (
                starts[4 + axis, source],
                starts[6 + axis, source],
            )
    for step in range(len(actions)):
        if step >= window:
            _contract(cloud, pull_in)
        for axis in range(2):
            for i in range(_BLOCK):
                wanted = actions[step, axis, first + min(i, width - 1)]
                motors[0, axis, i] = min(max(wanted, -fastest), fastest)
        used = _gather_walls(cloud, walls, reach, period, slots)
        for _ in range(SUBSTEPS):
            _turn_motors(motors, lag, dt)
            for p in range(count):
                push_x = noise * pattern[step, 0, p]
                push_y = noise * pattern[step, 1, p]
                for i in range(_BLOCK):
                    vx, vy = cloud[_VX, p, i], cloud[_VY, p, i]
                    gain_x = (pull * motors[3, 0, i] + push_x - drag * vx) * dt
                    gain_y = (pull * motors[3, 1, i] + push_y - drag * vy) * dt
                    cloud[_VX, p, i], cloud[_DX, p, i] = vx + gain_x, (vx + _HALF * gain_x) * dt
                    cloud[_VY, p, i], cloud[_DY, p, i] = vy + gain_y, (vy + _HALF * gain_y) * dt
            _bounce(cloud, slots, used, radius, restitution, friction)
            for p in range(count):
                for i in range(_BLOCK):
                    cloud[_X, p, i] += cloud[_DX, p, i]
                    cloud[_Y, p, i] += cloud[_DY, p, i]
        for row in range(6):
            for p in range(count):
                values_now = cloud[row, p] if row < 4 else motors[2, row - 4]
                target = out[step, row, p, first : first + width]
                for i in range(width):
                    target[i] = values_now[i]


@threaded_kernel
def roll(starts: Array, actions: Array, pattern: Array, walls: Array, values: Array) -> Array:
    """Particles (T, 6, L, n) from `starts` (8, n), which are states and motor speeds.

    `values` are the model's parameters, then its radius, period, window and contraction.
    """
    samples = starts.shape[1]
    out = np.empty((len(actions), 6, pattern.shape[2], samples), np.float32)
    for block in prange((samples + _BLOCK - 1) // _BLOCK):
        _roll_block(starts, actions, pattern, walls, values, int(np.int64(block)) * _BLOCK, out)
    return out
