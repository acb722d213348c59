"""A recurrent model of a robot's rates, with its gradient.

Each action arrives after a dead time, and saturates. Each latent state then lags behind a target,
at a limited rate. The targets are linear in the actions, the latent states and a few of their
products, plus what a small network adds, if there is one. The rates are integrated to a pose.

The N latent states are the s direct states, the q rates, and a slip for each rate. A slip starts
from what the history shows, and fades slowly.
"""

from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.learning.encoding import Encoded
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.pose import turned


class Dynamics(NamedTuple):
    """The model's parameters, in single precision. Fitted files use these names.

    Its B base features are the delayed actions, the context and the latent states. All F features
    are those, their products, and the network's hidden units.

    Attributes:
        initial: (N, E). Gives the first latent states from the summary.
        dead_time: (m,). In periods.
        log_saturation: (m,). The logarithm of the size at which each action saturates.
        hidden: (hidden units, B). It has no rows in a model with no network.
        targets: (N, F).
        logit_response: (N,). The logit of the share of its gap that a state closes in a period.
        log_rate_limit: (N,). The logarithm of the most that it changes in one.
        stretch: (2,). The first step lasts longer by a constant, and by a share of the pose's age.
    """

    initial: Array
    dead_time: Array
    log_saturation: Array
    hidden: Array
    targets: Array
    logit_response: Array
    log_rate_limit: Array
    stretch: Array


def product_pairs(layout: Layout, actions: int, context: int) -> Array:
    """Which base features (P, 2) a `layout` multiplies, with so many `actions` and `context`.

    A vehicle's steering acts in proportion to its speed, and its velocity lags behind a turn.
    """
    if not layout.is_planar:
        return np.empty((0, 2), np.int64)
    forward, sideways, turn = actions + context + layout.rates.start + np.arange(3)
    steering = [(forward, action) for action in range(actions)]
    return np.array([*steering, (forward, turn), (sideways, turn)])


def _slope(values: Array, limit: Array) -> tuple[Array, Array]:
    """The derivatives of `_saturated` by its `values`, and by the logarithm of its `limit`."""
    squares = (values / limit) ** 2
    slope = 1 / ((1 + squares) * np.sqrt(1 + squares))
    return slope, values * squares * slope


@kernel
def _saturated(value: Any, limit: Any) -> Any:
    """About `value` while that is small, and never beyond ±`limit`."""
    ratio = value / limit
    return value / np.sqrt(np.float32(1) + ratio * ratio)


