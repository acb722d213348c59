"""Distilling a slow model into a stand-in."""

import math
from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array, single, wrap
from capture_ros.errors import InputError
from capture_ros.progress import tracked
from capture_ros.regions.distilling.cloud_fitting import with_cloud, with_growth
from capture_ros.regions.distilling.model import StandIn
from capture_ros.regions.distilling.pupil import Pupil
from capture_ros.regions.distilling.queries import BATCH, Querier, Steps
from capture_ros.regions.distilling.rollout import Dynamics
from capture_ros.regions.distilling.wall_fitting import fit_walls
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.learning.correction import choose_penalties, fit_correction
from capture_ros.regions.rest import mostly_moving
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.tuning import tune_model
from capture_ros.regions.windows import Windows

_MIN_WINDOWS = 20
_MAX_WINDOWS = 50_000
_WALKED = 0.6  # of the queries; the rest follow the stand-in's own rollouts
_ENOUGH_ITERATIONS = 10_000  # to get the most out of few queries
_MAX_CLOUD_STEPS = 60_000
_MAX_GROWTH_WINDOWS = 4000
# A few particles that are spread as widely as the errors make a lumpy region, with a loose box.
_CLOUD_SHARE = 0.25
_COMPARED = 0.05  # of the queries: as many more steps go to comparing the two models on the log
_FEW_PARTICLES = 4  # for the slow model, where its mean or its spread is needed
_TUNING_STEPS = 600  # for each trial of its parameters


