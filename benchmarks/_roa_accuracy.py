"""One method's fit of one system, scored on fresh rollouts."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._roa_baselines import classifier, regressor
from capture_ros.arrays import Array
from capture_ros.roa import Label, fit_verifier
from capture_ros.tasks import load_task
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

_TESTS = 5000
_CELLS = 8  # on each axis, at which as many visited cells succeed as in the paper
SETTINGS = {"ours": {}, "uniform": {"uniform": True}, "flow alone": {"lookahead": False}}
BASELINES = {"classifier": classifier, "regressor": regressor}


def test_sets(box: BlackBox, rng: np.random.Generator) -> dict[str, tuple[Array, Array]]:
    """States of the `box` from `rng`, with their true outcomes, by the name of the set.

    There are uniform starts and, with a quaternion, the cells that those runs visit too.
    """
    starts = StartSet.of(box.spec, "")
    paths = box.rollout(starts.sample(_TESTS, rng))
    sets = {"starts": np.array([path[0] for path in paths])}
    if box.spec.quaternions:
        visited = rng.permutation(np.concatenate([path[:-1] for path in paths]))
        cells = np.rint((visited - starts.centre) / starts.half * _CELLS / 2)
        firsts = np.unique(cells, axis=0, return_index=True)[1]
        sets["cells"] = visited[rng.permutation(firsts)[:_TESTS]]
    return {
        name: (states, box.labels(np.array([path[-1] for path in box.rollout(states)])))
        for name, states in sets.items()
    }


def measure(task: str, method: str, budget: int, seed: int, kept: Path) -> list[dict[str, Any]]:
    """Fit once, and count the labels by true outcome on each test set.

    Args:
        task: A task's name or path.
        method: A key of `SETTINGS` or `BASELINES`.
        budget: The rollouts to train on.
        seed: Repeats the fit and the test sets.
        kept: A file for the counts, so that a stopped benchmark resumes.
    """
    if kept.exists():
        return json.loads(kept.read_text())
    box = load_task(task).black_box
    rng = np.random.default_rng(seed)
    cache = RolloutCache(box)
    began = time.perf_counter()
    if method in SETTINGS:
        verifier = fit_verifier(box, rng=rng, cache=cache, budget=budget, **SETTINGS[method])
    else:
        labeller = BASELINES[method](box, budget, rng)
    shared = {"fit_s": time.perf_counter() - began, "rollouts": cache.count or budget}
    rows = []
    for name, (states, truth) in test_sets(box, np.random.default_rng([seed, 1])).items():
        answer = verifier.query(states) if method in SETTINGS else None
        labels = answer.labels if answer else labeller(states)
        table = np.bincount(3 * truth + labels, minlength=9).reshape(len(Label), -1)
        covered = int(answer.sets[np.arange(len(truth)), truth].sum()) if answer else None
        rows.append({"test": name, "table": table.tolist(), "covered": covered, **shared})
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_text(json.dumps(rows))
    return rows


def summarise(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over `runs`, which are the rows of `measure` for each seed; and the range of F1."""
    tables = np.array([run["table"] for run in runs])  # seeds x truth x label
    right = tables[:, 0, 0]
    said = tables[:, :, 0].sum(axis=1)
    good = tables[:, 0].sum(axis=1)
    said_fail = tables[:, :, Label.FAIL].sum()
    confident = 2 * right / np.maximum(said + good - tables[:, 0, Label.UNC], 1)
    return {
        "rollouts": round(np.mean([run["rollouts"] for run in runs])),
        "most_rollouts": max(run["rollouts"] for run in runs),
        "f1": float(confident.mean()),
        "f1_range": (float(confident.min()), float(confident.max())),
        "uncertain": float(tables[:, :, Label.UNC].sum() / tables.sum()),
        "f1_with_abstentions": float(np.mean(2 * right / (said + good))),
        "false_succ": float(1 - right.sum() / said.sum()) if said.any() else None,
        "false_fail": float(1 - tables[:, 1, 1].sum() / said_fail) if said_fail else None,
        "coverage": runs[0]["covered"]
        and float(sum(run["covered"] for run in runs) / tables.sum()),
        "slowest_fit_s": max(run["fit_s"] for run in runs),
    }
