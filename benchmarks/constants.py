"""The verifier and the bands on a cart whose mass varies by 30%, at each end of that and inside.

They are set beside the simplest things to do without `constants`: a fit at the nominal mass, and a
fit whose rollout draws a random mass for each run. All train on the same number of rollouts.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks._common import parser, run_parts
from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, fit_bands
from capture_ros.roa import Label, Verifier, fit_verifier
from capture_ros.tasks import load_task
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

TASK = Path(__file__).parents[1] / "examples/cart/loaded.yaml"
MASSES = (0.7, 0.8, 0.95, 1.1, 1.25, 1.3)  # but for the ends, none is at a corner of a cell
_TESTS = 2000
_Rows = list[dict[str, Any]]


def loops(seed: int) -> dict[str, BlackBox]:
    """The task as each method sees it. A `seed` draws the random masses."""
    task = load_task(TASK)
    keys = yaml.safe_load(TASK.read_text())
    keys |= {key: task.source.resolve(keys[key], key) for key in ("rollout", "success", "failure")}
    rng = np.random.default_rng([seed, 2])

    def at_random(starts: Array) -> Array:
        return keys["rollout"](starts, mass=rng.uniform(*keys["constants"]["mass"], len(starts)))

    plain = {**keys, "constants": {}}
    tasks = {
        "whole range": keys,
        "nominal": plain,
        "random masses": {**plain, "rollout": at_random},
    }
    return {name: load_task(one).black_box for name, one in tasks.items()}


def trials(
    options: Namespace, fit: Callable[..., Any], ask: Callable[..., Any]
) -> Iterator[tuple[tuple[str, float], Any, Array, int]]:
    """Each way to `ask` what `fit` makes about fresh starts, at each mass and seed of `options`.

    Yields the way and the mass, the answer, the true runs, and the fit's rollouts.
    """
    for seed in range(options.seed, options.seed + options.seeds):
        boxes = loops(seed)
        truth = boxes["whole range"]
        starts = StartSet.of(truth.spec, "").sample(_TESTS, np.random.default_rng([seed, 1]))
        runs = {mass: np.array(truth.rollout(starts, np.array([mass]))) for mass in MASSES}
        for name, box in boxes.items():
            cache = RolloutCache(box)
            fitted = fit(box, rng=seed, cache=cache)
            answer = ask(fitted, starts)
            for mass in MASSES:
                yield (name, mass), answer, runs[mass], cache.count
            for mass in MASSES if box is truth else ():
                yield ("given value", mass), ask(fitted, starts, mass), runs[mass], cache.count


def verifier(options: Namespace) -> _Rows:
    """Wrong labels, and the share of good starts that are passed, over the `options`' seeds."""
    box = load_task(TASK).black_box
    counts: dict[tuple[str, float], list[list[int]]] = {}
    for key, answer, runs, rollouts in trials(options, fit_verifier, Verifier.query):
        truth = box.labels(np.array([run[-1] for run in box.until_failure([*runs])]))
        good = truth == Label.SUCC
        succ = answer.labels == Label.SUCC
        fail = answer.labels == Label.FAIL
        flags = (succ & ~good, succ, fail & (truth != Label.FAIL), fail, succ & good, good)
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
    """Joint coverage, and the band's and the tube's widths in x, over the `options`' seeds."""
    results: dict[tuple[str, float], list[tuple[float, ...]]] = {}
    fit = partial(fit_bands, budget=4000)
    for key, band, runs, rollouts in trials(options, fit, BandPredictor.bands):
        paths = runs[:, : len(band.times)]
        held = ((band.lower <= paths) & (paths <= band.upper)).all(axis=(1, 2))
        width = (band.upper - band.lower)[..., 0].mean()
        tube = 2 * band.tube[..., 0].mean()
        results.setdefault(key, []).append((held.mean(), width, tube, rollouts))
    names = ("coverage", "width", "tube", "rollouts")
    return [
        {"method": way, "mass": mass, **dict(zip(names, np.mean(by_seed, 0).tolist(), strict=True))}
        for (way, mass), by_seed in results.items()
    ]


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--seeds", type=int, default=3)
    run_parts(line, [verifier, bands])
