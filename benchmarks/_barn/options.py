"""The command line of `benchmarks/rover.py`."""

import argparse
import math
from pathlib import Path

import numpy as np

from benchmarks._barn.bases import BASES
from benchmarks._barn.cache import code_digest
from benchmarks._barn.episode import FIRST_TIME, Conditions
from benchmarks._barn.methods import Setup
from benchmarks._barn.worlds import HALVES, World, read_worlds
from capture_ros.caches import user_cache
from capture_ros.errors import InputError

_RANGES = {
    "worlds": (1, math.inf),
    "repeats": (1, math.inf),
    "seed": (0, math.inf),
    "alpha": (1e-6, 0.5),
    "field_of_view": (1, 360),
    "scan_age": (0, FIRST_TIME / 2),
    "odometry_age": (0, FIRST_TIME / 2),
    "halve_at": (0, math.inf),
}


def add_options(line: argparse.ArgumentParser) -> None:
    """Add them to a command `line`."""
    add = line.add_argument
    add("--barn", type=Path, required=True, metavar="FOLDER", help="cylinders.csv and lengths.csv")
    add("--bases", nargs="+", choices=BASES, default=list(BASES))
    add("--half", choices=HALVES, default="reported", help="of the worlds")
    add("--worlds", type=int, default=100, help="at most so many of each half, evenly spread")
    add("--repeats", type=int, default=1, help="runs in each world")
    add("--alpha", type=float, default=0.01)
    add("--no-stops", action="store_true", help="the log's driver never stops on purpose")
    add("--field-of-view", type=float, default=360.0, metavar="DEGREES")
    add("--scan-age", type=float, default=0.0, metavar="SECONDS")
    add("--odometry-age", type=float, default=0.0, metavar="SECONDS")
    add("--halve-at", type=float, default=3.0, metavar="SECONDS", help="for the part `grip`")
    add("--cache", type=Path, default=user_cache() / "bench-rover", metavar="FOLDER")


def chosen(options: argparse.Namespace, half: str | None = None) -> tuple[Setup, list[World]]:
    """What `options` say that runs share, and their worlds: of their own `half` by default."""
    for name, (least, most) in _RANGES.items():
        if not least <= getattr(options, name) <= most:
            raise InputError(f"--{name.replace('_', '-')}: give a number from {least} to {most}")
    worlds = read_worlds(options.barn, half or options.half)
    places = np.linspace(0, len(worlds) - 1, min(options.worlds, len(worlds)), dtype=int)
    setup = Setup(
        options.cache,
        code_digest(of_product=False),
        code_digest(of_product=True),
        options.seed,
        not options.no_stops,
        options.alpha,
        Conditions(360, options.field_of_view, options.scan_age, options.odometry_age),
    )
    return setup, [worlds[place] for place in places]
