"""One step of the recurrent model, for a kernel that has a sample in each lane.

Each action arrives after a dead time, and saturates. Each latent state then lags behind a target,
at a limited rate. The targets are linear in the actions, the latent states and a few of their
products, plus what a small network adds, if there is one. The rates are integrated to a pose.

A table is (rows, WIDTH). There are m actions, N latent states, q rates and F features.
"""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, borrowing, inlined, kernel
from capture_ros.lanes import WIDTH, Lanes, aligned, broadcast, fill, fma, load, spill, store
from capture_ros.networks import dense


class Wiring(NamedTuple):
    """The model's parameters as the kernels take them. Each layer has a bias of zero.

    Attributes:
        initial: (N, E + 1). Gives the first latent states from the summary.
        hidden: (hidden units, B + 1), of the base features.
        targets: (N, F + 1).
        pairs: (P, 2). The base features that are multiplied.
        delays: (3, m). Whole periods of dead time, the fraction left, and 1 / the saturation.
        lags: (2, N). The share of its gap that a state closes, and 1 / its greatest change.
        rate_unit: (q,).
        stretch: (2,). As in `Dynamics`.
        is_planar: Whether the first two rates turn with the third.
    """

    initial: Array
    hidden: Array
    targets: Array
    pairs: Array
    delays: Array
    lags: Array
    rate_unit: Array
    stretch: Array
    is_planar: bool


class Step(NamedTuple):
    """What one step works out: tables, or for a record of every step, arrays (T, rows, n).

    Attributes:
        features: F rows: the drives, the context, the latent states, the products and the units.
        gaps: N rows, from the latent states to their targets.
        latents: N rows, after the step.
        delayed: m rows: the scaled actions as they arrive, before they saturate.
        by_dead_time: m rows: their slopes by the dead time.
        moves: q rows: the step's change of the integrated states, in their own units.
        heading: One row: that in the middle of the step.
        travel: q rows: their change since the start.
    """

    features: Array
    gaps: Array
    latents: Array
    delayed: Array
    by_dead_time: Array
    moves: Array
    heading: Array
    travel: Array


@inlined
def _saturated(value: Lanes, inverse_limit: float) -> Lanes:
    """About `value` while that is small, and never beyond the limit."""
    ratio = value * inverse_limit
    return value / math.sqrt(fma(ratio, ratio, 1))


@kernel
def begin(wiring: Wiring, summary: Array, first: int, known: Array) -> Step:
    """A `wiring`'s first tables, for the samples of a `summary` (E, n) from the `first` on.

    Their summary is copied to the top of the table `known`.
    """
    size, features = wiring.targets.shape
    controls = wiring.delays.shape[1]
    rates = len(wiring.rate_unit)
    now = Step(
        aligned((features - 1, WIDTH)),
        aligned((size, WIDTH)),
        aligned((size, WIDTH)),
        aligned((controls, WIDTH)),
        aligned((controls, WIDTH)),
        aligned((rates, WIDTH)),
        np.zeros((1, WIDTH), np.float32),
        aligned((rates, WIDTH)),
    )
    fill(known, summary, first)
    for row in range(wiring.hidden.shape[1] - 1 - controls - size):
        store(now.features, (controls + row,), load(known, (row,)))
    for rate in range(rates):
        store(now.travel, (rate,), broadcast(0))
    dense(wiring.initial, known, now.latents, False)
    return now


@borrowing
def _drive(wiring: Wiring, actions: Array, row: int, first: int, now: Step) -> None:
    """Interpolate between two actions. Before the first that is known, that one holds."""
    delays = wiring.delays
    for axis in range(delays.shape[1]):
        later_row = row - int(min(delays[0, axis], row))
        later = load(actions, (later_row, axis, first))
        slope = load(actions, (max(later_row - 1, 0), axis, first)) - later
        delayed = fma(slope, delays[1, axis], later)
        store(now.by_dead_time, (axis,), slope)
        store(now.delayed, (axis,), delayed)
        store(now.features, (axis,), _saturated(delayed, delays[2, axis]))


@borrowing
def _lag(wiring: Wiring, now: Step) -> None:
    features = now.features
    size = len(now.latents)
    base = wiring.hidden.shape[1] - 1
    pairs = wiring.pairs
    for state in range(size):
        store(features, (base - size + state,), load(now.latents, (state,)))
    for pair in range(len(pairs)):
        product = load(features, (pairs[pair, 0],)) * load(features, (pairs[pair, 1],))
        store(features, (base + pair,), product)
    dense(wiring.hidden, features, features[base + len(pairs) :], False)
    for unit in range(base + len(pairs), len(features)):
        store(features, (unit,), _saturated(load(features, (unit,)), 1))
    dense(wiring.targets, features, now.gaps, False)
    for state in range(size):
        before = load(now.latents, (state,))
        gap = load(now.gaps, (state,)) - before
        change = _saturated(gap * wiring.lags[0, state], wiring.lags[1, state])
        store(now.gaps, (state,), gap)
        store(now.latents, (state,), before + change)


@borrowing
def _integrate(wiring: Wiring, length: Lanes, now: Step) -> None:
    moves = now.moves
    rates = len(moves)
    for rate in range(rates):
        latent = load(now.latents, (len(now.latents) - 2 * rates + rate,))
        store(moves, (rate,), latent * wiring.rate_unit[rate] * length)
    if wiring.is_planar:
        heading = fma(load(moves, (2,)), 0.5, load(now.travel, (2,)))
        cos = math.cos(heading)
        sin = math.sin(heading)
        forward = load(moves, (0,))
        sideways = load(moves, (1,))
        store(now.heading, (0,), heading)
        store(moves, (0,), cos * forward - sin * sideways)
        store(moves, (1,), sin * forward + cos * sideways)
    for rate in range(rates):
        store(now.travel, (rate,), load(now.travel, (rate,)) + load(moves, (rate,)))


@borrowing
def advance(
    wiring: Wiring, actions: Array, age: Array, step: int, history: int, first: int, now: Step
) -> None:
    """Take a `wiring`'s `step`, from 0, for the samples from the `first` on; update `now`.

    `actions` and `age` are as in `Encoded`, with so many periods of `history`.
    """
    _drive(wiring, actions, history + step, first, now)
    _lag(wiring, now)
    constant, share = wiring.stretch
    length = broadcast(1) if step else fma(load(age, (first,)), share, 1 + constant)
    _integrate(wiring, length, now)


@kernel
def record(wiring: Wiring, summary: Array, actions: Array, age: Array, tape: Step) -> None:
    """Fill the `tape` with the `wiring`'s steps, from this `summary`, `actions` and `age`."""
    steps = len(tape.features)
    known = aligned((len(summary), WIDTH))
    for first in range(0, len(age), WIDTH):
        now = begin(wiring, summary, first, known)
        for step in range(steps):
            advance(wiring, actions, age, step, len(actions) - steps, first, now)
            for part in range(len(now)):
                spill(now[part], tape[part][step], first)
