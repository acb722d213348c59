"""The models that the default is compared with, and the paper's pipeline as it would be written."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import BSpline

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor
from capture_ros.bands.model import Curves, Model, Scaling
from capture_ros.bands.runs import Runs
from capture_ros.bands.training.modes import linear_step
from capture_ros.bands.training.published import SpectralNetwork
from capture_ros.trajectories.training import array, minimise, perceptron, seeded, tensor, torch

_HIDDEN, _BATCH, _STRIDE = 128, 64, 10


def linearised(runs: Runs, scaling: Scaling) -> Model:
    """exp(A t) x0, with A from least squares."""
    step = linear_step(runs.paths[:2000] / scaling.unit)
    flows = np.array(
        [np.linalg.matrix_power(step, k) for k in range(runs.paths.shape[1])]
    ) - np.eye(len(step))
    return lambda starts: Curves(np.einsum("nd,tde->nte", starts, flows, optimize=True))


def recurrent(
    runs: Runs, scaling: Scaling, progress: Callable[[int], float], rng: np.random.Generator
) -> Model:
    """A GRU from the paper's encoder. Each of its steps gives ten times, which trains faster."""
    steps, size = runs.paths.shape[1] - 1, runs.paths.shape[2]
    encoder = perceptron([size, 128, 64, 128, _HIDDEN], rng)
    with seeded(rng):
        cell, decoder = (
            torch.nn.GRU(size, _HIDDEN, batch_first=True),
            torch.nn.Linear(_HIDDEN, _STRIDE * size),
        )
    network = torch.nn.ModuleList([encoder, cell, decoder]).to(encoder[0].weight.device)

    def changes(starts: Array) -> torch.Tensor:
        inputs = tensor(starts)
        hidden = cell(inputs[:, None].expand(-1, steps // _STRIDE, -1), encoder(inputs)[None])[0]
        return torch.nn.functional.pad(
            decoder(hidden).reshape(len(starts), steps, size), (0, 0, 1, 0)
        )

    def loss() -> torch.Tensor:
        some = runs.take(rng.integers(len(runs.starts), size=_BATCH))
        wanted = tensor((some.paths - some.starts[:, None]) / scaling.unit)
        return (changes(scaling(some.starts)) - wanted).square().mean()

    minimise(network.parameters(), (loss() for _ in range(10**9)), progress, 4e-3)
    return lambda starts: Curves(array(changes(starts)).astype(float))


def eager_pipeline(
    network: SpectralNetwork, predictor: BandPredictor
) -> Callable[[Array], tuple[Array, ...]]:
    """Bands in eager torch, knots and control points with SciPy, and a check at the samples.

    Q and Λ are computed once, and the knots come from the mean, which spares the paper's second
    network. Both favour this form.
    """
    times, unit, spec = predictor.times, predictor.scaling.unit, predictor.black_box.spec
    constraints = predictor.black_box.constraints
    with torch.no_grad():
        spectrum, grid = network.spectrum(), tensor(times)
    margin = predictor.scores.threshold(predictor.alpha) * predictor.spread.profile
    position, limited, limits = (
        spec.axes(constraints.position),
        spec.axes(constraints.limits),
        np.array([*constraints.limits.values()]),
    )
    box, sphere, plane = (np.array(one.values) for one in constraints.obstacles)

    @torch.inference_mode()
    def pipeline(start: Array) -> tuple[Array, ...]:
        change, below, above = (
            array(part[0]) for part in network(tensor(start[None] / unit), grid, spectrum)
        )
        mean = start + unit * change
        lower, upper = (
            mean - unit * (below.clip(min=0) + margin),
            mean + unit * (above.clip(min=0) + margin),
        )
        activity = np.abs(np.diff(change, 2, axis=0)).max(axis=1) / spec.period**2
        total = (
            np.cumsum([0, *np.sqrt(activity / 0.08).clip(2, 40)[[*range(len(activity)), -1]]])
            * spec.period
        )
        knots = np.pad(
            np.interp(np.linspace(0, total[-1], int(total[-1]) + 1), total, times), 3, mode="edge"
        )
        inverse = np.linalg.pinv(BSpline.design_matrix(times, knots, 3).toarray())
        middle, radius = inverse @ (lower + upper) / 2, np.abs(inverse) @ (upper - lower) / 2
        low, high = lower[:, position] - constraints.radius, upper[:, position] + constraints.radius
        hit = ((low <= box[3:]) & (high >= box[:3])).all(axis=1)
        hit |= np.linalg.norm(sphere[:3].clip(low, high) - sphere[:3], axis=1) <= sphere[3]
        hit |= np.maximum(low * plane[:3], high * plane[:3]).sum(axis=1) >= plane[3]
        hit |= ((lower[:, limited] < limits[:, 0]) | (upper[:, limited] > limits[:, 1])).any(axis=1)
        return lower, middle - radius, middle + radius, hit

    return pipeline
