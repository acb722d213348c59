"""What the correction and the spread know of each step, for a kernel with a sample in each lane.

A description is a table (rows, WIDTH) of:

- the effort: the logarithms of the step's number, the mean speeds and the total changes of rate;
- the features: the summary, the age, the direct states and rates, the drives, and the mean rates
  and mean drives so far;
- the products of a few of those features.

The spread sees the first two, but for the summary's constant. The correction sees the last two.
"""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel
from capture_ros.lanes import WIDTH, aligned, broadcast, load, spill, store
from capture_ros.regions.learning.encoding import spans
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.stepping import Step, Wiring, advance, begin

_MAX_FACTORS = 16  # of which all the products are taken
_CLIP = 4.0  # the size at which a factor stops growing
_LEAST_EFFORT = 0.02


class Rows:
    """Where things stand in the descriptions of a `layout`, `controls` and `history`.

    Attributes:
        summary: How many rows the summary has.
        effort: How many rows come before the features.
        features: How many features there are.
        factors: Those among them that are multiplied: the start, the mean rates and mean drives.
        design: How many features and products there are.
        of_spread: The description's rows that the spread sees.
        is_steady: Whether each of those is the same at every step.
    """

    def __init__(self, layout: Layout, controls: int, history: int) -> None:
        rates = len(layout.integrated)
        known = layout.context_size + len(layout.direct)
        recalled = len(spans(history)) * (layout.rates.stop + controls)
        self.summary = known + (recalled or controls)
        steady = self.summary + 1
        self.effort = effort = 1 + 2 * rates
        self.features = features = steady + layout.rates.stop + 2 * controls + rates
        factors = [*range(1, known), *range(features - rates - controls, features)]
        self.factors = np.array(factors if len(factors) <= _MAX_FACTORS else [], np.int64)
        self.design = features + len(self.factors) * (len(self.factors) + 1) // 2
        self.of_spread = np.delete(np.arange(effort + features), effort)
        self.is_steady = (effort <= self.of_spread) & (self.of_spread < effort + steady)


@kernel
def begin_describing(
    wiring: Wiring, summary: Array, age: Array, first: int, description: Array
) -> tuple[Step, Array]:
    """As `begin` with `wiring`, `summary` and `first`, which also starts a `description`.

    That takes the windows' `age`. The second table is for the sums that `describe` keeps.
    """
    effort = 1 + 2 * len(wiring.rate_unit)
    now = begin(wiring, summary, first, description[effort:])
    store(description, (effort + len(summary),), math.log(1 + load(age, (first,))))
    sums = aligned((effort - 1 + wiring.delays.shape[1], WIDTH))
    for row in range(len(sums)):
        store(sums, (row,), broadcast(0))
    return now, sums


@borrowing
def describe(wiring: Wiring, now: Step, step: int, sums: Array, description: Array) -> None:
    """Update `sums` and `description`, less its products, once a `wiring`'s `step` gave `now`."""
    rates = len(now.moves)
    controls = len(now.delayed)
    followed = len(now.latents) - rates
    base = wiring.hidden.shape[1] - 1
    share = 1 / (step + 1)
    latents = 1 + 2 * rates + wiring.initial.shape[1]
    drives = latents + followed
    store(description, (0,), broadcast(math.log(step + 1)))
    for rate in range(rates):
        after = load(now.latents, (followed - rates + rate,))
        before = load(now.features, (base - 2 * rates + rate,))
        speeds = load(sums, (rate,)) + abs(after)
        changes = load(sums, (rates + rate,)) + abs(after - before)
        store(sums, (rate,), speeds)
        store(sums, (rates + rate,), changes)
        store(description, (1 + rate,), math.log(speeds * share + _LEAST_EFFORT))
        store(description, (1 + rates + rate,), math.log(changes + _LEAST_EFFORT))
        mean_rate = load(now.travel, (rate,)) * (share / wiring.rate_unit[rate])
        store(description, (drives + controls + rate,), mean_rate)
    for state in range(followed):
        store(description, (latents + state,), load(now.latents, (state,)))
    for axis in range(controls):
        drive = load(now.features, (axis,))
        total = load(sums, (2 * rates + axis,)) + drive
        store(sums, (2 * rates + axis,), total)
        store(description, (drives + axis,), drive)
        store(description, (drives + controls + rates + axis,), total * share)


@borrowing
def fill_products(design: Array, factors: Array, first: int) -> None:
    """Fill the last rows of a `design` (rows, n) from its `factors`, from the `first` sample on."""
    row = len(design) - len(factors) * (len(factors) + 1) // 2
    for index in range(len(factors)):
        left = min(max(load(design, (factors[index], first)), -_CLIP), _CLIP)
        for other in factors[index:]:
            store(
                design, (row, first), left * min(max(load(design, (other, first)), -_CLIP), _CLIP)
            )
            row += 1


@kernel
def with_products(features: Array, factors: Array, rows: int) -> Array:
    """A design of so many `rows`: `features` (F, n), and then the products of their `factors`."""
    design = np.empty((rows, features.shape[1]), np.float32)
    for row, i in np.ndindex(features.shape):
        design[row, i] = features[row, i]
    for first in range(0, design.shape[1], WIDTH):
        fill_products(design, factors, first)
    return design


@kernel
def descriptions(
    wiring: Wiring, summary: Array, actions: Array, age: Array, steps: int, rows: int
) -> Array:
    """The first `rows` of each description (`steps`, rows, n), which is all but the products.

    `wiring` is the model's, and `summary`, `actions` and `age` are as in `Encoded`.
    """
    out = np.empty((steps, rows, len(age)), np.float32)
    description = aligned((rows, WIDTH))
    for first in range(0, len(age), WIDTH):
        now, sums = begin_describing(wiring, summary, age, first, description)
        for step in range(steps):
            advance(wiring, actions, age, step, len(actions) - steps, first, now)
            describe(wiring, now, step, sums, description)
            spill(description, out[step], first)
    return out
