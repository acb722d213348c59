"""Learning how a stand-in's cloud spreads, and how its offsets carry over to the next step."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array, single, wrap
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.distilling.cloud import LOG_SPREAD_LIMIT
from capture_ros.regions.distilling.network import Network, Slopes, deviations, robust_slopes
from capture_ros.regions.distilling.pupil import BATCH, Pupil
from capture_ros.regions.distilling.queries import Steps
from capture_ros.regions.distilling.rollout import Dynamics
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_WIDTH = 32
_PARTICLES = 16
_MAX_EPOCHS = 40  # over the log, which the slow model's steps make up for if it is short
_FLOOR = 0.03  # of the usual miss
_NORMAL = 1.25  # a normal variable's standard deviation, over its mean size


def with_cloud(
    system: System,
    pupil: Pupil,
    simulated: Steps,
    logged: Steps,
    iterations: int,
    rng: np.random.Generator,
) -> Dynamics:
    """The dynamics of a `pupil` of `system`, with a cloud network trained for some `iterations`.

    The spread is that of its misses. One more input tells the `logged` steps from the `simulated`
    ones, and is then fixed at the former. So the slow model shows where misses are large, and the
    log how large. The carry-over is the mean network's own, for offsets of that size from `rng`.
    """
    size = len(logged.starts)
    count = logged.starts.shape[1]
    steps = Steps.joined([logged, simulated])
    misses = pupil.misses(steps)
    usual = deviations(steps.changes(system.is_angle))
    spreads = np.abs(misses[:, :count]).mean(axis=1) + 1e-5 * usual
    units = np.maximum(2 * spreads, 0.03 * usual)
    offsets, carried = _carry_over(system, pupil, steps, units, rng)
    is_simulated = np.arange(misses.shape[1]) >= count
    features = np.vstack([pupil.features(steps), is_simulated])
    sizes = np.abs(misses) / spreads[:, None] + _FLOOR
    table = single(np.vstack([sizes, offsets, carried, features]).T)
    network = Network.random(len(features), _WIDTH, 2, size * (size + 1), rng)
    network.last[size:, -1] = np.linalg.lstsq(offsets.T, carried.T, rcond=None)[0].T.ravel()
    from_log = min(BATCH // 2, _MAX_EPOCHS * count // iterations + 1)

    def batch() -> tuple[Array, Slopes]:
        rows = rng.integers(count, len(table), BATCH)
        rows[:from_log] = rng.integers(count, size=from_log)
        sizes, offsets, carried, features = np.split(table[rows].T, size * np.arange(1, 4))

        def slopes(outputs: Array) -> Array:
            ratios = sizes * np.exp(-outputs[:size].clip(-LOG_SPREAD_LIMIT, None))
            errors = (outputs[size:].reshape(size, size, -1) * offsets).sum(axis=1) - carried
            of_matrix = robust_slopes(errors, 0.3)[:, None] * offsets
            # Laplace's likelihood, with a limit on the say of any one miss.
            return np.vstack([1 - ratios.clip(max=10), of_matrix.reshape(size * size, -1)])

        return features, slopes

    network.train(batch, iterations, "Learning the spread")
    logarithms = network.last[:size] @ network.design(single(features[:, :count]))
    standard = (misses[:, :count] / spreads[:, None] * np.exp(-logarithms)).clip(-5, 5)
    ratios = units[:, None] / units
    ratios[:, system.pose.positions] = 0
    first, middle, last = network.scaled(np.append(np.ones(size), ratios))
    moments = standard @ standard.T + np.eye(size)
    scales = np.sqrt(moments.diagonal())
    cloud = pupil.dynamics.cloud._replace(
        network=Network(single(np.delete(first, -2, 1)), middle, single(np.delete(last, -2, 1))),
        spreads=single(_NORMAL * spreads),
        correlations=single(moments / scales / scales[:, None]),
    )
    return pupil.dynamics._replace(cloud=cloud)


def _carry_over(
    system: System, pupil: Pupil, steps: Steps, units: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Offsets (d, n) from the starts, and how much each changes in a step; both in `units` (d,)."""
    moved = rng.normal(steps.starts, units[:, None])
    moved[system.pose.positions] = 0
    if isinstance(system.space, BoxSpace):
        moved[system.axes] = moved[system.axes].T.clip(system.space.lower, system.space.upper).T
    offsets = moved - steps.starts
    apart = pupil.predicted(steps._replace(starts=moved)) - pupil.predicted(steps)
    carried = wrap(apart - offsets, system.is_angle[:, None])
    return offsets / units[:, None], carried / units[:, None]


def with_growth(system: System, pupil: Pupil, windows: Windows, share: float) -> Dynamics:
    """The dynamics of a `pupil` of `system`, with clouds a `share` of its errors on `windows`."""
    rng = np.random.default_rng(0)  # which a stand-in does not draw from
    system = replace(system, model=pupil.stand_in())
    ratios = []
    for chunk in windows.chunks(system, _PARTICLES):
        inputs = system.local(chunk.inputs)
        outcomes = system.pose.to_local(chunk.outcomes, chunk.inputs.starts)
        particles = system.model.rollout(inputs, _PARTICLES, chunk.steps, rng)
        offsets = wrap(particles - outcomes[:, :, None], system.is_angle[:, None, None])
        spreads = offsets.std(axis=2)
        floors = 0.25 * spreads.mean(axis=2, keepdims=True)
        ratio = np.abs(offsets.mean(axis=2)) / np.maximum(spreads, floors + 1e-30)
        counts = chunk.valid[:, None] & (spreads > floors)
        ratios.append([(ratio.clip(max=20) * counts).sum(axis=2), counts.sum(axis=2)])
    totals, counts = np.sum(ratios, axis=0)
    growth = single(share * (_NORMAL * totals + 1) / (counts + 1))
    return pupil.dynamics._replace(cloud=pupil.dynamics.cloud._replace(growth=growth))