class Motion:
    """The mean motion of n windows of T steps.

    Args:
        layout: The states' parts.
        dynamics: The parameters.
        rate_unit: (q,). As in `Units`.
        encoded: The windows.
        steps: T.

    Attributes:
        drives: (T, m, n). The scaled actions, as they arrive.
        latents: (T + 1, N, n). From the start on.
        travel: (T, q, n). The change of the integrated states, in their own units.
    """

    def __init__(
        self, layout: Layout, dynamics: Dynamics, rate_unit: Array, encoded: Encoded, steps: int
    ) -> None:
        self._layout = layout
        self._dynamics = dynamics
        self._encoded = encoded
        self._rate_unit = rate_unit.astype(np.float32)[:, None]
        self._pairs = product_pairs(layout, len(dynamics.dead_time), len(encoded.context))
        self._response = 1 / (1 + np.exp(-dynamics.logit_response))
        self._delay(steps)
        self.drives = _saturated(self._delayed, np.exp(dynamics.log_saturation)[:, None])
        self.latents, self._features, self._gaps = _roll(
            dynamics.initial @ encoded.summary,
            self.drives,
            encoded.context,
            self._pairs,
            dynamics.hidden,
            dynamics.targets,
            self._response,
            np.exp(dynamics.log_rate_limit),
        )
        self._integrate()

    def _delay(self, steps: int) -> None:
        """Interpolate between two actions. Before the first that is known, that one holds."""
        actions = self._encoded.actions
        fraction, whole = np.modf(self._dynamics.dead_time)
        rows = np.arange(len(actions) - steps, len(actions))[:, None] - whole.astype(np.int64)
        columns = np.arange(len(whole))
        later = actions[rows.clip(min=0), columns]
        self._by_dead_time = actions[(rows - 1).clip(min=0), columns] - later
        self._delayed = later + fraction[:, None] * self._by_dead_time

    def _integrate(self) -> None:
        constant, share = self._dynamics.stretch
        self._first_length = 1 + constant + share * self._encoded.age
        self._steps = self.latents[1:, self._layout.rates] * self._rate_unit
        self._steps[0] *= self._first_length
        if self._layout.is_planar:
            x, y, turn = self._steps[:, :3].swapaxes(0, 1)
            self._headings = turn.cumsum(axis=0) - turn / 2
            x[:], y[:] = turned(x, y, self._headings)
        self.travel = self._steps.cumsum(axis=0)

    def gradient(self, by_travel: Array, by_direct: Array) -> Dynamics:
        """A loss's gradient by the parameters.

        It is found from the loss's gradients `by_travel` (T, q, n), and `by_direct` (T, s, n), by
        the direct states among the latent ones.
        """
        layout = self._layout
        dynamics = self._dynamics
        by_steps = _sums_to_end(by_travel)
        if layout.is_planar:
            by_x, by_y, by_turn = by_steps[:, :3].swapaxes(0, 1)
            by_heading = by_y * self._steps[:, 0] - by_x * self._steps[:, 1]
            by_turn += _sums_to_end(by_heading) - by_heading / 2
            by_x[:], by_y[:] = turned(by_x, by_y, -self._headings)
        by_steps *= self._rate_unit
        by_length = (by_steps[0] * self.latents[1, layout.rates]).sum(axis=0)
        by_steps[0] *= self._first_length
        by_latents = np.concatenate([by_direct, by_steps, np.zeros_like(by_steps)], axis=1)

        response = self._response[:, None]
        slope, by_limit = _slope(self._gaps * response, np.exp(dynamics.log_rate_limit)[:, None])
        by_first, by_hidden, by_drives = self._backpropagate(by_latents, slope * response)
        by_gaps = by_latents * slope * response
        saturation = np.exp(dynamics.log_saturation)[:, None]
        drive_slope, by_saturation = _slope(self._delayed, saturation)
        features = self._features.swapaxes(1, 2)
        return Dynamics(
            initial=by_first @ self._encoded.summary.T,
            dead_time=_total(by_drives * drive_slope, self._by_dead_time),
            log_saturation=_total(by_drives, by_saturation),
            hidden=(by_hidden @ features[..., : dynamics.hidden.shape[1]]).sum(axis=0),
            targets=(by_gaps @ features).sum(axis=0),
            logit_response=_total(by_gaps, self._gaps) * (1 - self._response),
            log_rate_limit=_total(by_latents, by_limit),
            stretch=np.array([by_length.sum(), by_length @ self._encoded.age]),
        )

    def _backpropagate(self, by_latents: Array, gains: Array) -> tuple[Array, Array, Array]:
        """Add to `by_latents`, in place, what each step's states do to the later ones.

        Returns:
            The gradients by the first latent states, the hidden units' inputs and the drives.
        """
        dynamics = self._dynamics
        features = self._features
        base = dynamics.hidden.shape[1]
        first_hidden = base + len(self._pairs)
        factors = features[:, self._pairs[:, ::-1].T.ravel()]
        factors = factors.reshape(len(features), 2, -1, features.shape[2])
        scatter = np.eye(base, dtype=np.float32)[:, self._pairs.T.ravel()]
        room = 1 - features[:, first_hidden:] ** 2
        by_hidden = room * np.sqrt(np.abs(room))
        by_drives = np.empty_like(self.drives)
        carried = np.zeros_like(by_latents[0])
        for step in reversed(range(len(features))):
            by_latents[step] += carried
            by_gap = by_latents[step] * gains[step]
            by_features = dynamics.targets.T @ by_gap
            by_hidden[step] *= by_features[first_hidden:]
            by_factors = by_features[base:first_hidden] * factors[step]
            by_base = by_features[:base] + dynamics.hidden.T @ by_hidden[step]
            by_base += scatter @ by_factors.reshape(-1, by_gap.shape[1])
            by_drives[step] = by_base[: by_drives.shape[1]]
            carried = by_latents[step] - by_gap + by_base[-len(by_gap) :]
        return carried, by_hidden, by_drives


def _sums_to_end(values: Array) -> Array:
    return values[::-1].cumsum(axis=0)[::-1]


def _total(first: Array, second: Array) -> Array:
    """The sum of the products of two arrays (T, k, n), for each of k."""
    return np.einsum("tkn,tkn->k", first, second)


@kernel
def _mix(weights: Array, rows: Array, out: Array) -> None:
    """Fill `out` (n,) with the sum of the first `rows` (·, n), each times its one of `weights`."""
    for i in range(len(out)):
        out[i] = 0
    for row in range(len(weights)):
        weight = weights[row]
        for i in range(len(out)):
            out[i] += weight * rows[row, i]


@kernel
def _roll(
    first: Array,
    drives: Array,
    context: Array,
    pairs: Array,
    hidden: Array,
    targets: Array,
    response: Array,
    rate_limit: Array,
) -> tuple[Array, Array, Array]:
    """The latent states (T + 1, N, n), the features (T, F, n) and the gaps to the targets."""
    steps, controls, samples = drives.shape
    size = len(first)
    base = hidden.shape[1]
    latents = np.empty((steps + 1, size, samples), np.float32)
    features = np.empty((steps, targets.shape[1], samples), np.float32)
    gaps = np.empty((steps, size, samples), np.float32)
    for state, i in np.ndindex(size, samples):
        latents[0, state, i] = first[state, i]
    for step in range(steps):
        now = features[step]
        for row in range(base):
            if row < controls:
                source = drives[step, row]
            elif row < base - size:
                source = context[row - controls]
            else:
                source = latents[step, row - base + size]
            for i in range(samples):
                now[row, i] = source[i]
        for pair in range(len(pairs)):
            left = now[pairs[pair, 0]]
            right = now[pairs[pair, 1]]
            for i in range(samples):
                now[base + pair, i] = left[i] * right[i]
        for unit in range(len(hidden)):
            activation = now[base + len(pairs) + unit]
            _mix(hidden[unit], now, activation)
            for i in range(samples):
                activation[i] = _saturated(activation[i], np.float32(1))
        for state in range(size):
            gap = gaps[step, state]
            before = latents[step, state]
            after = latents[step + 1, state]
            _mix(targets[state], now, gap)
            for i in range(samples):
                gap[i] -= before[i]
                after[i] = before[i] + _saturated(response[state] * gap[i], rate_limit[state])
    return latents, features, gaps
