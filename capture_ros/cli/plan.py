"""`capture plan`."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capture_ros.cli.options import Fitted, Json, MazeName, OtherAlpha, Seed, TaskName
from capture_ros.errors import InputError

if TYPE_CHECKING:
    from capture_ros.files.signals import Signals
    from capture_ros.planning import Plan

_VALUES = "V,...|NAME=V,..."
_logger = logging.getLogger(__name__)


def plan(
    task_name: TaskName,
    fitted: Fitted,
    state: Annotated[
        str, typer.Option(metavar=_VALUES, help="Where to start. A state that is not named is 0.")
    ],
    goal: Annotated[
        str | None,
        typer.Option(
            metavar=_VALUES, help="A configuration, or any states by name; by default, the task's."
        ),
    ] = None,
    samples: Annotated[int | None, typer.Option(help="Rollouts in each iteration.")] = None,
    horizon: Annotated[int | None, typer.Option(help="Steps in the plan.")] = None,
    iterations: Annotated[int, typer.Option(min=1, help="How often the plan is refined.")] = 20,
    params: Annotated[Path | None, typer.Option(help="The planner node's parameters.")] = None,
    alpha: OtherAlpha = None,
    maze: MazeName = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Plan from one state under the task's costs, and print each step's state and action."""
    import numpy as np

    from capture_ros.files.params_file import nest, read_params
    from capture_ros.files.schema import validate
    from capture_ros.planning import Planner
    from capture_ros.planning.refining import refined_plan
    from capture_ros.regions import load_regions
    from capture_ros.runtime.settings import PlannerNodeSettings
    from capture_ros.tasks import load_task

    task = load_task(task_name, maze)
    spec = task.spec
    start = dict.fromkeys(spec.state, 0.0) | _values(state, spec.state, spec.state, "--state")
    target = None if goal is None else _values(goal, spec.configuration, spec.state, "--goal")
    keys = nest(read_params([params], nodes=["planner"])["planner"]) if params else {}
    keys.pop("use_sim_time", None)
    validate(PlannerNodeSettings, keys := keys | {"task": task_name}, params)
    given = {"samples": samples, "horizon": horizon}
    keys |= {key: value for key, value in given.items() if value is not None}
    settings = validate(PlannerNodeSettings, keys, "the command line")
    mission = task.mission(target)
    predictor = load_regions(fitted, task.system)
    predictor = predictor if alpha is None else predictor.at_alpha(alpha)
    planner = Planner(predictor, mission.problem, settings, settings.method)
    result = refined_plan(planner, list(start.values()), np.random.default_rng(seed), iterations)
    if result.blocked:
        _logger.warning("No plan from this state will do, so these actions are the safe ones")
    elif not result.safe:
        _logger.warning("The plan is not safe: a region is unbounded, or touches a hazard")
    if as_json:
        print(json.dumps(_as_json(result, spec, mission.remaining(result.path[-1]))))
    else:
        sys.stdout.write(_as_table(result, spec))


def _values(text: str, order: tuple[str, ...], known: tuple[str, ...], option: str) -> Any:
    """Numbers by name, from one for each name in `order`, or from NAME=VALUE for some `known`."""
    from capture_ros.planning.terms.options import numbers_by_name

    words = text.replace("=", " = ").replace(",", " ").split()
    if "=" not in words:
        if len(words) != len(order):
            raise InputError(
                f"{option}: has {len(words)} values; give {len(order)}: {','.join(order)}, "
                "or write NAME=VALUE,..."
            )
        return numbers_by_name(dict(zip(order, words, strict=True)), known, option)
    names, signs, values = words[::3], words[1::3], words[2::3]
    if {*signs} != {"="} or not len({*names}) == len(names) == len(values):
        raise InputError(f"{option}: write '{text}' as NAME=VALUE,..., with each name once")
    return numbers_by_name(dict(zip(names, values, strict=True)), known, option)


def _as_json(result: "Plan", spec: "Signals", remaining: float) -> Any:
    """JSON has no infinity or NaN, so those are null."""
    answer = {
        "safe": bool(result.safe),
        "blocked": bool(result.blocked),
        "action": dict(zip(spec.action, result.action.tolist(), strict=True)),
        "costs": result.costs,
        "remaining": remaining,
        "actions": result.actions.tolist(),
        "path": result.path.tolist(),
    }
    return json.loads(json.dumps(answer), parse_constant=lambda word: None)


def _as_table(result: "Plan", spec: "Signals") -> str:
    """The form of a log: each row's action is applied in its state, and the last row has none."""
    from capture_ros.cli.printing import csv_rows

    actions = [*result.actions.tolist(), [""] * len(spec.action)]
    rows = [
        [round(step * spec.period, 9), *state, *action]
        for step, (state, action) in enumerate(zip(result.path.tolist(), actions, strict=True))
    ]
    return csv_rows([["t", *spec.state, *spec.action], *rows])
