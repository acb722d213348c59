"""What the benchmarks share."""

import argparse
import atexit
import json
import platform
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from rich.console import Console
from rich.table import Table

from capture_ros.demo.stack import StackSettings
from capture_ros.files.params_file import CONFIG
from capture_ros.parallel import on_cluster


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line with this `description`, and `--json`, `--seed` and `--cluster`.

    Nothing was tuned on the default seed.
    """
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--json", action="store_true", help="print one JSON object")
    result.add_argument("--seed", type=int, default=1000)
    result.add_argument("--cluster", type=_join, metavar="ADDRESS", help="a Dask scheduler")
    return result


def run_parts(
    line: argparse.ArgumentParser,
    parts: Sequence[Callable[[argparse.Namespace], Any]],
    on_request: Sequence[Callable[[argparse.Namespace], Any]] = (),
) -> None:
    """Parse a command `line`, and report what each function that `--parts` names returns.

    By default those are all the `parts`, and none of those that are `on_request`.
    """
    known = {part.__name__: part for part in (*on_request, *parts)}
    line.formatter_class = argparse.RawDescriptionHelpFormatter
    usual = [part.__name__ for part in parts]
    line.add_argument("--parts", nargs="+", choices=known, default=usual)
    options = line.parse_args()
    result = {name: part(options) for name, part in known.items() if name in options.parts}
    report({**result, "seed": options.seed}, options.json)


def _join(address: str) -> str:
    """Send jobs there until the program ends."""
    cluster = ExitStack()
    cluster.enter_context(on_cluster(address))
    atexit.register(cluster.close)
    return address


def demo_settings(demo: str, **overrides: Any) -> StackSettings:
    """The shipped settings of a `demo`, in lockstep, and with any `overrides`."""
    return StackSettings.read([CONFIG / f"{demo}.yaml"], {"lockstep": True, **overrides})


def mean_interval(values: Sequence[float]) -> tuple[float | None, tuple[float, float] | None]:
    """The mean of `values`, and its 95% Student's t interval. Both are None with under two."""
    from scipy import stats

    if len(values) < 2:
        return None, None
    mean = float(np.mean(values))
    half_width = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return mean, (mean - half_width, mean + half_width)


def report(result: dict[str, Any], as_json: bool) -> None:
    """Print a `result` with the hardware that measured it: `as_json`, or its lists as tables."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    result["hardware"] = f"{model[1] if model else platform.machine()}, {cpu_count()} cores"
    if as_json:
        print(json.dumps(result))
        return
    for key, value in result.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            table = Table(*value[0], title=None if key == "rows" else key)
            for row in value:
                table.add_row(*map(_text, row.values()))
            Console(width=200).print(table)
        else:
            print(f"{key}: {_text(value)}")


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
