"""Fitting the recurrent model to whole windows."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.learning.adam import descend
from capture_ros.regions.learning.dynamics import Dynamics, Motion, product_pairs
from capture_ros.regions.learning.encoding import Encoded, Units, spans
from capture_ros.regions.learning.examples import Examples

_BATCH = 256
_ITERATIONS = 400
_STEP_SIZE = 0.03
_WEIGHT_DECAY = 5e-4
_HIDDEN_UNITS = 16
_RESPONSE = 0.25  # of a state's gap in a period, at first
_SLIP_RESPONSE = 0.05
_SMOOTHING = 1e-3  # of the loss, which is otherwise the absolute error
_DIRECT_WEIGHT = 0.4  # of all the direct states together; an integrated state's is 1


class Loss:
    """The mean absolute error of a motion, over all the steps of some `examples`.

    Each step's error counts against the usual change by then, in these `units`. Those of
    `reference` are used if it is given, so that two losses compare.
    """

    def __init__(self, examples: Examples, units: Units, reference: "Loss | None" = None) -> None:
        layout = self._layout = examples.layout
        self._valid = examples.valid[:, None].astype(np.float32)
        count = len(layout.integrated)
        self._targets = examples.changes()
        self._targets[:, count:] /= units.state_unit[layout.direct, None]
        squares = (self._targets**2).sum(axis=2) / np.maximum(self._valid.sum(axis=2), 1)
        if layout.is_planar:
            squares[:, :2] = squares[:, :2].sum(axis=1, keepdims=True)
        sizes = (np.sqrt(squares) + np.sqrt(squares.max(axis=0))) / 2
        sizes[:, count:] = np.maximum(sizes[:, count:], 0.1)
        self._sizes: Array = np.where(sizes > 1e-12, sizes, 1).astype(np.float32)[..., None]
        if reference:
            self._sizes = reference._sizes
        starts = examples.inputs.starts - units.state_offset[:, None]
        self._targets[:, count:] += (starts / units.state_unit[:, None])[layout.direct]
        self._targets = self._targets.astype(np.float32)
        self._weights = np.ones((len(layout.order), 1), np.float32)
        self._weights[count:] = _DIRECT_WEIGHT / max(len(layout.direct), 1)

    def __call__(self, motion: Motion, samples: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Each of the `samples`' loss (n,), and the gradient (T, d, n) of their sum."""
        direct = motion.latents[:, : len(self._layout.direct)]
        predicted = np.concatenate([motion.travel, direct], axis=1)
        errors = (predicted - self._targets[..., samples]) / self._sizes
        squares = errors**2
        weights = self._weights * self._valid[..., samples] / len(errors)
        if self._layout.is_planar:  # the distance counts, once for each of x and y
            squares[:, :2] = squares[:, :2].sum(axis=1, keepdims=True)
            errors[:, :2] *= 2
        lengths = np.sqrt(squares + _SMOOTHING)
        return (weights * lengths).sum(axis=(0, 1)), weights * errors / (lengths * self._sizes)


def fit_dynamics(
    examples: Examples,
    units: Units,
    history: int,
    longest_delay: int,
    has_network: bool,
    rng: np.random.Generator,
) -> Dynamics:
    """Fit the recurrent model, starting from linear regressions.

    Args:
        examples: The windows to fit.
        units: Their units.
        history: How many periods before a start the model sees.
        longest_delay: The most periods that a dead time may last.
        has_network: Whether a small network adds to the targets.
        rng: Draws the network's first weights, and the minibatches.
    """
    layout = examples.layout
    encoded = examples.encoded(units, history)
    loss = Loss(examples, units)
    prior = _regressed(examples, units, encoded, history, has_network * _HIDDEN_UNITS, rng)
    prior = prior._replace(dead_time=_dead_times(examples, units, longest_delay))
    dynamics = Dynamics(*(np.array(field, np.float32, order="C") for field in prior))
    # A dead time may have many periods to go, so it moves in a larger unit than the rest.
    delay_unit = np.float32(max(longest_delay / 4, 1))
    delay = dynamics.dead_time / delay_unit

    def set_dead_time() -> None:
        delay.clip(0, longest_delay / delay_unit, out=delay)
        dynamics.dead_time[:] = delay * delay_unit

    def gradient() -> Dynamics:
        set_dead_time()
        samples = rng.integers(len(examples), size=_BATCH)
        steps = len(examples.valid)
        motion = Motion(layout, dynamics, units.rate_unit, encoded.take(samples), steps)
        by_outputs = loss(motion, samples)[1] / _BATCH
        slopes = motion.gradient(*np.split(by_outputs, [len(layout.integrated)], axis=1))
        slopes.initial[:] += 2 * _WEIGHT_DECAY * (dynamics.initial - prior.initial)
        slopes.targets[:] += 2 * _WEIGHT_DECAY * (dynamics.targets - prior.targets)
        return slopes

    descend(dynamics._replace(dead_time=delay), gradient, _ITERATIONS, _STEP_SIZE)
    set_dead_time()
    return dynamics


