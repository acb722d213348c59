"""What the benchmarks share."""

import argparse
import json
import platform
import re
from pathlib import Path
from typing import Any

from joblib import cpu_count
from rich.console import Console
from rich.table import Table

from capture_ros.demo.settings import StackSettings
from capture_ros.files.params_file import CONFIG


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line with `--json` and `--seed`. Nothing was tuned on the default seed."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--json", action="store_true", help="print one JSON object")
    result.add_argument("--seed", type=int, default=1000)
    return result


def demo_settings(demo: str, **overrides: Any) -> StackSettings:
    """A demo's shipped settings, in lockstep."""
    return StackSettings.read([CONFIG / f"{demo}.yaml"], {"lockstep": True, **overrides})


def report(result: dict[str, Any], as_json: bool) -> None:
    """Print a result, whose `rows` make a table, with the hardware that measured it."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    result["hardware"] = f"{model[1] if model else platform.machine()}, {cpu_count()} cores"
    if as_json:
        print(json.dumps(result))
        return
    table = Table(*result["rows"][0])
    for row in result["rows"]:
        table.add_row(*map(_text, row.values()))
    Console(width=160).print(table)
    for key, value in result.items():
        if key != "rows":
            print(f"{key}: {_text(value)}")


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_text, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
