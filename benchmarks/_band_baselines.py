"""The models that the default is compared with, and the paper's pipeline as it would be written."""

from collections.abc import Callable
from copy import deepcopy
from itertools import count

import numpy as np
from scipy.interpolate import BSpline

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor
from capture_ros.bands.model import Curves, Model, Scaling
from capture_ros.bands.runs import Runs
from capture_ros.bands.training.modes import linear_step
from capture_ros.bands.training.published import RATE, SpectralNetwork
from capture_ros.trajectories.training import array, minimise, perceptron, seeded, tensor, torch

_HIDDEN = 128
_BATCH = 64
_STRIDE = 10


def linearised(runs: Runs, scaling: Scaling) -> Model:
    """exp(A t) x0, with A from least squares on the `runs`, as `scaling` normalises them."""
    step = linear_step(runs.paths[:2000] / scaling.unit)
    powers = [np.linalg.matrix_power(step, k) for k in range(runs.paths.shape[1])]
    flows = np.array(powers) - np.eye(len(step))
    return lambda starts: Curves(np.einsum("nd,tde->nte", starts, flows, optimize=True))


def spectral_network(
    runs: Runs,
    scaling: Scaling,
    times: Array,
    progress: Callable[[int], float],
    rng: np.random.Generator,
) -> SpectralNetwork:
    """The paper's network at alpha = 0.05, trained until the `progress` of a step reaches 1.

    `runs`, `scaling`, `times` and `rng` are as `SpectralNetwork.loss` takes them.
    """
    network = SpectralNetwork(len(scaling.unit), times[-1], rng)
    losses = (network.loss(runs, scaling, times, 0.05, progress(step), rng) for step in count())
    minimise(network.parameters(), losses, progress, RATE)
    return network


def recurrent(
    runs: Runs, scaling: Scaling, progress: Callable[[int], float], rng: np.random.Generator
) -> Model:
    """A GRU from the paper's encoder. Each of its steps gives ten times, which trains faster.

    `runs`, `scaling`, `progress` and `rng` are as `spectral_network` takes them.
    """
    steps = runs.paths.shape[1] - 1
    size = runs.paths.shape[2]
    encoder = perceptron([size, 128, 64, 128, _HIDDEN], rng)
    with seeded(rng):
        cell = torch.nn.GRU(size, _HIDDEN, batch_first=True)
        decoder = torch.nn.Linear(_HIDDEN, _STRIDE * size)
    network = torch.nn.ModuleList([encoder, cell, decoder]).to(encoder[0].weight.device)

    def changes(starts: Array) -> torch.Tensor:
        inputs = tensor(starts)
        hidden = cell(inputs[:, None].expand(-1, steps // _STRIDE, -1), encoder(inputs)[None])[0]
        return torch.nn.functional.pad(
            decoder(hidden).reshape(len(starts), steps, size), (0, 0, 1, 0)
        )

    def loss() -> torch.Tensor:
        batch = runs.take(rng.integers(len(runs.starts), size=_BATCH))
        wanted = tensor((batch.paths - batch.starts[:, None]) / scaling.unit)
        return (changes(scaling(batch.starts)) - wanted).square().mean()

    minimise(network.parameters(), (loss() for _ in count()), progress, 4e-3)
    return lambda starts: Curves(array(changes(starts)).astype(float))


def eager_pipeline(
    network: SpectralNetwork, predictor: BandPredictor
) -> Callable[[Array], tuple[Array, ...]]:
    """Bands in eager torch, knots and control points with SciPy, and a check at the samples.

    The `network`'s Q and Λ are computed once, and the knots come from the mean, which spares the
    paper's second network. Both favour this form. The `predictor` gives the calibration.
    """
    times = predictor.times
    unit = predictor.scaling.unit
    spec = predictor.black_box.spec
    constraints = predictor.black_box.constraints
    with torch.no_grad():
        spectrum = network.spectrum()
    network = deepcopy(network)
    network.spectrum = lambda: spectrum
    grid = tensor(times)
    margin = predictor.scores.threshold(predictor.alpha) * predictor.spread.profile
    position = spec.axes(constraints.position)
    limited = spec.axes(constraints.limits)
    limits = np.array([*constraints.limits.values()])
    box, sphere, plane = (np.array(obstacle.values) for obstacle in constraints.obstacles)

    @torch.inference_mode()
    def pipeline(start: Array) -> tuple[Array, ...]:
        change, below, above = (
            array(output[0]) for output in network(tensor(start[None] / unit), grid)
        )
        mean = start + unit * change
        lower = mean - unit * (below.clip(min=0) + margin)
        upper = mean + unit * (above.clip(min=0) + margin)
        activity = np.abs(np.diff(change, 2, axis=0)).max(axis=1) / spec.period**2
        density = np.sqrt(activity / 0.08).clip(2, 40)
        total = np.cumsum([0, *density, density[-1]]) * spec.period
        breaks = np.interp(np.linspace(0, total[-1], int(total[-1]) + 1), total, times)
        knots = np.pad(breaks, 3, mode="edge")
        inverse = np.linalg.pinv(BSpline.design_matrix(times, knots, 3).toarray())
        middle = inverse @ (lower + upper) / 2
        radius = np.abs(inverse) @ (upper - lower) / 2
        low = lower[:, position] - constraints.radius
        high = upper[:, position] + constraints.radius
        hit = ((low <= box[3:]) & (high >= box[:3])).all(axis=1)
        hit |= np.linalg.norm(sphere[:3].clip(low, high) - sphere[:3], axis=1) <= sphere[3]
        hit |= np.maximum(low * plane[:3], high * plane[:3]).sum(axis=1) >= plane[3]
        hit |= ((lower[:, limited] < limits[:, 0]) | (upper[:, limited] > limits[:, 1])).any(axis=1)
        return lower, middle - radius, middle + radius, hit

    return pipeline
