"""The window model's kernel, from encoded windows to their mean path and particles.

A table is (rows, WIDTH), with a sample in each lane. The d states are in the layout's order.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from capture_ros.arrays import Array, borrowing, inlined, kernel, threaded_kernel
from capture_ros.lanes import (
    WIDTH,
    Lanes,
    aligned,
    broadcast,
    fma,
    load,
    resize,
    resized,
    store,
    where,
    wrapped_lanes,
)
from capture_ros.networks import dense
from capture_ros.regions.learning.describing import begin_describing, describe, fill_products
from capture_ros.regions.learning.spread import LOG_LIMIT
from capture_ros.regions.learning.stepping import Step, Wiring, advance


class Shaping(NamedTuple):
    """The correction and the spread of H steps, as the kernel takes them.

    The spread's inputs are the steady ones, and then the rest.

    Attributes:
        correction: (H, d, design + 1).
        factors: The features whose products it takes.
        usual_error: (H, d).
        inputs: The description's row for each of the spread's.
        scaling: (4, inputs). The lowest and highest value of each, its mean, and 1 / its deviation.
        steady_layer: The first layer's weights for the steady inputs, and its bias.
        moving_layer: Its weights for the rest.
        second_layer: As in `Spread`.
        last_layer: As in `Spread`.
        log_cap: (d,). As in `Spread`.
        places: (2, d). Each state's index in the task's order, and whether it is an angle.
        units: (2, d). Each state's offset and unit, as in `Units`.
    """

    correction: Array
    factors: Array
    usual_error: Array
    inputs: Array
    scaling: Array
    steady_layer: Array
    moving_layer: Array
    second_layer: Array
    last_layer: Array
    log_cap: Array
    places: Array
    units: Array


class Windows(NamedTuple):
    """What n samples are rolled out from.

    Attributes:
        summary: As in `Encoded`.
        actions: As in `Encoded`.
        age: As in `Encoded`.
        starts: (d, n or 1). In the task's order, and in double precision.
        draws: (d, L). They stand for standard normal draws.
        sides: (3, d). In that order too: the walls below and above, and their tolerance.
        history: How many of the actions come before the start.
    """

    summary: Array
    actions: Array
    age: Array
    starts: Array
    draws: Array
    sides: Array
    history: int


@borrowing
def _standardise(shaping: Shaping, description: Array, first: int, count: int, out: Array) -> None:
    scaling = shaping.scaling
    for index in range(first, first + count):
        value = load(description, (shaping.inputs[index],))
        value = min(max(value, scaling[0, index]), scaling[1, index])
        store(out, (index - first,), (value - scaling[2, index]) * scaling[3, index])


@borrowing
def _shape(
    shaping: Shaping, step: int, description: Array, layers: Array, shifts: Array, cloud: Array
) -> None:
    """Fill the `shifts` of the mean, and the `cloud`: its spreads, and last its shear."""
    inputs, steady, first, second = layers[0], layers[1], layers[2], layers[3]
    size = len(shifts)
    design = description[len(description) - shaping.correction.shape[2] + 1 :]
    fill_products(design, shaping.factors, 0)
    dense(shaping.correction[step], design, shifts, False)
    steady_count = shaping.steady_layer.shape[1] - 1
    if not step:
        _standardise(shaping, description, 0, steady_count, inputs)
        dense(shaping.steady_layer, inputs, steady, False)
    _standardise(shaping, description, steady_count, shaping.moving_layer.shape[1], inputs)
    dense(shaping.moving_layer, inputs, first, True, steady)
    dense(shaping.second_layer, first, second, True)
    dense(shaping.last_layer, second, cloud, False)
    for state in range(size):
        log_spread = min(max(load(cloud, (state,)), -LOG_LIMIT), shaping.log_cap[state])
        spread = math.exp(log_spread) * shaping.usual_error[step, state]
        store(cloud, (state,), spread)
        store(shifts, (state,), fma(load(cloud, (size + state,)), spread, load(shifts, (state,))))


@inlined
def _centre(shaping: Shaping, now: Step, state: int) -> Lanes:
    rates = len(now.travel)
    if state < rates:
        return load(now.travel, (state,))
    return load(now.latents, (state - rates,)) * shaping.units[1, state]


@kernel
def _roll_lanes(
    wiring: Wiring,
    shaping: Shaping,
    windows: Windows,
    origins: Array,
    is_near: bool,
    first: int,
    path: Array,
    particles: Array,
) -> None:
    summary, actions, age, _, draws, sides, history = windows
    size, count = draws.shape
    steps = len(path) - 1
    description = aligned((2 * len(wiring.rate_unit) + shaping.correction.shape[2], WIDTH))
    layers = aligned((4, max(len(shaping.inputs), len(shaping.second_layer)), WIDTH))
    shifts = aligned((size, WIDTH))
    cloud = aligned((2 * size + 1, WIDTH))
    now, sums = begin_describing(wiring, summary, age, first, description)
    for step in range(steps):
        advance(wiring, actions, age, step, history, first, now)
        if step < len(shaping.correction):
            describe(wiring, now, step, sums, description)
            _shape(shaping, step, description, layers, shifts, cloud)
        for state in range(size):
            place = shaping.places[0, state]
            is_angle = shaping.places[1, state]
            low, high, gap = sides[0, place], sides[1, place], sides[2, place]
            is_walled = is_near and (low > -np.inf or high < np.inf)
            mean = _centre(shaping, now, state) + load(shifts, (state,))
            mean += load(origins, (state, first))
            spread = load(cloud, (state,))
            is_sheared = wiring.is_planar and state == 1
            shear = spread * load(cloud, (2 * size,)) if is_sheared else broadcast(0)
            pushes = broadcast(0)
            for p in range(count if is_walled or len(particles) else 0):
                value = fma(spread, draws[state, p], fma(shear, draws[0, p], mean))
                value = wrapped_lanes(value) if is_angle else value
                if is_walled:
                    inside = where(value < low + gap, low, where(value > high - gap, high, value))
                    pushes += inside - value
                    value = inside
                if len(particles):
                    store(particles, (step, place, p, first), value)
            mean = fma(pushes, 1 / count, mean)
            store(path, (step + 1, place, first), wrapped_lanes(mean) if is_angle else mean)


@kernel
def _begin_path(shaping: Shaping, starts: Array, rates: int, is_near: bool, path: Array) -> Array:
    """Put in the starts, and return what is added (d, n) to the travel and the direct states."""
    origins = np.empty(starts.shape, np.float32)
    firsts = np.empty(starts.shape, np.float32)
    for state, i in np.ndindex(starts.shape):
        place = shaping.places[0, state]
        start = starts[place, i]
        base = 0.0 if is_near or shaping.places[1, state] else start
        firsts[place, i] = start - base
        origins[state, i] = (start if state < rates else shaping.units[0, state]) - base
    resize(firsts, path[0])
    return resized(origins, path.shape[2])


@threaded_kernel
def roll_windows(
    wiring: Wiring, shaping: Shaping, windows: Windows, is_near: bool, keep: bool
) -> tuple[Array, Array]:
    """The path (T + 1, d, n) and particles (T, d, L, n) of `windows`, by `wiring` and `shaping`.

    Steps past the last that is shaped keep its shape. Unless the starts are `is_near` the origin,
    all but the angles are given less their starts. There are no particles unless it is to `keep`.
    """
    size, count = windows.draws.shape
    samples = len(windows.age)
    steps = len(windows.actions) - windows.history
    path = aligned((steps + 1, size, samples))
    particles = aligned((steps * keep, size, count, samples))
    origins = _begin_path(shaping, windows.starts, len(wiring.rate_unit), is_near, path)
    for block in prange(-(-samples // WIDTH)):
        first = int(np.int64(block)) * WIDTH
        _roll_lanes(wiring, shaping, windows, origins, is_near, first, path, particles)
    return path, particles
