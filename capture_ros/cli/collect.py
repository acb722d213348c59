"""`capture collect`."""

from pathlib import Path
from typing import Annotated

import typer

from capture_ros.cli.options import Cluster, MazeName, Seed, TaskName
from capture_ros.cli.outputs import require_table
from capture_ros.files.kinds import Kind


def collect(
    task_name: TaskName,
    out: Annotated[Path, typer.Option(metavar="LOG", help="The CSV or Parquet log to write.")],
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps to log; by default, as the task says.")
    ] = None,
    maze: MazeName = None,
    cluster: Cluster = None,
    seed: Seed = 0,
) -> None:
    """Explore with a task's simulated plant, and write a log to calibrate or check on."""
    from capture_ros.files.log_files import write_log
    from capture_ros.parallel import on_cluster
    from capture_ros.tasks import load_task
    from capture_ros.tasks.collect import collect as explore

    task = load_task(task_name, maze)
    require_table(
        out, Kind.LOG, task.spec.sensed.state + task.spec.action, [task.path, task.maze_path]
    )
    steps = steps or task.spec.exploration
    with on_cluster(cluster):
        log = explore(task, steps, seed)
    write_log(out, log, task.spec)
    print(f"Wrote {steps:,} steps in {log.runs[-1] + 1:,} episodes to {out}")
