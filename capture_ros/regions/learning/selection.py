"""Learning a model from a log: held-out windows choose among the candidates."""

import math
from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.learning.examples import Examples
from capture_ros.regions.learning.forest_fitting import fit_forest
from capture_ros.regions.learning.window_fitting import WindowLearner
from capture_ros.regions.learning.window_model import MAX_HISTORY
from capture_ros.regions.rest import mostly_moving
from capture_ros.regions.system import System
from capture_ros.regions.tuning import energy_score, estimate_scale
from capture_ros.regions.windows import Windows

_SECONDS = 1.0  # of the longest history, and of the shortest window that is trained on
_MAX_EXTENDED_STEPS = 20
_SHARE_WITH_HISTORY = 0.9  # of the windows, which limits its length in a log of short runs
_MAX_VALUES = 2_000_000  # windows times steps times states, in each split
_MAX_WINDOWS = 30_000
_MAX_COMPARED = 3000

Arrays = dict[str, Array]


def learn_models(
    system: System, training: Windows, held_out: Windows, rng: np.random.Generator
) -> list[Arrays]:
    """The arrays of a model of `system` that takes no history, and of one that does if that helps.

    A window model is fitted to both splits in the end. A forest is fitted to `training` alone, so
    that `held_out` can still shape its regions. `rng` is the source of every draw.
    """
    steps = training.steps
    periods = math.ceil(round(_SECONDS / system.spec.period, 6))
    history = _longest_history(training, min(periods, MAX_HISTORY))
    extended = max(steps, min(periods, _MAX_EXTENDED_STEPS, int(training.remaining.max())))

    def prepared(windows: Windows) -> Windows:
        windows = replace(windows, steps=extended, memory=history)
        known = windows.take(windows.has_history)
        most = min(_MAX_VALUES // (extended * len(system.spec.state)), _MAX_WINDOWS)
        return mostly_moving(system, known or windows, rng).sample(most, rng)

    splits = [*map(prepared, (training, held_out or training, training.joined(held_out)))]
    first, second, both = (Examples.of(system, windows) for windows in splits)
    learner = WindowLearner(system, first, second, both, history, rng)
    structure = learner.choose()
    trial, model = learner.models(structure, steps)
    if not system.spec.has_heading:  # the forest's steps do not turn with the robot
        forest = fit_forest(system, mostly_moving(system, training, rng), rng)._asdict()
        compared = replace(splits[1], steps=steps).sample(_MAX_COMPARED, rng)
        if _is_better(system, forest, trial.arrays(), compared, rng):
            return [forest]
    if not structure.history:
        return [model.arrays()]
    _, without_history = learner.models(structure._replace(history=0), steps)
    return [without_history.arrays(), model.arrays()]


def _longest_history(windows: Windows, most: int) -> int:
    """The most periods that nearly every window has behind it; 0 if that is under two."""
    periods = min(int(np.quantile(windows.earlier, 1 - _SHARE_WITH_HISTORY)), most)
    return periods if periods > 1 else 0


def _is_better(
    system: System, first: Arrays, second: Arrays, windows: Windows, rng: np.random.Generator
) -> bool:
    """Whether the model with the `first` arrays has the lower energy score on `windows`."""
    trials = []
    for arrays in (first, second):
        model = system.model.with_arrays(arrays)
        trials.append((replace(system, model=model), replace(windows, memory=model.history)))
    scale = estimate_scale(*trials[0], rng)
    seed = int(rng.integers(2**32))
    first_score, second_score = (
        energy_score(trial, [*seen.chunks(trial, trial.spec.regions.particles)], scale, seed)
        for trial, seen in trials
    )
    return first_score < second_score