def _ridge(features: Array, targets: Array) -> Array:
    """The weights (k, f) that best give `targets` (k, n) from `features` (f, n)."""
    gram = features @ features.T + 1e-3 * features.shape[1] * np.eye(len(features))
    return np.linalg.solve(gram, features @ targets.T).T


def _regressed(
    examples: Examples,
    units: Units,
    encoded: Encoded,
    history: int,
    hidden_units: int,
    rng: np.random.Generator,
) -> Dynamics:
    """Direct states follow the actions, and rates follow both. Slips are what the history adds."""
    layout = examples.layout
    rates = layout.rates
    size = layout.latent_size
    controls = len(units.action_unit)
    context = len(encoded.context)
    known = context + rates.start
    base = controls + context + size
    features = np.vstack([encoded.actions[history], encoded.summary[:known]]).astype(float)
    measured_rates = examples.rates() / units.rate_unit[:, None]
    steps = examples.valid[:3].sum(axis=0)
    drift = examples.changes()[:3][-1, len(layout.integrated) :] / steps
    drift /= units.state_unit[layout.direct, None]

    products = len(product_pairs(layout, controls, context))
    targets = np.zeros((size, base + products + hidden_units))
    lagging = np.vstack([features[controls + context :] + drift / _RESPONSE, measured_rates])
    targets[: rates.stop, : len(features)] = _ridge(features, lagging)
    targets[rates, base - len(measured_rates) : base] = np.eye(len(measured_rates))

    initial = np.zeros((size, len(encoded.summary)))
    initial[: rates.start, context:known] = np.eye(rates.start)
    initial[rates] = _ridge(encoded.summary.astype(float), measured_rates)
    if history:
        block = rates.stop + controls  # the summary's rows for each span
        first = known + block * max(len(spans(history)) - 2, 0) + rates.start
        initial[rates.stop :, first : first + len(measured_rates)] = np.eye(len(measured_rates))
        initial[rates.stop :, :known] -= _ridge(features[controls:], measured_rates)
        initial[rates.stop :] *= 0.3
    responses = np.where(np.arange(size) < rates.stop, _RESPONSE, _SLIP_RESPONSE)
    return Dynamics(
        initial=initial,
        dead_time=np.zeros(controls),
        log_saturation=np.full(controls, 1.5),
        hidden=rng.normal(0, 1.3 / np.sqrt(base), (hidden_units, base)),
        targets=targets,
        logit_response=np.log(responses / (1 - responses)),
        log_rate_limit=np.full(size, -0.5),
        stretch=np.zeros(2),
    )


def _dead_times(examples: Examples, units: Units, longest: int) -> Array:
    """For each action, the delay (m,) in periods at which it best explains the next changes."""
    layout = examples.layout
    if not (longest and len(units.action_unit)):
        return np.zeros(len(units.action_unit))
    encoded = examples.encoded(units, longest)
    known = len(encoded.context) + len(layout.direct)
    just_before = encoded.summary[known : known + layout.rates.stop][layout.rates]
    features = np.vstack([encoded.summary[:known], just_before]).astype(float)
    changes = examples.changes()[0, len(layout.integrated) :]
    targets = np.vstack([changes, examples.rates()])
    targets -= _ridge(features, targets) @ features
    targets /= targets.std(axis=1, keepdims=True) + 1e-30
    lagged = encoded.actions[longest::-1].reshape(-1, len(examples))
    lagged = lagged - _ridge(features, lagged) @ features
    lagged /= lagged.std(axis=1, keepdims=True) + 1e-30
    strengths = ((lagged @ targets.T) ** 2).sum(axis=1)
    return strengths.reshape(longest + 1, -1).argmax(axis=0)
