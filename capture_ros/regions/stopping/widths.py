"""What the width of a stop's tube may grow with, and how far a real path strays from it.

Three worse bases are rolled out beside the fitted one. Where they part from it, so may the robot.
"""

import math

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.lanes import WIDTH, broadcast, load, store
from capture_ros.regions.stopping import base
from capture_ros.regions.stopping.base import COS, HEADING, SIN, SPEED, X, Y
from capture_ros.world.outline import rotated

_VARIANTS = 4  # with the fitted base
_MISSED = 0.03  # of the errors, which the fitted widths leave out
_SHARPNESS = 5.0
_OWN_TERMS = 11
TERMS = _OWN_TERMS + 3 * (_VARIANTS - 1)


def variants(model: Array) -> Array:
    """The `model`; and then with less grip, with slower wheels, and turning further: (4, P)."""
    models = np.tile(model, (_VARIANTS, 1)).astype(np.float32)
    slippery, slow, sharp = models[1:]
    slippery[base.GRIP : base.GRIP + 2] *= 0.65
    slow[base.LAG : base.LAG + 2] *= 1.3
    slow[base.SPEEDING_UP : base.BODY_LAG] *= 0.8
    slow[base.WHEEL_RATE] *= 0.8
    sharp[base.GAINS :].reshape(3, -1)[2] *= 1.15
    sharp[[base.TOP + 1, base.SPEEDING_UP + 1, base.BRAKING + 1]] *= 1.15
    sharp[base.TRACK] /= 1.15
    return models


@kernel
def roll_variants(
    models: Array, steering: int, state: Array, actions: Array, issued: Array, times: Array
) -> Array:
    """The paths (4, T + 1, 6, n) of the `variants`' `models`.

    `steering`, `state`, `actions`, `issued` and `times` are as for `base.roll`.
    """
    paths = np.empty((len(models), len(times), 6, state.shape[1]), np.float32)
    for index, model in enumerate(models):
        base.roll(model, steering, state, actions, issued, times, base.TICK, paths[index])
    return paths


