"""`capture demo`."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from capture_ros.cli.options import Json, MazeName
from capture_ros.cli.outputs import require_demo_folder, require_writable_folder
from capture_ros.errors import InputError

if TYPE_CHECKING:
    from capture_ros.demo.recording import Recording
    from capture_ros.runtime import Observation
    from capture_ros.tasks import Task

_logger = logging.getLogger(__name__)


def demo(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="DEMO", help="labyrinth, peg, quadrotor, rover or a task file.")
    ],
    maze: MazeName = None,
    sensor: Annotated[
        str | None,
        typer.Option(help="The labyrinth's: camera, which is noisy and late; or exact."),
    ] = None,
    robot: Annotated[
        str | None, typer.Option(help="The rover: nimble, heavy, icy, car or omni.")
    ] = None,
    map_file: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="A Nav2 map for the rover.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="capture, one-step, global, uncalibrated, margin; or guarded, unguarded; "
            "or for the rover planner, shield, alone, nav2, margin, cap."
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
        typer.Option(help="Change the plant part-way: any of disturbance,friction,delay; or grip."),
    ] = None,
    params: Annotated[Path | None, typer.Option(help="Parameters to lay over the demo's.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder in capture-out.")
    ] = None,
    bag: Annotated[bool, typer.Option("--bag", help="Save an MCAP bag too, with markers.")] = False,
    as_json: Json = False,
) -> None:
    """Run a closed loop, and save its log, summary, picture and animation."""
    from capture_ros.nodes import ros_is_available
    from capture_ros.nodes.launch_plan import labyrinth_task
    from capture_ros.sim.robot import describe_ending

    given = {"maze": maze, "method": method, "seed": seed, "episodes": episodes, "drift": drift}
    for_rover = {"robot": robot, "map": map_file and str(map_file)}
    for key in (key for key, value in for_rover.items() if value and name != "rover"):
        raise InputError(f"--{key} is only for the rover demo; leave it out")
    options = {key: value for key, value in (given | for_rover).items() if value is not None}
    if sensor is not None:
        if name != "labyrinth":
            raise InputError("--sensor is only for the labyrinth demo; a task file has its own key")
        options["task"] = labyrinth_task(sensor)
    if out:
        require_demo_folder(out, bag)
    else:
        require_writable_folder(Path("capture-out"))
    prepare = _prepare_rover if name == "rover" else partial(_prepare, name)
    ready = prepare(
        [params] if params else [], options, real_time, not no_ros and ros_is_available()
    )

    def watch(now: "Observation") -> None:
        if now.step(ready.task.spec.period) == 1:
            _logger.info("Episode %d is moving", now.run + 1)
        if now.outcome != "running":
            _logger.info(describe_ending(now))

    with context.obj.deferred():
        recording = ready.run(watch, lambda: context.obj.requested)
        from capture_ros.demo.output import save_output

        out = out or _new_folder(Path(name).stem)
        summary = {"demo": name, **ready.choices, **recording.summary(), "out": str(out)}
        save_output(out, recording, summary, ready.frame if bag else "")
    print(json.dumps(summary) if as_json else _report(summary, recording))


class _Ready(NamedTuple):
    """A demo of `task` with its calibration done, which will `run` in a `frame`.

    Its summary begins with its `choices`.
    """

    task: "Task"
    run: "Callable[..., Recording[Any]]"
    choices: dict[str, Any]
    frame: str


def _prepare(
    name: str, params: list[Path], options: dict[str, Any], real_time: bool, ros: bool
) -> _Ready:
    from capture_ros.demo.flight import run_flight
    from capture_ros.demo.loop import run_loop, served_regions
    from capture_ros.demo.stack import StackSettings
    from capture_ros.files.params_file import CONFIG
    from capture_ros.planning import Planner
    from capture_ros.sim.robot import SimulatedRobot, require_an_ending

    demos = {path.stem: path for path in sorted(CONFIG.glob("[a-z]*.yaml"))}
    if name not in demos:
        if not Path(name).is_file():
            raise InputError(
                f"there is no demo '{name}'; choose from {', '.join(demos)}, or give a task file"
            )
        options = {**options, "task": str(Path(name).absolute())}
    paths = [demos.get(name, CONFIG / "_task.yaml"), *params]
    settings = StackSettings.read(paths, {**options, "lockstep": not real_time})
    task = settings.plant.load_task()
    if name not in demos:
        require_an_ending(task)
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
    run: Callable[..., Recording[Any]]
    if ros:
        from capture_ros.nodes.simulation.compose import run_nodes

        run = partial(run_nodes, task, predictor)
    else:
        run = partial(run_loop, task, predictor) if predictor else partial(run_flight, task)
    choices = {"method": method, "seed": settings.plant.seed, "ros": ros}
    choices |= _standing(task, {node: getattr(settings, node) for node in settings.nodes})
    return _Ready(task, partial(run, settings), choices, settings.plant.frame)


def _prepare_rover(
    params: list[Path], options: dict[str, Any], real_time: bool, ros: bool
) -> _Ready:
    from capture_ros.demo.rover.loop import run_rover
    from capture_ros.demo.rover.recording import RoverRecording
    from capture_ros.demo.rover.stack import CALIBRATED, ON_NODES, RoverStack
    from capture_ros.sim.trip import Trip
    from capture_ros.tasks.first_use import fitted_or_calibrated

    stack = RoverStack.read(params, options, real_time)
    task = stack.rover.load_task()
    site = stack.rover.site(task)
    Trip(task, site, stack.rover)  # only so that bad input is refused before calibrating
    regions = None
    if stack.method in CALIBRATED:
        regions = fitted_or_calibrated(task, stack.shield.fitted)
    run: Callable[..., Recording[Any]] = run_rover
    if ros := ros and stack.method in ON_NODES:
        from capture_ros.nodes.simulation.compose_rover import run_rover_nodes

        run = run_rover_nodes
    robot = stack.rover.task.removeprefix("rover-")
    choices = {"robot": robot, "method": stack.method, "seed": stack.rover.seed, "ros": ros}
    used = {"planner": ["shield", "planner"], "shield": ["shield"]}.get(stack.method, [])
    choices |= _standing(task, {node: getattr(stack, node) for node in ["rover", *used]})
    return _Ready(task, partial(run, RoverRecording(task, site), regions, stack), choices, "map")


def _standing(task: "Task", nodes: dict[str, Any]) -> dict[str, str]:
    """If the parameters hold a certificate, whether it is of these `nodes`."""
    from capture_ros.certify.stack import Stack

    standing = Stack(task, nodes).standing()
    return {"certificate": standing} if standing else {}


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
        ", ".join(summary[key] for key in ("demo", "robot") if key in summary)
        + f", method {summary['method']}, "
        + ("on ROS 2 nodes" if summary["ros"] else "without ROS 2"),
        "Solved {successes} of {episodes}; {failures} failed, {timeouts} timed out".format(
            **summary
        ),
    ]
    if "certificate" in summary:
        lines.append(summary["certificate"])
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
