"""The verifier and the bands on a cart whose mass varies by 30%, at each end of that and inside.

They are set beside the simplest things to do without `constants`: a fit at the nominal mass, and a
fit whose rollout draws a random mass for each run. All train on the same number of rollouts.
"""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks._common import parser, run_parts
from capture_ros.arrays import Array
from capture_ros.bands import fit_bands
from capture_ros.roa import Label, fit_verifier
from capture_ros.tasks import load_task
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

TASK = Path(__file__).parents[1] / "examples/cart/loaded.yaml"
MASSES = (0.7, 0.8, 0.95, 1.1, 1.25, 1.3)  # but for the ends, none is at a corner of a cell
_TESTS = 3000
_Rows = list[dict[str, Any]]


def loops(seed: int, **changed: Any) -> dict[str, BlackBox]:
    """The task with any keys `changed`, as each method sees it. A `seed` draws random masses."""
    task = load_task(TASK)
    keys = yaml.safe_load(TASK.read_text())
    keys |= {key: task.source.resolve(keys[key], key) for key in ("rollout", "success", "failure")}
    keys |= changed
    rng = np.random.default_rng([seed, 2])

    def at_random(starts: Array) -> Array:
        return keys["rollout"](starts, mass=rng.uniform(*keys["constants"]["mass"], len(starts)))

    plain = {**keys, "constants": {}}
    tasks = {"constants": keys, "nominal": plain, "random masses": {**plain, "rollout": at_random}}
    return {name: load_task(one).black_box for name, one in tasks.items()}


def trials(
    options: Namespace, fit: Any, **changed: Any
) -> Iterator[tuple[tuple[str, float], Any, dict[str, float] | None, Array, Array, int]]:
    """For each of the `options`' seeds, each way to ask what `fit` makes, and each mass.

    Yields the way and the mass; the fit; the constants to ask it about; fresh starts and their true
    runs; and the fit's rollouts. Any keys of the task may be `changed`.
    """
    for seed in range(options.seed, options.seed + options.seeds):
        boxes = loops(seed, **changed)
        truth = boxes["constants"]
        starts = StartSet.of(truth.spec, "").sample(_TESTS, np.random.default_rng([seed, 1]))
        runs = {mass: np.array(truth.rollout(starts, np.array([mass]))) for mass in MASSES}
        for name, box in boxes.items():
            cache = RolloutCache(box)
            fitted = fit(box, rng=seed, cache=cache)
            for way in ("whole range", "given value") if box is truth else (name,):
                for mass in MASSES:
                    given = {"mass": mass} if way == "given value" else None
                    yield (way, mass), fitted, given, starts, runs[mass], cache.count


def verifier(options: Namespace) -> _Rows:
    """Wrong labels, and the share of good starts that are passed, over the `options`' seeds."""
    counts: dict[tuple[str, float], list[list[int]]] = {}
    for key, fitted, given, starts, runs, rollouts in trials(options, fit_verifier):
        box = fitted.black_box
        good = box.labels(np.array([run[-1] for run in box.until_failure([*runs])])) == Label.SUCC
        labels = fitted.query(starts, given).labels
        succ = labels == Label.SUCC
        fail = labels == Label.FAIL
        flags = (succ & ~good, succ, fail & good, fail, succ & good, good)
        counts.setdefault(key, []).append([*map(np.count_nonzero, flags), rollouts])
    rows = []
    for (way, mass), by_seed in counts.items():
        wrong_succ, succ, wrong_fail, fail, passed, good, rollouts = np.array(by_seed).T
        rows.append(
            {
                "method": way,
                "mass": mass,
                "succ": int(succ.sum()),
                "false_succ": float(wrong_succ.sum() / max(succ.sum(), 1)),
                "worst_seed": float((wrong_succ / succ.clip(min=1)).max()),
                "false_fail": float(wrong_fail.sum() / max(fail.sum(), 1)),
                "good_passed": float(passed.sum() / good.sum()),
                "rollouts": round(rollouts.mean()),
            }
        )
    return rows


def bands(options: Namespace) -> _Rows:
    """Joint coverage and the mean width in x, over the `options`' seeds. No run is cut short."""
    results: dict[tuple[str, float], list[tuple[float, float, int]]] = {}
    fit = partial(fit_bands, budget=4000)
    for key, fitted, given, starts, runs, rollouts in trials(options, fit):
        band = fitted.bands(starts, given)
        paths = runs[:, : len(band.times)]
        held = ((band.lower <= paths) & (paths <= band.upper)).all(axis=(1, 2))
        width = (band.upper - band.lower)[..., 0].mean()
        results.setdefault(key, []).append((held.mean(), width, rollouts))
    rows = []
    for (way, mass), by_seed in results.items():
        coverage, width, rollouts = np.mean(by_seed, axis=0).tolist()
        rows.append(
            {
                "method": way,
                "mass": mass,
                "coverage": coverage,
                "width": width,
                "rollouts": rollouts,
            }
        )
    return rows


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--seeds", type=int, default=3)
    run_parts(line, [verifier, bands])