def straight_stops(models: Array, steering: int, speeds: Array, times: Array) -> Array:
    """`roll_variants` of these `models`, `steering` and `times`, braking from forward `speeds`."""
    state = np.zeros((6, len(speeds)), np.float32)
    state[0] = state[3] = speeds
    actions = np.zeros((1, (models.shape[1] - base.GAINS) // 3, len(speeds)), np.float32)
    return roll_variants(models, steering, state, actions, np.zeros(1), times)


@kernel
def width_terms(paths: Array) -> Array:
    """The terms (T, TERMS, n) at each step of the variants' `paths`. None ever falls.

    The first is a constant. Then come the distance, the angle, the speed and their kin, and how
    far each worse base has been off: along, across and in heading.
    """
    steps, samples = paths.shape[1] - 1, paths.shape[3]
    terms = np.empty((steps, TERMS, samples), np.float32)
    path = paths[0]
    for first in range(0, samples, WIDTH):
        distance = angle = swing = changes = work = broadcast(0)
        fastest = load(path, (0, SPEED, first))
        for step in range(1, steps + 1):
            x, y = load(path, (step, X, first)), load(path, (step, Y, first))
            heading, speed = load(path, (step, HEADING, first)), load(path, (step, SPEED, first))
            dx, dy = x - load(path, (step - 1, X, first)), y - load(path, (step - 1, Y, first))
            moved = math.sqrt(dx * dx + dy * dy)
            distance += moved
            angle += abs(heading - load(path, (step - 1, HEADING, first)))
            swing += moved * angle
            before = load(path, (step - 1, SPEED, first))
            changes += abs(speed - before)
            work += abs(speed * speed - before * before)
            fastest = max(fastest, speed)
            by_distance = math.sqrt(distance), distance, distance * distance
            others = math.sqrt(angle), angle, swing, fastest, changes, work, swing * angle
            for index, value in enumerate((broadcast(1), *by_distance, *others)):
                store(terms, (step - 1, index, first), value)
            cos, sin = load(path, (step, COS, first)), load(path, (step, SIN, first))
            for variant in range(1, len(paths)):
                dx = load(paths, (variant, step, X, first)) - x
                dy = load(paths, (variant, step, Y, first)) - y
                along, across = rotated(dx, dy, cos, -sin)
                turned = load(paths, (variant, step, HEADING, first)) - heading
                for axis, off in enumerate((along, across, turned)):
                    index = _OWN_TERMS + 3 * (variant - 1) + axis
                    so_far = load(terms, (step - 2, index, first)) if step > 1 else broadcast(0)
                    store(terms, (step - 1, index, first), max(abs(off), so_far))
    return terms


@kernel
def half_widths(weights: Array, terms: Array) -> Array:
    """The sums (T, 3, n) of `terms` (T, TERMS, n) with these `weights` (3, TERMS)."""
    steps, _, samples = terms.shape
    widths = np.empty((steps, 3, samples), np.float32)
    for first in range(0, samples, WIDTH):
        for step, axis in np.ndindex(steps, 3):
            total = broadcast(0)
            for index in range(TERMS):
                total += load(terms, (step, index, first)) * weights[axis, index]
            store(widths, (step, axis, first), total)
    return widths


@kernel
def path_errors(path: Array, poses: Array) -> Array:
    """How far `poses` (T, 3, n) are from a `path` (T + 1, 6, n): along, across and in heading."""
    errors = np.empty(poses.shape, np.float32)
    for step, i in np.ndindex(len(poses), poses.shape[2]):
        x, y, heading, cos, sin, _ = path[step + 1, :, i]
        along, across = rotated(poses[step, 0, i] - x, poses[step, 1, i] - y, cos, -sin)
        errors[step, 0, i] = along
        errors[step, 1, i] = across
        errors[step, 2, i] = poses[step, 2, i] - heading
    return errors


@kernel
def steps_to_rest(path: Array, period: float) -> Array:
    """After how many steps (n,) each of a `path` (T + 1, 6, n) moves no more; T if it never does.

    A step lasts a `period`. Under a centimetre a second counts as rest, as a lag has no end.
    """
    steps = np.zeros(path.shape[2], np.int64)
    for step, i in np.ndindex(len(path) - 1, path.shape[2]):
        turned = abs(path[step + 1, HEADING, i] - path[step, HEADING, i]) / period
        if max(path[step, SPEED, i], path[step + 1, SPEED, i]) + 0.5 * turned > 0.01:
            steps[i] = step + 1
    return steps


def fit_weights(terms: Array, errors: Array) -> Array:
    """The weights (TERMS,) with which `terms` (TERMS, n) bound nearly all the `errors` (n,).

    Half of each width comes from the path's own terms alone. The variants' differ much between
    actions that are alike, and a search would settle on those whose tubes are narrow by chance.
    """
    smooth = np.pad(_quantile_weights(terms[:_OWN_TERMS], errors), (0, TERMS - _OWN_TERMS))
    return (smooth + _quantile_weights(terms, errors)) / 2


def _quantile_weights(terms: Array, errors: Array) -> Array:
    """A quantile regression on logarithms: the tail counts, at a crawl as much as at speed."""
    from scipy.optimize import minimize
    from scipy.special import expit

    sizes = terms.mean(axis=1) + 1e-9
    scaled = terms / sizes[:, None]
    logs = np.log(errors + 1e-6)
    start = np.full(len(terms), np.log((errors.mean() + 1e-6) * 3 / len(terms)))

    def loss(log_weights: Array) -> tuple[float, Array]:
        weights = np.exp(log_weights)
        bounds = weights @ scaled
        excess = _SHARPNESS * (logs - np.log(bounds))
        value = np.log(bounds) + np.logaddexp(0, excess) / (_SHARPNESS * _MISSED)
        slope = scaled @ ((1 - expit(excess) / _MISSED) / bounds) / len(errors)
        return value.mean(), slope * weights

    limits = [(start[0] - 15, start[0] + 10)] * len(terms)
    found = minimize(loss, start, jac=True, bounds=limits, options={"maxiter": 60})
    return np.exp(found.x) / sizes
