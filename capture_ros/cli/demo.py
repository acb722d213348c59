"""`capture demo`."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capture_ros.cli.options import Json, MazeName, require_writable
from capture_ros.errors import InputError

if TYPE_CHECKING:
    from capture_ros.demo.recording import Recording
    from capture_ros.demo.steps import Observation

_logger = logging.getLogger(__name__)


def demo(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="DEMO", help="labyrinth or peg.")],
    maze: MazeName = None,
    method: Annotated[
        str | None, typer.Option(help="capture, one-step, global, uncalibrated or margin.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=0, help="0 runs until interrupted.")] = 1,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed repeats a run.")] = None,
    no_ros: Annotated[bool, typer.Option("--no-ros", help="Run the loop without ROS 2.")] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Follow the clock, instead of running in lockstep.")
    ] = False,
    params: Annotated[Path | None, typer.Option(help="Parameters to lay over the demo's.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder in capture-out.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a closed loop, and save its log, summary, picture and animation."""
    from capture_ros.demo.calibrate import served_regions
    from capture_ros.demo.loop import run_loop
    from capture_ros.demo.settings import StackSettings
    from capture_ros.files.params_file import CONFIG
    from capture_ros.nodes import ros_is_available

    demos = {path.stem: path for path in sorted(CONFIG.glob("*.yaml"))}
    if name not in demos:
        raise InputError(f"there is no demo '{name}'; choose from {', '.join(demos)}")
    given = {"maze": maze, "method": method, "seed": seed, "episodes": episodes}
    overrides = {key: value for key, value in given.items() if value is not None}
    paths = [demos[name], *([params] if params else [])]
    settings = StackSettings.read(paths, {**overrides, "lockstep": not real_time})
    task = settings.plant.load_task()
    task.plant(), task.mission()  # a maze that cannot be solved is refused before it is calibrated
    require_writable((out or Path("capture-out")) / "summary.json")
    predictor = served_regions(task, settings.region_server)

    def watch(now: "Observation") -> None:
        if now.step == 1:
            _logger.info("Episode %d is moving", now.episode + 1)
        if now.outcome != "running":
            _logger.info(now.ending(task.spec.period))

    run: Callable[..., Recording] = run_loop
    ros = not no_ros and ros_is_available()
    if ros:
        from capture_ros.nodes.compose import run_nodes as run
    with context.obj.deferred():
        recording = run(task, predictor, settings, watch, lambda: context.obj.requested)
        from capture_ros.demo.output import save_output

        out = out or _new_folder(name)
        summary = {"demo": name, "method": settings.planner.method, "seed": settings.plant.seed}
        summary |= {"ros": ros, **recording.summary(), "out": str(out)}
        save_output(out, recording, summary)
    print(json.dumps(summary) if as_json else _report(summary, recording))


def _new_folder(name: str) -> Path:
    """Reserve a folder that no other run has used."""
    for number in count(1):
        folder = Path("capture-out", f"{name}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _report(summary: dict[str, Any], recording: "Recording") -> str:
    lines = [
        "{demo}, method {method}, ".format(**summary)
        + ("on ROS 2 nodes" if summary["ros"] else "without ROS 2"),
        "Solved {successes} of {episodes}; {failures} failed, {timeouts} timed out".format(
            **summary
        ),
    ]
    if summary["successes"]:
        lines.append(f"Time to the goal: {summary['seconds_to_goal']:.1f} s")
    for name, value in recording.figures().items():
        lines.append(f"{name.replace('_', ' ').capitalize()}: {value:.3g}")
    if summary["coverage"] is not None:
        lines.append(f"Steps that ended in their region: {recording.coverage().overall}")
        lines.append(
            "Control step: {median:.1f} ms, {p99:.1f} ms at p99".format(**summary["step_ms"])
        )
    return "\n".join([*lines, f"Log, picture and animation: {summary['out']}"])
