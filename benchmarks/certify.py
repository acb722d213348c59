"""Certificates of missions: how often they are false, and whether fresh episodes bear them out.

known: systems whose true rates are known, for a fixed count and for a user who stops at will.
medium, hard, rover: certify at each of `--failures`, and run `--fresh` more episodes of the first.
timing: `capture certify labyrinth --failure 0.02`, from an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._common import parser, run_parts
from benchmarks._known_rates import KNOBS, fixed_count_is_false, impatient_user_is_wrong
from capture_ros.certify import certify_mission
from capture_ros.conformal import Proportion


def known(options: argparse.Namespace) -> list[dict[str, Any]]:
    """The false ones among some certificates at 5%, for each knob and each way of testing."""
    ways = {
        "fixed count": fixed_count_is_false,
        "stops at will": impatient_user_is_wrong,
        "stops at will, by the binomial test": lambda *given: impatient_user_is_wrong(
            *given, False
        ),
    }
    rows = []
    for knob, rates in KNOBS.items():
        for way, attempt in ways.items():
            rng = np.random.default_rng(options.seed)
            results = [attempt(rates, rng) for _ in range(options.certificates)]
            false = Proportion(results.count(True), options.certificates)
            certified = options.certificates - results.count(None)
            rows.append({"knob": knob, "way": way, "certified": certified, "false": str(false)})
    return rows


def _certified(options: argparse.Namespace, task: str, **given: str) -> list[dict[str, Any]]:
    rows = []
    for failure in options.failures:
        certificate = certify_mission(task, failure, seed=options.seed, **given)
        best = certificate.best
        print(certificate.claim(), certificate.trials, file=sys.stderr)
        tested = [f"{one.value:g}: {one.failures}/{one.episodes}" for one in certificate.trials]
        row = {"failure": failure, "certified": certificate.certified, "value": best.value}
        row |= {"bound": certificate.bound, "seconds": best.seconds, "tested": ", ".join(tested)}
        row["fresh"] = ""
        if options.fresh and not rows:
            fresh = {"values": [best.value], "episodes": options.fresh, "seed": options.seed + 1}
            row["fresh"] = str(certify_mission(task, 0.5, **fresh, **given).best.failed)
        rows.append(row)
    return rows


def medium(options: argparse.Namespace) -> list[dict[str, Any]]:
    """The default labyrinth."""
    return _certified(options, "labyrinth")


def hard(options: argparse.Namespace) -> list[dict[str, Any]]:
    """The labyrinth in which a few marbles in a hundred fall."""
    return _certified(options, "labyrinth", maze="hard")


def rover(options: argparse.Namespace) -> list[dict[str, Any]]:
    """The rover demo."""
    return _certified(options, options.rover, method=options.method)


def timing(options: argparse.Namespace) -> dict[str, Any]:
    """The whole command, with its calibration."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "capture_ros", "certify", "labyrinth", "--json"]
        command += [
            "--failure",
            "0.02",
            "--seed",
            str(options.seed),
            "--out",
            Path(folder, "p.yaml"),
        ]
        began = time.perf_counter()
        printed = subprocess.check_output(command, env={**os.environ, "XDG_CACHE_HOME": folder})
        minutes = (time.perf_counter() - began) / 60
    result = json.loads(printed)
    return {"minutes": minutes, **{key: result[key] for key in ("certified", "value", "trials")}}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--failures", type=float, nargs="+", default=[0.01, 0.05])
    line.add_argument("--certificates", type=int, default=1000)
    line.add_argument("--fresh", type=int, default=1000)
    line.add_argument("--rover", default="rover-nimble")
    line.add_argument("--method", default="planner", choices=["planner", "shield"])
    run_parts(line, [known, medium, hard, rover, timing])