def distil_model(
    system: System, training: Windows, queries: int, is_calibrated: bool, rng: np.random.Generator
) -> StandIn:
    """A stand-in for the model of `system`, under progress bars on stderr.

    Args:
        system: The robot. Its model's parameters are fitted first, if it has any.
        training: The windows of the log that may be learned from.
        queries: About how many single steps of the slow model to learn from.
        is_calibrated: If not, its clouds must be as wide as its errors by themselves.
        rng: The source of every draw.

    Raises:
        InputError: The model fails, or there are too few windows.
    """
    windows = mostly_moving(system, training, rng).sample(_MAX_WINDOWS, rng)
    starts = windows.log.states[windows.rows][:, system.axes]
    windows = windows.take(system.space.locate(starts).kinds != INFEASIBLE)
    if len(windows) < _MIN_WINDOWS:
        raise InputError(
            f"the log's {len(windows.log.runs):,} rows are too few to distil a model around and to "
            "calibrate it; log more"
        )
    system = _tuned(system, windows, rng)
    logged = Steps.logged(system, windows)
    iterations = max(queries // 12, min(queries // 4, _ENOUGH_ITERATIONS))
    pupil, simulated = _taught(system, logged, queries, iterations, rng)
    pupil.dynamics = _corrected(system, pupil, windows, rng)
    some = simulated.take(rng.permutation(simulated.starts.shape[1])[:_MAX_CLOUD_STEPS])
    pupil.dynamics = with_cloud(system, pupil, some, logged, iterations // 4, rng)
    some_windows = windows.sample(_MAX_GROWTH_WINDOWS, rng)
    share = _CLOUD_SHARE if is_calibrated else 1.0
    stand_in = pupil.stand_in(with_growth(system, pupil, some_windows, share))
    count = math.ceil(_COMPARED * queries / (_FEW_PARTICLES * windows.steps))
    stand_in.errors = _compared(system, stand_in, windows.sample(count, rng), rng)
    return stand_in


def _taught(
    system: System, logged: Steps, queries: int, iterations: int, rng: np.random.Generator
) -> tuple[Pupil, Steps]:
    """A pupil that has learned the slow model's mean, and the steps that it learned from."""
    querier = Querier(system, logged, rng)
    batches = math.ceil(queries / BATCH)
    walks = math.ceil(_WALKED * batches)
    simulated = Steps.joined([*tracked(querier.walks(walks), "Stepping the model", walks)])
    if simulated.starts.shape[1] < walks * BATCH / 2:
        name = getattr(system.model, "name", type(system.model).__name__)
        raise InputError(f"the model {name} returned NaN or infinity; keep it finite")
    walls = fit_walls(system, simulated.starts[system.axes], iterations // 2, rng)
    pupil = Pupil(system, walls, simulated, rng)
    pupil.study(simulated, iterations // 4)
    rest = batches - walks
    later = tracked(querier.along(pupil.stand_in(), rest), "Stepping where plans go", rest)
    simulated = Steps.joined([simulated, *later])
    pupil.study(simulated, iterations)
    return pupil, simulated


def _tuned(system: System, windows: Windows, rng: np.random.Generator) -> System:
    """`system` with its parameters fitted, on few windows and particles, as its model is slow."""
    model = system.model
    if not model.parameters:
        return system
    settings = system.spec.regions.model_copy(update={"particles": _FEW_PARTICLES, "k": 1})
    frugal = replace(system, spec=system.spec.model_copy(update={"regions": settings}))
    windows = replace(windows, steps=min(windows.steps, 3), memory=int(model.uses_previous))
    count = max(_TUNING_STEPS // windows.steps, 20 * len(model.parameters))
    few = windows.sample(count, rng)
    (values,) = (tune_model(frugal, few, rng) for _ in tracked([0], "Fitting the parameters"))
    return replace(system, model=model.with_values(values))


def _corrected(
    system: System, pupil: Pupil, windows: Windows, rng: np.random.Generator
) -> Dynamics:
    """The `pupil`'s dynamics, with its last layer moved towards the log as far as that helps.

    A correction is fitted to single steps, and kept if it predicts other, whole windows better.
    """
    dynamics = pupil.dynamics
    steps = Steps.logged(system, windows)
    design = dynamics.mean.design(pupil.features(steps))
    misses = pupil.misses(steps)
    cut = 2 * len(windows) // 3
    held_out = windows.take(slice(cut, None))

    def moved(first: int, penalties: Array, last: int | None) -> Dynamics:
        weights = dynamics.mean.last.copy()
        weights[:, first:] += fit_correction(design[first:, :last], misses[:, :last], penalties)
        return dynamics._replace(mean=dynamics.mean._replace(last=single(weights)))

    def errors(candidate: Dynamics) -> Array:
        means = _means(replace(system, model=pupil.stand_in(candidate)), held_out, 1, rng)
        sizes = np.abs(_apart(system, means, held_out.outcomes[:, system.axes]))
        return np.asarray((sizes * held_out.valid[:, None]).sum(axis=2) + 1e-30)

    before = errors(dynamics)
    best, least = dynamics, 0.98
    for first in (len(dynamics.mean.first), 0):  # the inputs alone, and then the hidden units too
        parts = np.split(design[first:], [cut], axis=1), np.split(misses, [cut], axis=1)
        penalties = choose_penalties(*zip(*parts, strict=True))
        ratio = float((errors(moved(first, penalties, cut)) / before).mean())
        if ratio < least:
            best, least = moved(first, penalties, None), 0.98 * ratio
    return best


def _means(system: System, windows: Windows, count: int, rng: np.random.Generator) -> Array:
    """The mean configurations (H, c, n) of `count` particles, along the `windows`."""
    chunks = replace(windows, memory=int(system.model.uses_previous)).chunks(system, count)
    paths = [Forecast.run(system, one.inputs, count, one.steps, rng).path for one in chunks]
    return np.concatenate(paths, axis=2)[1:, system.axes]


def _apart(system: System, first: Array, second: Array) -> Array:
    return wrap(first - second, system.is_angle[system.axes, None])


def _compared(
    system: System, stand_in: StandIn, windows: Windows, rng: np.random.Generator
) -> Array:
    """`StandIn.errors`, at the last step of each of the `windows`."""
    slow = _means(system, windows, _FEW_PARTICLES, rng)
    quick = _means(replace(system, model=stand_in), windows, system.spec.regions.particles, rng)
    truth = windows.outcomes[:, system.axes]
    apart = np.array(
        [_apart(system, *pair) for pair in ((slow, truth), (quick, truth), (quick, slow))]
    )
    last = apart[:, windows.lengths - 1, :, np.arange(len(windows))]
    return np.sqrt(np.nan_to_num(last**2).mean(axis=0))
