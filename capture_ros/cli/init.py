"""`capture init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from capture_ros.cli.options import Json
from capture_ros.cli.outputs import require_new
from capture_ros.files.disk import atomic_write


def init(
    bag: Annotated[Path, typer.Argument(metavar="BAG", help="A bag of the robot as it moves.")],
    out: Annotated[Path, typer.Option(metavar="TASK", help="The new task file to write.")],
    state: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="The topic of its pose, or of its joints.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="The topic of its commands.")
    ] = None,
    frame: Annotated[
        str | None, typer.Option(metavar="CHILD", help="Take its pose from this frame on /tf.")
    ] = None,
    period: Annotated[float | None, typer.Option(help="Seconds from one step to the next.")] = None,
    as_json: Json = False,
) -> None:
    """Write a task file from a bag's topics. What is not given is chosen from its messages."""
    from capture_ros.tasks.from_bag import draft_task, task_text

    require_new(out, [bag])
    draft = draft_task(bag, state=state, action=action, frame=frame, period=period)
    with atomic_write(out) as file:
        file.write(task_text(draft).encode())
        require_new(out, [bag])  # a long bag leaves time for one to be made
    keys = draft.keys
    next_commands = _next_commands(bag, out)
    if as_json:
        print(json.dumps({"task": str(out), **vars(draft), "next": next_commands}))
        return
    print(f"Wrote {out}. The bag gives {draft.rows:,} rows, {keys['period']:g} s apart.")
    for topic, fields in keys["topics"].items():
        print(f"  {topic}: {', '.join(fields)}")
    for topic, why in draft.passed_over.items():
        print(f"Passed over {topic}, which {why}.")
    if draft.passed_over:
        print("To take another topic, give --state, --action or --frame.")
    for note in draft.notes:
        print(note)
    print("Next, fit regions and draw them. For a true coverage, check on another bag.")
    for command in next_commands:
        print(f"  {command}")


def _next_commands(bag: Path, out: Path) -> list[str]:
    # Without a suffix, the file's name might be taken for a built-in task's.
    task = str(out if out.suffix else out.absolute())
    fitted = str(out.with_suffix(".npz"))
    picture = str(out.with_suffix(".png"))
    return [
        shlex.join(["capture", "regions", "fit", task, str(bag), "--out", fitted]),
        shlex.join(["capture", "regions", "check", task, fitted, str(bag), "--plot", picture]),
    ]
