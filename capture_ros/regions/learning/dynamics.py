"""A recurrent model of a robot's rates, with its gradient.

`stepping.py` has its equations. The N latent states are the s direct states, the q rates, and a
slip for each rate. A slip starts from what the history shows, and fades slowly.
"""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.networks import with_bias
from capture_ros.regions.learning.encoding import Encoded
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.stepping import Step, Wiring, record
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
    """The derivatives of a saturation by its `values`, and by the logarithm of its `limit`."""
    squares = (values / limit) ** 2
    slope = 1 / ((1 + squares) * np.sqrt(1 + squares))
    return slope, values * squares * slope


def wire(layout: Layout, dynamics: Dynamics, rate_unit: Array) -> Wiring:
    """The `dynamics` of a `layout`, with its `rate_unit` (q,), as the kernels take them."""
    controls = len(dynamics.dead_time)
    fraction, whole = np.modf(dynamics.dead_time)
    response = 1 / (1 + np.exp(-dynamics.logit_response))
    return Wiring(
        initial=with_bias(dynamics.initial),
        hidden=with_bias(dynamics.hidden),
        targets=with_bias(dynamics.targets),
        pairs=product_pairs(layout, controls, layout.context_size),
        delays=np.array([whole, fraction, np.exp(-dynamics.log_saturation)], np.float32),
        lags=np.array([response, np.exp(-dynamics.log_rate_limit)], np.float32),
        rate_unit=rate_unit.astype(np.float32),
        stretch=dynamics.stretch.astype(np.float32),
        is_planar=layout.is_planar,
    )


class Motion:
    """The mean motion of n windows of T steps.

    Args:
        layout: The states' parts.
        dynamics: The parameters.
        rate_unit: (q,). As in `Units`.
        encoded: The windows.
        steps: T.

    Attributes:
        latents: (T, N, n). After each step.
        travel: (T, q, n). The change of the integrated states, in their own units.
    """

    def __init__(
        self, layout: Layout, dynamics: Dynamics, rate_unit: Array, encoded: Encoded, steps: int
    ) -> None:
        self._layout = layout
        self._dynamics = dynamics
        self._encoded = encoded
        self._wiring = wiring = wire(layout, dynamics, rate_unit)
        size, features = dynamics.targets.shape
        controls = len(dynamics.dead_time)
        rows = features, size, size, controls, controls, len(rate_unit), 1, len(rate_unit)
        samples = len(encoded.age)
        self._tape = Step(*(np.empty((steps, count, samples), np.float32) for count in rows))
        record(wiring, encoded.summary, encoded.actions, encoded.age, self._tape)
        self.latents = self._tape.latents
        self.travel = self._tape.travel

    def gradient(self, by_travel: Array, by_direct: Array) -> Dynamics:
        """A loss's gradient by the parameters.

        It is found from the loss's gradients `by_travel` (T, q, n), and `by_direct` (T, s, n), by
        the direct states among the latent ones.
        """
        layout = self._layout
        dynamics = self._dynamics
        tape = self._tape
        constant, share = dynamics.stretch
        by_steps = _sums_to_end(by_travel)
        if layout.is_planar:
            by_x, by_y, by_turn = by_steps[:, :3].swapaxes(0, 1)
            by_heading = by_y * tape.moves[:, 0] - by_x * tape.moves[:, 1]
            by_turn += _sums_to_end(by_heading) - by_heading / 2
            by_x[:], by_y[:] = turned(by_x, by_y, -tape.heading[:, 0])
        by_steps *= self._wiring.rate_unit[:, None]
        by_length = (by_steps[0] * self.latents[0, layout.rates]).sum(axis=0)
        by_steps[0] *= 1 + constant + share * self._encoded.age
        by_latents = np.concatenate([by_direct, by_steps, np.zeros_like(by_steps)], axis=1)

        response = self._wiring.lags[0, :, None]
        slope, by_limit = _slope(tape.gaps * response, np.exp(dynamics.log_rate_limit)[:, None])
        by_first, by_hidden, by_drives = self._backpropagate(by_latents, slope * response)
        by_gaps = by_latents * slope * response
        saturation = np.exp(dynamics.log_saturation)[:, None]
        drive_slope, by_saturation = _slope(tape.delayed, saturation)
        features = tape.features.swapaxes(1, 2)
        return Dynamics(
            initial=by_first @ self._encoded.summary.T,
            dead_time=_total(by_drives * drive_slope, tape.by_dead_time),
            log_saturation=_total(by_drives, by_saturation),
            hidden=(by_hidden @ features[..., : dynamics.hidden.shape[1]]).sum(axis=0),
            targets=(by_gaps @ features).sum(axis=0),
            logit_response=_total(by_gaps, tape.gaps) * (1 - response[:, 0]),
            log_rate_limit=_total(by_latents, by_limit),
            stretch=np.array([by_length.sum(), by_length @ self._encoded.age]),
        )

    def _backpropagate(self, by_latents: Array, gains: Array) -> tuple[Array, Array, Array]:
        """Add to `by_latents`, in place, what each step's states do to the later ones.

        Returns:
            The gradients by the first latent states, the hidden units' inputs and the drives.
        """
        dynamics = self._dynamics
        features = self._tape.features
        pairs = self._wiring.pairs
        base = dynamics.hidden.shape[1]
        first_hidden = base + len(pairs)
        factors = features[:, pairs[:, ::-1].T.ravel()]
        factors = factors.reshape(len(features), 2, -1, features.shape[2])
        scatter = np.eye(base, dtype=np.float32)[:, pairs.T.ravel()]
        room = 1 - features[:, first_hidden:] ** 2
        by_hidden = room * np.sqrt(np.abs(room))
        by_drives = np.empty_like(self._tape.delayed)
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
