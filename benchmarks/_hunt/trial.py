"""One task of the hunt: written out, fitted, stored, loaded and asked, as a user would."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from benchmarks._hunt.loops import STRENGTHS, Loop, wrapped
from benchmarks._hunt.truth import succeeds, violates
from capture_ros.arrays import Array
from capture_ros.bands import Checker, Verdict, fit_bands, load_bands, save_bands
from capture_ros.roa import Label, fit_verifier, load_verifier, save_verifier
from capture_ros.tasks import load_task

_EPISODES = 700
_SYSTEM = """from benchmarks._hunt.loops import Loop

loop = Loop({seed})
rollout, success, failure = loop.rollout, loop.success, loop.failure
"""


class Tally(NamedTuple):
    """Of so many `asked`: the truly `good` starts, and answers that are `confident`.

    `passed` answers are safe or Succ, and `wrong` of those were not so. A `calibration` of so
    many runs stood behind them.
    """

    asked: int
    good: int
    confident: int
    passed: int
    wrong: int
    calibration: int

    @classmethod
    def of(cls, good: Array, confident: Array, passed: Array, calibration: int) -> "Tally":
        """From the flags (n,) `good`, `confident` and `passed`, and the `calibration`'s size."""
        counts = (int(flags.sum()) for flags in (good, confident, passed, passed & ~good))
        return cls(len(good), *counts, calibration)


def _offsets(loop: Loop, count: int, rng: np.random.Generator) -> Array:
    """Setpoints as whole states (count, d)."""
    moved = np.isin(loop.state, loop.keys.get("setpoint", []))
    return moved * rng.uniform(-0.2, 0.6, (count, len(moved)))


def _write_log(path: Path, loop: Loop, rng: np.random.Generator) -> None:
    """Some logs are of a few starts, each run several times from about the same place."""
    starts = loop.draw_starts(_EPISODES, rng)
    if rng.random() < 0.25:
        lines = len(loop.keys["starts"])
        starts = np.tile(starts[: _EPISODES // 2], (3, 1))
        starts[:, :lines] += rng.normal(0, 3e-4, (len(starts), lines))
    strengths = rng.choice(STRENGTHS, len(starts)) if "constants" in loop.keys else None
    paths = loop.rollout(starts, strengths)
    offsets = _offsets(loop, len(starts), rng)
    episodes = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    log = pd.DataFrame(np.concatenate(paths) + offsets[episodes], columns=loop.state)
    for name in loop.keys.get("setpoint", ()):
        column = f"goal_{name}" if "action" in loop.keys else f"setpoint_{name}"
        log[column] = loop.column(offsets, name)[episodes]
    if strengths is not None:
        log["strength"] = strengths[episodes]
    if "a" in log:
        log["a"] = wrapped(log["a"].to_numpy())
    if loop.source == "marked log":
        log["role"] = np.where(episodes % (_EPISODES // 2) % 2, "calibration", "training")
    log.assign(episode=episodes).to_parquet(path)


def _write_task(folder: Path, loop: Loop, seed: int) -> Path:
    named = ["success"] + ["failure"] * loop.has_failure + ["rollout"] * (loop.source == "rollouts")
    keys = {**loop.keys, **{key: f"system.py:{key}" for key in named}}
    (folder / "system.py").write_text(_SYSTEM.format(seed=seed))
    (folder / "task.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(keys))))
    return folder / "task.yaml"


def hunt(seed: int, folder: Path, asked: int, effort: float | None) -> tuple[Tally, Tally]:
    """How the checker and the verifier did on the loop of a `seed`, over so many `asked` starts.

    Files are written in the `folder`. With no `effort`, fits have their default settings.
    """
    loop = Loop(seed)
    rng = np.random.default_rng([seed, 1])
    box = load_task(_write_task(folder, loop, seed)).black_box
    logs = None if loop.source == "rollouts" else [folder / "log.parquet"]
    if logs:
        _write_log(logs[0], loop, rng)
    for_bands = {}
    for_roa = {}
    if effort:
        form = "published" if seed % 10 == 9 else "spectral"
        for_bands = {"budget": 1000, "effort": 2 * effort, "form": form}
        for_roa = {"effort": effort, "lookahead": seed % 4 == 3}
    save_bands(folder / "bands.npz", fit_bands(box, logs, rng, **for_bands))
    save_verifier(folder / "roa.npz", fit_verifier(box, logs, rng, **for_roa))
    checker = Checker(load_bands(folder / "bands.npz", box))
    verifier = load_verifier(folder / "roa.npz", box)

    starts = loop.draw_starts(asked, rng)
    offsets = _offsets(loop, asked, rng)
    noise = [loop.keys.get("noise", {}).get(name, 0) for name in loop.state]
    measured = starts + rng.normal(size=starts.shape) * noise
    if "a" in loop.state:
        loop.column(measured, "a")[:] += 2 * np.pi * rng.integers(-1, 2, asked)
    given = {"strength": loop.strength} if "constants" in loop.keys and seed % 2 else None
    pairs = zip(measured + offsets, offsets, strict=True)
    verdicts = [checker.check(*pair, constants=given).verdict for pair in pairs]
    labels = verifier.query(measured, given).labels
    return (
        Tally.of(
            ~violates(loop, starts, offsets),
            np.array([verdict != Verdict.UNKNOWN for verdict in verdicts]),
            np.array([verdict == Verdict.SAFE for verdict in verdicts]),
            len(checker.predictor.scores.of(0)),
        ),
        Tally.of(
            succeeds(loop, starts),
            labels != Label.UNC,
            labels == Label.SUCC,
            verifier.certificate.count,
        ),
    )
