"""How a robot moved, by its positions alone, and how well another topic accounts for that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.pose import turned
from capture_ros.tasks.from_bag.topics import Topic

TICK = 0.05  # seconds between the samples that topics are compared at
_LONGEST_LAG = 20  # ticks


class Fit(NamedTuple):
    """The `share` of a motion's variance that a topic explains, `lag` seconds later."""

    share: float
    lag: float


class Motion:
    """The p `quantities` of a `state` topic at n ticks, of which `angles` wrap.

    Attributes:
        times: The ticks (n,), in the seconds of `state.times`.
        positions: The quantities (n, p), unwrapped.
        rates: Their rates of change (n, p).
        own_rates: The same, with those of x and y along and across the heading, if there is one.
    """

    def __init__(self, state: Topic, quantities: Sequence[str], angles: Sequence[str]) -> None:
        self._state = state
        self.times = np.arange(0, state.times[-1] + TICK, TICK)
        columns = []
        for quantity in quantities:
            samples = state.samples(quantity)
            known = state.times[np.isfinite(state.values[quantity])]
            unwrapped = np.unwrap(samples) if quantity in angles else samples
            columns.append(
                np.interp(self.times, known, unwrapped) if len(known) else 0 * self.times
            )
        self.positions = np.column_stack(columns)
        padded = np.pad(self.positions, ((2, 2), (0, 0)), "edge")
        rates = (padded[4:] - padded[:-4]) / (4 * TICK)
        fastest = 2 * np.percentile(np.abs(rates), 99.5, axis=0)  # faster is a jump of the estimate
        self.rates = rates.clip(-fastest, fastest)
        self.own_rates = self.rates.copy()
        if "heading" in quantities:
            heading = self.positions[:, quantities.index("heading")]
            along, across = turned(self.rates[:, 0], self.rates[:, 1], -heading)
            self.own_rates[:, :2] = np.column_stack([along, across])

    def times_of(self, topic: Topic) -> Array:
        """When each message of `topic` came, in the seconds of `times`."""
        return np.interp(topic.recorded, self._state.recorded, self._state.times)

    def held(self, topic: Topic, quantities: Sequence[str]) -> Array:
        """The latest values (n, q) of the `quantities` of `topic`, and zero before the first."""
        rows = np.column_stack([topic.values[quantity] for quantity in quantities])
        latest = np.searchsorted(self.times_of(topic), self.times, side="right")
        return np.nan_to_num(np.pad(rows, ((1, 0), (0, 0))), posinf=0, neginf=0)[latest]


def explained(causes: Array, effects: Array) -> Fit:
    """The best linear fit of `effects` (n, e) to `causes` (n, c), at a lag of up to a second."""
    fits = [Fit(0.0, 0.0)]
    for lag in range(min(_LONGEST_LAG + 1, len(causes) // 2)):
        before = causes[: len(causes) - lag]
        before = before - before.mean(axis=0)
        after = effects[lag:] - effects[lag:].mean(axis=0)
        fitted = before @ np.linalg.lstsq(before, after, rcond=None)[0]
        fits.append(Fit(np.square(fitted).sum() / max(np.square(after).sum(), 1e-12), lag * TICK))
    return max(fits, key=lambda fit: fit.share)


def rms(values: Array) -> float:
    """The root of the mean square of `values`, or 0 if there are none."""
    return float(np.sqrt(np.square(values).sum() / max(values.size, 1)))
