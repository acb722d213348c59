"""Each feature through the library, the command and the service, at a small and a large size."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rcl_interfaces.srv import GetParameters

from benchmarks._common import parser, report
from benchmarks._nodes import Stack
from benchmarks._timing import run_command, side_by_side
from capture_ros import srv
from capture_ros.arrays import Array
from capture_ros.bands import Checker, load_bands
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.nodes.convert import floats
from capture_ros.regions import check_coverage, fit_regions, load_regions, save_regions
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task
from capture_ros.tasks.collect import collect

_EXAMPLES = Path(__file__).parent.parent / "examples"
_SINGLES = 500
_EMPTY_SERVER = """
import rclpy, sys
from rcl_interfaces.srv import GetParameters
from capture_ros.srv import QueryRegion
rclpy.init()
node = rclpy.create_node("empty", namespace=sys.argv[1])
node.create_service(GetParameters, "empty", lambda request, reply: reply)
node.create_service(QueryRegion, "blank", lambda _, reply: setattr(reply, "ok", True) or reply)
rclpy.spin(node)
"""
Row = dict[str, Any]


class Query(NamedTuple):
    """A feature that answers `one` or `many` of its `rows`, or does so by `command` or `node`."""

    feature: str
    rows: Array
    columns: Sequence[str]
    one: Callable[[Array], object]
    many: Callable[[Array], object]
    command: list[object]
    node: tuple[str, Any, str, dict[str, object]]
    request: Callable[[Array], dict[str, object]]
    batches: bool = False


def _row(feature: str, interface: str, size: int, seconds: float, **more: float) -> Row:
    blank = {"start_up_s": None, "peak_mb": None, "times_empty_call": None}
    return {
        "feature": feature,
        "interface": interface,
        "size": size,
        "ms": 1e3 * seconds,
        **blank,
        **more,
    }


def _seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def _command(feature: str, size: int, *arguments: object, repeats: int = 3) -> Row:
    seconds, megabytes = np.median([run_command(*arguments) for _ in range(repeats)], axis=0)
    return _row(feature, "command", size, seconds, peak_mb=megabytes)


def _regions(name: str, folder: Path, seed: int) -> Iterator[Row | Query]:
    """Fitting and checking on logs of two lengths, and then the query of the larger fit."""
    task = load_task(name)
    rng = np.random.default_rng(seed)
    fitted = folder / "regions.npz"
    label = task.path.parent.name
    spec = task.spec
    path = folder / "log.csv"
    predictor = None
    for size in (2000, 60_000):
        write_log(path, collect(task, size, seed), spec)
        log = read_logs([path], spec)
        if predictor is None:  # the first fit also loads the kernels
            fit_regions(task.system, log, rng)
        began = time.perf_counter()
        predictor = fit_regions(task.system, log, rng)
        seconds = time.perf_counter() - began
        save_regions(fitted, predictor)
        yield _row(f"regions fit, {label}", "library", size, seconds)
        arguments = ["regions", "fit", name, path, "--out", folder / "a.npz"]
        yield _command(f"regions fit, {label}", size, *arguments, repeats=1)
        seconds = _seconds(partial(check_coverage, predictor, log, rng))
        yield _row(f"regions check, {label}", "library", size, seconds)
        yield _command(f"regions check, {label}", size, "regions", "check", name, fitted, path)
    predictor = load_regions(fitted, task.system)
    cut = len(spec.state)
    yield Query(
        f"regions query, {label}",
        rng.permutation(np.hstack([log.states, log.actions]))[:50_000],
        spec.state + spec.action,
        lambda row: predictor.region(row[:cut], row[cut:], rng).bounds(),
        lambda rows: predictor.predict(rows[:, :cut], rows[:, cut:], rng).bounds(0),
        ["regions", "query", name, fitted],
        ("region_server", srv.QueryRegion, "query", {"task": name, "fitted": fitted}),
        lambda row: {"state": floats(row[:cut]), "action": floats(row[cut:])},
    )


def _black_boxes(seed: int) -> Iterator[Query]:
    task = load_task("planar_quadrotor")
    rng = np.random.default_rng(seed)
    verifier = load_verifier(task.fitted("roa", ""), task.black_box)
    yield Query(
        "roa query",
        verifier.model.starts.sample(1000, rng),
        task.spec.state,
        verifier.query,
        verifier.query,
        ["roa", "query", "planar_quadrotor", "shipped"],
        ("roa_verifier", srv.QueryRoa, "query", {"task": "planar_quadrotor"}),
        lambda rows: {"states": floats(rows)},
        batches=True,
    )
    task = load_task("lqr_quadrotor")
    checker = Checker(load_bands(task.fitted("bands", ""), task.black_box))
    yield Query(
        "bands check",
        checker.predictor.starts.sample(1000, rng),
        task.spec.state,
        checker.check,
        lambda rows: [*map(checker.check, rows)],
        ["bands", "check", "lqr_quadrotor", "shipped"],
        ("trajectory_checker", srv.CheckTrajectory, "check", {"task": "lqr_quadrotor"}),
        lambda row: {"state": floats(row)},
    )


def _served(query: Query) -> Iterator[Row]:
    """Beside a bare rclpy node that answers an empty request with an empty reply, in turns.

    The same node answers a QueryRegion with a blank region, which shows the message's own cost.
    """
    node, form, service, parameters = query.node
    rows = query.rows
    with closing(Stack()) as stack:
        command = [sys.executable, "-c", _EMPTY_SERVER, stack.node.get_namespace()]
        stack.processes["empty"] = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        empty = stack.caller(GetParameters, "empty")
        blank = stack.caller(srv.QueryRegion, "blank")
        began = time.perf_counter()
        stack.start(node, **parameters)
        client = stack.node.create_client(form, f"{node}/{service}")
        while not client.service_is_ready() and stack.processes[node].poll() is None:
            time.sleep(0.01)
        start_up = time.perf_counter() - began
        call = stack.caller(form, f"{node}/{service}")
        contenders = {
            "empty": lambda row: empty(),
            "blank": lambda row: blank(),
            "ours": lambda row: call(**query.request(row)),
        }
        times = {name: ms[0] / 1e3 for name, ms in side_by_side(contenders, rows[:1000]).items()}
        yield _row("empty call", "service", 0, times["empty"])
        yield _row("blank QueryRegion", "service", 0, times["blank"])
        figures = {"start_up_s": start_up, "times_empty_call": times["ours"] / times["empty"]}
        yield _row(
            query.feature, "service", 1, times["ours"], peak_mb=stack.megabytes(node), **figures
        )
        if query.batches:
            seconds = _seconds(lambda: call(**query.request(rows)))
            yield _row(query.feature, "service", len(rows), seconds, peak_mb=stack.megabytes(node))


def _timed(query: Query, folder: Path) -> Iterator[Row]:
    feature = query.feature
    rows = query.rows
    yield _row(feature, "library", 1, side_by_side({"": query.one}, rows[:_SINGLES])[""][0] / 1e3)
    yield _row(feature, "library", len(rows), _seconds(lambda: query.many(rows)))
    for size in (1, len(rows)):
        pd.DataFrame(rows[:size], columns=query.columns).to_csv(folder / "rows.csv", index=False)
        yield _command(feature, size, *query.command, folder / "rows.csv")
        if feature == "bands check":
            yield _command(
                "bands query", size, "bands", "query", *query.command[2:], folder / "rows.csv"
            )
    yield from _served(query)


def _training(folder: Path) -> Iterator[Row]:
    cart = _EXAMPLES / "cart/task.yaml"
    for method, sizes in (("roa", (100, 1000)), ("bands", (500, 10_000))):
        out = folder / f"{method}.npz"
        for size in sizes:
            arguments = [method, "fit", cart, "--out", out, "--budget", size]
            yield _command(f"{method} fit", size, *arguments, repeats=1)


def measure(folder: Path, parts: list[str], seed: int) -> Iterator[Row]:
    """The timings of these `parts`, drawn from a `seed`, with scratch files in the `folder`.

    A command's time is the whole process's, so that of one row is its start-up.
    """
    yield _command("--help", 0, "--help", repeats=11)
    sources = {
        "labyrinth": _regions("labyrinth", folder, seed),
        "puck": _regions(os.fspath(_EXAMPLES / "puck/task.yaml"), folder, seed),
        "queries": _black_boxes(seed),
        "training": _training(folder),
    }
    for part in parts:
        for item in sources[part]:
            yield from _timed(item, folder) if isinstance(item, Query) else [item]


if __name__ == "__main__":
    line = parser(__doc__)
    names = ["labyrinth", "puck", "queries", "training"]
    line.add_argument("--parts", nargs="+", choices=names, default=names)
    options = line.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report({"rows": [*measure(Path(scratch), options.parts, options.seed)]}, options.json)
