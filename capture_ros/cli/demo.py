"""`capture demo`."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capture_ros.cli.options import Json, MazeName
from capture_ros.cli.outputs import require_demo_folder, require_writable_folder
from capture_ros.errors import InputError

if TYPE_CHECKING:
    from capture_ros.demo.recording import Recording
    from capture_ros.demo.stack import StackSettings
    from capture_ros.runtime import Observation
    from capture_ros.tasks import Task

_logger = logging.getLogger(__name__)


def demo(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="DEMO", help="labyrinth, peg, quadrotor or a task file.")
    ],
    maze: MazeName = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="capture, one-step, global, uncalibrated, margin; or guarded, unguarded."
        ),
    ] = None,
    episodes: Annotated[int, typer.Option(min=0, help="0 runs until interrupted.")] = 1,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed repeats a run.")] = None,
    no_ros: Annotated[bool, typer.Option("--no-ros", help="Run the loop without ROS 2.")] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Follow the clock, instead of running in lockstep.")
    ] = False,
    drift: Annotated[
        str | None,
        typer.Option(help="Change the labyrinth part-way: any of disturbance,friction,delay."),
    ] = None,
    params: Annotated[Path | None, typer.Option(help="Parameters to lay over the demo's.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder in capture-out.")
    ] = None,
    bag: Annotated[bool, typer.Option("--bag", help="Save an MCAP bag too, with markers.")] = False,
    as_json: Json = False,
) -> None:
    """Run a closed loop, and save its log, summary, picture and animation."""
    from capture_ros.demo.stack import StackSettings
    from capture_ros.files.params_file import CONFIG
    from capture_ros.nodes import ros_is_available
    from capture_ros.sim.robot import describe_ending
    from capture_ros.tasks.costs import ready_made

    demos = {path.stem: path for path in sorted(CONFIG.glob("[a-z]*.yaml"))}
    if name not in demos and not Path(name).is_file():
        raise InputError(
            f"there is no demo '{name}'; choose from {', '.join(demos)}, or give a task file"
        )
    given = {"maze": maze, "method": method, "seed": seed, "episodes": episodes, "drift": drift}
    overrides = {key: value for key, value in given.items() if value is not None}
    if name not in demos:
        overrides["task"] = str(Path(name).absolute())
    paths = [demos.get(name, CONFIG / "_task.yaml"), *([params] if params else [])]
    settings = StackSettings.read(paths, {**overrides, "lockstep": not real_time})
    task = settings.plant.load_task()
    if name not in demos and not (task.spec.mission or ready_made(task.spec)):
        raise InputError(
            f"{name}: nothing says when an episode ends; add a mission, or a goal to costs"
        )
    if out:
        require_demo_folder(out, bag)
    else:
        require_writable_folder(Path("capture-out"))
    ros = not no_ros and ros_is_available()
    run, method = _prepare(task, settings, ros)

    def watch(now: "Observation") -> None:
        if now.step(task.spec.period) == 1:
            _logger.info("Episode %d is moving", now.run + 1)
        if now.outcome != "running":
            _logger.info(describe_ending(now))

    with context.obj.deferred():
        recording = run(settings, watch, lambda: context.obj.requested)
        from capture_ros.demo.output import save_output

        out = out or _new_folder(Path(name).stem)
        summary = {"demo": name, "method": method, "seed": settings.plant.seed}
        summary |= {"ros": ros, **recording.summary(), "out": str(out)}
        save_output(out, recording, summary, settings.plant.frame if bag else "")
    print(json.dumps(summary) if as_json else _report(summary, recording))


def _prepare(
    task: "Task", settings: "StackSettings", ros: bool
) -> "tuple[Callable[..., Recording[Any]], str]":
    """The loop to run, with all that it must first calibrate, and the name of its method."""
    from capture_ros.demo.flight import run_flight
    from capture_ros.demo.loop import run_loop, served_regions
    from capture_ros.planning import Planner
    from capture_ros.sim.robot import SimulatedRobot

    predictor = None
    if "navigator" in settings.nodes:
        method = str(settings.navigator.method)
    else:
        method = settings.planner.method
        # Each is built only so that bad input is refused now: before calibrating, or on ROS 2.
        SimulatedRobot.from_settings(task, settings.plant)
        problem = task.mission().problem
        predictor = served_regions(task, settings.region_server)
        Planner(predictor, problem, settings.planner, method)
    if ros:
        from capture_ros.nodes.simulation.compose import run_nodes

        return partial(run_nodes, task, predictor), method
    return partial(run_loop, task, predictor) if predictor else partial(run_flight, task), method


def _new_folder(name: str) -> Path:
    """Reserve a folder that no other run has used."""
    for number in count(1):
        folder = Path("capture-out", f"{name}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _report(summary: dict[str, Any], recording: "Recording[Any]") -> str:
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
        if name != "strata":
            lines.append(f"{name.replace('_', ' ').capitalize()}: {value:.3g}")
    if summary["coverage"] is not None:
        lines.append(f"Steps that ended where predicted: {recording.covered()}")
    if summary["alarms"]:
        lines.append(f"Alarms for under-coverage: {summary['alarms']}")
    if summary["step_ms"]["median"] is not None:
        lines.append(
            "Control step: {median:.1f} ms, {p99:.1f} ms at p99".format(**summary["step_ms"])
        )
    return "\n".join([*lines, f"Log, picture and animation: {summary['out']}"])
